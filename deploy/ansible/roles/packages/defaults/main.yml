---
# A directory on the machine that runs Ansible, with one version of the packages.
millrace_packages: "{{ playbook_dir }}/../../build/packages"
