---
- name: Check that there is one of each package
  ansible.builtin.assert:
    that: query('fileglob', millrace_packages + '/' + item + '_*.deb') | length == 1
    fail_msg: >-
      {{ millrace_packages }} must hold exactly one {{ item }}_*.deb. Run deploy/debian/build, or set
      millrace_packages.
    quiet: true
  loop: &packages [millrace-tools, millrace-server]

- name: Copy the packages
  ansible.builtin.copy:
    src: "{{ lookup('fileglob', millrace_packages + '/' + item + '_*.deb') }}"
    dest: /var/cache/{{ item }}.deb
    mode: "0644"
  loop: *packages

- name: Install the packages
  ansible.builtin.apt:
    deb: /var/cache/{{ item }}.deb
    allow_downgrade: true
    install_recommends: false
  loop: *packages
