package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/writer"
)

// maxBatchBytes keeps a batch within a core's cache.
const maxBatchBytes = 256 << 10

// batch is rows of one unit on their way to a branch.
type batch struct {
	rows  []queued
	arena record.Arena
	bytes int64
	unit  int
}

type queued struct {
	rec     record.Record
	dataset string
	enter   int // the branch's stage at which it enters; not 0 only in a replay
}

// branchRun is a branch at work in one attempt. The trunk's goroutine fills batches,
// and the branch's own passes them through its chain to its writers.
type branchRun struct {
	a *attempt
	branch
	batchBytes int64
	filling    *batch
	free       chan *batch
	queue      chan *batch // nil asks for a seal
	sealed     chan []state.Staged

	chain    *chain
	converts bool
	datasets map[string]*datasetWriter
	order    []*datasetWriter
	fits     bySchema[writerFit]
	staged   []state.Staged
	flow     flow
	written  map[string]int64
	clock    *stageMeter

	// Records wait here for one writer.
	pending      []record.Record
	pendingFor   *datasetWriter
	pendingBytes int64
	arena        record.Arena
}

// datasetWriter is a branch's output to one dataset.
type datasetWriter struct {
	dataset string
	union   *record.Schema    // of the schemas so far
	schema  *record.Schema    // the union as sinks see it
	writer  writer.DataWriter // nil until the segment has a record
}

// writerFit says how records of one schema reach their writer.
type writerFit struct {
	to   *datasetWriter
	same bool
}

func newBranchRun(a *attempt, b branch) *branchRun {
	queueBytes := a.job.config.QueueBytes
	r := &branchRun{
		a: a, branch: b, batchBytes: max(1, min(maxBatchBytes, queueBytes/2)), sealed: make(chan []state.Staged, 1),
		datasets: map[string]*datasetWriter{}, clock: &a.meter.stages[b.writeAt()], converts: len(a.job.converters(b.lane, b.writeAt())) > 0,
	}
	batches := max(2, queueBytes/r.batchBytes)
	r.free, r.queue = make(chan *batch, batches), make(chan *batch, batches+1)
	for range batches {
		r.free <- new(batch)
	}
	r.chain = newChain(a, b.lane, r.write)
	return r
}

// enqueue copies a record into the queue, and waits while that is full.
func (r *branchRun) enqueue(rec record.Record, dataset string, enter int) error {
	if r.filling == nil {
		r.a.meter.wait.begin()
		select {
		case r.filling = <-r.free:
		case <-r.a.ctx.Done():
		}
		if r.a.meter.wait.end(); r.filling == nil {
			return context.Cause(r.a.ctx)
		}
	}
	b := r.filling
	b.rows = append(b.rows, queued{})
	row := &b.rows[len(b.rows)-1]
	row.rec, row.dataset, row.enter = b.arena.Clone(rec), dataset, enter
	if b.bytes += rec.Size() + 1; b.bytes < r.batchBytes {
		return nil
	}
	return r.dispatch()
}

func (r *branchRun) dispatch() error {
	if r.filling != nil {
		r.filling.unit = r.a.trunk.unit
		r.queue <- r.filling
		r.filling = nil
	}
	return context.Cause(r.a.ctx)
}

// loop is the branch's goroutine. It ends with the attempt, or ends the attempt.
func (r *branchRun) loop() {
	err := guard(func() error {
		for {
			var err error
			select {
			case <-r.a.ctx.Done():
				return nil
			case b := <-r.queue:
				if b == nil {
					err = r.seal()
				} else {
					err = r.consume(b)
				}
			}
			if err != nil {
				return err
			}
		}
	})
	r.a.cancel(blame(StageWrite, r.chain.unit, err))
	for _, d := range r.order {
		if d.writer != nil {
			_ = guard(d.writer.Close) // what it fails to discard is swept
		}
	}
}

func (r *branchRun) consume(b *batch) error {
	r.chain.unit = b.unit
	for i := range b.rows {
		row := &b.rows[i]
		if err := r.chain.push(row.enter, row.rec, row.dataset); err != nil {
			return err
		}
		if r.converts && r.a.ctx.Err() != nil {
			return nil //nolint:nilerr // the attempt has the cause already
		}
	}
	if err := r.flush(); err != nil {
		return err
	}
	b.rows, b.bytes = b.rows[:0], 0
	b.arena.Reset()
	r.free <- b
	return nil
}

// write ends the branch's chain.
func (r *branchRun) write(rec record.Record, dataset string) error {
	r.flow.In++
	fit, ok := r.fits.get(rec.Schema, dataset)
	if !ok {
		var err error
		if fit, err = r.bind(rec.Schema, dataset); err != nil {
			return err
		}
	}
	if fit.to != r.pendingFor || r.pendingBytes >= r.batchBytes {
		if err := r.flush(); err != nil {
			return err
		}
		r.pendingFor = fit.to
	}
	if r.converts { // a step's outputs last until its next input only
		rec = r.arena.Clone(rec)
		r.pendingBytes += rec.Size()
	}
	if fit.same {
		rec.Schema = fit.to.schema
	} else if fitted, err := record.Conform(rec, fit.to.schema, &r.arena); err != nil {
		return r.chain.refuse(r.writeAt(), &r.flow, rec, dataset, err)
	} else {
		rec = fitted
	}
	r.pending = append(r.pending, rec)
	return nil
}

// bind widens a dataset's output to hold a new schema, with a new writer if it must.
func (r *branchRun) bind(schema *record.Schema, dataset string) (writerFit, error) {
	d := r.datasets[dataset]
	if d == nil {
		d = &datasetWriter{dataset: dataset}
		r.datasets[dataset], r.order = d, append(r.order, d)
	}
	d.union, _ = d.union.Widen(schema)
	if wider := settled(d.union); d.schema == nil || !wider.Equal(d.schema) {
		if err := r.commit(d); err != nil {
			return writerFit{}, err
		}
		d.schema, r.fits = wider, bySchema[writerFit]{}
	}
	fit := writerFit{d, settledType(schema.Type()).Equal(d.schema.Type())}
	r.fits.put(schema, dataset, fit)
	return fit, nil
}

// flush hands the pending records to their writer.
func (r *branchRun) flush() (err error) {
	defer func() {
		r.pending, r.pendingBytes = r.pending[:0], 0
		r.arena.Reset()
	}()
	d, n := r.pendingFor, int64(len(r.pending))
	if n == 0 {
		return nil
	}
	r.clock.begin()
	defer r.clock.end()
	if d.writer == nil {
		w, err := r.writer.Build(r.a.ctx, r.target(d))
		if err != nil {
			return r.sinkFailed(err)
		}
		d.writer = w
	}
	r.took(d, n)
	return r.sinkFailed(d.writer.Write(r.a.ctx, r.pending))
}

func (r *branchRun) took(d *datasetWriter, n int64) {
	r.flow.Passed += n
	r.flow.Out += n
	r.clock.written.Add(n)
	count(&r.written, d.dataset, n)
}

func (r *branchRun) target(d *datasetWriter) writer.Target {
	return writer.Target{
		Job: r.a.job.name, Branch: r.name, Dataset: d.dataset, Schema: d.schema, Name: r.a.newName(), Staging: r.staging,
		Reject: func(rec record.Record, reason error) error {
			r.took(d, -1)
			return r.chain.refuse(r.writeAt(), &r.flow, rec, d.dataset, reason)
		},
	}
}

// sinkFailed blames the sink, and no unit, unless the error is about a row.
func (r *branchRun) sinkFailed(err error) error {
	if _, aboutRow := errors.AsType[*stageError](err); err == nil || aboutRow {
		return err
	}
	return blame(StageWrite, noUnit, fmt.Errorf("writing to %s: %w", r.chain.nameOf(r.writeAt()), err))
}

func (r *branchRun) commit(d *datasetWriter) error {
	if err := r.flush(); err != nil || d.writer == nil {
		return err
	}
	r.clock.begin()
	defer r.clock.end()
	staged, err := d.writer.Commit(r.a.ctx)
	w := d.writer
	d.writer = nil
	for _, s := range staged {
		s.Dataset = d.dataset
		r.staged = append(r.staged, s)
	}
	return r.sinkFailed(errors.Join(err, w.Close()))
}

func (r *branchRun) seal() error {
	if err := r.chain.flush(); err != nil {
		return err
	}
	if !r.a.alone {
		r.chain.unit = noUnit // a writer may only now come to rows of earlier units
	}
	for _, d := range r.order {
		if err := r.commit(d); err != nil {
			return err
		}
	}
	staged := slices.Clip(r.staged)
	r.staged = nil
	r.sealed <- staged
	return nil
}

// collect moves the branch's counts to a tally. Call it after a seal, while the branch is idle.
func (r *branchRun) collect(into *tally) {
	r.chain.collect(into)
	into.Flows[r.writeAt()], r.flow = r.flow, flow{}
	into.add(tally{Written: r.written})
	r.written = nil
}
