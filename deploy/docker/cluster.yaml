# ZooKeeper, a controller and three brokers: localhost:9092 to 9094 from this machine, and
# broker-1:19092 and so on from other containers.
#
#   docker compose -f deploy/docker/cluster.yaml up -d
x-broker: &broker
  image: millrace
  pull_policy: never # The controller's service builds it.
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on: [controller]

x-settings: &settings
  MILLRACE_CONTROLLER: "false"
  KAFKA_ZOOKEEPER_CONNECT: zookeeper:2181/millrace
  KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE

services:
  zookeeper:
    image: zookeeper:3.8
    restart: unless-stopped
    volumes: ["zookeeper:/data", "zookeeper-log:/datalog"]
    environment:
      ZOO_AUTOPURGE_PURGEINTERVAL: 1

  controller:
    image: millrace
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    command: controller
    restart: unless-stopped
    depends_on: [zookeeper]
    environment:
      KAFKA_ZOOKEEPER_CONNECT: zookeeper:2181/millrace

  broker-1:
    <<: *broker
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["broker-1:/var/lib/millrace"]
    environment:
      <<: *settings
      KAFKA_BROKER_ID: 1
      KAFKA_ADVERTISED_LISTENERS: INSIDE://broker-1:19092,OUTSIDE://localhost:9092

  broker-2:
    <<: *broker
    ports: ["127.0.0.1:9093:9092"]
    volumes: ["broker-2:/var/lib/millrace"]
    environment:
      <<: *settings
      KAFKA_BROKER_ID: 2
      KAFKA_ADVERTISED_LISTENERS: INSIDE://broker-2:19092,OUTSIDE://localhost:9093

  broker-3:
    <<: *broker
    ports: ["127.0.0.1:9094:9092"]
    volumes: ["broker-3:/var/lib/millrace"]
    environment:
      <<: *settings
      KAFKA_BROKER_ID: 3
      KAFKA_ADVERTISED_LISTENERS: INSIDE://broker-3:19092,OUTSIDE://localhost:9094

volumes:
  zookeeper:
  zookeeper-log:
  broker-1:
  broker-2:
  broker-3:
