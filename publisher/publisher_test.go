package publisher_test

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// spooled returns a first commit with a spool file for each word.
func spooled(t *testing.T, root storage.FS, words ...string) publisher.Commit {
	schema := record.MustSchema(record.Col("word", record.String))
	commit := publisher.Commit{Commit: state.Commit{Sink: "job", ID: "1"}, Staging: root}
	for _, word := range words {
		w, err := spool.Create(t.Context(), root, word, schema)
		require.NoError(t, err)
		require.NoError(t, w.Write(record.New(schema, record.StringValue(word))))
		file, err := w.Commit()
		require.NoError(t, err)
		commit.Staged = append(commit.Staged, state.Staged{File: file})
	}
	return commit
}

func TestConsolePrintsInTheOrderOfTheCommit(t *testing.T) {
	var out strings.Builder
	require.NoError(t, publisher.Console(&out).Publish(t.Context(), spooled(t, &storage.Memory{}, "b", "a")))
	assert.Equal(t, `{"word":"b"}`+"\n"+`{"word":"a"}`+"\n", out.String())
}

func TestADamagedSpoolIsAnErrorAndNeverFewerRows(t *testing.T) {
	root := &storage.Memory{}
	commit := spooled(t, root, "a")
	name := commit.Staged[0].File.Name
	whole := root.Files()[name]
	for i := range whole {
		flipped := append([]byte(nil), whole...)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{whole[:i], flipped} {
			root.WriteFile(name, damaged)
			assert.ErrorContains(t, publisher.Console(io.Discard).Publish(t.Context(), commit), name)
		}
	}
}

func TestAtomicLoadsEachCommitOnce(t *testing.T) {
	markers, loads := map[string]string{}, 0
	sink := publisher.Atomic(
		func(_ context.Context, sink string) (string, error) { return markers[sink], nil },
		func(_ context.Context, commit publisher.Commit) error {
			markers[commit.Sink], loads = commit.ID, loads+1
			return nil
		})
	commit := spooled(t, &storage.Memory{}, "a")
	require.NoError(t, sink.Publish(t.Context(), commit))
	require.NoError(t, sink.Publish(t.Context(), commit))
	assert.Equal(t, "1", marker(t, sink, "job"))

	commit.ID = "from a state that was lost"
	assert.ErrorIs(t, sink.Publish(t.Context(), commit), publisher.ErrMarker)
	assert.Equal(t, 1, loads)
}
