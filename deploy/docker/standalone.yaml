# One broker: localhost:9092 from this machine, and broker:19092 from other containers.
#
#   docker compose -f deploy/docker/standalone.yaml up -d
services:
  broker:
    image: millrace
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    restart: unless-stopped
    stop_grace_period: 1m
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["broker:/var/lib/millrace"]
    environment:
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://broker:19092,OUTSIDE://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE

volumes:
  broker:
