// Package layers_test holds the packages to the table in docs/architecture.md.
package layers_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/testenv"
)

const module = "github.com/weir-ingest/weir/"

const (
	data = iota
	stages
	engine
	plugins
	operation
	front
)

// layerOf returns a public package's layer. An internal one counts through those that import it.
func layerOf(pkg string) (layer int, public bool) {
	top, _, below := strings.Cut(pkg, "/")
	switch {
	case slices.Contains(strings.Split(pkg, "/"), "internal"):
		return 0, false
	case top == "connector", below && slices.Contains([]string{"format", "storage", "state"}, top):
		return plugins, true
	case slices.Contains([]string{"record", "fault", "storage", "format", "state"}, top):
		return data, true
	case slices.Contains([]string{"extractor", "converter", "qualitycheck", "fork", "writer", "publisher", "source"}, top):
		return stages, true
	case pkg == "runtime":
		return engine, true
	case slices.Contains([]string{"runtime", "scheduler", "monitor", "weirtest", "jobfile"}, top):
		return operation, true
	}
	return front, true
}

func TestImportsPointInward(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	list.Dir = testenv.Root()
	out, err := list.Output()
	require.NoError(t, err)
	seen := map[int]bool{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg := strings.TrimPrefix(fields[0], module)
		layer, public := layerOf(pkg)
		if !public {
			continue
		}
		seen[layer] = true
		for _, dep := range fields[1:] {
			own, ours := strings.CutPrefix(dep, module)
			if depLayer, public := layerOf(own); ours && public {
				assert.LessOrEqual(t, depLayer, layer, "%s imports %s", pkg, own)
				assert.False(t, layer == plugins && depLayer == engine, "the plug-in %s imports the runtime", pkg)
				assert.False(t, pkg == "jobfile" && depLayer == plugins, "jobfile links the plug-in %s", own)
			}
			host, _, _ := strings.Cut(dep, "/")
			library := !ours && strings.Contains(host, ".") && !strings.HasPrefix(dep, "golang.org/x/")
			assert.False(t, layer <= engine && library, "%s links %s", pkg, dep)
			// Temporal's SDK imports it itself.
			assert.False(t, dep == "testing" && !slices.Contains(fields, "go.temporal.io/sdk/internal"), "%s links package testing", pkg)
			assert.False(t, strings.HasSuffix(pkg, "/kafkago") && strings.Contains(dep, "franz-go"), "%s links %s", pkg, dep)
		}
	}
	assert.Len(t, seen, front+1)
}
