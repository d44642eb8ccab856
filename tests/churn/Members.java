import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Hosts members that use Kafka's Java client. members.py describes the commands. */
public class Members extends Thread implements ConsumerRebalanceListener {
    private static final long COMMIT_NANOS = 300_000_000;
    private final FileOutputStream events;
    private final String name, topic;
    private final Map<String, Object> settings = new HashMap<>();
    private final Map<TopicPartition, OffsetAndMetadata> uncommitted = new HashMap<>();
    private KafkaConsumer<String, String> consumer;
    private volatile boolean leaving;

    public static void main(String[] args) throws IOException {
        var events = new FileOutputStream(args[0], true);
        var members = new HashMap<String, Members>();
        new BufferedReader(new InputStreamReader(System.in)).lines().forEach(line -> {
            var words = List.of(line.split(" "));
            if (words.get(0).equals("leave")) {
                members.remove(words.get(1)).leaving = true;
                return;
            }
            var member = new Members(events, words.get(1), args[1], words.subList(3, words.size()));
            members.put(member.name, member);
            member.start();
        });
        System.exit(0);
    }

    Members(FileOutputStream events, String name, String topic, List<String> options) {
        this.events = events;
        this.name = name;
        this.topic = topic;
        options.forEach(option -> settings.put(option.split("=")[0], option.split("=")[1]));
    }

    @Override
    public void run() {
        var text = new StringDeserializer();
        try (var opened = new KafkaConsumer<>(settings, text, text)) {
            consumer = opened;
            consumer.subscribe(List.of(topic), this);
            for (long committed = System.nanoTime(); !leaving;) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    report("read " + record.partition() + " " + record.offset() + " " + record.value());
                    var next = new OffsetAndMetadata(record.offset() + 1);
                    uncommitted.put(new TopicPartition(topic, record.partition()), next);
                }
                if (System.nanoTime() - committed > COMMIT_NANOS) {
                    commit();
                    committed = System.nanoTime();
                }
            }
        } catch (RuntimeException error) {
            error.printStackTrace();
            report("error " + error.toString().replace('\n', ' '));
        }
        report("left");
    }

    private void commit() {
        if (uncommitted.isEmpty())
            return;
        try {
            consumer.commitSync(uncommitted);
        } catch (RebalanceInProgressException later) {
            return;
        }
        uncommitted.forEach((place, at) -> report("committed " + place.partition() + " " + at.offset()));
        uncommitted.clear();
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        report("assigned", partitions);
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        commit();
        report("revoked", partitions);
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        report("lost", partitions);
    }

    private void report(String what, Collection<TopicPartition> partitions) {
        uncommitted.keySet().removeAll(partitions);
        report(what + partitions.stream().map(p -> " " + p.partition()).collect(Collectors.joining()));
    }

    private void report(String event) {
        try {
            events.write((name + " " + event + "\n").getBytes());
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
