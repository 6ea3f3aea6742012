package kafkago

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/fetch"

	"github.com/weir-ingest/weir/connector/kafka/internal/consume"
)

// Fetch sends its own request, because kafka-go's readers drop the list of aborted
// transactions, and so return their messages.
func (c cluster) Fetch(ctx context.Context, p consume.Partition, _ string, from int64, each func(*consume.Message) error) (int64, error) {
	doing := fmt.Sprint("fetching from offset ", from)
	asked := fetch.RequestPartition{Partition: p.Index, CurrentLeaderEpoch: -1, FetchOffset: from, LogStartOffset: -1, PartitionMaxBytes: consume.FetchBytes}
	answer, err := c.send(ctx, &fetch.Request{
		ReplicaID: -1, SessionEpoch: -1, IsolationLevel: int8(kafka.ReadCommitted),
		MinBytes: 1, MaxBytes: consume.FetchBytes, MaxWaitTime: int32(consume.FetchWait.Milliseconds()),
		Topics: []fetch.RequestTopic{{Topic: p.Topic, Partitions: []fetch.RequestPartition{asked}}},
	})
	if err != nil {
		return 0, failed(doing, err)
	}
	resp := answer.(*fetch.Response)
	var found fetch.ResponsePartition
	if len(resp.Topics) > 0 && len(resp.Topics[0].Partitions) > 0 { // there are none when a quota is used up
		found = resp.Topics[0].Partitions[0]
	}
	switch code := kafka.Error(cmp.Or(resp.ErrorCode, found.ErrorCode)); {
	case code == kafka.OffsetOutOfRange:
		return 0, failed(doing, consume.ErrOutOfRange)
	case code != 0:
		return 0, failed(doing, code)
	}
	stream, ok := found.RecordSet.Records.(*protocol.RecordStream)
	if !ok {
		return from, nil
	}
	// kafka-go hides where a batch ends. But the first one reaches the offset that was
	// asked for, so that offset is passed even if compaction removed its message.
	r := batchReader{each: each, from: from, next: from + 1, aborted: found.AbortedTransactions, aborting: map[int64]bool{}}
	r.message.Partition, r.key, r.value = p.Index, []byte{}, []byte{}
	slices.SortFunc(r.aborted, func(a, b fetch.ResponseTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	for _, batch := range stream.Records {
		if err := r.read(batch); err != nil {
			return 0, err
		}
	}
	return r.next, nil
}

// batchReader reads the batches of one fetch as a read-committed consumer does.
type batchReader struct {
	each       func(*consume.Message) error
	from, next int64
	aborted    []fetch.ResponseTransaction // those not yet reached, in order
	aborting   map[int64]bool              // producers within an aborted transaction
	message    consume.Message
	key, value []byte
}

// reach notes the aborted transactions that begin by a batch.
func (r *batchReader) reach(base int64) {
	for len(r.aborted) > 0 && r.aborted[0].FirstOffset <= base {
		r.aborting[r.aborted[0].ProducerID], r.aborted = true, r.aborted[1:]
	}
	r.next = max(r.next, base+1)
}

func (r *batchReader) read(batch protocol.RecordReader) error {
	keep := true
	switch b := batch.(type) {
	case *protocol.ControlBatch: // it ends its producer's transaction, either way
		r.reach(b.BaseOffset)
		delete(r.aborting, b.ProducerID)
		keep = false
	case *protocol.RecordBatch:
		r.reach(b.BaseOffset)
		keep = !b.Attributes.Transactional() || !r.aborting[b.ProducerID]
	}
	for {
		rec, err := batch.ReadRecord()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		m := &r.message
		var errs [2]error
		m.Key, errs[0] = drain(rec.Key, &r.key)
		m.Value, errs[1] = drain(rec.Value, &r.value)
		if err := cmp.Or(errs[0], errs[1]); err != nil {
			return err
		}
		if r.next = max(r.next, rec.Offset+1); !keep || rec.Offset < r.from {
			continue
		}
		m.Offset, m.Millis, m.Headers = rec.Offset, rec.Time.UnixMilli(), m.Headers[:0]
		for _, h := range rec.Headers {
			m.Headers = append(m.Headers, consume.Header(h))
		}
		if err := r.each(m); err != nil {
			return err
		}
	}
}

// drain copies b into the buffer, and frees it. It keeps null and empty apart.
func drain(b protocol.Bytes, buffer *[]byte) ([]byte, error) {
	if b == nil {
		return nil, nil
	}
	defer b.Close()
	*buffer = slices.Grow((*buffer)[:0], b.Len())[:b.Len()]
	_, err := io.ReadFull(b, *buffer)
	return *buffer, err
}
