// Quickstart loads the CSV files in examples/quickstart/orders into JSON Lines files
// under weir-out, a folder for each day, and sets bad rows aside. A second run writes
// nothing until there is a new file.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

func main() {
	byDay := writer.FilesConfig{PartitionBy: []string{"placed"}, Granularity: writer.Day}
	job, err := runtime.NewJob("orders").
		Source(source.Files(storage.Local("examples/quickstart/orders"), source.FilesConfig{Decoder: csv.Decoder{}})).
		CheckRows(qualitycheck.NotNull("sku"), qualitycheck.Reject).
		To(writer.Files(json.Encoder{}, byDay), publisher.Directory(storage.Local("weir-out/data"))).
		Rejects(storage.Local("weir-out/rejects")).
		State(state.Files(storage.Local("weir-out/state"))).
		Build()
	if err != nil {
		log.Fatal(err)
	}
	receipt, err := job.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("read %d, wrote %d to weir-out/data, rejected %d\n", receipt.Read, receipt.Written, receipt.Rejected)
}
