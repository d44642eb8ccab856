---
- name: Check the ids
  ansible.builtin.assert:
    that: ids | select('match', '[0-9]+$') | unique | length == groups[item] | length
    fail_msg: Give each host in the {{ item }} group a millrace_id of its own, a whole number.
    quiet: true
  vars:
    ids: "{{ groups[item] | map('extract', hostvars) | map(attribute='millrace_id', default='') | map('string') }}"
  loop: "{{ group_names | intersect(['brokers', 'zookeeper']) }}"

- name: Check the groups
  ansible.builtin.assert:
    that:
      - groups.brokers | default([]) | length > 0
      - groups.controllers | default([]) | length > 0
      - millrace_zookeeper_connect is not match('/')
    fail_msg: >-
      The inventory needs hosts in the groups brokers and controllers, and either hosts in the group
      zookeeper or the variable millrace_zookeeper_connect.
    quiet: true

# Debian gives a host's own name a loopback address, which no other host could reach.
- name: Look up the address
  ansible.builtin.command:
    argv: [getent, ahosts, "{{ millrace_address }}"]
  register: cluster_lookup
  changed_when: false
  failed_when: cluster_lookup.rc not in [0, 2]
  check_mode: false

- name: Check the address
  ansible.builtin.assert:
    that:
      - cluster_lookup.rc == 0
      - cluster_lookup.stdout is not match('127[.]|::1 ') or groups.all | length == 1
    fail_msg: >-
      On this host, {{ millrace_address }} is {{ cluster_lookup.stdout.split() | first | default('unknown') }}.
      Set millrace_address to an address of the host that the others can reach.
    quiet: true
