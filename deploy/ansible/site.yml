---
# From empty servers to a healthy cluster. Run it again after any change to the inventory: servers
# whose settings have changed restart one at a time. Only upgrade.yml changes an installed version.
- name: Prepare the hosts
  hosts: zookeeper:controllers:brokers
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Check the inventory
      ansible.builtin.import_role: {name: cluster, tasks_from: check}

    - name: Refresh the package lists
      ansible.builtin.apt: {update_cache: true}
      changed_when: false

    - name: See whether Millrace is installed
      ansible.builtin.stat: {path: /usr/bin/millrace-broker, get_checksum: false}
      register: installed

    - name: Build Millrace
      ansible.builtin.import_role: {name: packages, tasks_from: build}
      when: ansible_play_hosts | map('extract', hostvars, ['installed', 'stat', 'exists']) is not all

    - name: Install Millrace
      ansible.builtin.import_role: {name: packages}
      when: not installed.stat.exists and group_names | intersect(['controllers', 'brokers'])

- name: Set up ZooKeeper
  hosts: zookeeper
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles: [cluster, zookeeper]
  tasks:
    - name: Wait for the ensemble
      ansible.builtin.command: /usr/local/bin/millrace-await-zookeeper
      changed_when: false

- name: Set up the controllers
  hosts: controllers
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles: [cluster, {role: server, server: controller}]

- name: Set up the brokers
  hosts: brokers
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles: [cluster, {role: server, server: broker}]

- name: Restart what has changed
  ansible.builtin.import_playbook: restart.yml
  vars: {only_changed: true}

- name: Wait for a healthy cluster
  hosts: brokers
  become: true
  gather_facts: false
  roles: [cluster]
  tasks:
    - name: Ask each broker
      ansible.builtin.import_role: {name: server, tasks_from: wait}
      vars: {server: broker}
