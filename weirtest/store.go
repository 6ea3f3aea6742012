package weirtest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// CheckStore tests a store against the contract of state.Store, and returns an error
// that lists what is wrong. The store must be empty, and is left with jobs in it.
func CheckStore(ctx context.Context, store state.Store) error {
	c := storeCheck{ctx, store}
	return checkClauses(
		clause{"versions", c.versions},
		clause{"watermarks", c.watermarks},
		clause{"many changes", c.manyChanges},
		clause{"jobs", c.jobs},
		clause{"racing swaps", c.racing},
		clause{"loading during swaps", c.moments},
		clause{"locking", func() error { return checkLocks(ctx, store) }},
	)
}

type storeCheck struct {
	ctx   context.Context
	store state.Store
}

// holds checks a job's state, and then scribbles on what it loaded, as a caller may.
func (c storeCheck) holds(job string, want state.Saved) error {
	got, err := c.store.Load(c.ctx, job)
	if err != nil {
		return err
	}
	var head bytes.Buffer
	_ = json.Compact(&head, got.Head) // empty unless it is JSON
	if got.Version != want.Version || !bytes.Equal(head.Bytes(), want.Head) {
		return fmt.Errorf("Load(%q) gave the head %q at version %q, want %q at %q", job, got.Head, got.Version, want.Head, want.Version)
	}
	for key, w := range want.Watermarks {
		if g := got.Watermarks[key]; g.Value == nil || g.Dataset != w.Dataset || !bytes.Equal(g.Value, w.Value) {
			return fmt.Errorf("Load(%q) lost or changed the watermark %.40q: got %.40q, want %.40q", job, key, g, w)
		}
	}
	if len(got.Watermarks) != len(want.Watermarks) {
		return fmt.Errorf("Load(%q) gave %d watermarks, want %d", job, len(got.Watermarks), len(want.Watermarks))
	}
	clear(got.Head)
	for _, w := range got.Watermarks {
		clear(w.Value)
	}
	clear(got.Watermarks)
	return nil
}

// apply makes a change both to a job and to its model, and checks that they agree.
func (c storeCheck) apply(job string, model *state.Saved, head string, changes map[string]state.Watermark) (err error) {
	if model.Watermarks == nil {
		model.Watermarks = map[string]state.Watermark{}
	}
	for key, w := range changes {
		model.Watermarks[key] = state.Watermark{Dataset: w.Dataset, Value: slices.Clone(w.Value)}
		if w.Value == nil {
			delete(model.Watermarks, key)
		}
	}
	model.Head = []byte(head)
	model.Version, err = c.store.Swap(c.ctx, job, state.Saved{Version: model.Version, Head: []byte(head), Watermarks: changes})
	if err != nil {
		return err
	}
	return errors.Join(c.holds(job, *model), c.holds(job, *model))
}

func (c storeCheck) versions() error {
	const job = "versions"
	var model, other state.Saved
	stale := func(old string) error {
		change := state.Saved{Version: old, Head: []byte(`"stale"`), Watermarks: map[string]state.Watermark{"stale": {Value: []byte("x")}}}
		_, err := c.store.Swap(c.ctx, job, change)
		return errors.Join(wantError(fmt.Sprintf("Swap from the stale version %q", old), err, storage.ErrConflict), c.holds(job, model))
	}
	// Another job stands for the state as it was before it was lost.
	if err := errors.Join(c.apply(job+"2", &other, "{}", nil), stale(other.Version)); err != nil {
		return err
	}
	used := []string{"", other.Version}
	for range 3 {
		if err := c.apply(job, &model, "{}", nil); err != nil {
			return err
		}
		if slices.Contains(used, model.Version) {
			return fmt.Errorf("the version %q was used twice", model.Version)
		}
		for _, old := range used {
			if err := stale(old); err != nil {
				return err
			}
		}
		used = append(used, model.Version)
	}
	return nil
}

func (c storeCheck) watermarks() error {
	random := rand.New(rand.NewPCG(1, 1))
	var long strings.Builder // which does not compress
	for range 1000 {
		long.WriteString(strconv.FormatUint(random.Uint64(), 36))
	}
	var model state.Saved
	for _, changes := range []map[string]state.Watermark{
		{"": {Value: []byte("no key")}, "empty": {Value: []byte{}}, "k": {Dataset: "d", Value: []byte{0, 0xff}}, "K": {Value: []byte("1")}, "k ": {Value: []byte("2")}},
		{"k": {Dataset: "moved", Value: []byte("3")}, "K": {}, "never set": {}},
		{long.String(): {Value: []byte(long.String())}, "'; --\x00": {Dataset: "東京", Value: []byte("4")}},
		{"caf\xe9.csv": {Value: []byte("5")}, "caf\xe8.csv": {Value: []byte("6")}}, // as files' names may be
		{"caf\xe9.csv": {}, "k": {Dataset: "caf\xe9", Value: []byte("7")}},
		nil,
	} {
		if err := c.apply("watermarks", &model, `{"z":9007199254740993,"a":"\u0000"}`, changes); err != nil {
			return err
		}
	}
	return nil
}

func (c storeCheck) manyChanges() error {
	random := rand.New(rand.NewPCG(2, 2))
	var model state.Saved
	for i, n := range []int{3000, 1, 400, 200, 200, 5, 400, 1500, 2} {
		changes := map[string]state.Watermark{}
		for range n {
			var w state.Watermark
			if random.IntN(3) > 0 {
				w.Value = strconv.AppendInt(nil, int64(i), 10)
			}
			changes[strconv.Itoa(random.IntN(4000))] = w
		}
		if err := c.apply("many", &model, strconv.Itoa(i), changes); err != nil {
			return err
		}
	}
	return nil
}

func (c storeCheck) jobs() error {
	models := map[string]*state.Saved{"job": {}, "job/state.json": {}, "job%2Fstate.json": {}, "jöb 'x'": {}, storage.Private: {}}
	for i, job := range slices.Sorted(maps.Keys(models)) {
		if err := c.apply(job, models[job], strconv.Itoa(i), map[string]state.Watermark{"k": {Value: []byte(job)}}); err != nil {
			return err
		}
	}
	if err := c.apply("job", models["job"], "{}", map[string]state.Watermark{"k": {}}); err != nil {
		return err
	}
	for job, model := range models {
		if err := c.holds(job, *model); err != nil {
			return err
		}
	}
	return nil
}

// stampedState returns a state whose head and many watermarks all hold one content.
func stampedState(version string, content []byte) state.Saved {
	marks := map[string]state.Watermark{}
	for i := range 300 {
		marks[strconv.Itoa(i)] = state.Watermark{Value: content}
	}
	return state.Saved{Version: version, Head: content, Watermarks: marks}
}

func (c storeCheck) racing() error {
	return checkRaces(
		func(old string, content []byte) (string, error) {
			return c.store.Swap(c.ctx, "racing", stampedState(old, content))
		},
		func(version string, content []byte) error { return c.holds("racing", stampedState(version, content)) })
}

func (c storeCheck) moments() (err error) {
	const job = "moments"
	written := make(chan error, 1)
	go func() {
		var version string
		var err error
		for i := 0; i < 10 && err == nil; i++ {
			version, err = c.store.Swap(c.ctx, job, stampedState(version, []byte(strconv.Itoa(i))))
		}
		written <- err
	}()
	defer func() { err = errors.Join(err, <-written) }()
	for loads := 0; len(written) == 0 && loads < 200; loads++ {
		got, err := c.store.Load(c.ctx, job)
		if err != nil {
			return err
		}
		for key := range stampedState("", nil).Watermarks {
			if value := got.Watermarks[key].Value; !bytes.Equal(value, bytes.TrimSpace(got.Head)) {
				return fmt.Errorf("Load mixed two moments: the head %q with the watermark %q", got.Head, value)
			}
		}
	}
	return nil
}
