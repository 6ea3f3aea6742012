// Weir runs ingestion jobs from job files. See docs/cli.md.
package main

import (
	_ "time/tzdata" // so that zones work on machines that have no database of them

	"github.com/weir-ingest/weir/cli"
	"github.com/weir-ingest/weir/cmd/weir/internal/heap"
)

func main() {
	heap.Collect()
	cli.Main(cli.NewRegistry())
}
