import java.time.Duration;
import java.util.*;
import java.util.concurrent.Future;
import java.util.stream.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.*;

/** Plays the round of test_clients.py with Kafka's own clients: ADDRESS TOPIC GROUP_PROTOCOL */
public class Round {
    static String address, topic;

    static Map<String, Object> settings(String... pairs) {
        var all = new HashMap<String, Object>(Map.of("bootstrap.servers", address));
        for (int i = 0; i < pairs.length; i += 2) all.put(pairs[i], pairs[i + 1]);
        return all;
    }

    static Producer<String, String> producer(String... pairs) {
        return new KafkaProducer<>(settings(pairs), new StringSerializer(), new StringSerializer());
    }

    static void send(Producer<String, String> producer, String kind, int count) throws Exception {
        var sent = new ArrayList<Future<RecordMetadata>>();
        for (int n = 0; n < count; n++)
            sent.add(producer.send(new ProducerRecord<>(topic, kind + "-" + n, kind + "-" + n)));
        for (var future : sent) future.get();
    }

    static void produce() throws Exception {
        try (var producer = producer("compression.type", "lz4")) {
            send(producer, "plain", 300);
        }
        try (var producer = producer("transactional.id", topic)) {
            producer.initTransactions();
            producer.beginTransaction();
            send(producer, "aborted", 10);
            producer.abortTransaction();
            producer.beginTransaction();
            send(producer, "committed", 10);
            producer.commitTransaction();
        }
    }

    static List<String> consume(Admin admin, String protocol) throws Exception {
        var settings = settings("group.id", topic, "group.protocol", protocol,
                "auto.offset.reset", "earliest", "isolation.level", "read_committed");
        var read = new ArrayList<String>();
        try (var consumer =
                new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (read.size() < 310)
                consumer.poll(Duration.ofSeconds(1)).forEach(record -> read.add(record.value()));
            consumer.commitSync();
            var group = admin.describeConsumerGroups(List.of(topic)).all().get().get(topic);
            if (!group.type().toString().equalsIgnoreCase(protocol) || group.members().size() != 1)
                throw new AssertionError(group);
        }
        return read;
    }

    public static void main(String[] args) throws Exception {
        address = args[0];
        topic = args[1];
        try (var admin = Admin.create(settings())) {
            var spec = new NewTopic(topic, 3, (short) 3).configs(Map.of("retention.ms", "86400000"));
            admin.createTopics(List.of(spec)).all().get();
            produce();
            var read = consume(admin, args[2]);
            var offsets = admin.listConsumerGroupOffsets(topic).partitionsToOffsetAndMetadata().get();
            var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
            var config = admin.describeConfigs(List.of(resource)).all().get().get(resource);
            System.out.printf("{\"read\": [%s], \"committed\": %d, \"retention\": \"%s\"}%n",
                    read.stream().map(value -> '"' + value + '"').collect(Collectors.joining(",")),
                    offsets.values().stream().mapToLong(OffsetAndMetadata::offset).sum(),
                    config.get("retention.ms").value());
        }
    }
}
