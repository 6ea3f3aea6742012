package kafkatest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-ingest/weir/connector/kafka/internal/consume"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/weirtest"
)

// Opener makes a source with connections of its own.
type Opener func(t testing.TB, brokers []string, config consume.Config) source.Source

// trial is a job that reads a topic of one partition.
type trial struct {
	*Broker
	*Job
	topic  string
	config consume.Config
	open   func() source.Source
}

func (c *trial) run() runtime.Receipt { return c.Run(c.open()) }

func (c *trial) fails(t *testing.T, want string) {
	_, err := c.With(c.open()).Run(t.Context())
	require.ErrorContains(t, err, want)
}

func (c *trial) rows(first, last int) []*kgo.Record { return Rows(c.topic, 0, first, last) }
func (c *trial) ids() []int                         { return c.Job.IDs() }

func (c *trial) idle(t *testing.T) {
	src := c.open()
	c.With(src) // to close it
	plan, err := src.Plan(t.Context(), c.Snapshot())
	require.NoError(t, err)
	assert.Empty(t, plan.Units)
	assert.Empty(t, plan.Set)
}

// TestSource holds a source to what Kafka asks of it, on each broker.
func TestSource(t *testing.T, open Opener) {
	for name, test := range map[string]func(*testing.T, *trial){
		"conformance": conformance, "crashes": crashes, "transactions": transactions, "compaction": compaction,
		"retention": retention, "remade topic": remade, "latest": latest, "time": fromTime, "tombstones": tombstones,
		"patterns": patterns, "group": group, "many fetches": manyFetches,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Each(t, func(t *testing.T, b *Broker) {
				c := &trial{Broker: b, Job: NewJob(t), topic: b.Topic(1)}
				c.config.Include = []string{c.topic}
				c.open = func() source.Source { return open(t, b.Addrs, c.config) }
				test(t, c)
			})
		})
	}
}

func conformance(t *testing.T, c *trial) {
	producer := c.Connect(kgo.TransactionalID(Name()))
	require.NoError(t, weirtest.CheckSource(t.Context(), func(context.Context) (weirtest.SourceTrial, error) {
		topic := c.Topic(3)
		c.config.Include = []string{topic}
		return weirtest.SourceTrial{New: c.open, Add: func(_ context.Context, ids []int64) error {
			var records []*kgo.Record
			for _, id := range ids {
				records = append(records, Rows(topic, int32(id%3), int(id), int(id))...)
			}
			c.BeginAs(producer, Rows(topic, 0, -2, -1)...)(kgo.TryAbort)
			c.BeginAs(producer, records...)(kgo.TryCommit)
			c.Settle(topic)
			return nil
		}}, nil
	}))
}

func crashes(t *testing.T, c *trial) {
	require.NoError(t, weirtest.CheckCrashes(t.Context(), func(context.Context) (weirtest.Trial, error) {
		topic, sink := c.Topic(2), new(weirtest.Sink)
		c.config.Include = []string{topic}
		c.Send(append(Rows(topic, 0, 1, 2), Rows(topic, 1, 3, 3)...)...)
		return weirtest.Trial{
			Job: func(*weirtest.Process) *runtime.Builder {
				return runtime.NewJob("test").Source(c.open()).To(sink, sink)
			},
			Grow:      func(context.Context) error { c.Send(Rows(topic, 1, 4, 4)...); return nil },
			Published: func(context.Context) ([]string, error) { return sink.Lines(), nil },
			Want:      []string{`{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4}`},
		}, nil
	}, c.CrashConfig()))
}

// CrashConfig tries fewer steps on a real broker, where each trial makes a topic.
func (b *Broker) CrashConfig() weirtest.CrashConfig {
	if b.Fake == nil {
		return weirtest.CrashConfig{Stride: 7}
	}
	return weirtest.CrashConfig{Stride: 2}
}

func transactions(t *testing.T, c *trial) {
	producer := c.Connect(kgo.TransactionalID(Name()))
	c.BeginAs(producer, c.rows(1, 2)...)(kgo.TryCommit)
	end := c.BeginAs(producer, c.rows(-2, -1)...)
	c.Begin(c.rows(3, 3)...)(kgo.TryCommit) // within the aborted one
	c.Send(c.rows(4, 4)...)
	end(kgo.TryAbort)
	c.BeginAs(producer, c.rows(5, 5)...)(kgo.TryCommit)
	c.Settle(c.topic)
	c.run()
	require.Equal(t, Span(1, 5), c.ids())
	c.idle(t) // although the last offset is a marker

	c.Send(c.rows(6, 6)...)
	end = c.BeginAs(producer, c.rows(7, 7)...)
	c.Send(c.rows(8, 8)...)
	c.run()
	require.Equal(t, Span(1, 6), c.ids(), "the run stops at an open transaction")
	end(kgo.TryCommit)
	c.BeginAs(producer, c.rows(-4, -3)...)(kgo.TryAbort)
	c.Settle(c.topic)
	c.run()
	assert.Equal(t, Span(1, 8), c.ids())
	c.idle(t)
}

func compaction(t *testing.T, c *trial) {
	c.topic = c.Topic(1, "cleanup.policy=compact", "segment.ms=1000", "min.cleanable.dirty.ratio=0")
	c.config.Include = []string{c.topic}
	// A broker starts a segment when the messages' times have moved on, and compacts those before.
	start := time.Now().Add(-time.Hour)
	send := func(minute, first int, keys string) {
		records := c.rows(first, first+len(keys)-1)
		for i, r := range records {
			r.Key, r.Timestamp = []byte{keys[i]}, start.Add(time.Duration(minute)*time.Minute)
		}
		c.Send(records...)
	}
	send(0, 0, "ab")
	c.run()
	send(0, 2, "bcdcc")
	send(1, 7, "bc")
	send(2, 9, "z")
	if c.Fake != nil {
		c.Fake.Compact()
	}
	c.Await("compaction", func() bool { return len(c.Read(c.topic)) == len("adbcz") })
	c.run()
	assert.Equal(t, []int{0, 1, 4, 7, 8, 9}, c.ids())
	c.idle(t)
}

func retention(t *testing.T, c *trial) {
	remove := func(before int64) {
		var offsets kadm.Offsets
		offsets.AddOffset(c.topic, 0, before, -1)
		answers, err := c.Admin.DeleteRecords(t.Context(), offsets)
		require.NoError(t, err)
		require.NoError(t, answers.Error())
	}
	c.Send(c.rows(0, 17)...)
	remove(5)
	c.run()
	c.Send(c.rows(18, 19)...)
	remove(18) // all of it was read
	require.Empty(t, c.run().Warnings)

	c.Send(c.rows(20, 39)...)
	remove(35)
	c.fails(t, "15 offsets, 20 to 34, were removed")
	require.Equal(t, Span(5, 19), c.ids())

	c.config.AcceptLoss = true
	assert.Contains(t, c.run().Warnings, c.topic+"/0: 15 offsets, 20 to 34, were removed before they were read")
	assert.Equal(t, append(Span(5, 19), Span(35, 39)...), c.ids())
	c.idle(t)
}

func remade(t *testing.T, c *trial) {
	c.Send(c.rows(1, 3)...)
	c.run()
	for _, last := range []int{10, 11} { // longer than before, then shorter
		first := len(c.ids()) + 1
		c.Remake(c.topic, 1)
		c.Send(c.rows(first, last)...)
		c.config.AcceptLoss = false
		c.fails(t, "deleted and made again")
		c.config.AcceptLoss = true
		assert.Len(t, c.run().Warnings, 1)
		assert.Equal(t, Span(1, last), c.ids())
		c.idle(t)
	}
}

func latest(t *testing.T, c *trial) {
	c.config.Start, c.config.Include = "latest", []string{c.topic + ".*"}
	c.Send(c.rows(-3, -1)...)
	assert.Zero(t, c.run().Read)
	c.idle(t)
	c.Grow(c.topic, 2)
	c.Send(slices.Concat(c.rows(1, 1), Rows(c.topic, 1, 2, 3), Rows(c.Create(c.topic+"-new", 1), 0, 4, 4))...)
	c.run()
	assert.ElementsMatch(t, Span(1, 4), c.ids())
}

func fromTime(t *testing.T, c *trial) {
	c.Grow(c.topic, 2)
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	for i, r := range append(c.rows(0, 4), Rows(c.topic, 1, -1, -1)...) {
		r.Timestamp = start.Add(time.Duration(i%5) * time.Second)
		c.Send(r)
	}
	c.config.Start = start.Add(3 * time.Second).Format(time.RFC3339)
	c.run()
	assert.Equal(t, []int{3, 4}, c.ids())
	late := Rows(c.topic, 1, 5, 5)
	late[0].Timestamp = start
	c.Send(late...)
	c.run()
	assert.Equal(t, []int{3, 4, 5}, c.ids(), "the time only chooses the first offset")
}

func tombstones(t *testing.T, c *trial) {
	at := time.Now().Truncate(time.Millisecond)
	headers := []kgo.RecordHeader{{Key: "h", Value: []byte("1")}, {Key: "h"}}
	c.Send(&kgo.Record{Topic: c.topic, Key: []byte("a"), Timestamp: at, Headers: headers},
		&kgo.Record{Topic: c.topic, Key: []byte{}, Value: []byte{}, Timestamp: at}, &kgo.Record{Topic: c.topic, Value: []byte("x"), Timestamp: at})
	c.config.Format, c.config.Columns = "text", []string{"key", "headers", "partition", "offset", "timestamp"}
	c.run()
	const line = `{"kafka_key":%s,"kafka_headers":[%s],"kafka_partition":0,"kafka_offset":%d,"kafka_timestamp":"%s","value":%s}`
	when := at.UTC().Format(time.RFC3339Nano)
	require.Equal(t, []string{
		fmt.Sprintf(line, `"a"`, `{"key":"h","value":"MQ=="},{"key":"h","value":null}`, 0, when, "null"),
		fmt.Sprintf(line, `""`, "", 1, when, `""`),
		fmt.Sprintf(line, "null", "", 2, when, `"x"`),
	}, c.Lines())
	assert.Equal(t, []record.Change{record.Delete, record.Insert}, []record.Change{c.Records()[0].Change, c.Records()[1].Change})
}

func patterns(t *testing.T, c *trial) {
	for i, name := range []string{c.topic + "-a", c.topic + "-b", c.topic + "-b2", "_" + c.topic + "-a"} {
		c.Send(Rows(c.Create(name, 1), 0, i, i)...)
	}
	c.config.Include, c.config.Exclude = []string{".*" + c.topic + "-.*"}, []string{".*-b"}
	c.run()
	assert.Equal(t, []int{0, 2}, c.ids())
	assert.Equal(t, []int{2}, c.Job.IDs(c.topic+"-b2"))

	c.config.Include = []string{c.topic + "-typo"}
	c.fails(t, "matches no topic")
}

func group(t *testing.T, c *trial) {
	c.config.Group = Name()
	c.Send(c.rows(0, 6)...)
	// A new cluster makes its table of offsets on first use, and refuses commits until then.
	c.Await("a commit", func() bool { return len(c.run().Warnings) == 0 })
	offsets, err := c.Admin.FetchOffsets(t.Context(), c.config.Group)
	require.NoError(t, err)
	assert.EqualValues(t, 7, offsets[c.topic][0].At)
}

// manyFetches has each codec's batches, and more of them than one fetch holds or decompresses.
func manyFetches(t *testing.T, c *trial) {
	const each = 35
	padding := strings.Repeat("x", 200_000)
	codecs := []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(), kgo.NoCompression()}
	for i, codec := range codecs {
		c.Client = c.Connect(kgo.ProducerBatchCompression(codec))
		records := c.rows(i*each, (i+1)*each-1)
		for _, r := range records {
			r.Key = []byte(padding)
		}
		c.Send(records...)
	}
	c.run()
	assert.Equal(t, Span(0, len(codecs)*each-1), c.ids())
}
