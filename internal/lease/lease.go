// Package lease makes a lock out of an object that changes by compare-and-swap.
//
// The holder rewrites the object several times in each term. Whoever else wants the
// lock watches the object: a change shows that the holder lives, and a whole term
// without one that it is dead. No two machines' clocks are ever compared.
package lease

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/weir-ingest/weir/storage"
)

const (
	defaultTerm   = 15 * time.Second
	renewals      = 5  // in a term
	looks         = 30 // in a term, by one who waits
	formatVersion = 1
)

type content struct {
	Version int           `json:"version"`
	Holder  string        `json:"holder,omitempty"` // empty if the lock is free
	Term    time.Duration `json:"term,omitempty"`
	Nonce   string        `json:"nonce"` // makes every content, and so every version, new
}

type lease struct {
	objects storage.Swapper
	name    string
	holder  string
	term    time.Duration
}

// Take implements storage.Locker. A term that is not positive means 15 seconds. Take
// returns storage.ErrLocked at a living holder's next renewal, and takes over from a
// dead one after that one's term.
func Take(ctx context.Context, objects storage.Swapper, name string, term time.Duration) (io.Closer, error) {
	if term <= 0 {
		term = defaultTerm
	}
	l := &lease{objects, name, rand.Text(), max(term, time.Millisecond)}
	version, err := l.await(ctx)
	if err == nil {
		err = l.write(ctx, version, l.holder)
	}
	if errors.Is(err, storage.ErrConflict) {
		return nil, fmt.Errorf("%s: %w", name, storage.ErrLocked)
	} else if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	stop, done := make(chan struct{}), make(chan error)
	go func() { done <- l.hold(ctx, stop) }()
	return closer(sync.OnceValue(func() error { close(stop); return <-done })), nil
}

type closer func() error

func (c closer) Close() error { return c() }

// await returns a version at which the lock is free or its holder dead, or
// storage.ErrConflict.
func (l *lease) await(ctx context.Context) (string, error) {
	first, seen, err := l.read(ctx)
	if err != nil || first.Holder == "" {
		return seen, err
	}
	for range looks {
		select {
		case <-time.After(first.Term / looks):
		case <-ctx.Done():
			return "", ctx.Err()
		}
		now, version, err := l.read(ctx)
		if err != nil || now.Holder == "" {
			return version, err
		}
		if version != seen {
			return "", storage.ErrConflict
		}
	}
	return seen, nil
}

// hold renews the lease until stop is closed, and then frees it.
func (l *lease) hold(ctx context.Context, stop <-chan struct{}) error {
	tick := time.NewTicker(l.term / renewals)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			_ = l.pass(ctx, l.holder) // the next tick tries again
		case <-stop:
			return l.pass(ctx, "")
		}
	}
}

// pass writes the next holder, unless the lease was lost. It reads first, because a
// write that failed may have been applied.
func (l *lease) pass(ctx context.Context, holder string) error {
	ctx, cancel := context.WithTimeout(ctx, max(l.term, defaultTerm))
	defer cancel()
	for {
		now, version, err := l.read(ctx)
		if err != nil || now.Holder != l.holder {
			return err
		}
		if err := l.write(ctx, version, holder); !errors.Is(err, storage.ErrConflict) {
			return err
		}
	}
}

func (l *lease) read(ctx context.Context) (c content, version string, err error) {
	data, version, err := l.objects.Load(ctx, l.name)
	if err != nil || version == "" {
		return c, "", err
	}
	if json.Unmarshal(data, &c) != nil || c.Version != formatVersion {
		return c, "", fmt.Errorf("the lock %s is damaged, or was written by a later Weir; delete it while no run is active", l.name)
	}
	return c, version, nil
}

func (l *lease) write(ctx context.Context, old, holder string) error {
	data, _ := json.Marshal(content{formatVersion, holder, l.term, rand.Text()}) // cannot fail
	_, err := l.objects.Swap(ctx, l.name, old, data)
	return err
}
