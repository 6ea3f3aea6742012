package publisher_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// stage returns a commit of new files.
func stage(t *testing.T, root storage.FS, previous, id string, names ...string) publisher.Commit {
	commit := publisher.Commit{Commit: state.Commit{Sink: "job/main", ID: id, Previous: previous}, Staging: root}
	for _, name := range names {
		upload, err := root.Stage(t.Context(), name)
		require.NoError(t, err)
		file, err := upload.Commit()
		require.NoError(t, errors.Join(err, upload.Close()))
		commit.Staged = append(commit.Staged, state.Staged{Dataset: "d", File: file})
	}
	return commit
}

func visible(t *testing.T, root storage.FS) []string {
	names := map[string]bool{}
	require.NoError(t, root.List(t.Context(), ".", true, func(info storage.Info) error {
		names[info.Name] = true
		return nil
	}))
	return slices.Sorted(maps.Keys(names))
}

func marker(t *testing.T, p publisher.DataPublisher, sink string) string {
	id, err := p.(publisher.Marked).Marker(t.Context(), sink)
	require.NoError(t, err)
	return id
}

func TestDirectoryFollowsItsMarker(t *testing.T) {
	root := storage.Local(t.TempDir())
	dir := publisher.Directory(root)
	first, second := stage(t, root, "", "1", "d/part-1"), stage(t, root, "1", "2", "d/k=a/part-2")
	assert.Empty(t, visible(t, root))
	assert.ErrorIs(t, dir.Publish(t.Context(), second), publisher.ErrMarker, "the sink was emptied")

	for _, commit := range []publisher.Commit{first, first, second} {
		require.NoError(t, dir.Publish(t.Context(), commit))
		assert.Equal(t, commit.ID, marker(t, dir, "job/main"))
	}
	assert.ErrorIs(t, dir.Publish(t.Context(), first), publisher.ErrMarker, "a paused run wakes")
	assert.ErrorIs(t, dir.Publish(t.Context(), stage(t, root, "", "3", "d/part-3")), publisher.ErrMarker, "the state was lost")
	assert.Equal(t, []string{"d/k=a/part-2", "d/part-1"}, visible(t, root))
	assert.Empty(t, marker(t, dir, "job/other"))
}

func TestDirectoryRefusesACommitWhoseFilesAreGone(t *testing.T) {
	root := &storage.Memory{}
	dir := publisher.Directory(root)
	commit := stage(t, root, "", "1", "d/part-1", "d/part-2")
	require.NoError(t, root.Discard(t.Context(), commit.Staged[1].File))
	assert.ErrorContains(t, dir.(publisher.Preparer).Prepare(t.Context(), &commit), `"d/part-2" is gone`)
	assert.ErrorContains(t, dir.Publish(t.Context(), commit), `"d/part-2" is gone`)
	assert.Empty(t, visible(t, root))
	assert.Empty(t, marker(t, dir, commit.Sink))
}

func TestDirectoryRefusesAMarkerThatItCannotRead(t *testing.T) {
	root := &storage.Memory{}
	_, err := root.Swap(t.Context(), "_weir/job%2Fmain.marker", "", []byte(`{"version":2,"commit":""}`))
	require.NoError(t, err)
	assert.ErrorContains(t, publisher.Directory(root).Publish(t.Context(), stage(t, root, "", "1")), "a later Weir")
}

// crashing fails from its nth change on; that change itself may still take effect.
type crashing struct {
	*storage.Memory
	applies bool
	mu      sync.Mutex
	n       int
}

var errCrash = errors.New("crashed")

func (c *crashing) change(do func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.n--; c.n > 0 {
		return do()
	} else if c.n == 0 && c.applies {
		return errors.Join(errCrash, do())
	}
	return errCrash
}

func (c *crashing) Swap(ctx context.Context, name, old string, data []byte) (version string, err error) {
	err = c.change(func() (err error) {
		version, err = c.Memory.Swap(ctx, name, old, data)
		return err
	})
	return version, err
}

func (c *crashing) Reveal(ctx context.Context, file storage.Staged) error {
	return c.change(func() error { return c.Memory.Reveal(ctx, file) })
}

func (c *crashing) Remove(ctx context.Context, name string) error {
	return c.change(func() error { return c.Memory.Remove(ctx, name) })
}

func TestAReplaceSurvivesACrashAtEveryStep(t *testing.T) {
	old, fresh := []string{"d/part-old", "d/k=a/part-old"}, []string{"d/part-new", "d/k=b/part-new"}
	others := []string{"d/README", "d2/part-old"}
	for _, applies := range []bool{false, true} {
		for step := 1; step <= 1+len(fresh)+len(old); step++ {
			root := &storage.Memory{}
			for _, name := range slices.Concat(old, others) {
				root.WriteFile(name, nil)
			}
			commit := stage(t, root, "", "1", fresh...)
			commit.Replace = []string{"d"}
			dir := publisher.Directory(root)
			require.NoError(t, dir.(publisher.Preparer).Prepare(t.Context(), &commit))

			require.ErrorIs(t, publisher.Directory(&crashing{Memory: root, n: step, applies: applies}).Publish(t.Context(), commit), errCrash)
			now := visible(t, root)
			missing := func(name string) bool { return !slices.Contains(now, name) }
			assert.False(t, slices.ContainsFunc(old, missing) && slices.ContainsFunc(fresh, missing), "neither the old nor the new is whole: %q", now)

			require.NoError(t, dir.Publish(t.Context(), commit))
			assert.ElementsMatch(t, slices.Concat(fresh, others), visible(t, root))
		}
	}
}

func TestReplacingWithNothingEmptiesADataset(t *testing.T) {
	root := storage.Local(t.TempDir())
	dir := publisher.Directory(root)
	require.NoError(t, dir.Publish(t.Context(), stage(t, root, "", "1", "a%2Fb/part-1")))
	commit := stage(t, root, "1", "2")
	commit.Replace = []string{"a/b", "never written"}
	require.NoError(t, dir.(publisher.Preparer).Prepare(t.Context(), &commit))
	require.NoError(t, dir.Publish(t.Context(), commit))
	assert.Empty(t, visible(t, root))
}
