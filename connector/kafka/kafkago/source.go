// Package kafkago has a Kafka source and sink for applications that already hold a
// segmentio/kafka-go client or writer. It does not link franz-go.
//
// The source plans and decodes as that of package kafka does, is exactly-once too,
// and shares its watermarks. The sink is at-least-once, because kafka-go has no
// transactions.
package kafkago

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/listoffsets"

	"github.com/weir-ingest/weir/connector/kafka/internal/consume"
	"github.com/weir-ingest/weir/connector/kafka/internal/registry"
	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/source"
)

type (
	// SourceConfig says what a source reads. The zero value reads every topic from its
	// start, as JSON.
	SourceConfig = consume.Config
	// Registry says where a Confluent-style schema registry is.
	Registry = registry.Config
)

// NewSource returns a source that reads through the client, which stays the caller's.
// It is also a source.Acknowledger and a source.Replayer. It sees new topics and
// partitions once the client's Transport does; see its MetadataTTL.
func NewSource(client *kafka.Client, config SourceConfig) (source.Source, error) {
	if client == nil || client.Addr == nil {
		return nil, errors.New("the kafka.Client needs an Addr")
	}
	s, err := consume.New(cluster{client}, config)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// cluster implements consume.Cluster.
type cluster struct{ client *kafka.Client }

// send makes a request that kafka.Client has no faithful method for.
func (c cluster) send(ctx context.Context, req protocol.Message) (protocol.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.client.Timeout, 30*time.Second))
	defer cancel()
	transport := c.client.Transport
	if transport == nil {
		transport = kafka.DefaultTransport
	}
	return transport.RoundTrip(ctx, c.client.Addr, req)
}

func (c cluster) Topics(ctx context.Context) ([]consume.Topic, error) {
	resp, err := c.client.Metadata(ctx, &kafka.MetadataRequest{})
	if err != nil {
		return nil, failed("listing topics", err)
	}
	var topics []consume.Topic
	for _, t := range resp.Topics {
		if !t.Internal {
			topics = append(topics, consume.Topic{Name: t.Name, Partitions: len(t.Partitions)})
		}
	}
	return topics, nil
}

func (c cluster) Offsets(ctx context.Context, partitions []consume.Partition, at int64) (map[consume.Partition]int64, error) {
	req := &listoffsets.Request{ReplicaID: -1, IsolationLevel: int8(kafka.ReadCommitted)}
	for _, p := range partitions {
		asked := listoffsets.RequestPartition{Partition: p.Index, CurrentLeaderEpoch: -1, Timestamp: at}
		req.Topics = append(req.Topics, listoffsets.RequestTopic{Topic: p.Topic, Partitions: []listoffsets.RequestPartition{asked}})
	}
	resp, err := c.send(ctx, req)
	if err != nil {
		return nil, failed("listing offsets", err)
	}
	offsets := make(map[consume.Partition]int64, len(partitions))
	for _, t := range resp.(*listoffsets.Response).Topics {
		for _, found := range t.Partitions {
			p := consume.Partition{Topic: t.Topic, Index: found.Partition}
			if found.ErrorCode != 0 {
				return nil, failed(fmt.Sprint("listing the offsets of ", p), kafka.Error(found.ErrorCode))
			}
			offsets[p] = found.Offset
		}
	}
	if len(offsets) != len(partitions) {
		return nil, failed("listing offsets", errors.New("the answer lacks a partition"))
	}
	return offsets, nil
}

func (c cluster) Commit(ctx context.Context, group string, offsets map[consume.Partition]int64) error {
	req := &kafka.OffsetCommitRequest{GroupID: group, GenerationID: -1, Topics: map[string][]kafka.OffsetCommit{}}
	for p, next := range offsets {
		req.Topics[p.Topic] = append(req.Topics[p.Topic], kafka.OffsetCommit{Partition: int(p.Index), Offset: next})
	}
	resp, err := c.client.OffsetCommit(ctx, req)
	if err != nil {
		return failed("committing", err)
	}
	for _, partitions := range resp.Topics {
		for _, p := range partitions {
			if p.Error != nil && !errors.Is(p.Error, kafka.UnknownTopicOrPartition) { // a deleted topic has no lag
				return failed("committing", p.Error)
			}
		}
	}
	return nil
}

// failed says what was being done, and marks the error as an outage unless trying
// again cannot help. Unknown is also what kafka-go makes of a broker that is down.
func failed(doing string, err error) error {
	err = fmt.Errorf("kafka: %s: %w", doing, err)
	code, refused := errors.AsType[kafka.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if refused && !code.Temporary() && code != kafka.Unknown || untrusted || errors.Is(err, context.Canceled) {
		return fault.Fatal(err)
	}
	return fault.Transient(err)
}
