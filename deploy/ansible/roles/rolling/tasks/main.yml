---
# Restarts rolling_unit. The command rolling_gate must succeed before and after. With only_changed,
# one of rolling_files must be newer than its start, so a run that was cut short is finished by the next.
- name: Find what has changed since the start of {{ rolling_unit }}
  ansible.builtin.command:
    argv: "{{ ['find'] + rolling_files + ['-cnewer', '/run/' + rolling_unit] }}"
  register: rolling_changes
  changed_when: false
  when: only_changed is defined

- name: Restart between two checks
  when: only_changed is undefined or rolling_changes.stdout | default('') | length > 0
  block:
    - name: Wait until the cluster can spare {{ rolling_unit }}
      ansible.builtin.command:
        argv: "{{ rolling_gate }}"
      changed_when: false

    - name: Restart {{ rolling_unit }}
      ansible.builtin.systemd:
        name: "{{ rolling_unit }}"
        state: restarted
        daemon_reload: true
      timeout: "{{ millrace_wait_seconds }}"

    - name: Wait until the cluster is whole again with {{ rolling_unit }}
      ansible.builtin.command:
        argv: "{{ rolling_gate }}"
      changed_when: false
