---
# Each host in the brokers or zookeeper group also needs millrace_id, which must never change.

# What the host listens on and is reached at, by the other hosts and by clients.
millrace_address: "{{ ansible_host | default(inventory_hostname) }}"
millrace_broker_port: 9092
millrace_controller_port: 9093
millrace_data_dir: /var/lib/millrace

# Any of the servers' settings. They win over those made from the variables here.
millrace_broker_settings: {}
millrace_controller_settings: {}

# Set this, and leave the zookeeper group out, to use an ensemble that you already have.
millrace_zookeeper_connect: >-
  {{ millrace_ensemble.values() | product([':2181']) | map('join') | join(',') }}/millrace
# USER:PASSWORD, best from a vault. It closes the cluster's nodes in ZooKeeper to all others.
millrace_zookeeper_credential: ""

# How long a server may take to start, or the cluster to be healthy, before the run stops.
millrace_wait_seconds: 600
