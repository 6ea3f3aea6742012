// Package kafkatest has what the tests of both Kafka clients share: brokers, an
// independent producer and consumer, and the behaviour that every source must show.
package kafkatest

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-ingest/weir/internal/testenv"
)

// Broker is a cluster as one test sees it.
type Broker struct {
	Addrs  []string
	Fake   *kfake.Cluster // nil for a real one
	Client *kgo.Client    // it partitions by hand
	Admin  *kadm.Client
	t      testing.TB
}

// Fake starts a cluster in the process.
func Fake(t testing.TB, options ...kfake.Opt) *Broker {
	fake, err := kfake.NewCluster(options...)
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	b := At(t, fake.ListenAddrs()...)
	b.Fake = fake
	return b
}

// At returns the cluster that listens at the addresses.
func At(t testing.TB, addrs ...string) *Broker {
	b := &Broker{Addrs: addrs, t: t}
	b.Client = b.Connect()
	b.Admin = kadm.NewClient(b.Client)
	return b
}

// Each runs a test on a fake cluster and on the real one.
func Each(t *testing.T, test func(*testing.T, *Broker)) {
	t.Run("kfake", func(t *testing.T) { t.Parallel(); test(t, Fake(t)) })
	t.Run("real", func(t *testing.T) { t.Parallel(); test(t, At(t, testenv.Var(t, "KAFKA"))) })
}

// Connect returns another client, which the test's end closes.
func (b *Broker) Connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(b.Addrs...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.ProducerLinger(0), kgo.DisableClientMetrics()}, options...)...)
	require.NoError(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

// Name returns a name that no other test has.
func Name() string { return "t" + strings.ToLower(rand.Text()[:12]) }

// Await repeats a check until it holds.
func (b *Broker) Await(what string, holds func() bool) {
	b.t.Helper()
	for end := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(b.t, time.Now().Before(end), "waiting for %s", what)
	}
}

// Topic creates a topic with a new name. Each setting is name=value.
func (b *Broker) Topic(partitions int, settings ...string) string {
	return b.Create(Name(), partitions, settings...)
}

// Create creates a topic, which the test's end deletes.
func (b *Broker) Create(name string, partitions int, settings ...string) string {
	config := map[string]*string{}
	for _, s := range settings {
		key, value, _ := strings.Cut(s, "=")
		config[key] = &value
	}
	_, err := b.Admin.CreateTopic(b.t.Context(), int32(partitions), 1, config, name)
	require.NoError(b.t, err)
	b.DeleteLater(name)
	b.awaitPartitions(name, partitions)
	return name
}

// DeleteLater deletes a topic at the test's end, if it exists then.
func (b *Broker) DeleteLater(name string) {
	b.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		if b.Fake == nil {
			_, _ = b.Admin.DeleteTopic(ctx, name) // it only keeps a shared broker small
		}
	})
}

// Remake deletes a topic and creates it again.
func (b *Broker) Remake(name string, partitions int) {
	_, err := b.Admin.DeleteTopic(b.t.Context(), name)
	require.NoError(b.t, err)
	b.Await("the topic to go", func() bool {
		topics, err := b.Admin.ListTopics(b.t.Context())
		return err == nil && !topics.Has(name)
	})
	b.Client.PurgeTopicsFromClient(name)
	b.Create(name, partitions)
}

// Grow adds partitions to a topic.
func (b *Broker) Grow(name string, partitions int) {
	answers, err := b.Admin.UpdatePartitions(b.t.Context(), partitions, name)
	require.NoError(b.t, err)
	require.NoError(b.t, answers.Error())
	b.awaitPartitions(name, partitions)
	b.Client = b.Connect()
}

func (b *Broker) awaitPartitions(name string, n int) {
	b.Await("the partitions' leaders", func() bool {
		ends, err := b.Admin.ListEndOffsets(b.t.Context(), name)
		return err == nil && ends.Error() == nil && len(ends[name]) == n
	})
}

// Rows returns JSON messages with the ids from first to last.
func Rows(topic string, partition int32, first, last int) []*kgo.Record {
	var records []*kgo.Record
	for id := first; id <= last; id++ {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: fmt.Appendf(nil, `{"id":%d}`, id)})
	}
	return records
}

// Send produces messages and waits for them.
func (b *Broker) Send(records ...*kgo.Record) {
	b.t.Helper()
	require.NoError(b.t, b.Client.ProduceSync(b.t.Context(), records...).FirstErr())
}

// Begin produces messages in a transaction of a new producer, and returns what ends it.
func (b *Broker) Begin(records ...*kgo.Record) (end func(kgo.TransactionEndTry)) {
	return b.BeginAs(b.Connect(kgo.TransactionalID(Name())), records...)
}

// BeginAs is Begin with a given producer.
func (b *Broker) BeginAs(producer *kgo.Client, records ...*kgo.Record) (end func(kgo.TransactionEndTry)) {
	require.NoError(b.t, producer.BeginTransaction())
	require.NoError(b.t, producer.ProduceSync(b.t.Context(), records...).FirstErr())
	return func(how kgo.TransactionEndTry) { require.NoError(b.t, producer.EndTransaction(b.t.Context(), how)) }
}

// Settle waits until a topic has no open transaction, and returns its ends.
func (b *Broker) Settle(topic string) map[int32]int64 {
	ends := map[int32]int64{}
	b.Await("transactions to end", func() bool {
		all, err := b.Admin.ListEndOffsets(b.t.Context(), topic)
		stable, stableErr := b.Admin.ListCommittedOffsets(b.t.Context(), topic)
		settled := err == nil && stableErr == nil && all.Error() == nil
		for p, end := range all[topic] {
			ends[p], settled = end.Offset, settled && stable[topic][p].Offset == end.Offset
		}
		return settled
	})
	return ends
}

// Read returns what an ordinary read-committed consumer sees of a topic.
func (b *Broker) Read(topic string) (records []*kgo.Record) {
	ends, from := b.Settle(topic), map[int32]kgo.Offset{}
	for p, end := range ends {
		if end > 0 {
			from[p] = kgo.NewOffset().AtStart()
		}
	}
	if len(from) == 0 {
		return nil
	}
	consumer := b.Connect(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: from}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(50*time.Millisecond))
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(b.t.Context(), 2*time.Minute)
	defer cancel()
	for left := len(from); left > 0; {
		fetches := consumer.PollFetches(ctx)
		require.NoError(b.t, fetches.Err())
		for _, r := range fetches.Records() {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset == ends[r.Partition]-1 {
				left--
			}
		}
	}
	return records
}

// Values returns the values that Read sees.
func (b *Broker) Values(topic string) []string {
	var values []string
	for _, r := range b.Read(topic) {
		values = append(values, string(r.Value))
	}
	return values
}
