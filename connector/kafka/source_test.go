package kafka_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-ingest/weir/connector/kafka"
	"github.com/weir-ingest/weir/connector/kafka/internal/kafkatest"
	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
)

var (
	_ source.Acknowledger = (*kafka.Source)(nil)
	_ source.Replayer     = (*kafka.Source)(nil)
)

func open(t testing.TB, brokers []string, config kafka.SourceConfig) source.Source {
	src, err := kafka.NewSource(kafka.Cluster{Brokers: brokers}, config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, src.Close()) })
	return src
}

func TestSource(t *testing.T) { t.Parallel(); kafkatest.TestSource(t, open) }

func TestAllProblemsOfAConfigAreListed(t *testing.T) {
	_, err := kafka.NewSource(kafka.Cluster{}, kafka.SourceConfig{Include: []string{"*"}, Start: "2026-01-01", Format: "avro", Columns: []string{"id"}})
	for _, key := range []string{"kafka.brokers", "topic.whitelist", "bootstrap.with.offset", "source.format", "kafka.columns"} {
		assert.ErrorContains(t, err, key)
	}
}

func TestOneSourceFollowsTheCluster(t *testing.T) {
	t.Parallel()
	b, job := kafkatest.Fake(t), kafkatest.NewJob(t)
	topic := b.Topic(1)
	src := open(t, b.Addrs, kafka.SourceConfig{})
	b.Send(kafkatest.Rows(topic, 0, 1, 2)...)
	job.Run(src)

	b.Grow(topic, 2)
	b.Send(kafkatest.Rows(topic, 0, 3, 3)...)
	b.Send(kafkatest.Rows(topic, 1, 4, 4)...)
	b.Send(kafkatest.Rows(b.Topic(1), 0, 5, 5)...)
	require.NoError(t, b.Fake.MoveTopicPartition(topic, 0, (b.Fake.LeaderFor(topic, 0)+1)%3))
	b.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.NotLeaderForPartition, Count: 3})
	job.Run(src)
	assert.ElementsMatch(t, kafkatest.Span(1, 5), job.IDs())
}

func TestAnOutageIsTransientAndARefusalIsNot(t *testing.T) {
	t.Parallel()
	b := kafkatest.Fake(t)
	b.Topic(1)
	src := open(t, b.Addrs, kafka.SourceConfig{})
	b.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.TopicAuthorizationFailed})
	_, err := src.Plan(t.Context(), state.Snapshot{})
	require.ErrorIs(t, err, kerr.TopicAuthorizationFailed)
	assert.False(t, fault.IsTransient(err))

	b.Fake.Close()
	_, err = src.Plan(t.Context(), state.Snapshot{})
	assert.True(t, fault.IsTransient(err), "%v", err)
}

func TestUnitsAreSizedByWhatWasRead(t *testing.T) {
	b, job := kafkatest.Fake(t), kafkatest.NewJob(t)
	topic := b.Topic(1)
	src := open(t, b.Addrs, kafka.SourceConfig{})
	b.Send(kafkatest.Rows(topic, 0, 10, 19)...)
	job.Run(src)
	b.Send(kafkatest.Rows(topic, 0, 20, 49)...)
	plan, err := src.Plan(t.Context(), job.Snapshot())
	require.NoError(t, err)
	require.Len(t, plan.Units, 1)
	assert.EqualValues(t, 30*len(`{"id":10}`), plan.Units[0].Size)
}

// counter is an extractor.Output that only counts.
type counter struct {
	formattest.Result
	rows int
}

func (c *counter) Emit(record.Record) error { c.rows++; return nil }
func (*counter) Advance([]byte) error       { return nil }
func (*counter) Schema() *record.Schema     { return nil }
func (*counter) Progress(int64)             {}
func (*counter) Warn(string)                {}

// clicks fills a topic with Avro messages of 12 columns, and returns their schema.
func clicks(t testing.TB, b *kafkatest.Broker, topic string, partitions, n int) string {
	s := record.MustSchema(record.Col("id", record.Int64), record.Col("ts", record.Timestamp), record.Col("user", record.Int64),
		record.Col("session", record.String), record.Col("url", record.String), record.Col("referrer", record.String),
		record.Col("country", record.String), record.Col("device", record.String), record.Col("status", record.Int32),
		record.Col("ms", record.Float64), record.Col("bytes", record.Int64), record.Col("bot", record.Bool))
	text := record.StringValue
	for i := range int64(n) {
		mixed := i * 2654435761 % 1_000_003
		row, err := avro.AppendRow(nil, record.New(s, record.Int64Value(i), record.MicrosValue(1767225600e6+i*1000, true), record.Int64Value(mixed),
			text(fmt.Sprintf("%016x", mixed*mixed)), text(fmt.Sprint("https://shop.example/products/", mixed%5000)), text("https://search.example/"),
			text([]string{"NO", "DE", "US"}[mixed%3]), text("mobile"), record.Int32Value(200), record.Float64Value(float64(mixed%9000)/10),
			record.Int64Value(mixed%70000), record.BoolValue(i%50 == 0)))
		require.NoError(t, err)
		b.Client.Produce(t.Context(), &kgo.Record{Topic: topic, Partition: int32(i % int64(partitions)), Value: row}, func(_ *kgo.Record, err error) { assert.NoError(t, err) })
	}
	require.NoError(t, b.Client.Flush(t.Context()))
	schema, err := avro.FormatSchema(s)
	require.NoError(t, err)
	return schema
}

// extraction returns a function that reads n messages from fetch to Emit.
func extraction(t testing.TB, n int) func() {
	b := kafkatest.Fake(t, kfake.NumBrokers(1))
	b.Client = b.Connect(kgo.ManualFlushing(), kgo.MaxBufferedRecords(n))
	schema := clicks(t, b, b.Topic(1), 1, n)
	src := open(t, b.Addrs, kafka.SourceConfig{Format: "avro", Schema: schema, Columns: []string{"offset"}})
	plan, err := src.Plan(t.Context(), state.Snapshot{})
	require.NoError(t, err)
	return func() {
		ex, err := src.Extractor(t.Context(), plan.Units[0])
		require.NoError(t, err)
		var out counter
		require.NoError(t, ex.Extract(t.Context(), &out))
		require.Equal(t, n, out.rows)
	}
}

func TestMessagesAllocateNothing(t *testing.T) {
	const n = 20_000
	assert.Less(t, testing.AllocsPerRun(2, extraction(t, n)), n/20.0, "only fetches may allocate")
}

func BenchmarkFetchToEmit(b *testing.B) {
	const n = 200_000
	extract := extraction(b, n)
	b.ReportAllocs()
	for b.Loop() {
		extract()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/row")
}
