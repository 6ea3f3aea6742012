package runtime

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

// maxRounds is far more than types can be corrected; it guards against an
// extractor that proposes something else each time.
const maxRounds = 100

// run is one run of a job, as its coordinator sees it. Only doomed is shared with
// other goroutines.
type run struct {
	job     *Job
	session *session
	id      string
	replay  bool

	plan     state.Plan
	tasks    []*taskState
	schemas  map[string]bounds
	guessed  bool
	replaced map[string]bool
	// doomed holds the datasets that can publish nothing in this run.
	doomed sync.Map
	// opened holds the datasets whose share of plan.Set is committed.
	opened map[string]bool

	uncommitted int64 // bytes in sealed segments
	committedAt time.Time
	littered    bool

	account
}

// taskState is what the coordinator knows of a task.
type taskState struct {
	spec taskSpec // From is where the published part ends
	tip  string   // the last segment of the chain
	// sealed are the segments that are not published yet.
	sealed    []*segment
	outcome   *outcome // nil until the task has ended
	published []mark   // for each unit
	progress  Progress
	spent     Times // in earlier rounds
}

func newRun(j *Job, replay bool) *run {
	r := &run{job: j, id: newID(), replay: replay, schemas: map[string]bounds{}, replaced: map[string]bool{}, opened: map[string]bool{}}
	r.receipt = Receipt{Job: j.name, Run: r.id, Started: time.Now()}
	r.datasets = map[string]*DatasetReceipt{}
	return r
}

// execute does the run under a held lock. What goes wrong is in the account.
func (r *run) execute(ctx context.Context, s *session) {
	r.session = s
	if !s.ready {
		var err error
		if r.receipt.Recovered, err = s.open(ctx, &r.sum); err != nil {
			r.fail(err)
			return
		}
		r.job.acknowledge(ctx, s.snapshot(), &r.sum)
	}
	began := time.Now()
	err := r.makePlan(ctx, s.snapshot())
	if r.total.Times.Plan = time.Since(began); err != nil {
		r.fail(blame(StagePlan, noUnit, err))
		return
	}
	if len(r.tasks) > 0 || r.announced {
		r.announce()
		r.event(Event{Kind: RunPlanned})
	}
	if err = r.work(ctx); err == nil {
		err = r.commit(ctx, true)
	}
	r.settle(err)
	if len(r.failures) > 0 || r.littered || r.job.remote() && len(r.tasks) > 0 {
		s.sweep(ctx, r.id, &r.sum)
	}
}

// work runs the tasks, and again those whose output does not fit the schemas that
// all of them together arrive at.
func (r *run) work(ctx context.Context) error {
	r.committedAt = time.Now()
	for todo, round := r.tasks, 0; len(todo) > 0; round++ {
		if round == maxRounds {
			return blame(StageSchema, noUnit, fmt.Errorf("the schema of %q does not settle; declare it", todo[0].spec.Dataset))
		}
		if err := r.launch(ctx, todo); err != nil {
			return err
		}
		todo = r.reconcile()
	}
	return nil
}

// launch has tasks run, and takes their reports.
func (r *run) launch(ctx context.Context, todo []*taskState) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	reports, ended := make(chan report), make(chan error, 1)
	batch := r.batchOf(todo, func(news Report) {
		if out := news.body.Outcome; out != nil && len(out.Failures) > 0 && !out.Stale {
			r.doom(out.Failures[0].Dataset)
		}
		select {
		case reports <- news.body:
		case <-ctx.Done():
		}
	})
	go func() { ended <- guard(func() error { return r.job.launcher.Launch(ctx, batch) }) }()
	config := r.job.config
	var tick <-chan time.Time
	if config.Commit == CommitPartial {
		tick = time.Tick(max(config.Interval/4, time.Millisecond))
	}
	for {
		select {
		case news := <-reports:
			r.take(news)
		case <-tick:
		case err := <-ended:
			if ctx.Err() != nil {
				return blame(StageLaunch, noUnit, context.Cause(ctx))
			}
			if err != nil {
				r.fail(blame(StageLaunch, noUnit, err))
			}
			return nil
		}
		due := r.uncommitted >= config.SegmentBytes || r.uncommitted > 0 && time.Since(r.committedAt) >= config.Interval
		if config.Commit == CommitPartial && due && ctx.Err() == nil {
			if err := r.commit(ctx, false); err != nil {
				cancel(err)
			}
		}
	}
}

func (r *run) batchOf(todo []*taskState, take func(Report)) Batch {
	j, schemas := r.job, maps.Clone(r.schemas)
	batch := Batch{Job: j, Run: r.id, Stop: j.stopping.Done(), Report: take, Scratch: j.scratchFolder() + "/" + j.tag + "-" + r.id + "-" + strings.ToLower(rand.Text()[:6])}
	batch.Wanted = func(t Task) bool { return j.stopping.Err() == nil && !r.isDoomed(t.spec.Dataset) }
	for _, t := range todo {
		t.spec.Schemas = schemas
		batch.Tasks = append(batch.Tasks, Task{t.spec})
	}
	return batch
}

func (r *run) doom(dataset string) {
	if r.job.config.Commit == CommitFull || r.replaced[dataset] {
		r.doomed.Store(dataset, true)
	}
}

func (r *run) isDoomed(dataset string) bool { _, ok := r.doomed.Load(dataset); return ok }

// take notes a report. Segments count only as an unbroken chain.
func (r *run) take(news report) {
	if news.Number < 1 || news.Number > len(r.tasks) {
		return
	}
	t := r.tasks[news.Number-1]
	if news.Round != t.spec.Round || t.outcome != nil || (Report{news}).Essential() && news.Previous != t.tip {
		return
	}
	switch {
	case news.Segment != nil:
		t.sealed, t.tip = append(t.sealed, news.Segment), news.Segment.After.Segment
		r.uncommitted += news.Segment.Bytes + 1
		r.guessed = r.guessed || news.Segment.Guessed
	case news.Outcome != nil:
		t.outcome = news.Outcome
		r.guessed, r.littered = r.guessed || t.outcome.Guessed, r.littered || t.outcome.Littered
	case news.Kind == TaskRetried:
		r.receipt.Retries++
	}
	news.Progress.Times.add(t.spent)
	r.total.move(t.progress, news.Progress)
	t.progress = news.Progress
	r.event(Event{Kind: news.Kind, Task: news.Number, Worker: news.Worker, Dataset: t.spec.Dataset, Progress: t.progress, Error: news.Error})
}

// reconcile merges the tasks' schemas in plan order, and returns the tasks that
// must run again against the result.
func (r *run) reconcile() (again []*taskState) {
	live := make([]*taskState, 0, len(r.tasks))
	for _, t := range r.tasks {
		if r.isDoomed(t.spec.Dataset) {
			continue
		}
		live = append(live, t)
		for _, seg := range r.admissible(t) {
			r.mergeSchemas(seg.Schemas)
		}
		if t.outcome != nil && t.outcome.Stale {
			r.mergeSchemas(t.outcome.Schemas)
		}
	}
	for _, t := range live {
		fits := t.outcome == nil || !t.outcome.Stale
		for _, seg := range r.admissible(t) {
			for dataset, written := range seg.Schemas {
				b := r.schemas[dataset]
				fits = fits && b.serves(written, b.Current, r.plan.Sample)
			}
		}
		if !fits {
			t.spec.Round++
			t.spec.From.Schemas = nil
			t.tip, t.sealed, t.outcome, t.spent = t.spec.From.Segment, nil, nil, t.progress.Times
			again, r.littered = append(again, t), true
		}
	}
	return again
}

func (r *run) mergeSchemas(schemas map[string]*record.Schema) {
	for dataset, schema := range schemas {
		b := r.schemas[dataset]
		b.Current = b.merge(schema, r.guessed)
		r.schemas[dataset] = b
	}
}
