package kafkago

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/segmentio/kafka-go"

	"github.com/weir-ingest/weir/connector/kafka/internal/produce"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/writer"
)

// Messages says what messages a sink writes. The zero value writes JSON to the
// kafka.Writer's Topic or, without one, to the topic that has the dataset's name.
type Messages = produce.Config

// Sink is both the writer and the publisher of a branch: pass it twice to Builder.To.
// It is at-least-once: after a crash or an error, a commit is sent again from its start.
type Sink struct {
	writer  *kafka.Writer
	encoder *produce.Encoder
}

// NewSink returns a sink that sends through w, which stays the caller's. It does no I/O.
//
// w must wait for acknowledgements: set RequiredAcks to kafka.RequireAll, and leave
// Async off. Its Balancer picks partitions; kafka.Murmur2Balancer keeps each key in
// the one that Java's client and package kafka choose.
func NewSink(w *kafka.Writer, messages Messages) (*Sink, error) {
	switch {
	case w == nil || w.Addr == nil:
		return nil, errors.New("the kafka.Writer needs an Addr")
	case w.Async || w.RequiredAcks != kafka.RequireAll:
		return nil, errors.New("the kafka.Writer could lose messages; set its RequiredAcks to kafka.RequireAll, and leave Async off")
	case w.Topic != "" && messages.Topic != "" && w.Topic != messages.Topic:
		return nil, fmt.Errorf("the kafka.Writer is for the topic %s, and the messages for %s", w.Topic, messages.Topic)
	}
	messages.Topic = cmp.Or(messages.Topic, w.Topic)
	encoder, err := produce.New(messages)
	if err != nil {
		return nil, err
	}
	return &Sink{w, encoder}, nil
}

// Build implements writer.DataWriterBuilder. Its writers spool, and reject the
// records that the topic or the kafka.Writer would refuse.
func (s *Sink) Build(ctx context.Context, target writer.Target) (writer.DataWriter, error) {
	return writer.Spool(s.accept).Build(ctx, target)
}

func (s *Sink) accept(ctx context.Context, target writer.Target) (func(record.Record) error, error) {
	topic := s.encoder.Topic(target.Dataset)
	client := kafka.Client{Addr: s.writer.Addr, Transport: s.writer.Transport}
	resp, err := client.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
		{ResourceType: kafka.ResourceTypeTopic, ResourceName: topic, ConfigNames: []string{"max.message.bytes", "cleanup.policy"}},
	}})
	const defaultBatchBytes = 1 << 20 // the kafka.Writer's
	batchBytes := int(cmp.Or(s.writer.BatchBytes, defaultBatchBytes))
	rules := produce.Rules{MaxBytes: batchBytes}
	if err == nil && len(resp.Resources) == 1 {
		err = resp.Resources[0].Error
		for _, c := range resp.Resources[0].ConfigEntries {
			rules.Set(c.ConfigName, c.ConfigValue)
		}
	}
	if errors.Is(err, kafka.UnknownTopicOrPartition) {
		return nil, produce.MissingTopic(topic)
	} else if err != nil {
		return nil, failed("reading the settings of "+topic, err)
	}
	if rules.MaxBytes < batchBytes {
		return nil, fmt.Errorf("the topic %s takes batches of %d bytes (max.message.bytes); set the kafka.Writer's BatchBytes below that", topic, rules.MaxBytes)
	}
	if s.writer.Balancer == nil && len(s.encoder.Key(target.Schema)) > 0 {
		return nil, errors.New("the kafka.Writer would scatter each key over the partitions; set its Balancer to kafka.Murmur2Balancer{}")
	}
	return s.encoder.Check(ctx, target, rules, func(produce.Message) {})
}

// Prepare implements publisher.Preparer. It refuses a commit that replaces a dataset.
func (*Sink) Prepare(_ context.Context, commit *publisher.Commit) error {
	return produce.Prepare(commit)
}

// Publish implements publisher.DataPublisher.
func (s *Sink) Publish(ctx context.Context, commit publisher.Commit) error {
	// Each call waits out the kafka.Writer's BatchTimeout, so calls are large.
	const callBytes = 32 << 20
	var held []kafka.Message
	size := 0
	for m, err := range s.encoder.Messages(ctx, commit) {
		if err != nil {
			return err
		}
		if s.writer.Topic != "" {
			m.Topic = "" // the kafka.Writer refuses to be told twice
		}
		held = append(held, kafka.Message{Topic: m.Topic, Key: m.Key, Value: m.Value})
		if size += len(m.Key) + len(m.Value) + produce.Overhead; size >= callBytes {
			if err := s.send(ctx, held); err != nil {
				return err
			}
			held, size = nil, 0
		}
	}
	return s.send(ctx, held)
}

func (s *Sink) send(ctx context.Context, messages []kafka.Message) error {
	err := s.writer.WriteMessages(ctx, messages...)
	if each, ok := errors.AsType[kafka.WriteErrors](err); ok {
		err = cmp.Or(each...)
	}
	if err != nil {
		return failed("producing", err)
	}
	return nil
}
