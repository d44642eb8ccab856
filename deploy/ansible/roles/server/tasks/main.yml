---
- name: Configure the {{ server }}
  ansible.builtin.template:
    src: server.properties.j2
    dest: "{{ server_config }}"
    group: millrace
    mode: "0640"
    validate: millrace-{{ server }} --config %s --check-config
  diff: false # It may hold a credential.

- name: Open a data directory in another place
  when: server == 'broker' and millrace_data_dir != '/var/lib/millrace'
  block:
    - name: Make the data directory
      ansible.builtin.file:
        path: "{{ millrace_data_dir }}"
        state: directory
        owner: millrace
        group: millrace
        mode: "0750"

    - name: Make a place for additions to the unit
      ansible.builtin.file:
        path: "{{ server_drop_in }}"
        state: directory
        mode: "0755"

    - name: Let the unit write there, once it is mounted
      ansible.builtin.copy:
        dest: "{{ server_drop_in }}/data.conf"
        content: |
          [Unit]
          RequiresMountsFor="{{ millrace_data_dir }}"
          [Service]
          ReadWritePaths="{{ millrace_data_dir }}"
        mode: "0644"

- name: Start the {{ server }}
  ansible.builtin.systemd:
    name: millrace-{{ server }}
    state: started
    enabled: true
    daemon_reload: true
  timeout: "{{ millrace_wait_seconds }}"
