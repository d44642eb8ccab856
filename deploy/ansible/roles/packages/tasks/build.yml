---
- name: Build the packages, if there are none # noqa: run-once
  ansible.builtin.command:
    argv: ["{{ playbook_dir }}/../debian/build"]
    creates: "{{ playbook_dir }}/../../build/packages/millrace-server_*.deb"
  when: not query('fileglob', millrace_packages + '/*.deb')
  delegate_to: localhost
  become: false
  run_once: true
