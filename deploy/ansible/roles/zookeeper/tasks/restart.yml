---
- name: Restart ZooKeeper
  ansible.builtin.import_role:
    name: rolling
  vars:
    rolling_unit: millrace-zookeeper
    rolling_files: [/etc/zookeeper/millrace.cfg, /etc/systemd/system/millrace-zookeeper.service]
    rolling_gate: [/usr/local/bin/millrace-await-zookeeper]
