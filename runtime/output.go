package runtime

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

var errEnough = errors.New("enough rows were read")

// output is the extractor.Output of one unit in one attempt.
type output struct {
	a     *attempt
	index int
	unit  state.WorkUnit
	err   error // the first that was returned to the extractor
	rows  int64
	rec   record.Record // that is being emitted; stages take its address, which is cheaper than a copy

	watermark []byte // the last, or nil
	moved     bool   // it is beyond the last sealed one
	advanced  bool   // in this attempt or an earlier one
	markedAt  int64  // rows at the last Advance

	// Bytes that are not yet in the segment's tally, by the two measures.
	memory, progress int64
	done, doneBefore int64
}

func newOutput(a *attempt, index int) *output {
	o := &output{a: a, index: index, unit: a.spec.Units[index], doneBefore: a.meter.done.Load()}
	if index == a.at.Next && a.at.Start != nil {
		o.unit.Start, o.advanced = a.at.Start, true
	}
	a.trunk.unit = index
	return o
}

// read runs the unit's extractor.
func (o *output) read(ctx context.Context) error {
	err := guard(func() (err error) {
		ex, err := o.a.extractorFor(ctx, o, o.unit)
		if err != nil {
			return err
		}
		defer closeIfCloser(ex, &err)
		return ex.Extract(ctx, o)
	})
	switch {
	case o.err != nil: // even if the extractor swallowed it
		err = o.err
	case err == nil && ctx.Err() != nil: // it may have ended early
		err = ctx.Err()
	case err == nil && o.advanced && o.rows > o.markedAt:
		err = errors.New("the extractor ended with rows after its last Advance, which the next run would read again")
	}
	o.account()
	o.a.meter.showRead()
	o.a.meter.done.Store(o.doneBefore + o.unit.Size)
	return blame(StageExtract, o.index, err)
}

func (o *output) account() {
	if o.done == 0 {
		o.progress = o.memory
	}
	o.a.open.Tally.BytesRead += o.progress
	o.memory, o.progress = 0, 0
}

// enter counts a row, or says why the extractor should end.
func (o *output) enter(size int64) error {
	a := o.a
	if o.err != nil {
		return o.err
	}
	if o.rows%64 == 0 || a.job.throttle.active() {
		if err := context.Cause(a.ctx); err != nil {
			return o.keep(err)
		}
	}
	if a.spec.limit > 0 && a.extract.In >= a.spec.limit {
		return o.keep(errEnough)
	}
	if a.job.throttle.active() && a.spec.limit == 0 {
		a.meter.wait.begin()
		err := a.job.throttle.wait(a.ctx, size)
		if a.meter.wait.end(); err != nil {
			return o.keep(err)
		}
	}
	o.rows++
	o.memory += size
	a.open.Bytes += size
	a.extract.In++
	a.meter.countRead()
	return nil
}

func (o *output) keep(err error) error {
	if o.err == nil {
		o.err = err
	}
	return o.err
}

func (o *output) Emit(rec record.Record) error {
	o.rec = rec
	return o.emit(&o.rec, false)
}

// EmitChecked implements checked.Output.
func (o *output) EmitChecked(rec *record.Record) error { return o.emit(rec, true) }

func (o *output) emit(rec *record.Record, checked bool) error {
	if err := o.enter(rec.Size()); err != nil {
		return err
	}
	if rec.Origin.Source == "" {
		rec.Origin = record.Origin{Source: o.unit.Key, Position: o.rows}
	}
	return o.admit(rec, o.a.spec.Dataset, checked)
}

// settle is deferred by what runs stages for a row. A panic in one must not pass for
// the extractor's own failure, after which a segment may be sealed.
func (o *output) settle(err *error) {
	if p := recover(); p != nil {
		*err = panicked(p)
	}
	if *err != nil {
		*err = o.keep(blame(StageConvert, o.index, *err))
	}
}

// admit fits a record to its dataset's schema, and sends it down the trunk.
func (o *output) admit(rec *record.Record, dataset string, checked bool) (err error) {
	defer o.settle(&err)
	a := o.a
	if rec.Schema == nil {
		return blame(StageExtract, o.index, errors.New("the extractor emitted a record without a schema"))
	}
	if named := rec.Schema.Dataset(); named != "" {
		dataset = named
	}
	misfit := a.schemas.fit(rec, dataset, checked)
	switch {
	case misfit != nil && failsTask(misfit):
		return blame(StageSchema, o.index, rowError(rec.Origin, rec.String(), misfit, ""))
	case a.scanning:
		return nil
	case misfit != nil:
		a.extract.Rejected++
		return a.rejects.record(0, StageSchema, o.index, *rec, dataset, misfit)
	}
	a.extract.Passed++
	a.extract.Out++
	return a.trunk.push(0, rec, dataset)
}

func (o *output) Reject(row format.BadRow) error {
	if err := o.enter(int64(len(row.Raw))); err != nil {
		return err
	}
	if row.Origin.Source == "" {
		row.Origin = record.Origin{Source: o.unit.Key, Position: o.rows}
	}
	if row.Reason == nil {
		row.Reason = errors.New("the source gave no reason")
	}
	if _, drifted := errors.AsType[*driftError](row.Reason); drifted && o.a.job.config.Drift == DriftFail {
		return o.keep(blame(StageSchema, o.index, rowError(row.Origin, string(row.Raw), row.Reason, "")))
	}
	if o.a.scanning {
		return nil
	}
	o.a.extract.Rejected++
	o.a.meter.showRead()
	return o.keep(o.a.rejects.raw(o.index, row))
}

func (o *output) Advance(watermark []byte) error {
	a := o.a
	if o.err != nil {
		return o.err
	}
	o.moved = o.moved || o.rows > o.markedAt || !bytes.Equal(watermark, o.unit.Start)
	if o.watermark == nil {
		o.watermark = []byte{}
	}
	o.watermark, o.advanced, o.markedAt = append(o.watermark[:0], watermark...), true, o.rows
	stopped := a.stopped.Load()
	if a.alone && o.moved && !a.scanning && (a.full() || stopped) {
		if err := o.sealPart(); err != nil {
			return o.keep(err)
		}
	}
	if stopped && a.alone {
		return o.keep(errStopped)
	}
	return nil
}

// atNewWatermark reports whether all that is unsealed lies before a watermark, and is sound.
func (o *output) atNewWatermark() bool { return o.moved && o.rows == o.markedAt && o.err == nil }

// sealPart seals the segment at the last watermark.
func (o *output) sealPart() error {
	o.account()
	o.unit.Start, o.moved = slices.Clone(o.watermark), false
	o.a.open.Marks = append(o.a.open.Marks, mark{Unit: o.index, Watermark: o.unit.Start})
	return o.a.seal(o.index, o.unit.Start)
}

func (o *output) Schema() *record.Schema { return o.a.schemas.of(o.a.spec.Dataset).Current }

func (o *output) Widen(proposed *record.Schema) error {
	dataset := o.a.spec.Dataset
	if named := proposed.Dataset(); named != "" {
		dataset = named
	}
	return o.a.schemas.propose(proposed, dataset)
}

func (o *output) Progress(done int64) {
	if done > o.done {
		o.progress, o.done = o.progress+done-o.done, done
		o.a.meter.done.Store(o.doneBefore + min(done, o.unit.Size))
	}
}

func (o *output) Warn(message string) { o.a.open.Tally.warn(message, 1) }
