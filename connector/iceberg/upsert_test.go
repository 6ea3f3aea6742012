package iceberg_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/record"
)

func TestAKeyMovesBetweenPartitions(t *testing.T) {
	eachUpsert(t, func(w *world, c iceberg.SinkConfig) {
		c.PartitionBy = "zone"
		w.write(c, row(8, "east"), row(9, "east"))
		w.write(c, row(8, "west"))
		assert.Equal(w, "[(8, 'west'), (9, 'east')]", w.pyiceberg(`print(rows())`))
		w.write(c, gone(8))
		assert.Equal(w, "[(9, 'east')]", w.pyiceberg(`print(rows())`))
	})
}

func TestTheLaterTaskOfACommitWins(t *testing.T) {
	eachUpsert(t, func(w *world, c iceberg.SinkConfig) {
		_, err := run(t.Context(), w.job("j", units{{row(3, "a"), row(4, "c")}, {row(3, "b"), gone(4)}}, w.sinkOn(w.place, c)))
		require.NoError(w, err)
		assert.Equal(w, []string{line(3, "b")}, w.rows())
	})
}

func TestTheGreaterVersionWins(t *testing.T) {
	eachUpsert(t, func(w *world, c iceberg.SinkConfig) {
		c.Version = "zone"
		w.write(c, row(1, "v2"), row(1, "v1"), row(2, "v1"))
		receipt := w.write(c, row(1, "v0"), row(2, "v3"), record.New(zoned, record.Value{}, record.StringValue("v9")))
		assert.Equal(w, []string{line(1, "v2"), line(2, "v3")}, w.rows())
		assert.EqualValues(w, 1, receipt.Rejected, "a key cannot be NULL")
	})
}

func TestOnlyFilesWithAChangedKeyAreRewritten(t *testing.T) {
	w, c := newWorld(t), iceberg.SinkConfig{Mode: iceberg.Upsert, Key: []string{"id"}}
	w.write(c, row(1, "a"), row(9, "a"))
	w.write(c, row(4, "a"), row(5, "a"))
	w.write(c, row(20, "a"))
	w.write(c, row(5, "b"))
	assert.Equal(t, "1 2", w.pyiceberg(`s = table().current_snapshot().summary; print(s["deleted-data-files"], s["deleted-records"])`))
}

func TestRandomChangesAndUpkeepMatchAMap(t *testing.T) {
	eachUpsert(t, func(w *world, c iceberg.SinkConfig) {
		random, model, lake := rand.New(rand.NewPCG(3, 4)), map[int]string{}, w.lake()
		for round := range 40 {
			c.PartitionBy = []string{"zone", "bucket(2, id)", "none"}[round/8%3]
			var changes []record.Record
			for range 1 + random.IntN(12) {
				if id, zone := random.IntN(40), fmt.Sprint("z", random.IntN(3)); round > 0 && random.IntN(4) == 0 {
					changes = append(changes, gone(id))
					delete(model, id)
				} else {
					changes, model[id] = append(changes, row(id, zone)), zone
				}
			}
			w.write(c, changes...)
			var err error
			switch random.IntN(8) {
			case 0:
				_, err = lake.Compact(t.Context(), events, iceberg.CompactConfig{Lazy: round%2 == 0})
			case 1:
				_, err = lake.Expire(t.Context(), events, 1, 0)
			case 2:
				_, err = lake.Clean(t.Context(), events, 0)
			}
			require.NoError(w, err)
			var want []string
			for id, zone := range model {
				want = append(want, line(id, zone))
			}
			slices.Sort(want)
			require.Equal(w, want, w.rows(), "round %d", round)
		}
		assert.Equal(w, fmt.Sprint(w.rows()), w.pyiceberg(`print("[" + " ".join(sorted('{"id":%d,"zone":"%s"}' % r for r in rows())) + "]")`))
	})
}
