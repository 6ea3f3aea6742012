package weirtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/weir-ingest/weir/storage"
)

// CheckReader tests a place against the contract of storage.Reader, and returns an
// error that lists what is wrong. The place must show exactly the given files, by
// name. Give it some in folders, and an empty and a large one. It changes nothing.
func CheckReader(ctx context.Context, r storage.Reader, files map[string][]byte) error {
	if len(files) == 0 {
		return errors.New("CheckReader needs at least one file")
	}
	c := readerCheck{ctx, r, files}
	return checkClauses(
		clause{"listing", c.listing},
		clause{"contents", c.contents},
		clause{"errors", c.failures},
		clause{"names", func() error {
			return checkBadNames(func(name string) map[string]error {
				list := r.List(ctx, name, false, func(storage.Info) error { return nil })
				return map[string]error{"Open": c.open(name), "List": list}
			})
		}},
	)
}

// checkBadNames checks that each of the calls that try makes refuses a name that is
// not valid. The names stay under the root even where they are accepted.
func checkBadNames(try func(name string) map[string]error) error {
	for _, name := range []string{"bad/../bad", "bad//name", "./bad"} {
		for call, err := range try(name) {
			if err == nil || errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s did not refuse the name %q", call, name)
			}
		}
	}
	return nil
}

type readerCheck struct {
	ctx   context.Context
	r     storage.Reader
	files map[string][]byte
}

func (c readerCheck) open(name string) error {
	f, err := c.r.Open(c.ctx, name)
	if err != nil {
		return err
	}
	return f.Close()
}

func (c readerCheck) listing() error {
	dirs := map[string]bool{".": true, "no-such-folder": true}
	for name := range c.files {
		for dir := path.Dir(name); !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if err := errors.Join(c.list(dir, false), c.list(dir, true)); err != nil {
			return err
		}
	}
	return nil
}

func (c readerCheck) list(dir string, recursive bool) error {
	const entry = "%s (%d bytes)"
	var got, want []string
	for name, data := range c.files {
		if path.Dir(name) == dir || recursive && (dir == "." || strings.HasPrefix(name, dir+"/")) {
			want = append(want, fmt.Sprintf(entry, name, len(data)))
		}
	}
	err := c.r.List(c.ctx, dir, recursive, func(info storage.Info) error {
		got = append(got, fmt.Sprintf(entry, info.Name, info.Size))
		if info.ModTime.IsZero() {
			return fmt.Errorf("%s has no ModTime", info.Name)
		}
		return nil
	})
	if err != nil && (len(want) > 0 || !errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("List(%q, %t): %w", dir, recursive, err)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		return fmt.Errorf("List(%q, %t) gave %q, want %q", dir, recursive, got, want)
	}
	return nil
}

func (c readerCheck) contents() error {
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		if err := c.content(name, c.files[name]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (c readerCheck) content(name string, want []byte) (err error) {
	f, err := c.r.Open(c.ctx, name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size := len(want)
	if f.Size() != int64(size) {
		return fmt.Errorf("the Size is %d, want %d", f.Size(), size)
	}
	read := func(off, length int) error {
		p, part := make([]byte, length), want[min(off, size):min(off+length, size)]
		n, err := f.ReadAt(p, int64(off))
		call := fmt.Sprintf("ReadAt of %d bytes at %d", length, off)
		switch {
		case err != nil && err != io.EOF: //nolint:errorlint // io.EOF must not be wrapped
			return fmt.Errorf("%s: %w", call, err)
		case !bytes.Equal(p[:n], part):
			return fmt.Errorf("%s gave %d bytes that are not the file's %d", call, n, len(part))
		case n < length:
			return wantError(call, err, io.EOF)
		case off+n < size:
			return wantError(call, err, nil)
		}
		return nil
	}
	for off := 0; off < size; off += 60_000 {
		if err := read(off, 60_000); err != nil {
			return err
		}
	}
	spans := [][2]int{{max(size-8, 0), 8}, {size / 2, size/4 + 1}, {0, 1}, {size / 3, 1}, {size, 1}, {size + 5, 1}}
	errs := make([]error, len(spans))
	var wg sync.WaitGroup
	for i, span := range spans {
		wg.Go(func() { errs[i] = read(span[0], span[1]) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (c readerCheck) failures() error {
	stop, visits := errors.New("the visitor's own"), 0
	stopped := c.r.List(c.ctx, ".", true, func(storage.Info) error { visits++; return stop })
	if visits > 1 {
		return errors.New("List went on after an error from visit")
	}
	cancelled := c
	ctx, cancel := context.WithCancel(c.ctx)
	cancel()
	cancelled.ctx = ctx
	return errors.Join(
		wantError("List whose visit fails", stopped, stop),
		wantError("Open of a missing file", c.open("no-such-file"), fs.ErrNotExist),
		wantError("Open in a missing folder", c.open("no-such-folder/file"), fs.ErrNotExist),
		wantError("List with a cancelled context", cancelled.list(".", true), context.Canceled),
		wantError("Open with a cancelled context", cancelled.open(slices.Min(slices.Collect(maps.Keys(c.files)))), context.Canceled),
	)
}
