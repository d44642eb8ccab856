import java.time.Duration;
import java.util.*;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.*;

/**
 * One worker of an exactly-once application: ADDRESS NAME STATE_DIR
 *
 * <p>It counts the words of NAME-lines into NAME-counts, and joins NAME-left with NAME-right, where
 * a key's records are at most a second apart, into NAME-joined.
 */
public class StreamsWorker {
    static Topology topology(String name) {
        var builder = new StreamsBuilder();
        builder.<String, String>stream(name + "-lines")
                .flatMapValues(line -> List.of(line.split(" ")))
                .groupBy((key, word) -> word)
                .count()
                .toStream()
                .mapValues(count -> Long.toString(count))
                .to(name + "-counts");
        var window = JoinWindows.ofTimeDifferenceAndGrace(Duration.ofSeconds(1), Duration.ofHours(1));
        KStream<String, String> left = builder.stream(name + "-left");
        KStream<String, String> right = builder.stream(name + "-right");
        left.join(right, (a, b) -> a + "+" + b, window).to(name + "-joined");
        return builder.build();
    }

    public static void main(String[] args) {
        var settings = new Properties();
        settings.put("bootstrap.servers", args[0]);
        settings.put("application.id", args[1]);
        settings.put("state.dir", args[2]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("replication.factor", 3);
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("statestore.cache.max.bytes", 0); // Every count is then written.
        settings.put("repartition.purge.interval.ms", 1000);
        settings.put("session.timeout.ms", 6000);
        settings.put("heartbeat.interval.ms", 1000);
        var streams = new KafkaStreams(topology(args[1]), settings);
        streams.setUncaughtExceptionHandler(error -> StreamThreadExceptionResponse.REPLACE_THREAD);
        streams.setStateListener((state, before) -> System.out.println("state " + state));
        streams.start();
    }
}
