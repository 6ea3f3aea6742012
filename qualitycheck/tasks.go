package qualitycheck

import (
	"context"
	"fmt"

	"github.com/weir-ingest/weir/internal/inspect"
)

// TaskFunc is a function that is a TaskPolicy.
type TaskFunc func(ctx context.Context, stats Stats) error

// Check calls f.
func (f TaskFunc) Check(ctx context.Context, stats Stats) error {
	if f == nil {
		return inspect.ErrNoFunc
	}
	return f(ctx, stats)
}

func (f TaskFunc) String() string { return "task-func" }

// taskPolicy is a TaskPolicy with a short name for receipts.
type taskPolicy struct {
	name  string
	check func(Stats) error
}

func (p taskPolicy) Check(_ context.Context, stats Stats) error { return p.check(stats) }
func (p taskPolicy) String() string                             { return p.name }

// MinRows wants at least n records written, once the counts are final.
func MinRows(n int64) TaskPolicy {
	return taskPolicy{fmt.Sprintf("min-rows(%d)", n), func(s Stats) error {
		if s.Final && s.Written < n {
			return fmt.Errorf("%d rows were written of %d read, and at least %d are wanted", s.Written, s.Read, n)
		}
		return nil
	}}
}

// MaxRows wants at most n records written. It does not wait for final counts.
func MaxRows(n int64) TaskPolicy {
	return taskPolicy{fmt.Sprintf("max-rows(%d)", n), func(s Stats) error {
		if s.Written > n {
			return fmt.Errorf("%d rows were written, and at most %d are wanted", s.Written, n)
		}
		return nil
	}}
}

// WrittenRatio wants the records written, divided by the rows read, to lie from
// least to most once the counts are final. WrittenRatio(1, 1) wants them equal.
// Nothing written of nothing read passes.
func WrittenRatio(least, most float64) TaskPolicy {
	return taskPolicy{fmt.Sprintf("written-ratio(%g, %g)", least, most), func(s Stats) error {
		ratio := float64(s.Written) / float64(s.Read) // NaN for 0/0, which is outside no bound
		switch valid := least >= 0 && least <= most; {
		case !valid:
			return fmt.Errorf("no ratio lies from %g to %g", least, most)
		case s.Final && (ratio < least || ratio > most):
			return fmt.Errorf("%d rows were written of %d read, a ratio of %.6g, and %g to %g is wanted", s.Written, s.Read, ratio, least, most)
		}
		return nil
	}}
}

// MaxRejectRate wants the rejects, divided by the rows read, to be at most a rate
// from 0 to 1. It waits for final counts, since later rows may lower the rate,
// unless the rate is 0.
func MaxRejectRate(rate float64) TaskPolicy {
	return taskPolicy{fmt.Sprintf("max-reject-rate(%g)", rate), func(s Stats) error {
		actual := float64(s.Rejected) / float64(s.Read) // NaN for 0/0, which is above no rate
		switch valid := rate >= 0 && rate <= 1; {
		case !valid:
			return fmt.Errorf("the rate %g is not from 0 to 1; 5%% is 0.05", rate)
		case (s.Final || rate == 0) && actual > rate:
			return fmt.Errorf("%d of %d rows were rejected, a rate of %.6g, and at most %g is wanted", s.Rejected, s.Read, actual, rate)
		}
		return nil
	}}
}
