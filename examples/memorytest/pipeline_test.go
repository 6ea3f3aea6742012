package memorytest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/weirtest"
)

func TestPipeline(t *testing.T) {
	orders, sink := weirtest.NewSource(Order{1, []string{"bolt", "nut"}}, Order{2, []string{"???"}}), new(weirtest.Sink)
	job, err := Pipeline(weirtest.NewJob(orders)).To(sink, sink).Build()
	require.NoError(t, err)
	receipt, err := job.Run(t.Context())
	require.NoError(t, err)
	items, err := weirtest.Rows[Item](sink)
	require.NoError(t, err)
	require.Equal(t, []Item{{1, "bolt"}, {1, "nut"}}, items)
	require.EqualValues(t, 1, receipt.Rejected)
}
