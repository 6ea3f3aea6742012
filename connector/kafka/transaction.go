package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/publisher"
)

// defaultBatchBytes is below the brokers' default for max.message.bytes.
const defaultBatchBytes = 1_000_000

// producer holds a branch's transactional id, until another takes it.
type producer struct {
	*kgo.Client
	timeout time.Duration
}

// Publish implements publisher.DataPublisher.
func (s *Sink) Publish(ctx context.Context, commit publisher.Commit) error {
	// A transaction that a crash left open holds consumers up until it times out, so
	// the first try asks for little more time than the commit needs.
	need, _ := s.duration(&commit)
	err := s.publish(ctx, commit, min(s.config.MaxTimeout, need.Round(time.Minute)+time.Minute))
	if err != nil && !errors.Is(err, publisher.ErrMarker) && ctx.Err() == nil {
		err = s.publish(ctx, commit, s.config.MaxTimeout)
	}
	return err
}

// publish is one try. After any error the producer is dropped, so that the next try
// starts over: it fences what this one left, and learns the outcome from the marker.
func (s *Sink) publish(ctx context.Context, commit publisher.Commit, timeout time.Duration) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	p, err := s.takeProducer(ctx, &commit, timeout)
	if err != nil {
		return err
	}
	defer func() { s.release(commit.Sink, p, err == nil) }()

	// From here, whoever writes before p has taken the id, and p's own writes fail.
	marker, err := s.marker(ctx, commit.Sink, true)
	if err != nil {
		return err
	}
	if done, err := commit.Check(marker); done || err != nil {
		return err
	}
	if err := s.transact(ctx, p, commit); err != nil {
		p.abort(ctx)
		return err
	}
	// The coordinator answers before it has told the partitions. Wait until it has.
	_, err = s.marker(ctx, commit.Sink, true)
	return err
}

func (s *Sink) takeProducer(ctx context.Context, commit *publisher.Commit, timeout time.Duration) (*producer, error) {
	s.mu.Lock()
	p := s.idle[commit.Sink]
	delete(s.idle, commit.Sink)
	s.mu.Unlock()
	if p != nil && p.timeout == timeout {
		return p, nil
	} else if p != nil {
		p.Close()
	}
	if err := s.ensureMarkerTopic(ctx); err != nil {
		return nil, err
	}
	client, err := s.conn.cluster.connect(kgo.TransactionalID(s.config.IDPrefix+commit.Sink), kgo.TransactionTimeout(timeout),
		kgo.RecordPartitioner(partitioner{s.config.MarkerTopic}), kgo.ProducerBatchMaxBytesFn(s.batchBytes), kgo.MaxBufferedBytes(128<<20),
		kgo.RequestRetries(10))
	if err != nil {
		return nil, err
	}
	if _, _, err = client.ProducerID(ctx); err != nil {
		client.Close()
		if errors.Is(err, kerr.InvalidTransactionTimeout) {
			err = fmt.Errorf("%w; lower writer.kafka.transaction.max.timeout", err)
		}
		return nil, unsettled("starting the producer", err)
	}
	return &producer{client, timeout}, nil
}

func (s *Sink) release(sink string, p *producer, good bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if good && s.idle[sink] == nil {
		s.idle[sink] = p
	} else {
		p.Close()
	}
}

func (s *Sink) batchBytes(topic string) int32 {
	if limit, ok := s.limits.Load(topic); ok {
		return int32(max(limit.(int), 512)) // the least that the client takes
	}
	return defaultBatchBytes
}

func (s *Sink) transact(ctx context.Context, p *producer, commit publisher.Commit) error {
	for _, staged := range commit.Staged { // they may have been staged by another process
		topic := s.encoder.Topic(staged.Dataset)
		if _, known := s.limits.Load(topic); !known {
			if _, err := s.rules(ctx, topic); err != nil {
				return err
			}
		}
	}
	if err := p.BeginTransaction(); err != nil {
		return unsettled("beginning a transaction", err)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var unanswered sync.WaitGroup
	answered := func(r *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("%s: %w", r.Topic, err))
		}
		unanswered.Done()
	}
	unanswered.Add(1)
	p.Produce(ctx, s.markerRecord(commit), answered)
	for m, err := range s.encoder.Messages(ctx, commit) {
		if ctx.Err() != nil {
			break
		} else if err != nil {
			return err
		}
		unanswered.Add(1)
		p.Produce(ctx, &kgo.Record{Topic: m.Topic, Key: m.Key, Value: m.Value}, answered)
	}
	err := p.Flush(ctx)
	if err == nil {
		unanswered.Wait() // Flush does not wait for records that the client refused outright
	}
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return unsettled("producing", err)
	}
	return unsettled("committing a transaction", p.EndTransaction(ctx, kgo.TryCommit))
}

// abort frees consumers at once, if it can. If not, the next producer or the time-out does.
func (p *producer) abort(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if p.AbortBufferedRecords(ctx) == nil {
		_ = p.EndTransaction(ctx, kgo.TryAbort)
	}
}

// unsettled is failed for transactions. What ends a producer for good passes with a new one.
func unsettled(doing string, err error) error {
	for _, ended := range []error{kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID,
		kerr.InvalidTxnState, kerr.TransactionAbortable, kerr.ConcurrentTransactions, kerr.OperationNotAttempted,
		kerr.OutOfOrderSequenceNumber, kerr.TransactionCoordinatorFenced, kerr.UnknownServerError} {
		if errors.Is(err, ended) {
			return fault.Transient(failed(doing, err))
		}
	}
	return failed(doing, err)
}

// partitioner hashes keys as Java's client does, and keeps markers in partition 0.
type partitioner struct{ markerTopic string }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.markerTopic {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return kgo.StickyKeyPartitioner(nil).ForTopic(topic)
}
