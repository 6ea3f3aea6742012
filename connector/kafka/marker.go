package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-ingest/weir/connector/kafka/internal/consume"
	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/publisher"
)

// marker is the value of a record in the marker topic, whose key is Commit.Sink.
type marker struct {
	Version int    `json:"v"`
	Commit  string `json:"commit"`
}

func (s *Sink) markerRecord(commit publisher.Commit) *kgo.Record {
	value, _ := json.Marshal(marker{formatVersion, commit.ID}) // a number and a string always encode
	return &kgo.Record{Topic: s.config.MarkerTopic, Key: []byte(commit.Sink), Value: value}
}

// markerLog follows one key through the marker topic. It reads uncommitted records
// and settles the key's transactions itself: a committed read would stop at the open
// transaction of any other job, and miss the newest marker.
type markerLog struct {
	topicID   string
	next      int64
	committed string
	open      bool // written is in a transaction of producer that has not ended
	written   string
	producer  int64
}

func (l *markerLog) follow(key string, r *kgo.Record) error {
	switch {
	case r.Attrs.IsControl():
		var control kmsg.ControlRecordKey
		if err := control.ReadFrom(r.Key); err != nil || !l.open || r.ProducerID != l.producer {
			return err
		}
		if l.open = false; control.Type == kmsg.ControlRecordKeyTypeCommit {
			l.committed = l.written
		}
	case string(r.Key) == key:
		var m marker
		if r.Value != nil && (json.Unmarshal(r.Value, &m) != nil || m.Version != formatVersion) {
			return fmt.Errorf("%s, offset %d: %.100q is not a marker in format version %d", r.Topic, r.Offset, r.Value, formatVersion)
		}
		if l.written, l.producer, l.open = m.Commit, r.ProducerID, r.Attrs.IsTransactional(); !l.open {
			l.committed = m.Commit
		}
	}
	return nil
}

// Marker implements publisher.Marked. If the branch has a transaction that is still
// ending, it waits for a few seconds.
func (s *Sink) Marker(ctx context.Context, sink string) (string, error) {
	return s.marker(ctx, sink, false)
}

// marker reads a marker. A publisher sets mustExist, since to take a broker's word
// that there is no topic, and so no marker, could publish a first commit twice.
func (s *Sink) marker(ctx context.Context, sink string, mustExist bool) (string, error) {
	s.mu.Lock()
	log := s.markers[sink]
	s.mu.Unlock()
	for pause := 2 * time.Millisecond; ; pause *= 2 {
		err := s.catchUp(ctx, sink, &log, mustExist)
		if err == nil && !log.open {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.markers[sink] = log
			return log.committed, nil
		}
		if err == nil {
			err = fault.Transient(fmt.Errorf("kafka: the transaction of commit %s is still open", log.written))
		}
		if !fault.IsTransient(err) || pause > 2*time.Second {
			return "", err
		}
		select {
		case <-ctx.Done():
			return "", failed("reading the marker", ctx.Err())
		case <-time.After(pause):
		}
	}
}

// catchUp reads the marker topic to its end.
func (s *Sink) catchUp(ctx context.Context, sink string, log *markerLog, mustExist bool) error {
	p := consume.Partition{Topic: s.config.MarkerTopic}
	topic, err := s.conn.topic(ctx, p.Topic, fresh)
	if errors.Is(err, kerr.UnknownTopicOrPartition) && !mustExist {
		*log = markerLog{}
		return nil
	} else if err != nil {
		return failed("looking for "+p.Topic, err)
	}
	ends, err := s.conn.offsets(ctx, []consume.Partition{p}, consume.Latest, readUncommitted)
	if err != nil {
		return err
	}
	if id := idText(topic.TopicID); id != log.topicID || log.next > ends[p] {
		*log = markerLog{topicID: id}
	}
	for log.next < ends[p] {
		next, err := s.conn.fetch(ctx, p, log.topicID, log.next, readUncommitted, func(r *kgo.Record) error { return log.follow(sink, r) })
		if errors.Is(err, consume.ErrOutOfRange) {
			var starts map[consume.Partition]int64
			starts, err = s.conn.offsets(ctx, []consume.Partition{p}, consume.Earliest, readUncommitted)
			next = starts[p]
		}
		if err != nil {
			return err
		}
		if next <= log.next {
			return fault.Transient(fmt.Errorf("kafka: the broker returns nothing from offset %d of %v", log.next, p))
		}
		log.next = next
	}
	return nil
}

// ensureMarkerTopic creates the marker topic, or checks that it keeps its markers.
func (s *Sink) ensureMarkerTopic(ctx context.Context) error {
	name := s.config.MarkerTopic
	_, err := s.conn.topic(ctx, name, fresh)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return s.createMarkerTopic(ctx)
	} else if err != nil {
		return failed("looking for "+name, err)
	}
	rules, err := s.rules(ctx, name)
	if err == nil && rules.CleanupPolicy != "compact" {
		err = fmt.Errorf("the topic %s has cleanup.policy=%s, and so would lose markers; set it to compact, or name another in writer.kafka.marker.topic", name, rules.CleanupPolicy)
	}
	return err
}

func (s *Sink) createMarkerTopic(ctx context.Context) error {
	client, err := s.conn.get()
	if err != nil {
		return err
	}
	admin := kadm.NewClient(client)
	brokers, err := admin.ListBrokers(ctx)
	if err == nil {
		// Small segments, because the newest is never compacted and each new process reads it.
		settings := map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("1048576")}
		_, err = admin.CreateTopic(ctx, 1, int16(min(len(brokers), 3)), settings, s.config.MarkerTopic)
	}
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return failed("creating the compacted topic "+s.config.MarkerTopic, err)
}
