---
# Installs the packages in millrace_packages and restarts the servers, one host at a time. It stops
# at the first that does not come back, and leaves the rest on their version. Older packages roll back.
- name: Upgrade Millrace
  hosts: controllers:brokers
  become: true
  gather_facts: false
  serial: 1
  any_errors_fatal: true
  vars: {only_changed: true}
  roles: [cluster]
  tasks:
    - name: Refresh the package lists
      ansible.builtin.apt: {update_cache: true}
      changed_when: false

    - name: Install the packages
      ansible.builtin.import_role: {name: packages}

    - name: Restart the controller
      ansible.builtin.import_role: {name: server, tasks_from: restart}
      vars: {server: controller}
      when: "'controllers' in group_names"

    - name: Restart the broker
      ansible.builtin.import_role: {name: server, tasks_from: restart}
      vars: {server: broker}
      when: "'brokers' in group_names"
