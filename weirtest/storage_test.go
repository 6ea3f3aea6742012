package weirtest_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

// flawedFS is a storage.Memory with one flaw.
type flawedFS struct {
	storage.Memory
	flaw string
	mu   sync.Mutex
}

func (f *flawedFS) List(ctx context.Context, dir string, recursive bool, visit func(storage.Info) error) error {
	switch f.flaw {
	case "lists by prefix":
		return f.Memory.List(ctx, ".", true, func(info storage.Info) error {
			if dir == "." && !recursive && path.Dir(info.Name) != "." || dir != "." && !strings.HasPrefix(info.Name, dir) {
				return nil
			}
			return visit(info)
		})
	case "ignores visit's error":
		return f.Memory.List(ctx, dir, recursive, func(info storage.Info) error { _ = visit(info); return nil })
	case "ignores the context":
		ctx = context.WithoutCancel(ctx)
	}
	return f.Memory.List(ctx, dir, recursive, visit)
}

type offByOne struct{ storage.File }

func (f offByOne) ReadAt(p []byte, off int64) (int, error) { return f.File.ReadAt(p, max(off-1, 0)) }

func (f *flawedFS) Open(ctx context.Context, name string) (storage.File, error) {
	if f.flaw == "cleans names" {
		name = path.Clean(name)
	}
	file, err := f.Memory.Open(ctx, name)
	switch {
	case err != nil && f.flaw == "hides the kind of error":
		err = errors.New(err.Error())
	case err == nil && f.flaw == "reads at the wrong offset":
		file = offByOne{file}
	}
	return file, err
}

type neverClosed struct{ storage.Upload }

func (neverClosed) Close() error { return nil }

func (f *flawedFS) Stage(ctx context.Context, name string) (storage.Upload, error) {
	upload, err := f.Memory.Stage(ctx, name)
	switch {
	case err == nil && f.flaw == "shows staged files":
		f.WriteFile(name, nil)
	case err == nil && f.flaw == "keeps closed uploads":
		upload = neverClosed{upload}
	}
	return upload, err
}

func (f *flawedFS) Reveal(ctx context.Context, file storage.Staged) error {
	err := f.Memory.Reveal(ctx, file)
	if errors.Is(err, fs.ErrNotExist) && f.flaw == "reveals twice" {
		f.WriteFile(file.Name, []byte("content"))
	}
	return err
}

func (f *flawedFS) Discard(ctx context.Context, file storage.Staged) error {
	if f.flaw == "discards revealed files" {
		_ = f.Remove(ctx, file.Name)
	}
	return f.Memory.Discard(ctx, file)
}

func (f *flawedFS) Swap(ctx context.Context, name, old string, data []byte) (string, error) {
	if f.flaw == "compares, then swaps" {
		if _, version, _ := f.Load(ctx, name); version != old {
			return "", storage.ErrConflict
		}
		time.Sleep(time.Second)
	}
	if f.flaw == "compares, then swaps" || f.flaw == "does not compare" {
		f.mu.Lock()
		defer f.mu.Unlock()
		_, old, _ = f.Load(ctx, name)
	}
	return f.Memory.Swap(ctx, name, old, data)
}

func (f *flawedFS) Lock(ctx context.Context, name string) (io.Closer, error) {
	lock, err := f.Memory.Lock(ctx, name)
	switch {
	case err == nil && f.flaw == "does not lock":
		err = lock.Close()
	case err == nil && f.flaw == "never unlocks":
		lock = io.NopCloser(nil)
	}
	return lock, err
}

func TestCheckStorageFindsFlaws(t *testing.T) {
	assert.NoError(t, weirtest.CheckStorage(t.Context(), new(flawedFS)))
	for flaw, want := range map[string]string{
		"lists by prefix":           "ab/sibling",
		"ignores visit's error":     "List went on",
		"ignores the context":       "List with a cancelled context",
		"cleans names":              "Open did not refuse",
		"hides the kind of error":   "Open of a missing file",
		"reads at the wrong offset": "not the file's",
		"shows staged files":        "before Reveal",
		"keeps closed uploads":      "after Close without Commit",
		"reveals twice":             "after Remove and a late Reveal",
		"discards revealed files":   "after a second Reveal and a Discard",
		"does not compare":          "stale version",
		"compares, then swaps":      "6 of 6 swaps",
		"does not lock":             "Lock of a held lock",
		"never unlocks":             "Lock after Close",
	} {
		synctest.Test(t, func(t *testing.T) {
			assert.ErrorContains(t, weirtest.CheckStorage(t.Context(), &flawedFS{flaw: flaw}), want, flaw)
		})
	}
}

func TestCheckReaderComparesFiles(t *testing.T) {
	place := new(storage.Memory)
	place.WriteFile("a/b", []byte("one"))
	assert.NoError(t, weirtest.CheckReader(t.Context(), place, map[string][]byte{"a/b": []byte("one")}))
	for want, files := range map[string]map[string][]byte{
		"at least one file": nil,
		"not the file's":    {"a/b": []byte("two")},
		"Size is 3, want 4": {"a/b": []byte("four")},
		"c (0 bytes)":       {"a/b": []byte("one"), "c": nil},
	} {
		assert.ErrorContains(t, weirtest.CheckReader(t.Context(), place, files), want)
	}
}
