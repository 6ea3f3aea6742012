package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-ingest/weir/connector/kafka/internal/consume"
	"github.com/weir-ingest/weir/connector/kafka/internal/registry"
)

type (
	// SourceConfig says what a Source reads. The zero value reads every topic from its
	// start, as JSON.
	SourceConfig = consume.Config
	// Registry says where a Confluent-style schema registry is.
	Registry = registry.Config

	reading = consume.Source
)

// Source is a source.Source of topics: a dataset for each, and a work unit for each
// partition. It is also a source.Acknowledger and a source.Replayer.
type Source struct {
	*reading
	conn *connection
}

// NewSource returns a source, or all that is wrong with its settings. It does no I/O.
func NewSource(cluster Cluster, config SourceConfig) (*Source, error) {
	conn := &connection{cluster: cluster}
	shared, err := consume.New(conn, config)
	if err := errors.Join(cluster.check(), err); err != nil {
		return nil, err
	}
	return &Source{shared, conn}, nil
}

// Close closes the connections, which otherwise stay open between runs.
func (s *Source) Close() error {
	s.conn.close()
	return nil
}

func idText(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// Topics implements consume.Cluster.
func (c *connection) Topics(ctx context.Context) ([]consume.Topic, error) {
	client, err := c.get()
	if err != nil {
		return nil, err
	}
	resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return nil, failed("listing topics", err)
	}
	var topics []consume.Topic
	for _, t := range resp.Topics {
		if !t.IsInternal && t.Topic != nil {
			topics = append(topics, consume.Topic{Name: *t.Topic, ID: idText(t.TopicID), Partitions: len(t.Partitions)})
		}
	}
	return topics, nil
}

// Offsets implements consume.Cluster.
func (c *connection) Offsets(ctx context.Context, partitions []consume.Partition, at int64) (map[consume.Partition]int64, error) {
	return c.offsets(ctx, partitions, at, readCommitted)
}

// Isolation levels, as in Kafka's protocol.
const (
	readUncommitted int8 = iota
	readCommitted
)

func (c *connection) offsets(ctx context.Context, partitions []consume.Partition, at int64, isolation int8) (map[consume.Partition]int64, error) {
	client, err := c.get()
	if err != nil {
		return nil, err
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = isolation
	for i, p := range partitions {
		if i == 0 || p.Topic != partitions[i-1].Topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		asked, topic := kmsg.NewListOffsetsRequestTopicPartition(), &req.Topics[len(req.Topics)-1]
		asked.Partition, asked.Timestamp = p.Index, at
		topic.Partitions = append(topic.Partitions, asked)
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, failed("listing offsets", err)
	}
	offsets := make(map[consume.Partition]int64, len(partitions))
	for _, t := range resp.Topics {
		for _, found := range t.Partitions {
			p := consume.Partition{Topic: t.Topic, Index: found.Partition}
			if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
				return nil, failed(fmt.Sprint("listing the offsets of ", p), err)
			}
			offsets[p] = found.Offset
		}
	}
	if len(offsets) != len(partitions) {
		return nil, failed("listing offsets", errors.New("the answer lacks a partition"))
	}
	return offsets, nil
}

// Fetch implements consume.Cluster.
func (c *connection) Fetch(ctx context.Context, p consume.Partition, topicID string, from int64, each func(*consume.Message) error) (int64, error) {
	m := &consume.Message{Partition: p.Index}
	return c.fetch(ctx, p, topicID, from, readCommitted, func(r *kgo.Record) error {
		m.Offset, m.Millis, m.Key, m.Value, m.Headers = r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value, m.Headers[:0]
		for _, h := range r.Headers {
			m.Headers = append(m.Headers, consume.Header(h))
		}
		return each(m)
	})
}

// Commit implements consume.Cluster.
func (c *connection) Commit(ctx context.Context, group string, offsets map[consume.Partition]int64) error {
	client, err := c.get()
	if err != nil {
		return err
	}
	var all kadm.Offsets
	for p, next := range offsets {
		all.AddOffset(p.Topic, p.Index, next, -1)
	}
	answers, err := kadm.NewClient(client).CommitOffsets(ctx, group, all)
	answers.DeleteFunc(func(a kadm.OffsetResponse) bool { // a deleted topic has no lag
		return errors.Is(a.Err, kerr.UnknownTopicOrPartition) || errors.Is(a.Err, kerr.UnknownTopicID)
	})
	return failed("committing", errors.Join(err, answers.Error()))
}
