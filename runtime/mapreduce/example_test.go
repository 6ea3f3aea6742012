package mapreduce_test

import (
	"context"
	"log"
	"os"

	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/runtime/mapreduce"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/storage/hdfs"
	"github.com/weir-ingest/weir/writer"
)

// One program is both the launcher and, with the argument "map", the mapper.
func Example() {
	const cluster = "hdfs://namenode.example:8020"
	at := func(path string) storage.FS {
		place, err := hdfs.New(cluster+path, hdfs.Config{})
		if err != nil {
			log.Fatal(err)
		}
		return place
	}
	launcher, err := mapreduce.NewLauncher(at("/launch"), mapreduce.Config{Root: cluster + "/launch", Args: []string{"map"}})
	if err != nil {
		log.Fatal(err)
	}
	job, err := runtime.NewJob("orders").
		Source(source.Files(at("/in"), source.FilesConfig{Decoder: csv.Decoder{}})).
		To(writer.Files(json.Encoder{}, writer.FilesConfig{}), publisher.Directory(at("/out"))).
		State(state.Files(at("/state"))).Launcher(launcher).Build()
	if err != nil {
		log.Fatal(err)
	}
	if len(os.Args) > 1 && os.Args[1] == "map" {
		err = mapreduce.Map(context.Background(), job, os.Stdin, os.Stdout, os.Stderr)
	} else {
		_, err = job.Run(context.Background())
	}
	if err != nil {
		log.Fatal(err)
	}
}
