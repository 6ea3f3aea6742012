package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/weir-ingest/weir/monitor/internal/anomaly"
	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/qualitycheck"
)

// Tolerance says what Normal always lets pass. It allows more for a job that varies.
// The zero Tolerance is the default.
type Tolerance struct {
	MinRuns  int     `key:"qualitychecker.task.normal.min.runs" doc:"How many earlier runs must have read rows before any is held back. The default is 5."`
	Factor   float64 `key:"qualitychecker.task.normal.volume.factor" doc:"By what factor the rows read may always differ from the usual. The default is 3."`
	NullRate float64 `key:"qualitychecker.task.normal.null.rate" doc:"By how much a column's share of NULLs, from 0 to 1, may always differ from the usual. The default is 0.2."`
}

// Validate returns what is wrong with the settings.
func (t Tolerance) Validate() error {
	switch {
	case t.MinRuns < 0 || t.MinRuns > anomaly.Window:
		return fmt.Errorf("qualitychecker.task.normal.min.runs must be from 1 to %d", anomaly.Window)
	case t.Factor != 0 && !(t.Factor > 1):
		return errors.New("qualitychecker.task.normal.volume.factor must be above 1")
	case !(t.NullRate >= 0 && t.NullRate <= 1):
		return errors.New("qualitychecker.task.normal.null.rate is from 0 to 1; for 20% write 0.2")
	}
	return nil
}

// Normal returns a policy that holds back a commit whose volume, or share of NULLs in a
// column, is far from that of the job's earlier runs in a folder's history. Give it to a
// Builder's CheckRun or CheckTask, and not to a branch. Counts pass if no rows were read,
// or if the history is too short or cannot be read.
//
// To accept a change, run once with the action Warn: what resembles the last run passes.
func Normal(dir, job string, tolerance Tolerance) qualitycheck.TaskPolicy {
	return &normal{store: history.New(dir), job: job, invalid: tolerance.Validate(), tolerance: anomaly.Tolerance{
		MinRuns: cmp.Or(tolerance.MinRuns, 5), Factor: cmp.Or(tolerance.Factor, 3), NullRate: cmp.Or(tolerance.NullRate, 0.2),
	}}
}

type normal struct {
	store     *history.Store
	job       string
	tolerance anomaly.Tolerance
	invalid   error

	mu   sync.Mutex
	past anomaly.Past
}

func (n *normal) Check(ctx context.Context, stats qualitycheck.Stats) error {
	if n.invalid != nil || stats.Read == 0 {
		return n.invalid
	}
	if err := n.recall(ctx).Hold(stats, n.tolerance); err != nil {
		return fmt.Errorf("%w; if that is right, run once with this policy set to warn (OPTIONAL)", err)
	}
	return nil
}

// recall reads the past again only when it has a new run.
func (n *normal) recall(ctx context.Context) anomaly.Past {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.store.Exists() {
		return anomaly.Past{}
	}
	newest, _ := n.store.Runs(ctx, history.Filter{Job: n.job, Loaded: true, Limit: 1})
	if len(newest) > 0 && (len(n.past.Loads) == 0 || n.past.Loads[0].Run != newest[0].Run) {
		n.past, _ = anomaly.Recall(ctx, n.store, n.job)
	}
	return n.past
}

func (n *normal) String() string { return "normal" }

// Close is called by the job's.
func (n *normal) Close() error { return n.store.Close() }
