package runtime

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/weir-ingest/weir/state"
)

// session is a job's state while its lock is held: for one run, or for all runs of
// a continuous job.
type session struct {
	job  *Job
	held io.Closer
	id   string

	version    string
	head       head
	watermarks map[string]state.Watermark
	// owner is set once the state names this session. ready is set while nothing is
	// pending and the markers were found right. unsure is set after a write whose
	// fate is unknown: from then on nothing may be deleted.
	owner, ready, unsure bool
}

// newID returns a random id that sorts by time.
func newID() string {
	return time.Now().UTC().Format("20060102T150405") + "-" + strings.ToLower(rand.Text()[:12])
}

func (j *Job) lock(ctx context.Context) (*session, error) {
	s := &session{job: j, id: newID()}
	return s, j.retry(ctx, func() (err error) {
		s.held, err = j.store.Lock(ctx, j.name)
		return err
	})
}

func (s *session) unlock() { _ = s.held.Close() } // a lock also frees itself

func (s *session) load(ctx context.Context) error {
	return s.job.retry(ctx, func() error {
		saved, err := s.job.store.Load(ctx, s.job.name)
		if err != nil {
			return err
		}
		if s.version, s.watermarks = saved.Version, saved.Watermarks; s.watermarks == nil {
			s.watermarks = map[string]state.Watermark{}
		}
		s.head, err = parseHead(saved)
		return err
	})
}

// takeOver writes a higher epoch, after which no older run can write the state.
func (s *session) takeOver(ctx context.Context) error {
	for tries := 0; ; tries++ {
		if err := s.load(ctx); err != nil {
			return err
		}
		if s.owner && s.head.Run != s.id {
			return ErrSuperseded
		}
		next := s.head
		next.Epoch, next.Run = next.Epoch+1, s.id
		err := s.write(ctx, next, nil)
		if err == nil {
			s.owner, s.unsure = true, false
		}
		// An older run's write may have come between.
		if !errors.Is(err, ErrSuperseded) || tries == 3 {
			return err
		}
	}
}

// open takes the job over, finishes a pending commit, and clears away what earlier
// runs left. It returns the number of records that the pending commit had.
func (s *session) open(ctx context.Context, notes *tally) (recovered int64, err error) {
	// Only what was listed before a successful write may be deleted: anything later
	// could be a newer run's.
	litter := s.job.listStaged(ctx, s.job.tag+"-", notes)
	if err := s.takeOver(ctx); err != nil {
		return 0, err
	}
	if recovered, err = s.recover(ctx); err != nil {
		return 0, err
	}
	if err := s.checkMarkers(ctx, notes); err != nil {
		return recovered, err
	}
	discard(ctx, litter, notes)
	s.ready = true
	return recovered, nil
}

// write replaces the head and changes watermarks, by compare-and-swap.
func (s *session) write(ctx context.Context, next head, changes map[string]state.Watermark) error {
	next.Nonce = rand.Text()
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	err = s.job.retry(ctx, func() error {
		version, err := s.job.store.Swap(ctx, s.job.name, state.Saved{Version: s.version, Head: data, Watermarks: changes})
		if err != nil {
			version, err = s.arrived(ctx, next.Nonce, err)
		}
		if err == nil {
			s.version = version
		}
		return err
	})
	if err != nil {
		s.ready, s.unsure = false, true
		return fmt.Errorf("writing the state: %w", err)
	}
	s.head = next
	for key, w := range changes {
		if s.watermarks[key] = w; w.Value == nil {
			delete(s.watermarks, key)
		}
	}
	return nil
}

// arrived reads the state again after a write's error, which does not prove that it failed.
func (s *session) arrived(ctx context.Context, nonce string, failed error) (version string, err error) {
	saved, err := s.job.store.Load(ctx, s.job.name)
	if err != nil || saved.Version == s.version {
		return "", failed
	}
	if h, err := parseHead(saved); err != nil || h.Nonce != nonce {
		return "", ErrSuperseded
	}
	return saved.Version, nil
}

func (s *session) snapshot() state.Snapshot {
	return state.Snapshot{Job: s.job.name, Watermarks: s.watermarks, Unfinished: s.head.Unfinished, Schemas: s.head.Schemas}
}
