package runtime

import (
	"context"
	"sync"

	"github.com/weir-ingest/weir/record"
)

// maxBatchBytes keeps a batch within a core's cache.
const maxBatchBytes = 256 << 10

// cachePad keeps what two goroutines write for each row on lines of their own.
type cachePad [128]byte

// batch is records of one unit on their way to a branch.
type batch struct {
	records []record.Record
	runs    []recordRun
	arena   record.Arena
	unit    int
	_       cachePad
}

// recordRun is neighbouring records of a batch that go the same way.
type recordRun struct {
	schema  *record.Schema
	dataset string
	enter   int // the branch's stage at which they enter; not 0 only in a replay
	count   int
}

// queue carries records from the trunk's goroutine, which calls its methods, to a branch's.
type queue struct {
	_          cachePad
	from       *attempt
	batchBytes int64
	filling    *batch
	free       chan *batch
	full       chan *batch // nil asks for a seal
	_          cachePad
}

// idleBatches spares each attempt the growing of its own.
var idleBatches = sync.Pool{New: func() any { return new(batch) }}

func newQueue(a *attempt) *queue {
	queueBytes := a.job.config.QueueBytes
	q := &queue{from: a, batchBytes: max(1, min(maxBatchBytes, queueBytes/2))}
	batches := max(2, queueBytes/q.batchBytes)
	q.free, q.full = make(chan *batch, batches), make(chan *batch, batches+1)
	for range batches {
		q.free <- idleBatches.Get().(*batch)
	}
	return q
}

// add copies a record into the queue, and waits while that is full.
func (q *queue) add(rec *record.Record, dataset string, enter int) error {
	if q.filling == nil {
		a := q.from
		a.meter.wait.begin()
		select {
		case q.filling = <-q.free:
		case <-a.ctx.Done():
		}
		if a.meter.wait.end(); q.filling == nil {
			return context.Cause(a.ctx)
		}
	}
	b := q.filling
	if n := len(b.runs) - 1; n >= 0 && b.runs[n].schema == rec.Schema && b.runs[n].dataset == dataset && b.runs[n].enter == enter {
		b.runs[n].count++
	} else {
		b.runs = append(b.runs, recordRun{rec.Schema, dataset, enter, 1})
	}
	b.records = append(b.records, *rec)
	b.records[len(b.records)-1].Values = b.arena.CloneValues(rec.Values)
	if b.arena.Size()+int64(len(b.records))*recordBytes < q.batchBytes {
		return nil
	}
	return q.dispatch()
}

// recordBytes is the memory of a record without its values.
const recordBytes = 64

// dispatch sends on the batch that is being filled.
func (q *queue) dispatch() error {
	if q.filling != nil {
		q.from.meter.showRead()
		q.filling.unit = q.from.trunk.unit
		q.full <- q.filling
		q.filling = nil
	}
	return context.Cause(q.from.ctx)
}

// close follows the end of the branch's goroutine.
func (q *queue) close() {
	for len(q.free) > 0 {
		idleBatches.Put(<-q.free)
	}
}

func (b *batch) reset() {
	b.records, b.runs = b.records[:0], b.runs[:0]
	b.arena.Reset()
}
