// Plays the round of test_clients.py with kafkajs: round.js ADDRESS TOPIC
const { Kafka, CompressionTypes, ConfigResourceTypes, Partitioners, logLevel } = require("kafkajs");

const [address, topic] = process.argv.slice(2);
const kafka = new Kafka({ brokers: [address], logLevel: logLevel.NOTHING, retry: { retries: 12 } });

function batch(kind, count) {
  const values = Array.from({ length: count }, (_, n) => `${kind}-${n}`);
  const messages = values.map((value) => ({ key: value, value }));
  return { topic, messages, compression: CompressionTypes.GZIP };
}

async function produce() {
  const createPartitioner = Partitioners.DefaultPartitioner;
  const plain = kafka.producer({ createPartitioner });
  await plain.connect();
  await plain.send(batch("plain", 300));
  await plain.disconnect();

  const options = { transactionalId: topic, idempotent: true, maxInFlightRequests: 1 };
  const producer = kafka.producer({ createPartitioner, ...options });
  await producer.connect();
  for (const [kind, end] of [["aborted", "abort"], ["committed", "commit"]]) {
    const transaction = await producer.transaction();
    await transaction.send(batch(kind, 10));
    await transaction[end]();
  }
  await producer.disconnect();
}

async function consume(count) {
  const read = [];
  const consumer = kafka.consumer({ groupId: topic, maxWaitTimeInMs: 200 });
  await consumer.connect();
  await consumer.subscribe({ topics: [topic], fromBeginning: true });
  await new Promise((resolve, reject) => {
    const eachMessage = async ({ message }) => {
      if (read.push(message.value.toString()) === count) resolve();
    };
    consumer.run({ eachMessage }).catch(reject);
  });
  await consumer.disconnect();
  return read;
}

async function main() {
  const admin = kafka.admin();
  await admin.connect();
  const configEntries = [{ name: "retention.ms", value: "86400000" }];
  await admin.createTopics({
    topics: [{ topic, numPartitions: 3, replicationFactor: 3, configEntries }],
  });
  await produce();
  const read = await consume(310);
  const [{ partitions }] = await admin.fetchOffsets({ groupId: topic, topics: [topic] });
  const { resources } = await admin.describeConfigs({
    resources: [{ type: ConfigResourceTypes.TOPIC, name: topic, configNames: ["retention.ms"] }],
  });
  await admin.disconnect();
  const committed = partitions.reduce((sum, { offset }) => sum + Number(offset), 0);
  const retention = resources[0].configEntries[0].configValue;
  console.log(JSON.stringify({ read, committed, retention }));
}

main();
