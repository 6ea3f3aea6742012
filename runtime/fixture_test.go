package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/weirtest"
)

var errBoom = errors.New("boom")

type item struct {
	ID int64 `weir:"id"`
}

func items(from, to int64) (rows []item) {
	for id := from; id <= to; id++ {
		rows = append(rows, item{id})
	}
	return rows
}

func idRange(from, to int64) (ids []int64) {
	for id := from; id <= to; id++ {
		ids = append(ids, id)
	}
	return ids
}

func idsIn(sink *weirtest.Sink, datasets ...string) (ids []int64) {
	for _, rec := range sink.Records(datasets...) {
		ids = append(ids, rec.Get("id").Int())
	}
	return ids
}

// span is a work unit of the ids from first to last.
type span struct {
	dataset     string
	first, last int64
	size        int64
}

// spans is a source that advances after each id, and whose reading can be disturbed.
type spans struct {
	units   []span
	replace []string
	// before is called before each id is emitted; its error ends the extractor.
	before func(ctx context.Context, id int64) error

	mu    sync.Mutex
	reads map[int64]int
	prev  state.Snapshot
}

func (s *spans) Plan(_ context.Context, prev state.Snapshot) (state.Plan, error) {
	s.prev = prev
	plan := state.Plan{Replace: s.replace}
	for _, u := range s.units {
		unit := state.WorkUnit{Key: fmt.Sprint("from-", u.first), Dataset: u.dataset, Size: u.size, End: fmt.Append(nil, u.last)}
		if unit.Start = prev.Watermarks[unit.Key].Value; unit.Start == nil || s.replace != nil {
			unit.Start = fmt.Append(nil, u.first-1)
		}
		if string(unit.Start) != string(unit.End) {
			plan.Units = append(plan.Units, unit)
		}
	}
	return plan, nil
}

func (s *spans) Extractor(_ context.Context, unit state.WorkUnit) (extractor.Extractor, error) {
	return extractor.Func(func(ctx context.Context, out extractor.Output) error {
		start, _ := strconv.ParseInt(string(unit.Start), 10, 64)
		end, _ := strconv.ParseInt(string(unit.End), 10, 64)
		emit, err := extractor.Structs[item](out)
		for id := start + 1; id <= end && err == nil; id++ {
			if s.before != nil {
				if err := s.before(ctx, id); err != nil {
					return err
				}
			}
			s.count(id)
			if err = emit(item{id}); err == nil {
				err = out.Advance(fmt.Append(nil, id))
			}
		}
		return err
	}), nil
}

func (s *spans) count(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reads == nil {
		s.reads = map[int64]int{}
	}
	s.reads[id]++
}

// failAt fails before an id, so many times; for ever if times is negative.
func failAt(at int64, times int, err error) func(context.Context, int64) error {
	var mu sync.Mutex
	return func(_ context.Context, id int64) error {
		mu.Lock()
		defer mu.Unlock()
		if id != at || times == 0 {
			return nil
		}
		times--
		return err
	}
}

// itemBytes is the size of an item in memory.
func itemBytes() int64 { return record.New(nil, record.Int64Value(1)).Size() }

func build(t *testing.T, b *runtime.Builder) *runtime.Job {
	t.Helper()
	job, err := b.Build()
	require.NoError(t, err)
	return job
}

func succeed(t *testing.T, job *runtime.Job) runtime.Receipt {
	t.Helper()
	receipt, err := job.Run(t.Context())
	require.NoError(t, err)
	require.Equal(t, runtime.Succeeded, receipt.Status)
	return receipt
}

func rejectsOf(t *testing.T, job *runtime.Job) (rejects []runtime.Reject) {
	t.Helper()
	for reject, err := range job.Rejects(t.Context()) {
		require.NoError(t, err)
		rejects = append(rejects, reject)
	}
	return rejects
}
