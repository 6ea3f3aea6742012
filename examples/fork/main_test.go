package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRun(t *testing.T) {
	var console strings.Builder
	receipt, err := run(t.Context(), "../quickstart/orders", t.TempDir(), &console)
	require.NoError(t, err)
	assert.Equal(t, `{"order":1001,"quantity":200}
{"order":1002,"quantity":200}
{"order":1004,"quantity":500}
`, console.String())
	assert.Equal(t, []int64{8, 6 + 3, 2}, []int64{receipt.Read, receipt.Written, receipt.Rejected})
	assert.Len(t, receipt.Warnings, 1)
}
