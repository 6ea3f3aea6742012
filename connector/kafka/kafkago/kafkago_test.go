package kafkago_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/kafka/internal/kafkatest"
	"github.com/weir-ingest/weir/connector/kafka/kafkago"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

// owning is a source whose Close does what the application would do with its client.
type owning struct {
	source.Source
	source.Acknowledger
	transport *kafka.Transport
}

func (o owning) Close() error { o.transport.CloseIdleConnections(); return nil }

func TestSource(t *testing.T) {
	t.Parallel()
	kafkatest.TestSource(t, func(t testing.TB, brokers []string, config kafkago.SourceConfig) source.Source {
		transport := new(kafka.Transport)
		src, err := kafkago.NewSource(&kafka.Client{Addr: kafka.TCP(brokers...), Transport: transport}, config)
		require.NoError(t, err)
		return owning{src, src.(source.Acknowledger), transport}
	})
}

type owningSink struct {
	*kafkago.Sink
	writer *kafka.Writer
}

func (o *owningSink) Close() error {
	defer o.writer.Transport.(*kafka.Transport).CloseIdleConnections()
	return o.writer.Close()
}

func newWriter(b *kafkatest.Broker, topic string) *kafka.Writer {
	return &kafka.Writer{Addr: kafka.TCP(b.Addrs...), Transport: new(kafka.Transport), Topic: topic,
		RequiredAcks: kafka.RequireAll, BatchTimeout: time.Millisecond, Balancer: kafka.Murmur2Balancer{}}
}

func newSink(t *testing.T, w *kafka.Writer, messages kafkago.Messages) *owningSink {
	sink, err := kafkago.NewSink(w, messages)
	require.NoError(t, err)
	return &owningSink{sink, w}
}

func TestSink(t *testing.T) {
	t.Parallel()
	kafkatest.Each(t, func(t *testing.T, b *kafkatest.Broker) {
		require.NoError(t, weirtest.CheckSink(t.Context(), func(context.Context) (weirtest.SinkTrial, error) {
			topic := b.Topic(2)
			return weirtest.SinkTrial{
				New: func() (writer.DataWriterBuilder, publisher.DataPublisher) {
					sink := newSink(t, newWriter(b, topic), kafkago.Messages{})
					return sink, sink
				},
				IDs:         func(context.Context) ([]int64, error) { return b.IDs(topic) },
				AtLeastOnce: true, NoReplace: true,
			}, nil
		}))
	})
}

func TestKeysTombstonesAndSizes(t *testing.T) {
	t.Parallel()
	kafkatest.Each(t, func(t *testing.T, b *kafkatest.Broker) {
		messages := kafkago.Messages{Topic: b.Topic(6, "max.message.bytes=2000"), Key: []string{"k"}}
		s := record.MustSchema(record.Col("k", record.String), record.Col("v", record.String))
		row := func(size int) record.Record {
			return record.New(s, record.StringValue("foobar"), record.StringValue(strings.Repeat("x", size)))
		}
		gone := row(0)
		gone.Change = record.Delete
		w := newWriter(b, "")
		w.BatchBytes = 1500
		receipt, err := kafkatest.Deliver(t.Context(), newSink(t, w, messages), row(1000), row(3000), row(1001), row(1002), gone)
		require.NoError(t, err)
		assert.EqualValues(t, 1, receipt.Rejected)
		got := b.Read(messages.Topic)
		require.Len(t, got, 4)
		for i, r := range got[:3] {
			assert.Equal(t, row(1000+i).String(), string(r.Value))
			assert.Equal(t, got[3].Partition, r.Partition)
		}
		assert.Nil(t, got[3].Value)

		_, err = kafkatest.Deliver(t.Context(), newSink(t, newWriter(b, ""), messages), row(1))
		assert.ErrorContains(t, err, "BatchBytes")
		w = newWriter(b, "")
		w.Balancer, w.BatchBytes = nil, 1500
		_, err = kafkatest.Deliver(t.Context(), newSink(t, w, messages), row(1))
		assert.ErrorContains(t, err, "Murmur2Balancer")
	})
}

func TestAWriterThatCouldLoseMessagesIsRefused(t *testing.T) {
	_, err := kafkago.NewSink(&kafka.Writer{Addr: kafka.TCP("127.0.0.1:9092")}, kafkago.Messages{})
	assert.ErrorContains(t, err, "RequireAll")
}

func TestFranzGoIsNotLinked(t *testing.T) {
	t.Parallel()
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, string(deps), "segmentio/kafka-go")
	assert.NotContains(t, string(deps), "franz-go")
}
