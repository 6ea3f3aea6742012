package temporal_test

import (
	"context"
	"log"

	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/runtime/temporal"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// orders is the job, on a path that every machine has mounted.
func orders() *runtime.Builder {
	return runtime.NewJob("orders").
		Source(source.Files(storage.Local("/mnt/shared/in"), source.FilesConfig{Decoder: csv.Decoder{}})).
		To(writer.Files(json.Encoder{}, writer.FilesConfig{}), publisher.Directory(storage.Local("/mnt/shared/out"))).
		State(state.Files(storage.Local("/mnt/shared/state")))
}

func ExampleNewLauncher() {
	launcher, err := temporal.NewLauncher(temporal.Config{Address: "temporal.example:7233"})
	if err != nil {
		log.Fatal(err)
	}
	job, err := orders().Launcher(launcher).Build()
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()
	log.Print(job.Run(context.Background()))
}

func ExampleWorker() {
	worker, err := temporal.NewWorker(temporal.Config{Address: "temporal.example:7233"})
	if err != nil {
		log.Fatal(err)
	}
	worker.Register(func() (*runtime.Job, error) { return orders().Build() })
	log.Print(worker.Run(context.Background()))
}
