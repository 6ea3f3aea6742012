package kafka_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-ingest/weir/connector/kafka"
	"github.com/weir-ingest/weir/connector/kafka/internal/kafkatest"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

func newSink(t *testing.T, b *kafkatest.Broker, config kafka.SinkConfig) *kafka.Sink {
	sink, err := kafka.NewSink(kafka.Cluster{Brokers: b.Addrs}, config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sink.Close()) })
	return sink
}

func to(topic string, key ...string) kafka.SinkConfig {
	return kafka.SinkConfig{Messages: kafka.Messages{Topic: topic, Key: key}}
}

var rowSchema = record.MustSchema(record.Col("id", record.Int64), record.Col("name", record.String))

func row(id int, name string) record.Record {
	return record.New(rowSchema, record.Int64Value(int64(id)), record.StringValue(name))
}

func TestSinkConformance(t *testing.T) {
	t.Parallel()
	kafkatest.Each(t, func(t *testing.T, b *kafkatest.Broker) {
		require.NoError(t, weirtest.CheckSink(t.Context(), func(context.Context) (weirtest.SinkTrial, error) {
			topic := b.Topic(2)
			return weirtest.SinkTrial{
				New: func() (writer.DataWriterBuilder, publisher.DataPublisher) {
					sink := newSink(t, b, to(topic, "id"))
					return sink, sink
				},
				IDs:       func(context.Context) ([]int64, error) { return b.IDs(topic) },
				NoReplace: true,
			}, nil
		}))
	})
}

func TestSinkCrashes(t *testing.T) {
	t.Parallel()
	kafkatest.Each(t, func(t *testing.T, b *kafkatest.Broker) {
		require.NoError(t, weirtest.CheckCrashes(t.Context(), func(context.Context) (weirtest.Trial, error) {
			topic, src := b.Topic(1), weirtest.NewSource(row(1, "a"), row(2, "b"))
			return weirtest.Trial{
				Job: func(*weirtest.Process) *runtime.Builder {
					sink := newSink(t, b, to(topic))
					return runtime.NewJob(topic).Source(src).To(sink, sink)
				},
				Grow:      func(context.Context) error { src.Add(row(3, "c")); return nil },
				Published: func(context.Context) ([]string, error) { return b.Values(topic), nil },
				Want:      []string{`{"id":1,"name":"a"}`, `{"id":2,"name":"b"}`, `{"id":3,"name":"c"}`},
			}, nil
		}, b.CrashConfig()))
	})
}

func TestAKeyKeepsItsOrderInJavasPartition(t *testing.T) {
	t.Parallel()
	kafkatest.Each(t, func(t *testing.T, b *kafkatest.Broker) {
		topic := b.Topic(6)
		var records []record.Record
		for i := range 20 {
			records = append(records, row(i, "foobar"))
		}
		gone := row(20, "foobar")
		gone.Change = record.Delete
		_, err := kafkatest.Deliver(t.Context(), newSink(t, b, to(topic, "name")), append(records, gone)...)
		require.NoError(t, err)
		got := b.Read(topic)
		require.Len(t, got, 21)
		const murmur2 = -790332482 // of "foobar", by org.apache.kafka.common.utils.Utils
		for i, r := range got {
			assert.EqualValues(t, (murmur2&0x7fffffff)%6, r.Partition)
			assert.Equal(t, "foobar", string(r.Key))
			if i < 20 {
				assert.Equal(t, records[i].String(), string(r.Value))
			}
		}
		assert.Nil(t, got[20].Value)
	})
}

func TestWhatTheBrokerWouldRefuseIsRejectedFirst(t *testing.T) {
	t.Parallel()
	kafkatest.Each(t, func(t *testing.T, b *kafkatest.Broker) {
		const limit = 2_000_000 // above the client's default
		topic := b.Topic(1, fmt.Sprint("max.message.bytes=", limit), "cleanup.policy=compact")
		fits := limit - 128 - len(`1{"id":1,"name":""}`)
		keyless := record.New(rowSchema, record.Value{}, record.StringValue("x"))
		receipt, err := kafkatest.Deliver(t.Context(), newSink(t, b, to(topic, "id")), row(1, strings.Repeat("x", fits)), row(2, strings.Repeat("x", fits+1)), keyless)
		require.NoError(t, err)
		require.Len(t, receipt.Rejects, 2)
		assert.Contains(t, receipt.Rejects[0].Reason, "max.message.bytes")
		assert.Contains(t, receipt.Rejects[1].Reason, "compacted")
		assert.Len(t, b.Read(topic), 1)

		_, err = kafkatest.Deliver(t.Context(), newSink(t, b, to(kafkatest.Name())), row(1, "a"))
		assert.ErrorContains(t, err, "does not exist")
	})
}

func TestACommitThatCannotBePublishedIsNotDecided(t *testing.T) {
	t.Parallel()
	b := kafkatest.Fake(t)
	topic := b.Topic(1)
	slow, forgetful := to(topic), to(topic)
	slow.MaxTimeout, slow.MinRate = 10*time.Second, 100
	forgetful.MarkerTopic = b.Topic(1)
	for want, config := range map[string]kafka.SinkConfig{"may not fit a transaction": slow, "would lose markers": forgetful} {
		_, err := kafkatest.Deliver(t.Context(), newSink(t, b, config), row(1, strings.Repeat("x", 1000)))
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorContains(t, newSink(t, b, slow).Prepare(t.Context(), &publisher.Commit{Commit: state.Commit{Replace: []string{"a"}}}), "only be added to")
	assert.Empty(t, b.Read(topic))
}

func TestAvroMessages(t *testing.T) {
	t.Parallel()
	b, registry := kafkatest.Fake(t), newRegistry(t)
	config := to(b.Topic(1), "id", "name")
	config.Messages.Format, config.Messages.Registry = "AVRO", registry.Registry
	_, err := kafkatest.Deliver(t.Context(), newSink(t, b, config), row(7, "a"))
	require.NoError(t, err)
	got := b.Read(config.Messages.Topic)
	require.Len(t, got, 1)
	assert.JSONEq(t, `{"id":7,"name":"a"}`, string(got[0].Key))
	assert.Equal(t, []string{config.Messages.Topic + "-value"}, registry.subjects)
	require.Equal(t, []byte{0, 0, 0, 0, 1}, got[0].Value[:5])
	codec, err := goavro.NewCodec(registry.texts[0])
	require.NoError(t, err)
	native, _, err := codec.NativeFromBinary(got[0].Value[5:])
	require.NoError(t, err)
	assert.Equal(t, "map[id:map[long:7] name:map[string:a]]", fmt.Sprint(native))

	_, records := formattest.AllTypes()
	config.Messages.Topic, config.Messages.Key = b.Topic(1), nil
	_, err = kafkatest.Deliver(t.Context(), newSink(t, b, config), records...)
	require.NoError(t, err)
	job := kafkatest.NewJob(t)
	job.Run(open(t, b.Addrs, kafka.SourceConfig{Include: []string{config.Messages.Topic}, Registry: registry.Registry}))
	assert.Equal(t, (&formattest.Result{Records: records}).Lines(), job.Lines())
}

// stage returns the commit "c1" of one row.
func stage(t *testing.T, sink *kafka.Sink) publisher.Commit {
	commit := publisher.Commit{Commit: state.Commit{Sink: kafkatest.Name(), ID: "c1"}, Staging: new(storage.Memory)}
	w, err := sink.Build(t.Context(), writer.Target{Dataset: "d", Schema: rowSchema, Name: "n", Staging: commit.Staging})
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, w.Write(t.Context(), []record.Record{row(1, "a")}))
	commit.Staged, err = w.Commit(t.Context())
	require.NoError(t, err)
	require.NoError(t, sink.Prepare(t.Context(), &commit))
	return commit
}

func TestOpenTransactions(t *testing.T) {
	t.Parallel()
	kafkatest.Each(t, func(t *testing.T, b *kafkatest.Broker) {
		config := to(b.Topic(1))
		config.MarkerTopic = b.Topic(3, "cleanup.policy=compact")
		sink := newSink(t, b, config)
		commit := stage(t, sink)
		marker := func(key string) *kgo.Record {
			return &kgo.Record{Topic: config.MarkerTopic, Key: []byte(key), Value: []byte(`{"v":1,"commit":"c1"}`)}
		}
		// Another job died in its transaction, and so did this one.
		endOther := b.Begin(marker("other"))
		defer endOther(kgo.TryAbort)
		dead := b.Connect(kgo.TransactionalID("weir-" + commit.Sink))
		b.BeginAs(dead, marker(commit.Sink), &kgo.Record{Topic: config.Messages.Topic, Value: []byte("half")})

		for range 2 {
			require.NoError(t, newSink(t, b, config).Publish(t.Context(), commit))
		}
		assert.Error(t, dead.EndTransaction(t.Context(), kgo.TryCommit))
		assert.Equal(t, []string{`{"id":1,"name":"a"}`}, b.Values(config.Messages.Topic))
	})
}

// pausing calls a function when the spool is first opened: after the marker was read.
type pausing struct {
	storage.FS
	meanwhile func()
}

func (p pausing) Open(ctx context.Context, name string) (storage.File, error) {
	p.meanwhile()
	return p.FS.Open(ctx, name)
}

func TestAPausedPublisherIsFenced(t *testing.T) {
	t.Parallel()
	kafkatest.Each(t, func(t *testing.T, b *kafkatest.Broker) {
		config := to(b.Topic(1))
		sink := newSink(t, b, config)
		commit := stage(t, sink)
		late := commit
		late.Staging = pausing{commit.Staging, sync.OnceFunc(func() { require.NoError(t, newSink(t, b, config).Publish(t.Context(), commit)) })}
		require.NoError(t, sink.Publish(t.Context(), late))
		assert.Len(t, b.Read(config.Messages.Topic), 1)
	})
}

func TestUnknownOutcomes(t *testing.T) {
	t.Parallel()
	for _, f := range []kfake.Fault{
		{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.RequestTimedOut}, // it takes effect all the same
		{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.UnknownServerError},
		{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicasAfterAppend},
		{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidProducerEpoch},
	} {
		b := kafkatest.Fake(t)
		topic, injected := b.Topic(1), b.Fake.Fault(f)
		_, err := kafkatest.Deliver(t.Context(), newSink(t, b, to(topic)), row(1, "a"))
		require.NoError(t, err, f.Err)
		assert.EqualValues(t, 1, injected.Hits(), f.Err)
		assert.Len(t, b.Read(topic), 1, f.Err)
	}
}
