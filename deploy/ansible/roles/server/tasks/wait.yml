---
- name: Wait until all is well with the {{ server }}
  ansible.builtin.command:
    argv: "{{ server_health }}"
  changed_when: false
