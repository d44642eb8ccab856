---
# The caller sets `server` to broker or controller.
server_config: /etc/millrace/{{ server }}.properties
server_address: "{{ millrace_host }}:{{ lookup('vars', 'millrace_' + server + '_port') }}"
server_settings:
  zookeeper.connect: "{{ millrace_zookeeper_connect }}"
  zookeeper.credential: "{{ millrace_zookeeper_credential }}"
  listeners: "{{ server_address }}"
server_broker_settings:
  broker.id: "{{ millrace_id }}"
  log.dirs: "{{ millrace_data_dir }}"
server_drop_in: /etc/systemd/system/millrace-{{ server }}.service.d

# The server says where it can be dialled, since its settings may name other listeners.
server_health:
  - sh
  - -c
  - >-
    exec millrace cluster health --wait={{ millrace_wait_seconds }}
    {{ '--controller' if server == 'controller' else '--brokers %d' % groups.brokers | length }}
    -b "$(millrace-{{ server }} --config {{ server_config }} --check-config)"
