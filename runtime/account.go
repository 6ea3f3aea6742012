package runtime

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/record"
)

// account is what becomes a run's receipt.
type account struct {
	receipt   Receipt
	sum       tally // of what is published, and all warnings
	datasets  map[string]*DatasetReceipt
	failures  []failure
	total     Progress
	announced bool
}

// announce sends RunStarted, once.
func (r *run) announce() {
	if !r.announced {
		r.announced = true
		r.job.emit(Event{Kind: RunStarted, Time: r.receipt.Started, Job: r.job.name, Run: r.id})
	}
}

func (r *run) event(e Event) {
	e.Time, e.Job, e.Run, e.Tasks, e.Total = time.Now(), r.job.name, r.id, len(r.tasks), r.total
	r.job.emit(e)
}

func (r *run) fail(err error) { r.failures = append(r.failures, failureOf(err)) }

func (r *run) dataset(name string) *DatasetReceipt {
	d := r.datasets[name]
	if d == nil {
		d = &DatasetReceipt{Name: name, Status: Succeeded}
		r.datasets[name] = d
	}
	return d
}

// count adds a published segment of a dataset's task.
func (r *run) count(dataset string, t tally) {
	r.sum.add(t)
	d, counts := r.dataset(dataset), t.counts(r.job)
	counts.Written = 0
	d.add(counts)
	for column, n := range t.Filled {
		count(&d.Filled, column, n)
	}
	for name, n := range t.Written {
		r.dataset(name).Written += n
	}
}

// credit notes what a commit changed.
func (r *run) credit(p *pending, before map[string]*record.Schema) {
	r.receipt.Commits++
	for branch, share := range p.Sinks {
		if branch != rejectsBranch {
			r.receipt.Files += len(share.Staged)
		}
		for _, dataset := range share.Replace {
			r.dataset(dataset).Replaced = true
		}
	}
	for dataset, schema := range p.Schemas {
		if d := r.dataset(dataset); before[dataset] != nil {
			d.SchemaChanges = append(d.SchemaChanges, changes(before[dataset], schema)...)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.Watermarks)) {
		w := p.Watermarks[key]
		d := r.dataset(r.job.datasetOf(w.Dataset))
		if _, shown := d.Watermarks[key]; w.Value != nil && (shown || len(d.Watermarks) < maxWatermarks) {
			if d.Watermarks == nil {
				d.Watermarks = map[string]string{}
			}
			d.Watermarks[key] = shorten(showBytes(w.Value))
		}
	}
}

// showBytes returns text as it is, and other bytes in hexadecimal.
func showBytes(b []byte) string {
	if utf8.Valid(b) && !slices.ContainsFunc([]rune(string(b)), unicode.IsControl) {
		return string(b)
	}
	return fmt.Sprintf("0x%x", b)
}

var errNoResult = errors.New("the launcher ended without a task's result")

// settle closes the account after the last commit, or the error that prevented it.
func (r *run) settle(err error) {
	j := r.job
	r.receipt.Units, r.receipt.Tasks = len(r.plan.Units), len(r.tasks)
	unfinished := false
	for _, t := range r.tasks {
		d := r.dataset(t.spec.Dataset)
		for i, m := range t.published {
			if !m.Done {
				d.Unfinished, d.Backlog, unfinished = d.Unfinished+1, d.Backlog+t.spec.Units[i].Size, true
			}
		}
		if r.littered = r.littered || len(t.sealed) > 0; t.outcome != nil {
			r.failures = append(r.failures, t.outcome.Failures...)
			r.sum.add(t.outcome.Notes)
		}
	}
	stopped := j.stopping.Err() != nil
	switch {
	case err != nil:
		r.fail(err)
	case !unfinished || len(r.failures) > 0 || stopped && j.config.Continuous:
	case stopped:
		r.fail(blame(StageLaunch, noUnit, errStopped))
	default:
		r.fail(blame(StageLaunch, noUnit, fault.Transient(errNoResult)))
	}
	for _, d := range r.datasets {
		if d.Unfinished > 0 && len(r.failures) > 0 {
			d.Status = statusOf(d.Read+d.Written > 0)
		}
	}
}

func statusOf(published bool) Status {
	if published {
		return Partial
	}
	return Failed
}

// result returns the receipt, and the run's error.
func (r *run) result() (Receipt, error) {
	j, receipt := r.job, r.receipt
	receipt.Status, receipt.Duration, receipt.Times = Succeeded, time.Since(receipt.Started), r.total.Times
	receipt.Counts, receipt.Warnings, receipt.Rejects = r.sum.counts(j), r.sum.Warnings, r.sum.Samples
	receipt.Stages = j.Stages()
	for i := range receipt.Stages {
		s, f := &receipt.Stages[i], r.sum.flow(i)
		s.In, s.Passed, s.Filtered, s.Rejected, s.Out = f.In, f.Passed, f.Filtered, f.Rejected, f.Out
	}
	for _, name := range slices.Sorted(maps.Keys(r.datasets)) {
		receipt.Datasets = append(receipt.Datasets, *r.datasets[name])
	}
	if len(r.failures) == 0 {
		return receipt, nil
	}
	receipt.Status = statusOf(receipt.Read > 0 || slices.ContainsFunc(receipt.Datasets, func(d DatasetReceipt) bool { return d.Replaced }))
	var errs []error
	for _, f := range r.failures[:min(len(r.failures), maxErrors)] {
		receipt.Errors = append(receipt.Errors, f.Failure)
		errs = append(errs, fmt.Errorf("%s: %w", j.datasetOf(f.Dataset), f.err()))
	}
	if more := len(r.failures) - len(errs); more > 0 {
		errs = append(errs, fmt.Errorf("and %d more", more))
	}
	return receipt, errors.Join(errs...)
}

// end is result, and tells the listeners.
func (r *run) end() (Receipt, error) {
	receipt, err := r.result()
	if err != nil || receipt.Recovered > 0 {
		r.announce()
	}
	if r.announced {
		r.event(Event{Kind: RunFinished, Receipt: new(receipt)})
	}
	return receipt, err
}
