---
# Three Debian 12 servers, each with all three parts. roles/*/defaults/main.yml lists the variables.
all:
  hosts:
    one: {ansible_host: 10.0.0.1, millrace_id: 1}
    two: {ansible_host: 10.0.0.2, millrace_id: 2}
    three: {ansible_host: 10.0.0.3, millrace_id: 3}
  children:
    zookeeper:
      hosts:
        one:
        two:
        three:
    controllers:
      hosts:
        one:
        two:
        three:
    brokers:
      hosts:
        one:
        two:
        three:
  vars:
    ansible_user: root # Or a user who may sudo.
    ansible_pipelining: true
    millrace_broker_settings:
      num.partitions: 6
