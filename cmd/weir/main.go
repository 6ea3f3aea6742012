// Weir runs ingestion jobs from job files. See docs/cli.md.
package main

import (
	_ "time/tzdata" // so that zones work on machines that have no database of them

	"github.com/weir-ingest/weir/cli"
)

func main() { cli.Main(cli.NewRegistry()) }
