---
zookeeper_heap: 512m
zookeeper_data_dir: /var/lib/millrace-zookeeper
