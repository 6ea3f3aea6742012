package runtime

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

// attempt reads some of a task's units through newly bound stages, and seals
// segments as it goes. Its first error ends it, and discards the open segment.
type attempt struct {
	*taskRun
	ctx    context.Context
	cancel context.CancelCauseFunc
	// alone is set if the attempt has one unit. A pack is sealed between units only,
	// so that a failure of one never taints another's output.
	alone bool
	// scanning is set once rows are read only for their schema.
	scanning bool

	schemas  *schemaSet
	trunk    *chain
	routes   bySchema[func(record.Record) (fork.Set, error)]
	branches []*branchRun
	running  sync.WaitGroup
	rejects  *rejectWriter

	// The open segment.
	open            segment
	extract, forked flow
}

func (t *taskRun) attempt(ctx, reading context.Context, to int, scan bool) error {
	a := &attempt{taskRun: t, alone: to-t.at.Next == 1, scanning: scan}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	a.schemas = newSchemaSet(a)
	a.rejects = &rejectWriter{attempt: a}
	a.trunk = newChain(a, t.job.trunk, a.route)
	for _, b := range t.job.branches {
		run := newBranchRun(a, b)
		a.branches = append(a.branches, run)
		a.running.Go(run.loop)
	}
	defer a.close()
	reading, stopReading := context.WithCancel(reading)
	defer stopReading()
	context.AfterFunc(a.ctx, stopReading)

	t.meter.rewind(t.job, t.at.Tally, sizeOf(t.spec.Units[:t.at.Next]))
	t.meter.extract.begin()
	defer t.meter.extract.end()
	err := a.readUnits(reading, to)
	if a.scanning {
		t.out.Schemas = a.schemas.current()
	}
	if cause := context.Cause(a.ctx); cause != nil && err != nil {
		return cause // what a branch met comes first
	}
	return err
}

func (a *attempt) close() {
	a.cancel(nil)
	a.running.Wait()
	a.rejects.discard()
	for _, b := range a.branches {
		b.queue.close()
		for dataset := range b.datasets {
			a.datasets[dataset] = true
		}
	}
}

func (a *attempt) readUnits(reading context.Context, to int) error {
	for i := a.at.Next; i < to || a.scanning && i < len(a.spec.Units); i++ {
		if a.stopped.Load() {
			return errors.Join(a.seal(i, nil), errStopped)
		}
		out := newOutput(a, i)
		err := out.read(reading)
		switch {
		case a.scanning:
			if reading.Err() != nil || errors.Is(err, errEnough) {
				return err
			}
			continue // a unit's error comes up again when it is read in earnest
		case errors.Is(err, errEnough):
			a.open.Marks = append(a.open.Marks, mark{Unit: i, Done: true})
			return a.seal(len(a.spec.Units), nil)
		case err != nil:
			// The extractor's own failure, right after a watermark, spoils nothing before it.
			if a.alone && a.job.config.Commit == CommitPartial && out.atNewWatermark() && a.ctx.Err() == nil {
				if sealErr := out.sealPart(); sealErr != nil {
					return sealErr
				}
			}
			return err
		}
		a.open.Marks = append(a.open.Marks, mark{Unit: i, Watermark: out.watermark, Done: true})
		if i+1 == to || a.full() {
			err = a.seal(i+1, nil)
		} else {
			err = a.dispatch()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// extractorFor opens a unit: of the source or, in a replay, a file of rejects.
func (a *attempt) extractorFor(ctx context.Context, out *output, unit state.WorkUnit) (extractor.Extractor, error) {
	if a.spec.Replay {
		return replayer{out, unit.Key}, nil
	}
	return a.job.source.Extractor(ctx, unit)
}

func closeIfCloser(ex extractor.Extractor, err *error) {
	if closer, ok := ex.(io.Closer); ok {
		*err = errors.Join(*err, closer.Close())
	}
}

// full reports whether the open segment should be sealed.
func (a *attempt) full() bool { return a.open.Bytes >= a.job.config.SegmentBytes || a.due.Load() }

// route ends the trunk: it queues a record for its branches.
func (a *attempt) route(rec *record.Record, dataset string) error {
	j := a.job
	if j.operator == nil {
		return a.branches[0].queue.add(rec, dataset, 0)
	}
	route, ok := a.routes.get(rec.Schema, dataset)
	if !ok {
		names := make([]string, len(j.branches))
		for i, b := range j.branches {
			names[i] = b.name
		}
		var err error
		if route, err = j.operator.Bind(rec.Schema, names); err != nil {
			return a.trunk.failed(j.forkAt, err)
		}
		a.routes.put(rec.Schema, dataset, route)
	}
	a.forked.In++
	clock := &a.meter.stages[j.forkAt]
	timed := clock.beginRow()
	set, err := route(*rec)
	if timed {
		clock.endRow()
	}
	if err != nil {
		return a.trunk.refuse(j.forkAt, &a.forked, *rec, dataset, err)
	}
	before := a.forked.Out
	for i, b := range a.branches {
		if set.Has(i) {
			a.forked.Out++
			if err := b.queue.add(rec, dataset, 0); err != nil {
				return err
			}
		}
	}
	if a.forked.Out == before {
		a.forked.Filtered++
	} else {
		a.forked.Passed++
	}
	return nil
}

// dispatch sends on the branches' part-filled batches, so that a batch has rows of one unit.
func (a *attempt) dispatch() error {
	for _, b := range a.branches {
		if err := b.queue.dispatch(); err != nil {
			return err
		}
	}
	return nil
}

// seal makes the open segment durable, in all branches or none, and reports it.
// The task goes on at the unit next, after the watermark start.
func (a *attempt) seal(next int, start []byte) error {
	if a.scanning || len(a.open.Marks) == 0 {
		return nil
	}
	seg := a.open
	seg.Guessed = a.out.Guessed
	seg.Tally.Flows = make([]flow, len(a.job.layout))
	if err := a.commitWriters(&seg); err != nil {
		return err
	}
	seg.Tally.Flows[0] = a.extract
	if a.job.operator != nil {
		seg.Tally.Flows[a.job.forkAt] = a.forked
	}
	a.trunk.collect(&seg.Tally)
	a.schemas.collect(&seg)
	a.open, a.extract, a.forked = segment{}, flow{}, flow{}
	a.due.Store(false)

	seg.After = cursor{
		Segment: rand.Text(), Next: next, Start: start, Tally: a.at.Tally.plus(seg.Tally),
		Schemas: a.schemas.current(), Failures: slices.Clip(a.at.Failures),
	}
	if final := next == len(a.spec.Units); final || a.job.config.Commit == CommitPartial {
		if err := a.judge(a.ctx, seg.After.Tally, final); err != nil {
			return err
		}
	}
	previous := a.at.Segment
	a.at = seg.After
	a.meter.wait.begin()
	defer a.meter.wait.end()
	a.report(SegmentSealed, func(r *report) { r.Previous, r.Segment = previous, &seg })
	return context.Cause(a.ctx)
}

func (a *attempt) commitWriters(seg *segment) error {
	if err := guard(a.trunk.flush); err != nil {
		return blame(StageConvert, a.trunk.unit, err)
	}
	if err := a.dispatch(); err != nil {
		return err
	}
	a.meter.wait.begin()
	defer a.meter.wait.end()
	for _, b := range a.branches {
		b.queue.full <- nil // a full queue leaves room for this
	}
	for _, b := range a.branches {
		select {
		case staged := <-b.sealed:
			seg.Staged = append(seg.Staged, staged)
			b.collect(&seg.Tally)
			for _, s := range staged {
				seg.Tally.BytesWritten += s.File.Size
			}
		case <-a.ctx.Done():
			return context.Cause(a.ctx)
		}
	}
	return a.rejects.commit(seg)
}

// newName returns a name for staged output that nothing else ever has. Names of
// one job sort by run, then by task.
func (a *attempt) newName() string {
	return fmt.Sprintf("%s-%s-%05d-%s", a.job.tag, a.spec.Run, a.spec.Number, strings.ToLower(rand.Text()[:10]))
}
