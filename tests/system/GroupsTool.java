import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.kafka.tools.consumer.group.ConsumerGroupCommand;

/** Runs kafka-consumer-groups once for each line of input, all in one JVM. Tabs part the words. */
public class GroupsTool {
    public static void main(String[] unused) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            ConsumerGroupCommand.main(line.split("\t"));
            System.out.println("\0");
        }
    }
}
