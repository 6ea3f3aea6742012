package weirtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
)

// SourceTrial is an empty system, and an incremental source that reads it.
type SourceTrial struct {
	// New makes the source. It is called many times, as by a program that restarts.
	New func() source.Source
	// Add stores rows with these ids, which ascend from 1, in the system. The source's
	// records must have them in an integer column named "id".
	Add func(ctx context.Context, ids []int64) error
}

// CheckSource tests a source against the contracts of packages source and extractor,
// and returns an error that lists what is wrong. setup is called for each check.
func CheckSource(ctx context.Context, setup func(context.Context) (SourceTrial, error)) error {
	on := func(name string, check func(*sourceCheck, context.Context) error) clause {
		return clause{name, func() error {
			trial, err := setup(ctx)
			if err != nil {
				return err
			}
			c := &sourceCheck{SourceTrial: trial, store: state.Memory()}
			if err := c.add(ctx, sourceRows); err != nil {
				return err
			}
			return check(c, ctx)
		}}
	}
	return checkClauses(
		on("reading what is new", (*sourceCheck).increments),
		on("planning changes nothing", (*sourceCheck).planning),
		on("units travel", (*sourceCheck).travelling),
		on("resuming", (*sourceCheck).resuming),
		on("errors from Emit", (*sourceCheck).refusal),
		on("closing", func(c *sourceCheck, ctx context.Context) error { return withoutLeaks(ctx, c.finish) }),
	)
}

const sourceRows = 12

type sourceCheck struct {
	SourceTrial
	store state.Store
	sink  Sink
	ids   []int64
}

func idsAfter(last, n int) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(last + i + 1)
	}
	return ids
}

func (c *sourceCheck) add(ctx context.Context, n int) error {
	ids := idsAfter(len(c.ids), n)
	c.ids = append(c.ids, ids...)
	return c.Add(ctx, ids)
}

func (c *sourceCheck) job(src source.Source) *runtime.Builder {
	return runtime.NewJob("test").Source(src).State(c.store).To(&c.sink, &c.sink)
}

func runOnce(ctx context.Context, b *runtime.Builder) error {
	job, err := b.Build()
	if err != nil {
		return err
	}
	_, err = job.Run(ctx)
	return errors.Join(err, job.Close())
}

// finish runs the job, after which every row must be published once.
func (c *sourceCheck) finish(ctx context.Context) error { return c.finishWith(ctx, c.New()) }

func (c *sourceCheck) finishWith(ctx context.Context, src source.Source) error {
	if err := runOnce(ctx, c.job(src)); err != nil {
		return err
	}
	var got []int64
	for _, rec := range c.sink.Records() {
		got = append(got, rec.Get("id").Int())
	}
	return sameRows(got, c.ids)
}

func (c *sourceCheck) increments(ctx context.Context) error {
	if err := c.finish(ctx); err != nil {
		return fmt.Errorf("in the first run: %w", err)
	}
	if err := c.finish(ctx); err != nil {
		return fmt.Errorf("in a run with nothing new: %w", err)
	}
	if err := c.add(ctx, 5); err != nil {
		return err
	}
	return c.finish(ctx)
}

func (c *sourceCheck) planning(ctx context.Context) error {
	src := c.New()
	if _, err := src.Plan(ctx, state.Snapshot{Job: "test"}); err != nil {
		return errors.Join(err, closeSource(src))
	}
	return c.finishWith(ctx, src)
}

func closeSource(src source.Source) error {
	if closer, ok := src.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// elsewhere plans with one source and reads with another, as a worker does.
type elsewhere struct {
	source.Source
	worker source.Source
}

func (e elsewhere) Extractor(ctx context.Context, unit state.WorkUnit) (extractor.Extractor, error) {
	var arrived state.WorkUnit
	data, err := json.Marshal(unit)
	if err == nil {
		err = json.Unmarshal(data, &arrived)
	}
	if err != nil {
		return nil, err
	}
	return e.worker.Extractor(ctx, arrived)
}

func (e elsewhere) Close() error { return errors.Join(closeSource(e.Source), closeSource(e.worker)) }

func (c *sourceCheck) travelling(ctx context.Context) error {
	return c.finishWith(ctx, elsewhere{c.New(), c.New()})
}

// resuming commits at every watermark, and breaks off after ever more rows. Then it
// does so with errors that are retried within the run.
func (c *sourceCheck) resuming(ctx context.Context) error {
	breakAfter := func(rows int64, mark func(error) error) *runtime.Builder {
		var seen atomic.Int64
		return c.job(c.New()).
			Config(runtime.Config{Commit: runtime.CommitPartial, SegmentBytes: 1, Backoff: 1}).
			CheckRows(qualitycheck.RowFunc(func(record.Record) error {
				if seen.Add(1) == rows+1 {
					return mark(errInjected)
				}
				return nil
			}), qualitycheck.Fail)
	}
	for _, mark := range []func(error) error{fault.Fatal, fault.Transient} {
		for rows := range int64(5) {
			if err := runOnce(ctx, breakAfter(4-rows, mark)); err != nil && !errors.Is(err, errInjected) {
				return err
			}
		}
		if err := c.finish(ctx); err != nil {
			return err
		}
		if err := c.add(ctx, sourceRows); err != nil {
			return err
		}
	}
	return nil
}

// refusing is an Output that takes no row.
type refusing struct{ calls int }

func (r *refusing) Emit(record.Record) error   { r.calls++; return errInjected }
func (r *refusing) Reject(format.BadRow) error { r.calls++; return errInjected }
func (*refusing) Advance([]byte) error         { return nil }
func (*refusing) Schema() *record.Schema       { return nil }
func (*refusing) Widen(*record.Schema) error   { return nil }
func (*refusing) Progress(int64)               {}
func (*refusing) Warn(string)                  {}

func (c *sourceCheck) refusal(ctx context.Context) (err error) {
	src := c.New()
	defer func() { err = errors.Join(err, closeSource(src)) }()
	plan, err := src.Plan(ctx, state.Snapshot{Job: "test"})
	if err != nil {
		return err
	}
	for _, unit := range plan.Units {
		ex, err := src.Extractor(ctx, unit)
		if err != nil {
			return err
		}
		var out refusing
		err = ex.Extract(ctx, &out)
		if closer, ok := ex.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
		if out.calls > 1 || out.calls == 1 && !errors.Is(err, errInjected) {
			return fmt.Errorf("after an error from Emit the extractor emitted %d more rows and returned %s; it must return that error at once", out.calls-1, fmt.Sprint(err))
		}
	}
	return nil
}
