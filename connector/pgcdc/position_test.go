package pgcdc

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReleasedWatermarksOpen(t *testing.T) {
	p, err := parsePosition([]byte(`{"version":1,"lsn":23456789,"system":"7001","tables":[16384]}`))
	require.NoError(t, err)
	assert.Equal(t, position{Version: 1, LSN: 23456789, System: "7001", Tables: []uint32{16384}}, p)
	_, err = parsePosition([]byte(`{"version":99}`))
	assert.ErrorContains(t, err, "a later Weir")
}
