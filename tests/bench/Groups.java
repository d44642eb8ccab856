import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.stream.DoubleStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Groups ADDRESS TOPIC PROTOCOL first-record: prints the seconds until a new group has a record.
 * Groups ADDRESS TOPIC PROTOCOL commits MILLISECONDS: prints synchronous commits a second.
 */
public record Groups(String address, String topic, String protocol) {
    private static final int WARMING_GROUPS = 20;

    public static void main(String[] args) throws Exception {
        var groups = new Groups(args[0], args[1], args[2]);
        boolean commits = args[3].equals("commits");
        System.out.println(commits ? groups.commitRate(Long.parseLong(args[4])) : groups.firstRecord());
    }

    private KafkaConsumer<byte[], byte[]> open() {
        Map<String, Object> settings = Map.of("bootstrap.servers", address, "group.protocol", protocol,
            "group.id", UUID.randomUUID().toString(), "auto.offset.reset", "earliest",
            "enable.auto.commit", "false");
        return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    private double secondsToJoin(KafkaConsumer<?, ?> consumer) {
        long start = System.nanoTime();
        consumer.subscribe(List.of(topic));
        if (consumer.poll(Duration.ofMinutes(1)).isEmpty())
            throw new IllegalStateException("no record came");
        return (System.nanoTime() - start) / 1e9;
    }

    private double newGroup() {
        try (var consumer = open()) {
            return secondsToJoin(consumer);
        }
    }

    /** The median of three, in a JVM that other groups have warmed. */
    private double firstRecord() throws Exception {
        var pool = Executors.newCachedThreadPool();
        Callable<Double> task = this::newGroup;
        pool.invokeAll(Collections.nCopies(WARMING_GROUPS, task));
        pool.shutdown();
        return DoubleStream.generate(this::newGroup).limit(3).sorted().toArray()[1];
    }

    /** Runs twice, and the first run warms the JVM. */
    private double commitRate(long millis) {
        var place = new TopicPartition(topic, 0);
        try (var consumer = open()) {
            secondsToJoin(consumer);
            long count = 0;
            double rate = 0;
            for (int run = 0; run < 2; run++) {
                long start = System.nanoTime();
                for (count = 0; System.nanoTime() - start < millis * 1_000_000;)
                    consumer.commitSync(Map.of(place, new OffsetAndMetadata(++count)));
                rate = count * 1e9 / (System.nanoTime() - start);
            }
            if (consumer.committed(Set.of(place)).get(place).offset() != count)
                throw new IllegalStateException("the last commit did not come back");
            return rate;
        }
    }
}
