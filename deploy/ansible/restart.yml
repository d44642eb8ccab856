---
# Restarts every server, one at a time, and stops at the first that does not come back. To restart
# one kind, give --tags zookeeper, brokers or controllers.
- name: Restart the ensemble
  hosts: zookeeper
  tags: zookeeper
  become: true
  gather_facts: false
  serial: 1
  any_errors_fatal: true
  roles: [cluster]
  tasks:
    - name: Restart one
      ansible.builtin.import_role: {name: zookeeper, tasks_from: restart}

- name: Restart the brokers
  hosts: brokers
  tags: brokers
  become: true
  gather_facts: false
  serial: 1
  any_errors_fatal: true
  roles: [cluster]
  tasks:
    - name: Restart one
      ansible.builtin.import_role: {name: server, tasks_from: restart}
      vars: {server: broker}

- name: Restart the controllers
  hosts: controllers
  tags: controllers
  become: true
  gather_facts: false
  serial: 1
  any_errors_fatal: true
  roles: [cluster]
  tasks:
    - name: Restart one
      ansible.builtin.import_role: {name: server, tasks_from: restart}
      vars: {server: controller}
