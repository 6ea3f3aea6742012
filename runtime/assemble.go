package runtime

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

// commit publishes what the commit policy allows, if that is anything.
func (r *run) commit(ctx context.Context, final bool) error {
	s, j := r.choose(final), r.job
	sum := r.sum.plus(tally{})
	for _, seg := range slices.Concat(s.segments...) {
		sum.add(seg.Tally)
	}
	// A run that has failed anyway, or that a continuous job finds idle, needs no verdict.
	if !r.replay && (len(s.active) > 0 || final && len(s.held) == 0 && !j.config.Continuous) {
		if err := judge(ctx, j.runPolicies, "the run: ", sum.stats(sum.counts(j), "", final), &r.sum); err != nil {
			return err
		}
	}
	p, err := r.assemble(ctx, s)
	if err != nil {
		return blame(StagePublish, noUnit, err)
	}
	before := r.session.head
	if len(p.Sinks)+len(p.Watermarks)+len(p.Schemas) > 0 || !slices.EqualFunc(p.Unfinished, before.Unfinished, sameUnit) {
		r.announce()
		r.event(Event{Kind: CommitStarted})
		began := time.Now()
		err := r.session.commit(ctx, p, &r.sum)
		if r.total.Times.Publish += time.Since(began); err != nil {
			return err
		}
		r.credit(p, before.Schemas)
		r.event(Event{Kind: Committed})
		j.acknowledge(ctx, r.session.snapshot(), &r.sum)
	}
	r.apply(s)
	return nil
}

func sameUnit(a, b state.WorkUnit) bool {
	return a.Key == b.Key && a.Dataset == b.Dataset && a.Size == b.Size && bytes.Equal(a.Start, b.Start) && bytes.Equal(a.End, b.End)
}

// assemble turns a selection into a commit.
func (r *run) assemble(ctx context.Context, s *selection) (*pending, error) {
	j, h := r.job, r.session.head
	p := &pending{ID: newID(), Run: r.id, Sinks: map[string]state.Commit{}, Schemas: map[string]*record.Schema{}, Unfinished: h.Unfinished}
	for dataset, schema := range s.schemas {
		if !schema.Equal(h.Schemas[dataset]) {
			p.Schemas[dataset] = schema
		}
	}
	if !r.replay {
		p.Watermarks, p.Unfinished = r.watermarks(s), r.unfinished(s)
	}
	replace := slices.DeleteFunc(slices.Sorted(maps.Keys(r.replaced)), func(dataset string) bool { return !s.commits(dataset) })
	segments := slices.Concat(s.segments...)
	for i, k := range j.sinks {
		var share state.Commit
		for _, seg := range segments {
			share.Staged = append(share.Staged, seg.Staged[i]...)
		}
		if k.branch != rejectsBranch {
			share.Replace = replace
		} else if err := r.spentRejects(ctx, s, replace, &share); err != nil {
			return nil, err
		}
		if len(share.Staged)+len(share.Replace)+len(share.Remove) > 0 {
			p.Sinks[k.branch] = share
		}
	}
	return p, nil
}

// spentRejects has the commit remove the files of rejects that were replayed, or
// whose dataset is replaced: their rows are accounted for anew.
func (r *run) spentRejects(ctx context.Context, s *selection, replace []string, share *state.Commit) error {
	for i, t := range r.tasks {
		for unit, m := range t.marksAfter(s.segments[i]) {
			if r.replay && m.Done && !t.published[unit].Done {
				share.Remove = append(share.Remove, t.spec.Units[unit].Key)
			}
		}
	}
	if len(replace) == 0 {
		return nil
	}
	files, err := r.job.rejectFiles(ctx)
	for _, file := range files {
		if slices.Contains(replace, file.Dataset) {
			share.Remove = append(share.Remove, file.Key)
		}
	}
	return err
}

// marksAfter returns how far each unit is published once the segments are.
func (t *taskState) marksAfter(segments []*segment) []mark {
	if len(segments) == 0 {
		return t.published
	}
	marks := slices.Clone(t.published)
	for _, seg := range segments {
		for _, m := range seg.Marks {
			if m.Watermark == nil {
				m.Watermark = marks[m.Unit].Watermark
			}
			marks[m.Unit] = m
		}
	}
	return marks
}

// watermarks returns those that the commit changes.
func (r *run) watermarks(s *selection) map[string]state.Watermark {
	changes := map[string]state.Watermark{}
	for key, w := range r.plan.Set {
		if dataset := r.job.datasetOf(w.Dataset); s.commits(dataset) && !r.opened[dataset] {
			changes[key] = w
		}
	}
	for i, t := range r.tasks {
		for _, seg := range s.segments[i] {
			for _, m := range seg.Marks {
				if unit := t.spec.Units[m.Unit]; m.Watermark != nil {
					changes[unit.Key] = state.Watermark{Dataset: unit.Dataset, Value: m.Watermark}
				}
			}
		}
	}
	maps.DeleteFunc(changes, func(key string, w state.Watermark) bool {
		old, had := r.session.watermarks[key]
		return w.Value == nil && !had || w.Value != nil && had && old.Dataset == w.Dataset && bytes.Equal(old.Value, w.Value)
	})
	return changes
}

// unfinished returns the job's unfinished units after the commit.
func (r *run) unfinished(s *selection) []state.WorkUnit {
	units := slices.DeleteFunc(slices.Clone(r.session.head.Unfinished), func(u state.WorkUnit) bool { return s.commits(r.job.datasetOf(u.Dataset)) })
	for i, t := range r.tasks {
		if !s.commits(t.spec.Dataset) {
			continue
		}
		for at, m := range t.marksAfter(s.segments[i]) {
			if unit := t.spec.Units[at]; !m.Done {
				if m.Watermark != nil {
					unit.Start = m.Watermark
				}
				units = append(units, unit)
			}
		}
	}
	return units
}

// apply notes in the run that a selection is published.
func (r *run) apply(s *selection) {
	for _, w := range r.plan.Set {
		if dataset := r.job.datasetOf(w.Dataset); s.commits(dataset) {
			r.opened[dataset] = true
		}
	}
	for dataset, schema := range s.schemas {
		r.schemas[dataset] = newBounds(r.schemas[dataset].Declared, schema)
	}
	for i, t := range r.tasks {
		segments := s.segments[i]
		for _, seg := range segments {
			r.count(t.spec.Dataset, seg.Tally)
		}
		if n := len(segments); n > 0 {
			t.published, t.spec.From = t.marksAfter(segments), segments[n-1].After
			t.sealed = t.sealed[slices.Index(t.sealed, segments[n-1])+1:]
		}
	}
	r.uncommitted, r.committedAt = 0, time.Now()
}
