// Plays the round of test_clients.py with one of Go's Kafka clients.
//
//	round sarama|franz-go|kafka-go ADDRESS TOPIC
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
)

const partitions, plainCount, transactionCount = 3, 300, 10

// A client's part in the round. Each step stops the program if it fails.
type client interface {
	create()
	produce(values []string)
	transact(values []string, commit bool)
	consume(count int) []string // As a group that reads only what is committed. Commits its offsets.
	committed() int64           // The sum of the group's offsets.
	retention() string
}

type site struct{ address, topic string }

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func values(kind string, count int) (all []string) {
	for n := range count {
		all = append(all, fmt.Sprintf("%s-%d", kind, n))
	}
	return all
}

func main() {
	at := site{os.Args[2], os.Args[3]}
	c := map[string]func(site) client{
		"sarama": newSarama, "franz-go": newFranz, "kafka-go": newKafkaGo,
	}[os.Args[1]](at)
	c.create()
	c.produce(values("plain", plainCount))
	c.transact(values("aborted", transactionCount), false)
	c.transact(values("committed", transactionCount), true)
	read := c.consume(plainCount + transactionCount)
	report := map[string]any{"read": read, "committed": c.committed(), "retention": c.retention()}
	check(json.NewEncoder(os.Stdout).Encode(report))
}
