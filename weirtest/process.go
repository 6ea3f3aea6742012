package weirtest

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/weir-ingest/weir/storage"
)

// Fault is what befalls a run at one of its steps.
type Fault string

const (
	// Kill ends the process before the step. Its locks are freed, and what it had
	// written to files and not committed is lost.
	Kill Fault = "kill"
	// Fail has the step return an error without effect.
	Fail Fault = "fail"
	// LoseReply has the step take effect and return an error.
	LoseReply Fault = "lose the reply"
	// Pause holds the process before the step until its locks have expired and later
	// runs are done, and then lets it go on.
	Pause Fault = "pause"
)

var errInjected = errors.New("weirtest: an injected fault")

// script brings one fault on the step with a given number, counted over all processes of a trial.
type script struct {
	mu     sync.Mutex
	fault  Fault
	at     int
	steps  int
	struck string // the step's name, once it has come
	places []storage.FS

	paused, wake chan struct{}
}

// Process is one life of the program under test.
type Process struct {
	script *script
	cancel context.CancelFunc
	// Guarded by the script's mutex.
	dead, asleep bool
	locks        []io.Closer
}

// Step does something as a step at which a fault can strike. FS makes each call to a
// file system one; a component of your own may add its calls to other systems.
func (p *Process) Step(name string, do func() error) error { return p.step(name, true, do) }

// step is Step. A step that changes nothing has no reply worth losing, and may be
// taken inside a sink's transaction, where a pause would hold up every other run.
func (p *Process) step(name string, changes bool, do func() error) error {
	s := p.script
	s.mu.Lock()
	var fault Fault
	if changes || s.fault == Kill || s.fault == Fail {
		if s.steps++; s.steps == s.at && !p.dead {
			fault, s.struck = s.fault, name
		}
	}
	p.dead, p.asleep = p.dead || fault == Kill, p.asleep || fault == Pause
	dead, asleep := p.dead, p.asleep
	if dead || fault == Pause {
		for _, lock := range p.locks {
			_ = lock.Close() // its holder is past caring
		}
		p.locks = nil
	}
	s.mu.Unlock()
	switch {
	case dead:
		p.cancel()
		return errInjected
	case fault == Fail:
		return errInjected
	case fault == Pause:
		close(s.paused)
	}
	if asleep {
		<-s.wake
	}
	if err := do(); err != nil || fault != LoseReply {
		return err
	}
	return errInjected
}

// FS returns a file system as this process sees it.
func (p *Process) FS(fsys storage.FS) storage.FS {
	p.script.mu.Lock()
	defer p.script.mu.Unlock()
	p.script.places = append(p.script.places, fsys)
	return faultyFS{fsys, p}
}

type faultyFS struct {
	fs storage.FS
	p  *Process
}

// stepFor is step for a call that has a result.
func stepFor[T any](p *Process, name string, changes bool, do func() (T, error)) (T, error) {
	var result T
	err := p.step(name, changes, func() (err error) { result, err = do(); return err })
	return result, err
}

func (f faultyFS) String() string { return f.fs.String() }

func (f faultyFS) List(ctx context.Context, dir string, recursive bool, visit func(storage.Info) error) error {
	return f.p.step("list "+dir, false, func() error { return f.fs.List(ctx, dir, recursive, visit) })
}

func (f faultyFS) Open(ctx context.Context, name string) (storage.File, error) {
	return stepFor(f.p, "open "+name, false, func() (storage.File, error) { return f.fs.Open(ctx, name) })
}

func (f faultyFS) Reveal(ctx context.Context, file storage.Staged) error {
	return f.p.Step("reveal "+file.Name, func() error { return f.fs.Reveal(ctx, file) })
}

// ListStaged counts as a change so that a run can pause before it: what it then
// lists is a newer run's.
func (f faultyFS) ListStaged(ctx context.Context) ([]storage.Staged, error) {
	return stepFor(f.p, "list staged", true, func() ([]storage.Staged, error) { return f.fs.ListStaged(ctx) })
}

func (f faultyFS) Remove(ctx context.Context, name string) error {
	return f.p.Step("remove "+name, func() error { return f.fs.Remove(ctx, name) })
}

func (f faultyFS) Discard(ctx context.Context, file storage.Staged) error {
	return f.p.Step("discard "+file.Name, func() error { return f.fs.Discard(ctx, file) })
}

func (f faultyFS) Load(ctx context.Context, name string) (data []byte, version string, err error) {
	err = f.p.step("load "+name, false, func() (err error) { data, version, err = f.fs.Load(ctx, name); return err })
	return data, version, err
}

func (f faultyFS) Swap(ctx context.Context, name, old string, data []byte) (string, error) {
	version, err := stepFor(f.p, "swap "+name, true, func() (string, error) { return f.fs.Swap(ctx, name, old, data) })
	if err != nil {
		version = ""
	}
	return version, err
}

type onceCloser func() error

func (c onceCloser) Close() error { return c() }

func (f faultyFS) Lock(ctx context.Context, name string) (io.Closer, error) {
	return stepFor(f.p, "lock "+name, false, func() (io.Closer, error) {
		held, err := f.fs.Lock(ctx, name)
		if err != nil {
			return nil, err
		}
		lock := onceCloser(sync.OnceValue(held.Close))
		f.p.script.mu.Lock()
		defer f.p.script.mu.Unlock()
		f.p.locks = append(f.p.locks, lock)
		return lock, nil
	})
}

func (f faultyFS) Stage(ctx context.Context, name string) (storage.Upload, error) {
	return stepFor(f.p, "stage "+name, true, func() (storage.Upload, error) {
		upload, err := f.fs.Stage(ctx, name)
		return &faultyUpload{upload: upload, p: f.p, name: name}, err
	})
}

// faultyUpload holds its content back until Commit, as a disk may until a sync.
type faultyUpload struct {
	upload    storage.Upload
	p         *Process
	name      string
	unsynced  []byte
	committed bool
}

func (u *faultyUpload) Write(data []byte) (int, error) {
	write := func() error { u.unsynced = append(u.unsynced, data...); return nil }
	if len(u.unsynced) > 0 { // one step stands for all of a file's writes
		return len(data), write()
	}
	if err := u.p.step("write "+u.name, false, write); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (u *faultyUpload) Commit() (storage.Staged, error) {
	return stepFor(u.p, "sync "+u.name, true, func() (storage.Staged, error) {
		if _, err := u.upload.Write(u.unsynced); err != nil {
			return storage.Staged{}, err
		}
		u.committed = true
		return u.upload.Commit()
	})
}

func (u *faultyUpload) Close() error {
	if u.committed {
		return u.upload.Close()
	}
	return u.p.Step("drop "+u.name, u.upload.Close)
}
