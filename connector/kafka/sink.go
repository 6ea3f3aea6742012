package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-ingest/weir/connector/kafka/internal/produce"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/writer"
)

// Messages says what messages a sink writes. The zero value writes JSON to the topic
// that has the dataset's name.
type Messages = produce.Config

// SinkConfig holds a Sink's settings. The zero SinkConfig is the default.
type SinkConfig struct {
	Messages Messages

	// MarkerTopic is created if it is missing. Many jobs can share it.
	MarkerTopic string `key:"writer.kafka.marker.topic" doc:"The compacted topic that holds the commit markers. The default is _weir_markers."`
	// IDPrefix stands before the name of the job and branch in the transactional id.
	IDPrefix string `key:"writer.kafka.transactional.id.prefix" doc:"The start of the transactional id. The default is weir-."`

	// A commit is refused, before it is decided, if at MinRate it would take longer than MaxTimeout.
	MaxTimeout time.Duration `key:"writer.kafka.transaction.max.timeout" doc:"The longest transaction, at most the brokers' transaction.max.timeout.ms. The default is 15m, as theirs is."`
	MinRate    int64         `key:"writer.kafka.transaction.min.rate" unit:"bytes" doc:"The bytes a second that the cluster surely takes, which bound a commit's size. The default is 4MiB."`
}

// Sink is both the writer and the publisher of a branch: pass it twice to Builder.To.
// A consumer that reads committed messages sees each record once, and all or none
// of a commit. Records with one key keep their order, in the partition that Java's
// client would choose. A Delete is a tombstone.
type Sink struct {
	config  SinkConfig
	encoder *produce.Encoder
	conn    *connection
	limits  sync.Map // topic to max.message.bytes

	mu      sync.Mutex
	idle    map[string]*producer // by Commit.Sink, as is markers
	markers map[string]markerLog
}

// NewSink returns a sink, or all that is wrong with its settings. It does no I/O.
func NewSink(cluster Cluster, config SinkConfig) (*Sink, error) {
	encoder, err := produce.New(config.Messages)
	if config.MaxTimeout < 0 || config.MinRate < 0 {
		err = errors.Join(err, errors.New("writer.kafka.transaction.max.timeout and min.rate must not be negative"))
	}
	if err := errors.Join(cluster.check(), err); err != nil {
		return nil, err
	}
	config.MarkerTopic, config.IDPrefix = cmp.Or(config.MarkerTopic, "_weir_markers"), cmp.Or(config.IDPrefix, "weir-")
	config.MaxTimeout, config.MinRate = cmp.Or(config.MaxTimeout, 15*time.Minute), cmp.Or(config.MinRate, 4<<20)
	return &Sink{config: config, encoder: encoder, conn: &connection{cluster: cluster}, idle: map[string]*producer{}, markers: map[string]markerLog{}}, nil
}

// Build implements writer.DataWriterBuilder. Its writers spool, and reject the
// records that the topic would refuse.
func (s *Sink) Build(ctx context.Context, target writer.Target) (writer.DataWriter, error) {
	w := &weighingWriter{weight: weight{Version: formatVersion}}
	var err error
	w.DataWriter, err = writer.Spool(func(ctx context.Context, target writer.Target) (func(record.Record) error, error) {
		rules, err := s.rules(ctx, s.encoder.Topic(target.Dataset))
		if err != nil {
			return nil, err
		}
		return s.encoder.Check(ctx, target, rules, w.add)
	}).Build(ctx, target)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// formatVersion is that of markers and of weights.
const formatVersion = 1

// weight is the Extra of what a Sink stages.
type weight struct {
	Version int   `json:"v"`
	Bytes   int64 `json:"bytes"` // of the messages
}

type weighingWriter struct {
	writer.DataWriter
	weight weight
}

func (w *weighingWriter) add(m produce.Message) {
	const perMessage = 16 // lengths and deltas
	w.weight.Bytes += int64(len(m.Key) + len(m.Value) + perMessage)
}

func (w *weighingWriter) Commit(ctx context.Context) ([]state.Staged, error) {
	staged, err := w.DataWriter.Commit(ctx)
	if err == nil && len(staged) > 0 {
		staged[0].Extra, err = json.Marshal(w.weight)
	}
	return staged, err
}

// duration returns how long a commit takes at the least rate.
func (s *Sink) duration(commit *publisher.Commit) (_ time.Duration, bytes int64) {
	for _, staged := range commit.Staged {
		var w weight
		if json.Unmarshal(staged.Extra, &w) != nil || w.Version != formatVersion {
			w.Bytes = staged.File.Size // it came from a plain writer.Spool
		}
		bytes += w.Bytes
	}
	return time.Duration(float64(bytes) / float64(s.config.MinRate) * float64(time.Second)), bytes
}

// rules asks for a topic's settings.
func (s *Sink) rules(ctx context.Context, topic string) (rules produce.Rules, err error) {
	client, err := s.conn.get()
	if err != nil {
		return rules, err
	}
	rules.MaxBytes = 99 << 20 // a request may have 100 MiB, by default
	all, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	if err == nil && len(all) == 1 {
		err = all[0].Err
		for _, c := range all[0].Configs {
			rules.Set(c.Key, c.MaybeValue())
		}
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return rules, produce.MissingTopic(topic)
	} else if err != nil {
		return rules, failed("reading the settings of "+topic, err)
	}
	s.limits.Store(topic, rules.MaxBytes)
	return rules, nil
}

// Prepare implements publisher.Preparer. It refuses a commit that would not fit a
// transaction, and one that replaces a dataset.
func (s *Sink) Prepare(ctx context.Context, commit *publisher.Commit) error {
	if err := produce.Prepare(commit); err != nil {
		return err
	}
	if need, bytes := s.duration(commit); need > s.config.MaxTimeout {
		return fmt.Errorf("a commit of %d bytes may not fit a transaction of %v at %d bytes a second; commit in parts, with job.commit.policy=partial and smaller segments, or raise writer.kafka.transaction.min.rate",
			bytes, s.config.MaxTimeout, s.config.MinRate)
	}
	return s.ensureMarkerTopic(ctx)
}

// Close closes the connections, which otherwise stay open between commits.
func (s *Sink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.idle {
		p.Close()
	}
	clear(s.idle)
	s.conn.close()
	return nil
}
