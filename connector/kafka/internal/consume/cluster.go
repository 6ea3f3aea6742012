// Package consume is the part of a Kafka source that no client library decides:
// planning, watermarks, and turning messages into records.
package consume

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Cluster is a Kafka client. It is safe for concurrent use, and marks errors that
// may pass with fault.Transient.
type Cluster interface {
	// Topics lists the topics that are not Kafka's own.
	Topics(ctx context.Context) ([]Topic, error)
	// Offsets returns, for every partition, the first offset whose time is at or after
	// at, in Unix milliseconds, or -1 if there is none. at may be Earliest or Latest.
	Offsets(ctx context.Context, partitions []Partition, at int64) (map[Partition]int64, error)
	// Fetch makes one request. It lends each committed message from the offset on to
	// each, whose error it returns at once. next is where to go on. It is beyond the
	// last message if markers, aborted or removed messages follow.
	Fetch(ctx context.Context, p Partition, topicID string, from int64, each func(*Message) error) (next int64, err error)
	// Commit sets the offsets of a consumer group.
	Commit(ctx context.Context, group string, offsets map[Partition]int64) error
}

// Times for Cluster.Offsets, as in Kafka's protocol.
const (
	// Earliest is the log's start.
	Earliest = -2
	// Latest is the log's end, or the start of the oldest open transaction.
	Latest = -1
)

// FetchBytes is how much a Cluster asks for at once. A larger batch still comes whole.
const FetchBytes = 2 << 20

// FetchWait is how long a broker may wait. A fetch is for messages that are there already.
const FetchWait = 500 * time.Millisecond

// ErrOutOfRange is wrapped by Fetch's error if the log lacks the offset.
var ErrOutOfRange = errors.New("the offset is outside the log")

// Topic describes a topic.
type Topic struct {
	Name       string
	ID         string // in base64, as Kafka's tools show it; empty if the client or broker has none
	Partitions int
}

// Partition names a partition.
type Partition struct {
	Topic string `json:"topic"`
	Index int32  `json:"partition"`
}

// String returns the key of the partition's work unit.
func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Index) }

// Message is what a partition holds. Its JSON is what a reject keeps beside the value.
type Message struct {
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Millis    int64    `json:"millis"`
	Key       []byte   `json:"key"`
	Headers   []Header `json:"headers,omitempty"`
	Value     []byte   `json:"-"` // nil in a tombstone
}

// Header is one of a message's headers.
type Header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}
