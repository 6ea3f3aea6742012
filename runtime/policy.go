package runtime

import (
	"maps"
	"slices"

	"github.com/weir-ingest/weir/record"
)

// complete reports whether every unit of the task was read to its end, and nothing failed.
func (t *taskState) complete() bool {
	end := t.spec.From
	if n := len(t.sealed); n > 0 {
		end = t.sealed[n-1].After
	}
	return t.outcome != nil && len(t.outcome.Failures) == 0 && end.Next == len(t.spec.Units)
}

// admissible returns the task's sealed segments that the commit policy would
// publish, as far as the task itself goes.
func (r *run) admissible(t *taskState) []*segment {
	if t.complete() {
		return t.sealed
	}
	policy := r.job.config.Commit
	// Without a last report, nobody has judged the task's counts, except before each partial seal.
	if policy == CommitFull || policy == CommitSuccessful && t.outcome == nil {
		return nil
	}
	barred, done := map[int]bool{}, map[int]bool{}
	if t.outcome != nil {
		for _, f := range t.outcome.Failures {
			barred[f.Index] = barred[f.Index] || f.Policy
		}
	}
	for _, seg := range t.sealed {
		for _, m := range seg.Marks {
			done[m.Unit] = done[m.Unit] || m.Done
		}
	}
	return slices.DeleteFunc(slices.Clone(t.sealed), func(seg *segment) bool {
		return barred[noUnit] || slices.ContainsFunc(seg.Marks, func(m mark) bool {
			return barred[m.Unit] || policy == CommitSuccessful && !done[m.Unit]
		})
	})
}

// groups joins the datasets that share a work unit, and so commit together.
type groups map[string]string

func (g groups) find(dataset string) string {
	for g[dataset] != "" {
		dataset = g[dataset]
	}
	return dataset
}

func (g groups) join(a, b string) {
	if a, b = g.find(a), g.find(b); a != b {
		g[b] = a
	}
}

func (r *run) group() groups {
	g := groups{}
	for _, t := range r.tasks {
		for _, seg := range t.sealed {
			for dataset := range seg.Schemas {
				g.join(t.spec.Dataset, dataset)
			}
			for dataset := range seg.Tally.Written {
				g.join(t.spec.Dataset, dataset)
			}
		}
		if t.outcome != nil {
			for _, dataset := range t.outcome.Datasets {
				g.join(t.spec.Dataset, dataset)
			}
		}
	}
	return g
}

// selection is what one commit publishes.
type selection struct {
	segments [][]*segment // parallel to the run's tasks
	schemas  map[string]*record.Schema
	groups   groups
	// By group: whether it has segments here, and whether it commits nothing at all.
	active, held map[string]bool
	final        bool
}

// commits reports whether the dataset's changes to the state are part of the commit.
func (s *selection) commits(dataset string) bool {
	group := s.groups.find(dataset)
	return s.active[group] || s.final && !s.held[group]
}

// choose applies the commit policy: at the run's end if final, else in mid-run.
func (r *run) choose(final bool) *selection {
	s := &selection{
		segments: make([][]*segment, len(r.tasks)), schemas: map[string]*record.Schema{},
		groups: r.group(), active: map[string]bool{}, held: map[string]bool{}, final: final,
	}
	allOrNone := map[string]bool{}
	for dataset := range r.replaced {
		allOrNone[s.groups.find(dataset)] = true
	}
	for _, t := range r.tasks {
		if !t.complete() {
			s.held[s.groups.find(t.spec.Dataset)] = true
		}
	}
	for i, t := range r.tasks {
		group := s.groups.find(t.spec.Dataset)
		if (allOrNone[group] || r.job.config.Commit == CommitFull) && (s.held[group] || !final) || t.outcome != nil && t.outcome.Stale {
			continue
		}
		for _, seg := range r.admissible(t) {
			if !r.admitSchemas(s, seg) {
				break
			}
			s.segments[i], s.active[group] = append(s.segments[i], seg), true
		}
	}
	return s
}

// admitSchemas adds a segment's schemas to the commit's. At the end the tasks'
// schemas are merged already. In mid-run a segment that does not merge must wait for that.
func (r *run) admitSchemas(s *selection, seg *segment) bool {
	merged := make(map[string]*record.Schema, len(seg.Schemas))
	for dataset, written := range seg.Schemas {
		b := r.schemas[dataset]
		if merged[dataset] = b.Current; s.final {
			continue
		}
		if b.Current = s.schemas[dataset]; b.Current == nil {
			b.Current = b.floor()
		}
		if merged[dataset] = b.merge(written, false); !b.serves(written, merged[dataset], false) {
			return false
		}
	}
	maps.Copy(s.schemas, merged)
	return true
}
