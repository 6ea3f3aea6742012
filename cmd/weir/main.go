// Weir runs ingestion jobs from job files. See docs/cli.md.
package main

import (
	_ "time/tzdata" // so that zones work on machines that have no database of them

	"github.com/weir-ingest/weir/cli"
	_ "github.com/weir-ingest/weir/cmd/weir/internal/heap" // paces the garbage collector
)

func main() { cli.Main(cli.NewRegistry()) }
