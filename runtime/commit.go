package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
)

const (
	howToAccept = "The state or the sink was lost, restored or emptied, and going on could skip rows or publish them twice. " +
		"Restore what is missing; or run `weir state accept` to go on from the state's watermarks; " +
		"or `weir state reset` to read everything again (in Go, Job.AcceptMarkers or Job.Reset)"
	howToAbandon = "If the sink is gone for good, run `weir state abandon` (in Go, Job.Abandon)"
)

// sinkName is the name of the job's marker in a branch's sink.
func (j *Job) sinkName(branch string) string { return j.name + "/" + branch }

func (k sink) String() string {
	if k.branch == rejectsBranch {
		return "the rejects in " + describe(k.publisher)
	}
	return fmt.Sprintf("branch %q (%s)", k.branch, describe(k.publisher))
}

// marker returns a sink's marker, if it has markers.
func (j *Job) marker(ctx context.Context, k sink) (marker string, marked bool, err error) {
	p, marked := k.publisher.(publisher.Marked)
	if !marked {
		return "", false, nil
	}
	err = j.retry(ctx, func() (err error) {
		marker, err = p.Marker(ctx, j.sinkName(k.branch))
		return err
	})
	if err != nil {
		err = blame(StagePublish, noUnit, fmt.Errorf("reading the marker of %v: %w", k, err))
	}
	return marker, true, err
}

// checkMarkers refuses to go on unless each sink has the marker that the state remembers.
func (s *session) checkMarkers(ctx context.Context, notes *tally) error {
	for _, k := range s.job.sinks {
		marker, marked, err := s.job.marker(ctx, k)
		if err != nil {
			return err
		}
		remembered := s.head.Markers[k.branch]
		switch {
		case !marked || marker == remembered:
		case k.branch == rejectsBranch && marker == "":
			// People do throw rejects away, and that can neither skip nor repeat a row.
			notes.warn(fmt.Sprintf("%v were emptied or moved; the rows that were kept there cannot be replayed", k), 1)
			s.head.Markers = maps.Clone(s.head.Markers)
			delete(s.head.Markers, k.branch)
		default:
			err := fmt.Errorf("%w: %v has %s, and the state has %s. %s", publisher.ErrMarker, k, orNone(marker), orNone(remembered), howToAccept)
			return s.unlessSuperseded(ctx, blame(StagePublish, noUnit, err))
		}
	}
	return nil
}

func orNone(marker string) string {
	if marker == "" {
		return "no commit"
	}
	return "commit " + marker
}

// unlessSuperseded returns err, or the true cause if a newer run has been at work.
func (s *session) unlessSuperseded(ctx context.Context, err error) error {
	if _, cause := s.arrived(ctx, s.head.Nonce, err); errors.Is(cause, ErrSuperseded) {
		s.unsure = true
		return cause
	}
	return err
}

// commit decides, publishes and finishes a commit. p.Sinks need no ids yet.
func (s *session) commit(ctx context.Context, p *pending, notes *tally) error {
	if len(p.Sinks) == 0 {
		return s.finish(ctx, p)
	}
	s.ready = false
	if err := s.checkMarkers(ctx, notes); err != nil {
		return err
	}
	for _, k := range s.job.sinks {
		share, ok := p.Sinks[k.branch]
		if !ok {
			continue
		}
		share.Sink, share.ID, share.Previous = s.job.sinkName(k.branch), p.ID, s.head.Markers[k.branch]
		if preparer, ok := k.publisher.(publisher.Preparer); ok {
			var prepared publisher.Commit
			err := s.job.retry(ctx, func() error {
				prepared = publisher.Commit{Commit: share, Staging: k.staging}
				return preparer.Prepare(ctx, &prepared)
			})
			if err != nil {
				return s.unlessSuperseded(ctx, blame(StagePublish, noUnit, fmt.Errorf("%v refuses the commit: %w", k, err)))
			}
			share = prepared.Commit
		}
		p.Sinks[k.branch] = share
	}
	decided := s.head
	decided.Pending = p
	if err := s.write(ctx, decided, nil); err != nil { // the commit point
		return err
	}
	_, err := s.recover(ctx)
	s.ready = err == nil
	return err
}

// recover publishes and finishes the pending commit, if there is one, and returns
// the number of its records.
func (s *session) recover(ctx context.Context) (records int64, err error) {
	p := s.head.Pending
	if p == nil {
		return 0, nil
	}
	for branch := range p.Sinks {
		if _, ok := s.job.sinkOf(branch); !ok {
			return 0, blame(StagePublish, noUnit, fmt.Errorf("commit %s is pending for the branch %q, which the job no longer has. %s", p.ID, branch, howToAbandon))
		}
	}
	for _, k := range s.job.sinks {
		share, ok := p.Sinks[k.branch]
		if !ok {
			continue
		}
		err := s.job.retry(ctx, func() error { return k.publisher.Publish(ctx, publisher.Commit{Commit: share, Staging: k.staging}) })
		if err != nil {
			err = fmt.Errorf("publishing to %v: %w. Commit %s stays pending, and the next run goes on with it. %s", k, err, p.ID, howToAbandon)
			return 0, s.unlessSuperseded(ctx, blame(StagePublish, noUnit, err))
		}
		if k.branch != rejectsBranch {
			records += recordsOf(share)
		}
	}
	return records, s.finish(ctx, p)
}

func (j *Job) sinkOf(branch string) (sink, bool) {
	for _, k := range j.sinks {
		if k.branch == branch {
			return k, true
		}
	}
	return sink{}, false
}

// finish applies a published commit to the state.
func (s *session) finish(ctx context.Context, p *pending) error {
	next := s.head
	next.Pending, next.Unfinished = nil, p.Unfinished
	next.Markers, next.Schemas = map[string]string{}, map[string]*record.Schema{}
	maps.Copy(next.Markers, s.head.Markers)
	maps.Copy(next.Schemas, s.head.Schemas)
	maps.Copy(next.Schemas, p.Schemas)
	for branch := range p.Sinks {
		k, _ := s.job.sinkOf(branch)
		if _, marked := k.publisher.(publisher.Marked); marked {
			next.Markers[branch] = p.ID
		}
	}
	if err := s.write(ctx, next, p.Watermarks); err != nil {
		return err
	}
	for branch, share := range p.Sinks {
		k, _ := s.job.sinkOf(branch)
		for _, staged := range share.Staged {
			if spool.Owns(staged.File.Name) {
				_ = k.staging.Remove(ctx, staged.File.Name) // else the next run does
			}
		}
	}
	return nil
}

// acknowledge tells the source what is published for good.
func (j *Job) acknowledge(ctx context.Context, now state.Snapshot, notes *tally) {
	if src, ok := j.source.(source.Acknowledger); ok {
		if err := guard(func() error { return src.Committed(ctx, now) }); err != nil {
			notes.warn("telling the source of the commit: "+err.Error(), 1)
		}
	}
}
