package storage

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// Memory is a file system in memory, for tests. The zero Memory is empty and ready.
type Memory struct {
	mu      sync.Mutex
	files   map[string]memoryEntry
	staged  map[string][]byte
	objects map[string][]byte
	locks   map[string]bool
}

type memoryEntry struct {
	data    []byte
	modTime time.Time
}

// enter locks m, unless it returns an error.
func (m *Memory) enter(ctx context.Context, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	if m.files == nil {
		m.files, m.staged, m.objects, m.locks = map[string]memoryEntry{}, map[string][]byte{}, map[string][]byte{}, map[string]bool{}
	}
	return nil
}

// do calls fn with m locked.
func (m *Memory) do(ctx context.Context, name string, fn func() error) error {
	if err := m.enter(ctx, name); err != nil {
		return err
	}
	defer m.mu.Unlock()
	return fn()
}

func (*Memory) String() string { return "memory" }

// WriteFile sets a file's content, as someone other than Weir would. It panics on
// a name that is not valid.
func (m *Memory) WriteFile(name string, data []byte) {
	if err := m.enter(context.Background(), name); err != nil {
		panic(err)
	}
	defer m.mu.Unlock()
	now := time.Now()
	if last := m.files[name].modTime; !now.After(last) {
		now = last.Add(1)
	}
	m.files[name] = memoryEntry{slices.Clone(data), now}
}

// Files returns a copy of every visible file, by name.
func (m *Memory) Files() map[string][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	files := make(map[string][]byte, len(m.files))
	for name, entry := range m.files {
		files[name] = slices.Clone(entry.data)
	}
	return files
}

// List implements Reader.
func (m *Memory) List(ctx context.Context, dir string, recursive bool, visit func(Info) error) error {
	if err := m.enter(ctx, dir); err != nil {
		return err
	}
	files := maps.Clone(m.files)
	m.mu.Unlock()
	for name, entry := range files {
		below := strings.HasPrefix(name, dir+"/") || dir == "." && !strings.HasPrefix(name, Private+"/")
		if path.Dir(name) == dir || recursive && below {
			if err := visit(Info{Name: name, Size: int64(len(entry.data)), ModTime: entry.modTime}); err != nil {
				return err
			}
		}
	}
	return nil
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// Open implements Reader.
func (m *Memory) Open(ctx context.Context, name string) (f File, err error) {
	err = m.do(ctx, name, func() error {
		entry, ok := m.files[name]
		if !ok {
			return &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
		f = memoryFile{bytes.NewReader(entry.data)}
		return nil
	})
	return f, err
}

// Stage implements Stager.
func (m *Memory) Stage(ctx context.Context, name string) (Upload, error) {
	if err := m.enter(ctx, name); err != nil {
		return nil, err
	}
	defer m.mu.Unlock()
	m.staged[name] = nil
	return &memoryUpload{ctx: ctx, fs: m, name: name}, nil
}

type memoryUpload struct {
	ctx  context.Context
	fs   *Memory
	name string
	data []byte
	done bool
}

func (u *memoryUpload) Write(p []byte) (int, error) {
	u.data = append(u.data, p...)
	return len(p), nil
}

func (u *memoryUpload) Commit() (Staged, error) {
	return Staged{Name: u.name, Token: u.name, Size: int64(len(u.data))}, u.fs.do(u.ctx, u.name, func() error {
		if _, ok := u.fs.staged[u.name]; !ok {
			return &fs.PathError{Op: "commit", Path: u.name, Err: fs.ErrNotExist}
		}
		u.fs.staged[u.name], u.done = u.data, true
		return nil
	})
}

func (u *memoryUpload) Close() error {
	if u.done {
		return nil
	}
	return u.fs.Discard(context.WithoutCancel(u.ctx), Staged{Token: u.name})
}

// Reveal implements Stager.
func (m *Memory) Reveal(ctx context.Context, file Staged) error {
	return m.do(ctx, file.Name, func() error {
		data, ok := m.staged[file.Token]
		if !ok {
			return &fs.PathError{Op: "reveal", Path: file.Name, Err: fs.ErrNotExist}
		}
		delete(m.staged, file.Token)
		m.files[file.Name] = memoryEntry{data, time.Now()}
		return nil
	})
}

// ListStaged implements Stager.
func (m *Memory) ListStaged(ctx context.Context) (staged []Staged, err error) {
	err = m.do(ctx, ".", func() error {
		for _, name := range slices.Sorted(maps.Keys(m.staged)) {
			staged = append(staged, Staged{Name: name, Token: name, Size: int64(len(m.staged[name]))})
		}
		return nil
	})
	return staged, err
}

// Remove implements Remover.
func (m *Memory) Remove(ctx context.Context, name string) error {
	return m.do(ctx, name, func() error { delete(m.files, name); return nil })
}

// Discard implements Remover.
func (m *Memory) Discard(ctx context.Context, file Staged) error {
	return m.do(ctx, file.Token, func() error { delete(m.staged, file.Token); return nil })
}

// Load implements Swapper.
func (m *Memory) Load(ctx context.Context, name string) (data []byte, version string, err error) {
	err = m.do(ctx, name, func() error {
		data, version = slices.Clone(m.objects[name]), m.version(name)
		return nil
	})
	return data, version, err
}

func (m *Memory) version(name string) string {
	if data, ok := m.objects[name]; ok {
		return contentVersion(data)
	}
	return ""
}

// Swap implements Swapper.
func (m *Memory) Swap(ctx context.Context, name, old string, data []byte) (string, error) {
	return contentVersion(data), m.do(ctx, name, func() error {
		if m.version(name) != old {
			return fmt.Errorf("%s: %w", name, ErrConflict)
		}
		m.objects[name] = slices.Clone(data)
		return nil
	})
}

type closeFunc func() error

func (f closeFunc) Close() error { return f() }

// Lock implements Locker.
func (m *Memory) Lock(ctx context.Context, name string) (io.Closer, error) {
	if err := m.enter(ctx, name); err != nil {
		return nil, err
	}
	defer m.mu.Unlock()
	if m.locks[name] {
		return nil, fmt.Errorf("%s: %w", name, ErrLocked)
	}
	m.locks[name] = true
	return closeFunc(sync.OnceValue(func() error {
		return m.do(context.WithoutCancel(ctx), name, func() error { delete(m.locks, name); return nil })
	})), nil
}
