package temporal

import (
	"fmt"
	"strconv"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/weir-ingest/weir/runtime"
)

const (
	workflowName = "weir-lot-1"
	activityName = "weir-task-1"

	// A workflow runs one lot, which keeps it far from Temporal's limits on pending
	// activities and on events. Each of a job's lanes has one workflow at a time.
	lotSize = 250
	lanes   = 8

	// maxDeaths ends a task that keeps killing its workers.
	maxDeaths = 10
)

// order is a workflow's input and, with a Task, an activity's.
type order struct {
	Lot     string // its name in the job's spool
	Tasks   int
	Task    int
	Start   int // counts the workflows that were started for the lot
	Control string
	Timeout time.Duration
}

func (o order) journal() string { return fmt.Sprintf("%s-%d", o.Lot, o.Task) }

// pulse is a heartbeat's detail.
type pulse struct {
	Progress *runtime.Report
	Reports  int // in the journal
}

// runLot ends at the first task that cannot be run. A task that runs and fails has only a report.
func runLot(ctx workflow.Context, o order) (err error) {
	ended := workflow.NewSelector(ctx)
	for o.Task = 0; o.Task < o.Tasks; o.Task++ {
		ended.AddFuture(workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
			ActivityID: strconv.Itoa(o.Task), HeartbeatTimeout: o.Timeout, StartToCloseTimeout: 365 * 24 * time.Hour, DisableEagerExecution: true,
			RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: maxDeaths, MaximumInterval: 10 * time.Second},
		}), activityName, o), func(f workflow.Future) { err = f.Get(ctx, nil) })
	}
	for i := 0; i < o.Tasks && err == nil; i++ {
		ended.Select(ctx)
	}
	return err
}
