# In the manner of files written for wurstmeister/kafka, with only the image changed.
services:
  zookeeper:
    image: wurstmeister/zookeeper
  kafka:
    image: millrace
    depends_on: [zookeeper]
    ports: ["9092:9092"]
    volumes: ["kafka:/kafka"]
    environment:
      HOSTNAME_COMMAND: echo localhost
      KAFKA_ZOOKEEPER_CONNECT: zookeeper:2181
      KAFKA_CREATE_TOPICS: events:3:1,prices:1:1:compact
volumes:
  kafka:
