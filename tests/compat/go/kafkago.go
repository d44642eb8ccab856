package main

import (
	"time"

	"github.com/segmentio/kafka-go"
)

// kafka-go has no transactional producer, and its reader shows aborted records. So franz-go writes
// the committed transaction for it, and the aborted one is left out.
type kafkaGo struct {
	site
	admin *kafka.Client
}

func newKafkaGo(at site) client {
	return kafkaGo{at, &kafka.Client{Addr: kafka.TCP(at.address)}}
}

func (k kafkaGo) create() {
	topic := kafka.TopicConfig{
		Topic: k.topic, NumPartitions: partitions, ReplicationFactor: 3,
		ConfigEntries: []kafka.ConfigEntry{{ConfigName: "retention.ms", ConfigValue: "86400000"}},
	}
	request := &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{topic}}
	check(must(k.admin.CreateTopics(ctx, request)).Errors[k.topic])
}

func (k kafkaGo) produce(values []string) {
	writer := kafka.Writer{
		Addr: k.admin.Addr, Topic: k.topic, Balancer: &kafka.Hash{}, RequiredAcks: kafka.RequireAll,
		Compression: kafka.Lz4, BatchTimeout: 10 * time.Millisecond,
	}
	var messages []kafka.Message
	for _, value := range values {
		messages = append(messages, kafka.Message{Key: []byte(value), Value: []byte(value)})
	}
	check(writer.WriteMessages(ctx, messages...))
	check(writer.Close())
}

func (k kafkaGo) transact(values []string, commit bool) {
	if commit {
		franz{site: k.site}.transact(values, true)
	}
}

func (k kafkaGo) consume(count int) (read []string) {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{k.address}, GroupID: k.topic, Topic: k.topic,
		IsolationLevel: kafka.ReadCommitted, MaxWait: 200 * time.Millisecond,
		JoinGroupBackoff: 200 * time.Millisecond,
	})
	var messages []kafka.Message
	for len(read) < count {
		message := must(reader.FetchMessage(ctx))
		if string(message.Key) == string(message.Value) { // It shows transactions' markers too.
			messages = append(messages, message)
			read = append(read, string(message.Value))
		}
	}
	check(reader.CommitMessages(ctx, messages...))
	check(reader.Close())
	return read
}

func (k kafkaGo) committed() (sum int64) {
	request := &kafka.OffsetFetchRequest{GroupID: k.topic, Topics: map[string][]int{k.topic: {0, 1, 2}}}
	for _, partition := range must(k.admin.OffsetFetch(ctx, request)).Topics[k.topic] {
		sum += partition.CommittedOffset
	}
	return sum
}

func (k kafkaGo) retention() string {
	resource := kafka.DescribeConfigRequestResource{
		ResourceType: kafka.ResourceTypeTopic, ResourceName: k.topic, ConfigNames: []string{"retention.ms"},
	}
	request := &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{resource}}
	return must(k.admin.DescribeConfigs(ctx, request)).Resources[0].ConfigEntries[0].ConfigValue
}
