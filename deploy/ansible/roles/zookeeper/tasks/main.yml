---
- name: Install ZooKeeper
  ansible.builtin.apt:
    name: zookeeper
    install_recommends: false

- name: Make its data directory
  ansible.builtin.file:
    path: "{{ zookeeper_data_dir }}"
    state: directory
    owner: zookeeper
    group: zookeeper
    mode: "0750"

- name: Write its files
  ansible.builtin.template:
    src: "{{ item.path | basename }}.j2"
    dest: "{{ item.path }}"
    mode: "{{ item.mode | default('0644') }}"
  loop:
    - path: "{{ zookeeper_data_dir }}/myid"
    - path: /etc/zookeeper/millrace.cfg
    - path: /etc/systemd/system/millrace-zookeeper.service
    - {path: /usr/local/bin/millrace-await-zookeeper, mode: "0755"}

- name: Start ZooKeeper
  ansible.builtin.systemd:
    name: millrace-zookeeper
    state: started
    enabled: true
