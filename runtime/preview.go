package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// Preview is what a run would begin to do.
type Preview struct {
	Units   []state.WorkUnit
	Outputs []PreviewOutput
	Rejects []RejectSample
}

// PreviewOutput is the first records that a branch would write to a dataset.
type PreviewOutput struct {
	Branch, Dataset string
	Schema          *record.Schema
	Records         []record.Record
}

// Preview plans a run, and passes the first rows of each dataset through the job's
// stages, short of the writers. It takes no lock, and writes nothing. With an
// error it returns what it has.
func (j *Job) Preview(ctx context.Context, rows int) (Preview, error) {
	kept := &previewSink{}
	dry := *j
	dry.trunk.policies, dry.branches, dry.listeners = nil, slices.Clone(j.branches), nil
	for i := range dry.branches {
		dry.branches[i].writer, dry.branches[i].policies = kept, nil
	}
	if j.rejects != nil {
		dry.rejects = new(storage.Memory)
	}
	s, r := &session{job: &dry}, newRun(&dry, false)
	err := s.load(ctx)
	if err == nil {
		err = r.makePlan(ctx, s.snapshot())
	}
	if err != nil {
		return Preview{}, fmt.Errorf("%s: %w", j.name, err)
	}
	var errs []error
	seen := map[string]bool{}
	for _, t := range r.tasks {
		if seen[t.spec.Dataset] {
			continue
		}
		seen[t.spec.Dataset], t.spec.limit = true, int64(max(1, rows))
		t.spec.Schemas, t.spec.Uniform = maps.Clone(r.schemas), false
		err := dry.RunTask(ctx, Task{t.spec}, nil, func(news Report) error {
			if seg := news.body.Segment; seg != nil {
				r.sum.add(seg.Tally)
			}
			if news.Last() && len(news.body.Outcome.Failures) > 0 {
				errs = append(errs, fmt.Errorf("%s: %w", t.spec.Dataset, news.body.Outcome.Failures[0].err()))
			}
			return nil
		})
		errs = append(errs, err)
	}
	slices.SortStableFunc(kept.outputs, func(a, b PreviewOutput) int { return j.branchIndex(a.Branch) - j.branchIndex(b.Branch) })
	return Preview{r.plan.Units, kept.outputs, r.sum.Samples}, errors.Join(errs...)
}

// previewSink keeps what writers are given.
type previewSink struct {
	mu      sync.Mutex
	outputs []PreviewOutput
}

func (s *previewSink) Build(_ context.Context, target writer.Target) (writer.DataWriter, error) {
	return &previewWriter{s, PreviewOutput{Branch: target.Branch, Dataset: target.Dataset, Schema: target.Schema}}, nil
}

type previewWriter struct {
	sink   *previewSink
	output PreviewOutput
}

func (w *previewWriter) Write(_ context.Context, records []record.Record) error {
	for _, rec := range records {
		w.output.Records = append(w.output.Records, rec.Clone())
	}
	return nil
}

func (w *previewWriter) Commit(context.Context) ([]state.Staged, error) {
	w.sink.mu.Lock()
	defer w.sink.mu.Unlock()
	w.sink.outputs = append(w.sink.outputs, w.output)
	return nil, nil
}

func (*previewWriter) Close() error { return nil }
