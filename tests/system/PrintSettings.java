import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Properties;

/** Prints the names of Kafka's broker settings, and then what Java reads from each file. */
public class PrintSettings {
    static String hex(Object text) {
        return HexFormat.of().formatHex(text.toString().getBytes(StandardCharsets.UTF_8));
    }

    public static void main(String[] paths) throws Exception {
        System.out.println(String.join(" ", kafka.server.KafkaConfig.configDef().names()));
        for (String path : paths) {
            var properties = new Properties();
            try (var reader = Files.newBufferedReader(Path.of(path))) {
                properties.load(reader);
                properties.forEach((key, value) -> System.out.print(" " + hex(key) + "=" + hex(value)));
            } catch (IllegalArgumentException malformed) {
                System.out.print(" refused");
            }
            System.out.println();
        }
    }
}
