package main

import (
	"context"
	"sync"

	"github.com/IBM/sarama"
)

type saramaClient struct {
	site
	admin sarama.ClusterAdmin
}

func saramaConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Compression = sarama.CompressionSnappy
	config.Producer.Retry.Max = 100
	config.Producer.Transaction.Retry.Max = 200
	config.Metadata.Retry.Max = 40
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	return config
}

func newSarama(at site) client {
	return saramaClient{at, must(sarama.NewClusterAdmin([]string{at.address}, saramaConfig()))}
}

func (s saramaClient) create() {
	day := "86400000"
	check(s.admin.CreateTopic(s.topic, &sarama.TopicDetail{
		NumPartitions: partitions, ReplicationFactor: 3,
		ConfigEntries: map[string]*string{"retention.ms": &day},
	}, false))
}

func (s saramaClient) send(producer sarama.SyncProducer, values []string) {
	var messages []*sarama.ProducerMessage
	for _, value := range values {
		text := sarama.StringEncoder(value)
		messages = append(messages, &sarama.ProducerMessage{Topic: s.topic, Key: text, Value: text})
	}
	check(producer.SendMessages(messages))
}

func (s saramaClient) produce(values []string) {
	producer := must(sarama.NewSyncProducer([]string{s.address}, saramaConfig()))
	s.send(producer, values)
	check(producer.Close())
}

func (s saramaClient) transact(values []string, commit bool) {
	config := saramaConfig()
	config.Producer.Idempotent = true
	config.Producer.Transaction.ID = s.topic
	config.Net.MaxOpenRequests = 1
	producer := must(sarama.NewSyncProducer([]string{s.address}, config))
	check(producer.BeginTxn())
	s.send(producer, values)
	if commit {
		check(producer.CommitTxn())
	} else {
		check(producer.AbortTxn())
	}
	check(producer.Close())
}

type saramaReader struct {
	sync.Mutex
	read  []string
	count int
	stop  func()
}

func (*saramaReader) Setup(sarama.ConsumerGroupSession) error { return nil }

func (*saramaReader) Cleanup(session sarama.ConsumerGroupSession) error {
	session.Commit()
	return nil
}

func (r *saramaReader) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		r.Lock()
		if r.read = append(r.read, string(message.Value)); len(r.read) == r.count {
			r.stop()
		}
		r.Unlock()
	}
	return nil
}

func (s saramaClient) consume(count int) []string {
	group := must(sarama.NewConsumerGroup([]string{s.address}, s.topic, saramaConfig()))
	running, stop := context.WithCancel(ctx)
	reader := &saramaReader{count: count, stop: stop}
	for running.Err() == nil {
		check(group.Consume(running, []string{s.topic}, reader))
	}
	check(group.Close())
	return reader.read
}

func (s saramaClient) committed() (sum int64) {
	for _, block := range must(s.admin.ListConsumerGroupOffsets(s.topic, nil)).Blocks[s.topic] {
		sum += block.Offset
	}
	return sum
}

func (s saramaClient) retention() string {
	resource := sarama.ConfigResource{
		Type: sarama.TopicResource, Name: s.topic, ConfigNames: []string{"retention.ms"},
	}
	return must(s.admin.DescribeConfig(resource))[0].Value
}
