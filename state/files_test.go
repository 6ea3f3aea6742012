package state_test

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	ctx, store := context.Background(), state.Memory()
	change := state.Saved{Head: []byte("{}"), Watermarks: map[string]state.Watermark{"orders": {Value: []byte("42")}}}
	if _, err := store.Swap(ctx, "nightly", change); err != nil {
		log.Fatal(err)
	}
	_, err := store.Swap(ctx, "nightly", change) // from a version that has passed
	fmt.Println(err)
	saved, err := store.Load(ctx, "nightly")
	fmt.Println(string(saved.Watermarks["orders"].Value), err)
	// Output:
	// memory/nightly/state.json: it was changed by someone else
	// 42 <nil>
}

func TestStoresConform(t *testing.T) {
	assert.NoError(t, weirtest.CheckStore(t.Context(), state.Memory()))
	assert.NoError(t, weirtest.CheckStore(t.Context(), state.Files(storage.Local(t.TempDir()))))
}

// watched counts the bytes that are written, and runs a function before the next Open.
type watched struct {
	storage.Memory
	written    int64
	beforeOpen func()
}

func (w *watched) Open(ctx context.Context, name string) (storage.File, error) {
	if before := w.beforeOpen; before != nil {
		w.beforeOpen = nil
		before()
	}
	return w.Memory.Open(ctx, name)
}

func (w *watched) Reveal(ctx context.Context, file storage.Staged) error {
	w.written += file.Size
	return w.Memory.Reveal(ctx, file)
}

func (w *watched) Swap(ctx context.Context, name, old string, data []byte) (string, error) {
	w.written += int64(len(data))
	return w.Memory.Swap(ctx, name, old, data)
}

// marks returns a change that sets n watermarks.
func marks(version string, from, n int) state.Saved {
	change := state.Saved{Version: version, Head: []byte("{}"), Watermarks: map[string]state.Watermark{}}
	for i := range n {
		change.Watermarks[strconv.Itoa(from+i)] = state.Watermark{Value: []byte("done")}
	}
	return change
}

func swap(t *testing.T, store state.Store, change state.Saved) string {
	t.Helper()
	version, err := store.Swap(t.Context(), "job", change)
	require.NoError(t, err)
	return version
}

func TestCommitsDoNotRewriteOldWatermarks(t *testing.T) {
	written := func(old int) int64 {
		place := new(watched)
		store := state.Files(place)
		version := swap(t, store, marks("", 0, old))
		place.written = 0
		for i := range 40 {
			version = swap(t, store, marks(version, 1_000_000+100*i, 100))
		}
		assert.LessOrEqual(t, len(place.Files()), 5, "pages that were merged are deleted")
		return place.written
	}
	assert.InEpsilon(t, written(10_000), written(100_000), 0.01)
}

func TestAnotherWriterMergesAPageAway(t *testing.T) {
	place := new(watched)
	store := state.Files(place)
	version := swap(t, store, marks("", 0, 300))

	place.beforeOpen = func() { version = swap(t, store, marks(version, 300, 300)) }
	saved, err := store.Load(t.Context(), "job")
	require.NoError(t, err)
	assert.Len(t, saved.Watermarks, 600)

	place.beforeOpen = func() { swap(t, store, marks(version, 600, 300)) }
	_, err = store.Swap(t.Context(), "job", marks(version, 900, 300))
	assert.ErrorIs(t, err, storage.ErrConflict)
}

func TestDamageIsAnError(t *testing.T) {
	manifest := func(text string) func(*storage.Memory, string) {
		return func(place *storage.Memory, version string) {
			_, err := place.Swap(t.Context(), "job/state.json", version, []byte(text))
			require.NoError(t, err)
		}
	}
	for want, damage := range map[string]func(place *storage.Memory, version string){
		"state.json is damaged": manifest(`{"version":1,"he`),
		"upgrade Weir":          manifest(`{"version":2}`),
		"is damaged; restore": func(place *storage.Memory, _ string) {
			for name, data := range place.Files() {
				data[len(data)/2] ^= 1
				place.WriteFile(name, data)
			}
		},
		"does not exist": func(place *storage.Memory, _ string) {
			for name := range place.Files() {
				require.NoError(t, place.Remove(t.Context(), name))
			}
		},
	} {
		place := new(storage.Memory)
		damage(place, swap(t, state.Files(place), marks("", 0, 300)))
		_, err := state.Files(place).Load(t.Context(), "job")
		assert.ErrorContains(t, err, want)
	}
}
