package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-ingest/weir/publisher"
)

func TestReleasedMarkersAreStillWritten(t *testing.T) {
	var commit publisher.Commit
	commit.Sink, commit.ID = "orders/main", "c1"
	written := new(Sink).markerRecord(commit)
	assert.Equal(t, `orders/main={"v":1,"commit":"c1"}`, string(written.Key)+"="+string(written.Value))
}
