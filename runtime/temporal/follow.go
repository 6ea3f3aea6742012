package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/runtime/internal/handover"
)

const maxPoll = 250 * time.Millisecond

// follower has a lot run, and passes its reports on.
type follower struct {
	*launch
	order    order
	id       string
	workflow client.WorkflowRun // nil until it is started
	tasks    []followed
}

type followed struct {
	runtime.Task
	passed  int // of the journal's reports
	attempt int32
	beat    time.Time
	ended   bool
}

// final marks an error that waiting will not mend.
type final struct{ error }

func (l *launch) follow(ctx context.Context, lane int, name string, lot handover.Lot) error {
	if len(lot.Tasks) == 0 {
		return nil
	}
	data, err := json.Marshal(lot)
	if err == nil {
		_, err = l.spool.Swap(ctx, name, "", data)
	}
	if err != nil {
		return err
	}
	f := &follower{launch: l, id: l.workflowID(lane), order: order{Lot: name, Tasks: len(lot.Tasks), Control: l.control(), Timeout: l.config.Timeout}}
	for _, task := range lot.Tasks {
		f.tasks = append(f.tasks, followed{Task: task, attempt: 1})
	}
	for pause, answered := 10*time.Millisecond, time.Now(); ; pause = min(pause*3/2, maxPoll) {
		done, err := f.look(ctx)
		if refused, ok := errors.AsType[final](err); ok {
			return refused.error
		} else if done {
			return nil
		} else if err == nil {
			answered = time.Now()
		} else if time.Since(answered) > l.config.Outage {
			return fault.Transient(fmt.Errorf("following tasks through Temporal at %s: %w", l.config.Address, err))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// look passes on what is new, and reports whether no more will come.
func (f *follower) look(ctx context.Context) (done bool, err error) {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if f.workflow == nil {
		f.order.Start++
		f.workflow, err = f.client.ExecuteWorkflow(call, client.StartWorkflowOptions{
			ID: f.id, TaskQueue: f.queue, WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING,
		}, workflowName, f.order)
		return false, err
	}
	described, err := f.client.DescribeWorkflow(call, f.id, f.workflow.GetRunID())
	if isNotFound(err) { // the server has lost it; the journals have all that matters
		f.workflow = nil
	}
	if err != nil {
		return false, err
	}
	now, pending := described.RawResponse, map[string]*workflow.PendingActivityInfo{}
	for _, activity := range now.GetPendingActivities() {
		pending[activity.GetActivityId()] = activity
	}
	status := now.GetWorkflowExecutionInfo().GetStatus()
	going := status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	done, idle := true, true
	for i := range f.tasks {
		t := &f.tasks[i]
		if activity := pending[strconv.Itoa(i)]; activity != nil && going {
			idle = idle && activity.GetState() != enums.PENDING_ACTIVITY_STATE_STARTED
			err = f.hear(ctx, i, activity)
		} else if !t.ended && (len(pending) > 0 || !going || f.taken.Load() && t.beat != time.Time{}) { // all are scheduled at once
			err = f.pass(ctx, i)
		}
		if done = done && t.ended; err != nil {
			return false, err
		}
	}
	switch {
	case done, status == enums.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		return true, nil
	case !going:
		return false, final{explain(f.workflow.Get(call, nil))}
	}
	select {
	case <-f.Stop: // no worker may be left to decline the rest
		if idle {
			return true, f.client.TerminateWorkflow(call, f.id, f.workflow.GetRunID(), "its run was stopped")
		}
	default:
	}
	return false, nil
}

// hear takes in what Temporal knows of a task that is waiting or running.
func (f *follower) hear(ctx context.Context, i int, activity *workflow.PendingActivityInfo) error {
	t := &f.tasks[i]
	if activity.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED {
		f.taken.Store(true)
	}
	if activity.GetAttempt() > t.attempt {
		t.attempt = activity.GetAttempt()
		f.Report(t.Retried("on a worker: " + activity.GetLastFailure().GetMessage()))
	}
	var p pulse
	beat := activity.GetLastHeartbeatTime().AsTime()
	if activity.GetHeartbeatDetails() == nil || beat.Equal(t.beat) {
		return nil
	}
	if err := converter.GetDefaultDataConverter().FromPayloads(activity.GetHeartbeatDetails(), &p); err != nil {
		return err
	}
	if p.Reports > t.passed {
		if err := f.pass(ctx, i); err != nil {
			return err
		}
	}
	if t.beat = beat; p.Progress != nil {
		f.Report(*p.Progress)
	}
	return nil
}

// pass hands on the new reports in a task's journal.
func (f *follower) pass(ctx context.Context, i int) error {
	t, o := &f.tasks[i], f.order
	o.Task = i
	j, err := loadJournal(ctx, f.spool, o.journal())
	if err != nil {
		return err
	}
	for ; t.passed < len(j.Reports); t.passed++ {
		f.taken.Store(true)
		f.Report(j.Reports[t.passed])
	}
	t.ended = j.ended()
	return nil
}

// explain strips Temporal's wrapping from why a workflow has ended.
func explain(err error) error {
	if cause, ok := errors.AsType[*temporal.ApplicationError](err); ok && cause.NonRetryable() {
		return errors.New(cause.Message())
	}
	return fault.Transient(fmt.Errorf("the workers did not finish the tasks: %w", err))
}
