package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/cli"
)

func TestEachSquareIsPrintedOnce(t *testing.T) {
	t.Setenv("WEIR_WORK_DIR", t.TempDir())
	run := func(more ...string) string {
		var stdout, stderr strings.Builder
		require.Zero(t, cli.Run(t.Context(), registry(), append([]string{"run", "squares.pull"}, more...), &stdout, &stderr), &stderr)
		return stdout.String()
	}
	assert.Equal(t, `{"N":1,"Square":1}`+"\n"+`{"N":2,"Square":4}`+"\n"+`{"N":3,"Square":9}`+"\n", run())
	assert.Empty(t, run())
	assert.Equal(t, `{"N":4,"Square":16}`+"\n", run("--set", "source.squares.up.to=4"))
}
