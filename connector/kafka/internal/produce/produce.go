// Package produce is the part of a Kafka sink that no client library decides:
// turning records into messages, and refusing in time what a broker would refuse.
package produce

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/weir-ingest/weir/connector/kafka/internal/registry"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/writer"
)

// Config says what messages a sink writes. The zero Config writes JSON to the topic
// that has the dataset's name.
type Config struct {
	Topic  string `key:"writer.kafka.topic" doc:"The topic to write to, which must exist. The default is the dataset's name."`
	Format string `key:"writer.output.format" enum:"json,avro,bytes" doc:"The format of the messages' values; bytes writes the column value as it is. The default is json."`
	// Key names the columns of a message's key. Text and bytes are written as they
	// are, another type as text, and several columns as a JSON object.
	Key []string `key:"writer.kafka.keyField" doc:"The columns that make a message's key. The default is the dataset's key, if it has one."`
	// Registry gets the schemas of Avro values, under the subject TOPIC-value. Without
	// one a value is a bare row in the schema that avro.FormatSchema gives.
	Registry registry.Config
}

// Encoder makes messages. It is safe for concurrent use.
type Encoder struct {
	config   Config
	format   string
	registry *registry.Client
}

// New returns an encoder, or what is wrong with the config.
func New(config Config) (*Encoder, error) {
	e := &Encoder{config: config, format: strings.ToLower(cmp.Or(config.Format, "json"))}
	if e.format != "json" && e.format != "avro" && e.format != "bytes" {
		return nil, fmt.Errorf("writer.output.format: Kafka messages are json, avro or bytes, not %q", config.Format)
	}
	var err error
	e.registry, err = registry.New(config.Registry)
	return e, err
}

// Topic returns the topic of a dataset.
func (e *Encoder) Topic(dataset string) string { return cmp.Or(e.config.Topic, dataset) }

// Key returns the columns that make the keys of a schema's messages.
func (e *Encoder) Key(schema *record.Schema) []string {
	if len(e.config.Key) > 0 {
		return e.config.Key
	}
	return schema.Key()
}

// Message is a record as Kafka holds it. A Delete has a nil Value.
type Message struct {
	Topic      string
	Key, Value []byte
}

// Overhead is more than Kafka's format adds to a message, even alone in its batch.
const Overhead = 128

// Rules are a topic's settings by which a broker refuses messages.
type Rules struct {
	MaxBytes      int    // max.message.bytes
	CleanupPolicy string // cleanup.policy
}

// Set takes in one of the topic's settings. It never raises MaxBytes.
func (r *Rules) Set(name, value string) {
	if limit, err := strconv.Atoi(value); name == "max.message.bytes" && err == nil {
		r.MaxBytes = min(r.MaxBytes, limit)
	} else if name == "cleanup.policy" {
		r.CleanupPolicy = value
	}
}

// MissingTopic returns the error for a topic that does not exist.
func MissingTopic(topic string) error {
	return fmt.Errorf("the topic %q does not exist; create it, or name another in writer.kafka.topic", topic)
}

// Check returns what writer.Spool needs for a target. seen is told of each message that passes.
func (e *Encoder) Check(ctx context.Context, target writer.Target, rules Rules, seen func(Message)) (func(record.Record) error, error) {
	b, err := e.bind(ctx, target.Dataset, target.Schema)
	if err != nil {
		return nil, err
	}
	compacted := strings.Contains(rules.CleanupPolicy, "compact")
	return func(rec record.Record) error {
		m, err := b.encode(rec)
		switch size := len(m.Key) + len(m.Value) + Overhead; {
		case err != nil:
			return err
		case m.Key == nil && m.Value == nil:
			return errors.New("a delete needs a key to be a tombstone; set writer.kafka.keyField")
		case m.Key == nil && compacted:
			return fmt.Errorf("the topic %s is compacted, and the message has no key; set writer.kafka.keyField", m.Topic)
		case size > rules.MaxBytes:
			return fmt.Errorf("the message takes up to %d bytes, and the limit for the topic %s (max.message.bytes) is %d", size, m.Topic, rules.MaxBytes)
		}
		seen(m)
		return nil
	}, nil
}

// Prepare refuses a commit that no topic can take.
func Prepare(commit *publisher.Commit) error {
	if len(commit.Replace) > 0 {
		return fmt.Errorf("the source replaces %q, but a topic can only be added to; read the source incrementally", commit.Replace)
	}
	return nil
}

// Messages yields a commit's messages in order. They are the caller's to keep. An
// error ends the sequence.
func (e *Encoder) Messages(ctx context.Context, commit publisher.Commit) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		var b *binding
		for rec, err := range commit.Records(ctx) {
			if err == nil && (b == nil || b.schema != rec.Schema) {
				b, err = e.bind(ctx, rec.Schema.Dataset(), rec.Schema)
			}
			var m Message
			if err == nil {
				m, err = b.encode(rec)
			}
			m.Key, m.Value = bytes.Clone(m.Key), bytes.Clone(m.Value)
			if !yield(m, err) || err != nil {
				return
			}
		}
	}
}
