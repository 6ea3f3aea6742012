package lease_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/lease"
	"github.com/weir-ingest/weir/storage"
)

const term = 30 * time.Second

// link is a holder's way to the objects. It can be cut, or lose the replies to writes.
type link struct {
	storage.Swapper
	cut, lossy atomic.Bool
}

var errLink = errors.New("the link is down")

func (l *link) Swap(ctx context.Context, name, old string, data []byte) (string, error) {
	if l.cut.Load() {
		return "", errLink
	}
	version, err := l.Swapper.Swap(ctx, name, old, data)
	if l.lossy.Load() {
		return "", errLink
	}
	return version, err
}

// held runs a test in a bubble, with a lock that is held through a link.
func held(t *testing.T, test func(t *testing.T, l *link, lock io.Closer)) {
	synctest.Test(t, func(t *testing.T) {
		l := &link{Swapper: new(storage.Memory)}
		lock, err := lease.Take(t.Context(), l, "lock", term)
		require.NoError(t, err)
		defer lock.Close()
		test(t, l, lock)
	})
}

// try takes the lock past the link, with a shorter term than its holder's.
func try(t *testing.T, l *link) (waited time.Duration, err error) {
	began := time.Now()
	lock, err := lease.Take(t.Context(), l.Swapper, "lock", term/10)
	if err == nil {
		t.Cleanup(func() { assert.NoError(t, lock.Close()) })
	}
	return time.Since(began), err
}

func TestALivingHolderKeepsTheLock(t *testing.T) {
	held(t, func(t *testing.T, l *link, lock io.Closer) {
		time.Sleep(100*term + time.Millisecond)
		waited, err := try(t, l)
		require.ErrorIs(t, err, storage.ErrLocked)
		assert.LessOrEqual(t, waited, term/5)

		require.NoError(t, lock.Close())
		waited, err = try(t, l)
		require.NoError(t, err)
		assert.Zero(t, waited)
	})
}

func TestADeadHolderLosesTheLockAfterItsTerm(t *testing.T) {
	held(t, func(t *testing.T, l *link, lock io.Closer) {
		l.cut.Store(true)
		waited, err := try(t, l)
		require.NoError(t, err)
		assert.Equal(t, term, waited)

		// It was only paused. It neither takes the lock back nor frees it.
		l.cut.Store(false)
		time.Sleep(term)
		require.NoError(t, lock.Close())
		_, err = try(t, l)
		assert.ErrorIs(t, err, storage.ErrLocked)
	})
}

func TestRenewalOutlastsFailures(t *testing.T) {
	held(t, func(t *testing.T, l *link, _ io.Closer) {
		l.lossy.Store(true)
		time.Sleep(2 * term)
		l.cut.Store(true)
		time.AfterFunc(term/2, func() { l.cut.Store(false) })
		_, err := try(t, l)
		assert.ErrorIs(t, err, storage.ErrLocked)
	})
}

func TestOneOfManyTakesOver(t *testing.T) {
	held(t, func(t *testing.T, l *link, _ io.Closer) {
		l.cut.Store(true)
		var wg sync.WaitGroup
		var winners atomic.Int32
		for range 10 {
			wg.Go(func() {
				if _, err := try(t, l); !errors.Is(err, storage.ErrLocked) && assert.NoError(t, err) {
					winners.Add(1)
				}
			})
		}
		wg.Wait()
		assert.EqualValues(t, 1, winners.Load())
	})
}

func TestWaitingEndsWithTheContext(t *testing.T) {
	held(t, func(t *testing.T, l *link, _ io.Closer) {
		l.cut.Store(true)
		ctx, cancel := context.WithTimeout(t.Context(), term/2)
		defer cancel()
		_, err := lease.Take(ctx, l.Swapper, "lock", term)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestALaterFormatIsLeftAlone(t *testing.T) {
	objects := new(storage.Memory)
	_, err := objects.Swap(t.Context(), "lock", "", []byte(`{"version":2}`))
	require.NoError(t, err)
	_, err = lease.Take(t.Context(), objects, "lock", 0)
	assert.ErrorContains(t, err, "later Weir")
}
