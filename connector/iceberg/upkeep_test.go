package iceberg_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/weirtest"
)

// tidy compacts, expires all but one snapshot, and cleans.
func (w *world) tidy() {
	w.Helper()
	lake := w.lake()
	_, compactErr := lake.Compact(w.Context(), events, iceberg.CompactConfig{})
	_, expireErr := lake.Expire(w.Context(), events, 1, 0)
	_, cleanErr := lake.Clean(w.Context(), events, 0)
	require.NoError(w, errors.Join(compactErr, expireErr, cleanErr))
}

func TestUpkeepLeavesAFileAPartition(t *testing.T) {
	eachUpsert(t, func(w *world, c iceberg.SinkConfig) {
		c.PartitionBy = "zone"
		for id := range 4 {
			w.write(c, row(id, "a"), row(id+1, "a"), row(id+10, "b"))
		}
		before := w.rows()
		require.NoError(w, os.WriteFile(filepath.Join(w.dir, "demo", "events", "data", "orphan.parquet"), nil, 0o600))
		w.tidy()
		assert.Equal(w, before, w.rows())
		assert.Len(w, w.files(".parquet"), 2)
		assert.Equal(w, "9 1 replace", w.pyiceberg(`print(len(rows()), len(table().snapshots()), table().current_snapshot().summary.operation.value)`))
	})
}

func TestExpiryAndCleaningSpareWhatIsRecentOrTagged(t *testing.T) {
	w := newWorld(t)
	for id := range 4 {
		w.write(iceberg.SinkConfig{Mode: iceberg.Overwrite}, row(id, "a"))
	}
	require.NoError(t, os.WriteFile(filepath.Join(w.dir, "demo", "events", "data", "young.parquet"), nil, 0o600))
	expired, err := w.lake().Expire(t.Context(), events, 1, time.Hour)
	require.NoError(t, err)
	cleaned, err := w.lake().Clean(t.Context(), events, time.Hour)
	require.NoError(t, err)
	assert.Equal(t, []iceberg.Tidied{{}, {}}, []iceberg.Tidied{expired, cleaned})

	w.pyiceberg(`table().manage_snapshots().create_tag(table().snapshots()[0].snapshot_id, "first").commit()`)
	w.tidy()
	assert.Equal(t, "2 [(0, 'a')]", w.pyiceberg(`print(len(table().snapshots()), rows(snapshot_id=table().refs()["first"].snapshot_id))`))
}

func TestADeleteThatCommitsDuringCompactionHolds(t *testing.T) {
	eachUpsert(t, func(w *world, c iceberg.SinkConfig) {
		w.write(c, row(1, "a"), row(2, "a"))
		w.write(c, row(3, "a"))
		var once sync.Once
		lake := w.lakeOn(hooked{w.place, func(string) error {
			once.Do(func() { w.write(c, gone(1)) })
			return nil
		}})
		_, err := lake.Compact(t.Context(), events, iceberg.CompactConfig{})
		require.NoError(w, err)
		assert.Equal(w, []string{line(2, "a"), line(3, "a")}, w.rows())
		last := w.snapshots()[len(w.snapshots())-1]
		assert.Equal(w, []int64{1, 0}, []int64{last.DataFiles, last.DeleteFiles})
	})
}

func TestUpkeepSparesAPendingCommit(t *testing.T) {
	w := newWorld(t)
	w.write(iceberg.SinkConfig{}, row(1, "a"))
	w.source.Add(row(2, "b"))
	down := w.sinkOn(hooked{w.place, func(name string) error {
		if strings.HasSuffix(name, ".metadata.json") {
			return errors.New("the disk is full")
		}
		return nil
	}}, iceberg.SinkConfig{})
	_, err := run(t.Context(), w.job("j", w.source, down))
	require.ErrorContains(t, err, "stays pending")
	require.Len(t, w.files(".parquet"), 2)
	w.tidy()
	assert.EqualValues(t, 1, w.write(iceberg.SinkConfig{}).Recovered)
	assert.Equal(t, []string{line(1, "a"), line(2, "b")}, w.rows())
}

// unheard publishes, and says that it could not.
type unheard struct{ *iceberg.Sink }

func (u unheard) Publish(ctx context.Context, commit publisher.Commit) error {
	return errors.Join(u.Sink.Publish(ctx, commit), errors.New("no answer"))
}

func TestTheMarkerOutlivesItsSnapshot(t *testing.T) {
	w := newWorld(t)
	w.write(iceberg.SinkConfig{}, row(1, "a"))
	w.source.Add(row(2, "b"))
	sink := unheard{w.sinkOn(w.place, iceberg.SinkConfig{})}
	_, err := run(t.Context(), runtime.NewJob("j").Source(w.source).To(sink, sink).State(w.store))
	require.ErrorContains(t, err, "stays pending")
	w.tidy()
	w.write(iceberg.SinkConfig{})
	assert.Equal(t, []string{line(1, "a"), line(2, "b")}, w.rows())
	assert.Len(t, w.snapshots(), 1)
}

func TestBackgroundUpkeepBoundsTheFiles(t *testing.T) {
	eachUpsert(t, func(w *world, c iceberg.SinkConfig) {
		c.Upkeep = iceberg.Upkeep{Every: 5, Keep: 2, OlderThan: 1}
		job, err := w.job("j", w.source, w.sinkOn(w.place, c)).Build()
		require.NoError(w, err)
		for id := range 60 {
			w.source.Add(row(id, "a"), row(id/2, "b"))
			_, err := job.Run(t.Context())
			require.NoError(w, err)
			if id == 54 { // so that the last round is not left out for one that is under way
				require.NoError(w, job.Close())
			}
		}
		require.NoError(w, job.Close())
		assert.Len(w, w.rows(), 60)
		assert.Len(w, w.snapshots(), 2)
		assert.Less(w, len(w.files("")), 50)
	})
}

func TestOneJobFollowsAnothersTable(t *testing.T) {
	w, copies := newWorld(t), new(weirtest.Sink)
	src, err := iceberg.NewSource(w.lake(), iceberg.SourceConfig{Table: events})
	require.NoError(t, err)
	follower, err := weirtest.NewJob(src).To(copies, copies).Build()
	require.NoError(t, err)
	follow := func() error { _, err := follower.Run(t.Context()); return err }

	w.write(iceberg.SinkConfig{}, row(1, "a"))
	require.NoError(t, follow())
	w.write(iceberg.SinkConfig{}, row(2, "a"))
	_, err = w.lake().Compact(t.Context(), events, iceberg.CompactConfig{})
	require.NoError(t, err)
	w.write(iceberg.SinkConfig{}, row(3, "a"))
	require.NoError(t, follow())
	require.NoError(t, follow())
	assert.Equal(t, []string{line(1, "a"), line(2, "a"), line(3, "a")}, copies.Lines())

	w.write(iceberg.SinkConfig{Mode: iceberg.Upsert, Key: []string{"id"}, MergeOnRead: true}, row(1, "b"))
	assert.ErrorContains(t, follow(), "deletes or changes rows")
	w.tidy()
	assert.ErrorContains(t, follow(), "have expired")
}
