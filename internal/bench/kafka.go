package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// topic is a new topic of four partitions.
type topic struct {
	brokers, name string
	client        *kgo.Client
}

func newTopic(ctx context.Context) (t topic, err error) {
	t.name = "bench" + rand.Text()[:8]
	if t.brokers, err = server("KAFKA"); err != nil {
		return t, err
	}
	if t.client, err = kgo.NewClient(kgo.SeedBrokers(t.brokers), kgo.DefaultProduceTopic(t.name)); err != nil {
		return t, err
	}
	if _, err = kadm.NewClient(t.client).CreateTopic(ctx, 4, 1, nil, t.name); err != nil {
		t.client.Close()
	}
	return t, err
}

func (t topic) drop(ctx context.Context) {
	_, _ = kadm.NewClient(t.client).DeleteTopic(ctx, t.name) // one that is left only takes room
	t.client.Close()
}

// source is the topic's part of a job file.
func (t topic) source() string {
	return fmt.Sprintf("source.class=kafka\nkafka.brokers=%s\ntopic.whitelist=%s", t.brokers, t.name)
}

// produce fills a topic with clicks in JSON or Avro.
func produce(ctx context.Context, brokers, name, encoding, count string) error {
	rows, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	codec, err := goavro.NewCodec(clickSchema)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.DefaultProduceTopic(name), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	r, answers := seeded(), kgo.AbortingFirstErrPromise(client)
	for id := range rows {
		var value []byte
		if c := newClick(r, id); encoding == "json" {
			value = c.appendJSON(nil)
		} else if value, err = codec.BinaryFromNative(nil, c.native()); err != nil {
			return err
		}
		client.Produce(ctx, kgo.SliceRecord(value), answers.Promise())
	}
	return answers.Err()
}

func countMessages(ctx context.Context, brokers, name, count string) error {
	left, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.ConsumeTopics(name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer client.Close()
	for left > 0 && err == nil {
		fetches := client.PollFetches(ctx)
		left, err = left-fetches.NumRecords(), fetches.Err()
	}
	return err
}

func (b *bench) kafka(ctx context.Context) error {
	t, err := newTopic(ctx)
	if err != nil {
		return err
	}
	defer t.drop(ctx)
	rows := b.scaled(2 * million)
	if err := inChild(ctx, "produce", t.brokers, t.name, "avro", strconv.Itoa(rows)); err != nil {
		return err
	}
	in, err := b.input("clicks.jsonl", rows, 1)
	if err != nil {
		return err
	}
	return b.compare(ctx, fmt.Sprintf("Kafka to hourly Parquet: %d Avro messages", rows),
		b.job("Weir", t.source(), "source.format=avro\nsource.schema="+clickSchema, checkTime, toParquet, hourly),
		b.clicksJob("The clicks job on the same rows", in),
		self("A franz-go loop that counts them", "count", t.brokers, t.name, strconv.Itoa(rows)))
}

func (b *bench) kafkaToIceberg(ctx context.Context) error {
	t, err := newTopic(ctx)
	if err != nil {
		return err
	}
	defer t.drop(ctx)
	rows := strconv.Itoa(b.scaled(million))
	if err := inChild(ctx, "produce", t.brokers, t.name, "json", rows); err != nil {
		return err
	}
	return b.compare(ctx, "Kafka to Iceberg: "+rows+" JSON messages",
		b.job("Weir", t.source(), checkTime, toIceberg),
		b.peer("confluent-kafka, pyarrow and pyiceberg", "pyiceberg_kafka", t.brokers, t.name, rows),
		b.peer("Kafka Connect's Iceberg sink", "kafka_connect", t.brokers, t.name, rows).writing("untidy parquet").once())
}
