package source_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

func ExampleFiles() {
	root := &storage.Memory{} // or storage.Local("in")
	for _, name := range []string{"2026/a.CSV", "2026/b.jsonl.gz", "2026/c.csv.part", "2026/_SUCCESS", "archive/d.csv"} {
		root.WriteFile(name, []byte("…"))
	}
	files := source.Files(root, source.FilesConfig{
		Decoders: map[string]format.Decoder{".csv": csv.Decoder{}, ".jsonl": json.Decoder{}},
		Exclude:  []string{"archive"},
	})

	// In a job, the runtime plans and reads.
	plan, err := files.Plan(context.Background(), state.Snapshot{})
	if err != nil {
		log.Fatal(err)
	}
	for _, unit := range plan.Units {
		fmt.Println(unit.Key)
	}
	// Output:
	// 2026/a.CSV
	// 2026/b.jsonl.gz
}
