package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

// State is what a job remembers.
type State struct {
	Job string `json:"job"`
	// Epoch counts the times that the job was taken over.
	Epoch      int64                      `json:"epoch"`
	Markers    map[string]string          `json:"markers"` // the last commit to each branch
	Watermarks map[string]state.Watermark `json:"watermarks"`
	Schemas    map[string]*record.Schema  `json:"schemas"`
	Unfinished []state.WorkUnit           `json:"unfinished"`
	// Pending is the id of a commit that is decided and not finished, and
	// PendingRecords what it has for each branch.
	Pending        string           `json:"pending,omitempty"`
	PendingRecords map[string]int64 `json:"pending_records,omitempty"`
}

// State returns the job's state. It takes no lock, and changes nothing.
func (j *Job) State(ctx context.Context) (State, error) {
	s := &session{job: j}
	if err := s.load(ctx); err != nil {
		return State{}, err
	}
	h := s.head
	shown := State{Job: j.name, Epoch: h.Epoch, Markers: h.Markers, Watermarks: s.watermarks, Schemas: h.Schemas, Unfinished: h.Unfinished}
	if h.Pending != nil {
		shown.Pending = h.Pending.ID
		for branch, share := range h.Pending.Sinks {
			count(&shown.PendingRecords, branch, recordsOf(share))
		}
	}
	return shown, nil
}

// repair changes the state under the job's lock.
func (j *Job) repair(ctx context.Context, change func(*session) error) error {
	s, err := j.lock(ctx)
	if err == nil {
		defer s.unlock()
		if err = s.takeOver(ctx); err == nil {
			err = change(s)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", j.name, err)
	}
	return nil
}

// Reset forgets the watermarks and schemas of the datasets, so that the next run
// reads them from the beginning. With no dataset it forgets all, and does what
// AcceptMarkers does. It deletes no output and no rejects: what is left there is
// published a second time. A pending commit is finished first.
func (j *Job) Reset(ctx context.Context, datasets ...string) error {
	return j.repair(ctx, func(s *session) (err error) {
		if _, err := s.recover(ctx); err != nil {
			return err
		}
		known := map[string]bool{}
		forget := func(dataset string) bool {
			known[j.datasetOf(dataset)] = true
			return len(datasets) == 0 || slices.Contains(datasets, j.datasetOf(dataset))
		}
		next, changes := s.head, map[string]state.Watermark{}
		for key, w := range s.watermarks {
			if forget(w.Dataset) {
				changes[key] = state.Watermark{Dataset: w.Dataset}
			}
		}
		next.Schemas = maps.Clone(next.Schemas)
		maps.DeleteFunc(next.Schemas, func(dataset string, _ *record.Schema) bool { return forget(dataset) })
		next.Unfinished = slices.DeleteFunc(slices.Clone(next.Unfinished), func(u state.WorkUnit) bool { return forget(u.Dataset) })
		for _, dataset := range datasets {
			if !known[dataset] {
				return fmt.Errorf("the state has no dataset %q; it has %q", dataset, slices.Sorted(maps.Keys(known)))
			}
		}
		if len(datasets) == 0 {
			if next.Markers, err = j.markers(ctx); err != nil {
				return err
			}
		}
		return s.write(ctx, next, changes)
	})
}

// AcceptMarkers ends a refusal for a marker that does not match: it takes each sink
// as it is, and keeps the watermarks. If the state is older than a sink, the rows
// between are published twice; if a sink was emptied, its old rows do not come back.
// A pending commit is finished first.
func (j *Job) AcceptMarkers(ctx context.Context) error {
	return j.repair(ctx, func(s *session) (err error) {
		if _, err := s.recover(ctx); err != nil {
			return err
		}
		next := s.head
		if next.Markers, err = j.markers(ctx); err != nil {
			return err
		}
		return s.write(ctx, next, nil)
	})
}

func (j *Job) markers(ctx context.Context) (map[string]string, error) {
	markers := map[string]string{}
	for _, k := range j.sinks {
		marker, _, err := j.marker(ctx, k)
		if err != nil {
			return nil, err
		}
		if marker != "" {
			markers[k.branch] = marker
		}
	}
	return markers, nil
}

// Abandon gives up a pending commit's share for branches whose sinks cannot take it;
// with no branch named, those of all branches. If no sink has begun to publish the
// commit it is dropped whole, and its rows are read again. Otherwise the other
// branches finish it, and lost is the number of records that the named ones may lack.
func (j *Job) Abandon(ctx context.Context, branches ...string) (lost int64, err error) {
	err = j.repair(ctx, func(s *session) error {
		p := s.head.Pending
		if p == nil {
			return errors.New("no commit is pending")
		}
		all := slices.Sorted(maps.Keys(p.Sinks))
		for _, branch := range branches {
			if !slices.Contains(all, branch) {
				return fmt.Errorf("commit %s has nothing for a branch %q; it has %q", p.ID, branch, all)
			}
		}
		rest := *p
		rest.Sinks = map[string]state.Commit{}
		begun := false
		for branch, share := range p.Sinks {
			var marker string
			var err error
			if k, ok := j.sinkOf(branch); ok {
				marker, _, err = j.marker(ctx, k)
			}
			given := slices.Contains(branches, branch) || len(branches) == 0 && branch != rejectsBranch
			if err != nil && !given {
				return err
			}
			// A sink that has the marker can only finish: part of the commit may be visible there.
			if begun = begun || marker == p.ID; marker == p.ID || !given {
				rest.Sinks[branch] = share
			} else {
				lost += recordsOf(share)
			}
		}
		next := s.head
		if next.Pending = &rest; !begun {
			next.Pending, lost = nil, 0
		}
		if err := s.write(ctx, next, nil); err != nil {
			return err
		}
		_, err := s.recover(ctx)
		return err
	})
	return lost, err
}
