package consume

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

// compacted is a log that has the offsets, and gives them in one fetch.
type compacted struct {
	Cluster
	offsets []int64
}

func (c compacted) Fetch(_ context.Context, _ Partition, _ string, _ int64, each func(*Message) error) (int64, error) {
	for _, offset := range c.offsets {
		if err := each(&Message{Offset: offset, Value: []byte("x")}); err != nil {
			return 0, err
		}
	}
	return c.offsets[len(c.offsets)-1] + 1, nil
}

// watched requires each watermark to stand right after the last record.
type watched struct {
	formattest.Result
	t     *testing.T
	marks int
}

func (w *watched) Advance(text []byte) error {
	m, err := parseMark(Partition{}, text)
	require.NoError(w.t, err)
	require.Equal(w.t, w.Records[len(w.Records)-1].Origin.Position+1, m.Next)
	w.marks++
	return nil
}

func (*watched) Schema() *record.Schema { return nil }
func (*watched) Progress(int64)         {}
func (*watched) Warn(string)            {}

func TestEachMessageIsFollowedByItsWatermark(t *testing.T) {
	var log compacted
	for offset := range int64(1100) {
		if offset%37 > 2 {
			log.offsets = append(log.offsets, offset)
		}
	}
	for _, topicID := range []string{"", "id"} {
		source, err := New(log, Config{Include: []string{"t"}, Format: "text"})
		require.NoError(t, err)
		out := &watched{t: t}
		require.NoError(t, (&reader{source: source, bounds: bounds{TopicID: topicID, End: 1100}}).Extract(t.Context(), out))
		assert.Len(t, out.Records, len(log.offsets))
		assert.Greater(t, out.marks, len(log.offsets))
	}
}
