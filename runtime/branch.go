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

// branchRun is a branch at work in one attempt. The trunk's goroutine fills batches,
// and the branch's own passes them through its chain to its writers.
type branchRun struct {
	a *attempt
	branch
	queue  *queue
	sealed chan []state.Staged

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
	pending    []record.Record
	pendingFor *datasetWriter
	arena      record.Arena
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
	r := &branchRun{
		a: a, branch: b, queue: newQueue(a), sealed: make(chan []state.Staged, 1),
		datasets: map[string]*datasetWriter{}, clock: &a.meter.stages[b.writeAt()], converts: len(a.job.converters(b.lane, b.writeAt())) > 0,
	}
	r.chain = newChain(a, b.lane, r.write)
	return r
}

// loop is the branch's goroutine. It ends with the attempt, or ends the attempt.
func (r *branchRun) loop() {
	err := guard(func() error {
		for {
			var err error
			select {
			case <-r.a.ctx.Done():
				return nil
			case b := <-r.queue.full:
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
	b.arena.Prefetch()
	rest := b.records
	for _, run := range b.runs {
		if err := r.pass(run, rest[:run.count]); err != nil {
			return err
		}
		rest = rest[run.count:]
	}
	if err := r.flush(); err != nil {
		return err
	}
	b.reset()
	r.queue.free <- b
	return nil
}

// pass sends a run through the chain, or all at once to its writer if nothing is to be done on the way.
func (r *branchRun) pass(run recordRun, records []record.Record) error {
	if len(r.chain.links) == 0 {
		fit, err := r.turnTo(run.schema, run.dataset)
		if err != nil {
			return err
		}
		if fit.same {
			r.flow.In += int64(len(records))
			from := len(r.pending)
			r.pending = append(r.pending, records...)
			for i := from; i < len(r.pending); i++ {
				r.pending[i].Schema = fit.to.schema
			}
			return nil
		}
	}
	for i := range records {
		if err := r.chain.push(run.enter, &records[i], run.dataset); err != nil {
			return err
		}
		if r.converts && r.a.ctx.Err() != nil {
			return context.Cause(r.a.ctx)
		}
	}
	return nil
}

// turnTo prepares for pending records of a schema.
func (r *branchRun) turnTo(schema *record.Schema, dataset string) (fit writerFit, err error) {
	fit, ok := r.fits.get(schema, dataset)
	if !ok {
		if fit, err = r.bind(schema, dataset); err != nil {
			return fit, err
		}
	}
	if fit.to != r.pendingFor || r.converts && r.arena.Size() >= r.queue.batchBytes {
		err = r.flush()
		r.pendingFor = fit.to
	}
	return fit, err
}

// write ends the branch's chain.
func (r *branchRun) write(lent *record.Record, dataset string) error {
	r.flow.In++
	fit, err := r.turnTo(lent.Schema, dataset)
	if err != nil {
		return err
	}
	rec := *lent
	if r.converts { // a step's outputs last until its next input only
		rec.Values = r.arena.CloneValues(rec.Values)
	}
	if fit.same {
		rec.Schema = fit.to.schema
	} else if rec, err = record.Conform(rec, fit.to.schema, &r.arena); err != nil {
		return r.chain.refuse(r.writeAt(), &r.flow, *lent, dataset, err)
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
		r.pending = r.pending[:0]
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
