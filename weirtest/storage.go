package weirtest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"sync"

	"github.com/weir-ingest/weir/storage"
)

// CheckStorage tests a file system against the contracts of package storage, and
// returns an error that lists what is wrong. The root must be empty, and is left
// with files in it.
func CheckStorage(ctx context.Context, fsys storage.FS) error {
	c := storageCheck{ctx, fsys}
	return checkClauses(
		clause{"reading", c.reading}, // first, while the root is empty
		clause{"staging", c.staging},
		clause{"discarding", c.discarding},
		clause{"names", c.names},
		clause{"swapping", c.swapping},
		clause{"racing swaps", c.racing},
		clause{"locking", func() error { return checkLocks(ctx, fsys) }},
	)
}

// clause is a part of a contract, and a check that returns the first breach of it.
type clause struct {
	name  string
	check func() error
}

func checkClauses(clauses ...clause) error {
	var errs []error
	for _, c := range clauses {
		if err := c.check(); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", c.name, err))
		}
	}
	return errors.Join(errs...)
}

// wantError describes a call whose error is not the one that it owes, which may be nil.
func wantError(call string, got, want error) error {
	if errors.Is(got, want) {
		return nil
	}
	return fmt.Errorf("%s returned the error %s, want %s", call, fmt.Sprint(got), fmt.Sprint(want))
}

type storageCheck struct {
	ctx context.Context
	fs  storage.FS
}

// stage returns a staged file as a later run has it: from JSON.
func (c storageCheck) stage(name string, data []byte) (file storage.Staged, err error) {
	upload, err := c.fs.Stage(c.ctx, name)
	if err != nil {
		return file, err
	}
	defer func() { err = errors.Join(err, upload.Close()) }()
	for chunk := range slices.Chunk(data, 100_003) {
		lent := slices.Clone(chunk)
		if n, err := upload.Write(lent); err != nil || n != len(lent) {
			return file, errors.Join(fmt.Errorf("Write took %d of %d bytes", n, len(lent)), err)
		}
		clear(lent)
	}
	staged, err := upload.Commit()
	if err != nil {
		return file, err
	}
	if staged.Name != name || staged.Size != int64(len(data)) || staged.Token == "" {
		return file, fmt.Errorf("Commit of %d bytes as %q returned %+v", len(data), name, staged)
	}
	text, _ := json.Marshal(staged) // cannot fail
	err = json.Unmarshal(text, &file)
	return file, err
}

// shows checks that a folder's files are exactly those given.
func (c storageCheck) shows(when, dir string, want map[string][]byte) error {
	r := readerCheck{c.ctx, c.fs, want}
	if err := errors.Join(r.list(dir, true), r.contents()); err != nil {
		return fmt.Errorf("%s: %w", when, err)
	}
	return nil
}

// lists checks that the staged files are exactly those given.
func (c storageCheck) lists(when string, want ...storage.Staged) error {
	got, err := c.fs.ListStaged(c.ctx)
	if err != nil {
		return err
	}
	ids := func(files []storage.Staged) (ids []string) {
		for _, f := range files {
			ids = append(ids, path.Base(f.Name)+" "+f.Token)
		}
		slices.Sort(ids)
		return ids
	}
	if !slices.Equal(ids(got), ids(want)) {
		return fmt.Errorf("%s: ListStaged returned %q, want %q", when, ids(got), ids(want))
	}
	return nil
}

// revealAgain reveals a file that is no longer staged.
func (c storageCheck) revealAgain(file storage.Staged) error {
	if err := c.fs.Reveal(c.ctx, file); !errors.Is(err, fs.ErrNotExist) {
		return wantError("Reveal of a file that is no longer staged", err, nil)
	}
	return nil
}

func (c storageCheck) reading() error {
	large := make([]byte, 3<<20+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large) // cannot fail
	want := map[string][]byte{
		"top.txt":                      []byte("top"),
		"a/empty":                      {},
		"a/large.bin":                  large,
		"a/b/top.txt":                  []byte("the same name in another folder"),
		"ab/sibling":                   []byte("shares a prefix with a"),
		"k=n%2Fs/zürich + 東京 #1&2.csv": []byte("needs escaping"),
		storage.Private + "s/shown":    []byte("not the private folder"),
	}
	all := maps.Clone(want)
	all[storage.Private+"/hidden"] = []byte("left out of listings")
	var staged []storage.Staged
	for name, data := range all {
		file, err := c.stage(name, data)
		if err != nil {
			return err
		}
		staged = append(staged, file)
	}
	errs := make([]error, len(staged)+1)
	errs[len(staged)] = c.lists("after Commit", staged...)
	var wg sync.WaitGroup
	for i, file := range staged {
		wg.Go(func() { errs[i] = c.fs.Reveal(c.ctx, file) })
	}
	wg.Wait()
	return errors.Join(errors.Join(errs...), CheckReader(c.ctx, c.fs, want))
}

func (c storageCheck) staging() error {
	const dir, name = "staging", "staging/deep/file.csv"
	want := map[string][]byte{name: []byte("content")}
	file, err := c.stage(name, want[name])
	if err != nil {
		return err
	}
	return errors.Join(
		c.shows("before Reveal", dir, nil),
		wantError("Open before Reveal", readerCheck{ctx: c.ctx, r: c.fs}.open(name), fs.ErrNotExist),
		c.fs.Reveal(c.ctx, file),
		c.shows("after Reveal", dir, want),
		c.lists("after Reveal"),
		c.revealAgain(file),
		wantError("Discard of a revealed file", c.fs.Discard(c.ctx, file), nil),
		c.shows("after a second Reveal and a Discard", dir, want),
		c.fs.Remove(c.ctx, name),
		wantError("Remove of a missing file", c.fs.Remove(c.ctx, name), nil),
		c.revealAgain(file),
		c.shows("after Remove and a late Reveal", dir, nil),
	)
}

func (c storageCheck) discarding() error {
	const dir = "discarding"
	file, err := c.stage(dir+"/committed", []byte("content"))
	if err != nil {
		return err
	}
	upload, err := c.fs.Stage(c.ctx, dir+"/closed")
	if err != nil {
		return err
	}
	_, err = upload.Write([]byte("content"))
	if err := errors.Join(err, upload.Close(), c.lists("after Close without Commit", file)); err != nil {
		return err
	}
	// This one's writer stands for a run that died.
	abandoned, err := c.fs.Stage(c.ctx, dir+"/abandoned")
	if err != nil {
		return err
	}
	defer abandoned.Close()
	listed, err := c.fs.ListStaged(c.ctx)
	if err != nil || len(listed) != 2 {
		return errors.Join(fmt.Errorf("ListStaged returned %+v, want a committed file and one that was only begun", listed), err)
	}
	return errors.Join(
		c.fs.Discard(c.ctx, listed[0]),
		c.fs.Discard(c.ctx, listed[1]),
		c.lists("after Discard"),
		wantError("Discard of a missing file", c.fs.Discard(c.ctx, file), nil),
		c.revealAgain(file),
		c.shows("after Discard and a late Reveal", dir, nil),
	)
}

func (c storageCheck) names() error {
	return checkBadNames(func(name string) map[string]error {
		upload, stage := c.fs.Stage(c.ctx, name)
		if stage == nil {
			defer upload.Close()
		}
		held, lock := c.fs.Lock(c.ctx, name)
		if lock == nil {
			defer held.Close()
		}
		_, _, load := c.fs.Load(c.ctx, name)
		_, swap := c.fs.Swap(c.ctx, name, "", []byte("x"))
		return map[string]error{"Stage": stage, "Lock": lock, "Load": load, "Swap": swap, "Remove": c.fs.Remove(c.ctx, name)}
	})
}

func (c storageCheck) holds(name string, want []byte, wantVersion string) error {
	got, version, err := c.fs.Load(c.ctx, name)
	if err == nil && (!bytes.Equal(got, want) || version != wantVersion) {
		return fmt.Errorf("Load returned %q at version %q, want %q at %q", got, version, want, wantVersion)
	}
	return err
}

func (c storageCheck) swapping() error {
	const name = "swapping/object"
	stale := func(old string) error {
		_, err := c.fs.Swap(c.ctx, name, old, []byte("stale"))
		return wantError(fmt.Sprintf("Swap from the stale version %q", old), err, storage.ErrConflict)
	}
	other, err := c.fs.Swap(c.ctx, name+"2", "", []byte("other"))
	if err := errors.Join(err, c.holds(name, nil, ""), stale(other)); err != nil {
		return err
	}
	versions := []string{""}
	for _, content := range []string{"one", "two", "", "\x00\xff"} {
		version, err := c.fs.Swap(c.ctx, name, versions[len(versions)-1], []byte(content))
		if err != nil {
			return err
		}
		if version == other || slices.Contains(versions, version) {
			return fmt.Errorf("two contents have the version %q", version)
		}
		for _, old := range versions {
			if err := stale(old); err != nil {
				return err
			}
		}
		if err := c.holds(name, []byte(content), version); err != nil {
			return err
		}
		versions = append(versions, version)
	}
	return c.holds(name+"2", []byte("other"), other)
}

func (c storageCheck) racing() error {
	const name = "racing/object"
	return checkRaces(
		func(old string, content []byte) (string, error) { return c.fs.Swap(c.ctx, name, old, content) },
		func(version string, content []byte) error { return c.holds(name, content, version) })
}

// checkRaces has several writers swap from one version at once, in rounds. Their
// contents are JSON.
func checkRaces(swap func(old string, content []byte) (string, error), holds func(version string, content []byte) error) error {
	const rounds, writers = 5, 6
	old := ""
	for round := range rounds {
		content := func(i int) []byte { return fmt.Appendf(nil, `{"round":%d,"writer":%d}`, round, i) }
		var versions [writers]string
		var errs [writers]error
		var wg sync.WaitGroup
		for i := range writers {
			wg.Go(func() { versions[i], errs[i] = swap(old, content(i)) })
		}
		wg.Wait()
		var winners []int
		for i, err := range errs {
			if err == nil {
				winners = append(winners, i)
			} else if err := wantError("a Swap that lost", err, storage.ErrConflict); err != nil {
				return err
			}
		}
		if len(winners) != 1 {
			return fmt.Errorf("%d of %d swaps from one version succeeded, want 1", len(winners), writers)
		}
		old = versions[winners[0]]
		if err := holds(old, content(winners[0])); err != nil {
			return err
		}
	}
	return nil
}

func checkLocks(ctx context.Context, locker storage.Locker) error {
	try := func(call, name string, want error) error {
		lock, err := locker.Lock(ctx, name)
		if err == nil {
			return errors.Join(wantError(call, nil, want), lock.Close())
		}
		return wantError(call, err, want)
	}
	var earlier io.Closer
	for _, call := range []string{"Lock", "Lock after Close"} {
		brief, cancel := context.WithCancel(ctx)
		lock, err := locker.Lock(brief, "locked")
		cancel() // which does not free the lock
		if err != nil {
			return wantError(call, err, nil)
		}
		if earlier != nil {
			_ = earlier.Close() // nor does this
		}
		err = errors.Join(try("Lock of a held lock", "locked", storage.ErrLocked), try("Lock of another name", "locked2", nil), lock.Close())
		if err != nil {
			return err
		}
		earlier = lock
	}
	return nil
}
