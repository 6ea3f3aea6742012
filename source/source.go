// Package source has the interface that plans a job's work and reads it, the file
// source, and a way to make a source from one function.
package source

import (
	"context"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/state"
)

// Source is where a job's records come from. Making one does no I/O. If it is an
// io.Closer, the job's Close closes it.
type Source interface {
	// Plan lists the work that is new since prev. It is called once in a run, and
	// for a dry run, so it must change nothing outside.
	Plan(ctx context.Context, prev state.Snapshot) (state.Plan, error)
	// Extractor opens a planned unit. It is called concurrently, and must need
	// nothing from Plan but the unit.
	Extractor(ctx context.Context, unit state.WorkUnit) (extractor.Extractor, error)
}

// Acknowledger is implemented by sources that want to hear of commits, to move a
// consumer group or a replication slot.
type Acknowledger interface {
	// Committed is called with what is published for good: at the start of a run,
	// and after each commit. An error is a warning in the receipt.
	Committed(ctx context.Context, now state.Snapshot) error
}

// Replayer is implemented by sources that can read a row again that their
// extractor rejected.
type Replayer interface {
	// Replay decodes the row as its extractor would now, and emits or rejects it.
	// The runtime gives the result the row's Origin.
	Replay(ctx context.Context, dataset string, row format.BadRow, out extractor.Output) error
}

// Func returns a source of one work unit, which read reads. since is the last
// published watermark, or nil; read emits what came after it, and calls Advance.
func Func(read func(ctx context.Context, since []byte, out extractor.Output) error) Source {
	return funcSource(read)
}

type funcSource func(context.Context, []byte, extractor.Output) error

func (funcSource) Plan(_ context.Context, prev state.Snapshot) (state.Plan, error) {
	const key = "source"
	return state.Plan{Units: []state.WorkUnit{{Key: key, Start: prev.Watermarks[key].Value}}}, nil
}

func (f funcSource) Extractor(_ context.Context, unit state.WorkUnit) (extractor.Extractor, error) {
	return extractor.Func(func(ctx context.Context, out extractor.Output) error { return f(ctx, unit.Start, out) }), nil
}
