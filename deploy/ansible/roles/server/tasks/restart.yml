---
- name: Restart the {{ server }}
  ansible.builtin.import_role:
    name: rolling
  vars:
    rolling_unit: millrace-{{ server }}
    rolling_files: ["{{ server_config }}", "/usr/bin/millrace-{{ server }}"]
    rolling_gate: "{{ server_health }}"
