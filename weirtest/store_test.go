package weirtest_test

import (
	"context"
	"crypto/rand"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

// flawedStore is a store in a map, with one flaw.
type flawedStore struct {
	flaw  string
	locks storage.Memory
	mu    sync.Mutex
	jobs  map[string]state.Saved
}

func (s *flawedStore) Lock(ctx context.Context, job string) (io.Closer, error) {
	if s.flaw == "has one lock" {
		job = "all"
	}
	return s.locks.Lock(ctx, job)
}

func (s *flawedStore) get(job string) state.Saved {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jobs[job]
}

func (s *flawedStore) Load(_ context.Context, job string) (state.Saved, error) {
	saved := s.get(job)
	if s.flaw == "lends its state" {
		return saved, nil
	}
	if s.flaw == "loads in two steps" {
		time.Sleep(3 * time.Second)
		saved.Watermarks = s.get(job).Watermarks
	}
	marks := map[string]state.Watermark{}
	for key, w := range saved.Watermarks {
		marks[key] = state.Watermark{Dataset: w.Dataset, Value: slices.Clone(w.Value)}
	}
	return state.Saved{Version: saved.Version, Head: slices.Clone(saved.Head), Watermarks: marks}, nil
}

func (s *flawedStore) Swap(_ context.Context, job string, change state.Saved) (string, error) {
	old := s.get(job)
	time.Sleep(time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.flaw != "compares, then swaps" {
		old = s.jobs[job]
	}
	if old.Version != change.Version {
		return "", storage.ErrConflict
	}
	next := state.Saved{Version: rand.Text(), Head: change.Head, Watermarks: map[string]state.Watermark{}}
	if s.flaw == "counts versions" {
		next.Version = old.Version + "I"
	}
	if s.flaw != "replaces all watermarks" {
		maps.Copy(next.Watermarks, old.Watermarks)
	}
	for key, w := range change.Watermarks {
		if s.flaw == "stores keys as text" {
			key = strings.ToValidUTF8(key, "?")
		}
		if next.Watermarks[key] = w; w.Value == nil && s.flaw != "never deletes" || len(w.Value) == 0 && s.flaw == "deletes empty values" {
			delete(next.Watermarks, key)
		}
	}
	s.jobs[job] = next
	return next.Version, nil
}

func TestCheckStoreFindsFlaws(t *testing.T) {
	for flaw, want := range map[string]string{
		"none":                    "",
		"has one lock":            "Lock of another name",
		"lends its state":         "gave the head",
		"loads in two steps":      "mixed two moments",
		"compares, then swaps":    "6 of 6 swaps",
		"counts versions":         "was used twice",
		"replaces all watermarks": "lost or changed",
		"stores keys as text":     `watermark "caf\x`,
		"never deletes":           "watermarks, want",
		"deletes empty values":    `watermark "empty"`,
	} {
		synctest.Test(t, func(t *testing.T) {
			err := weirtest.CheckStore(t.Context(), &flawedStore{flaw: flaw, jobs: map[string]state.Saved{}})
			if want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, want, flaw)
			}
		})
	}
}
