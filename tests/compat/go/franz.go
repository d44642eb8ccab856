package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var ctx = context.Background()

type franz struct {
	site
	admin *kadm.Client
}

func newFranz(at site) client {
	return franz{at, kadm.NewClient(must(kgo.NewClient(kgo.SeedBrokers(at.address))))}
}

func (f franz) open(options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(options, kgo.SeedBrokers(f.address))...))
}

func (f franz) create() {
	configs := map[string]*string{"retention.ms": kadm.StringPtr("86400000")}
	must(f.admin.CreateTopic(ctx, partitions, 3, configs, f.topic))
}

func (f franz) send(c *kgo.Client, values []string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: f.topic, Key: []byte(value), Value: []byte(value)})
	}
	check(c.ProduceSync(ctx, records...).FirstErr())
}

func (f franz) produce(values []string) {
	c := f.open()
	defer c.Close()
	f.send(c, values)
}

func (f franz) transact(values []string, commit bool) {
	c := f.open(kgo.TransactionalID(f.topic))
	defer c.Close()
	check(c.BeginTransaction())
	f.send(c, values)
	check(c.EndTransaction(ctx, kgo.TransactionEndTry(commit)))
}

func (f franz) consume(count int) (read []string) {
	c := f.open(kgo.ConsumerGroup(f.topic), kgo.ConsumeTopics(f.topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer c.Close()
	for len(read) < count {
		fetches := c.PollFetches(ctx)
		check(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { read = append(read, string(r.Value)) })
	}
	check(c.CommitUncommittedOffsets(ctx))
	return read
}

func (f franz) committed() (sum int64) {
	must(f.admin.FetchOffsets(ctx, f.topic)).Each(func(o kadm.OffsetResponse) { sum += o.At })
	return sum
}

func (f franz) retention() string {
	for _, config := range must(f.admin.DescribeTopicConfigs(ctx, f.topic))[0].Configs {
		if config.Key == "retention.ms" {
			return config.MaybeValue()
		}
	}
	return ""
}
