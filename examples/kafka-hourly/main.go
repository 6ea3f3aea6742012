// Kafka-hourly publishes Avro events from many topics as hourly Parquet, exactly once.
// It drops the events of bots, masks addresses, flattens the page, and sets events
// without a time aside.
//
//	go run ./examples/kafka-hourly -brokers 127.0.0.1:9092 -topics 'events\..*' -out /tmp/lake
//
// That leaves /tmp/lake/data/TOPIC/ts_hour=2026-01-01-05/part-….parquet. Messages are
// rows of event.avsc or, with -registry, of any of its versions. With -follow the job
// goes on until it is interrupted.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/weir-ingest/weir/connector/kafka"
	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

//go:embed event.avsc
var eventSchema string

type options struct {
	brokers, topics, registry, out string
	follow                         bool
}

func newJob(o options) (*runtime.Job, error) {
	config := kafka.SourceConfig{
		Include:  []string{o.topics},
		Format:   "avro",
		Registry: kafka.Registry{URL: o.registry},
		Group:    "weir-hourly", // for tools that show lag
	}
	if o.registry == "" {
		config.Schema = eventSchema
	}
	events, err := kafka.NewSource(kafka.Cluster{Brokers: strings.Split(o.brokers, ",")}, config)
	if err != nil {
		return nil, err
	}
	dir := func(name string) storage.FS { return storage.Local(filepath.Join(o.out, name)) }
	hourly := writer.FilesConfig{PartitionBy: []string{"ts"}, Granularity: writer.Hour}

	return runtime.NewJob("hourly").
		Source(events).
		Convert(
			converter.Filter(func(e struct{ Bot bool }) bool { return !e.Bot }),
			converter.Drop("bot"),
			converter.Mask(converter.MaskConfig{}, "email"),
			converter.Flatten("_", "page")).
		CheckRows(qualitycheck.NotNull("ts"), qualitycheck.Reject).
		To(writer.Files(parquet.Encoder{}, hourly), publisher.Directory(dir("data"))).
		Rejects(dir("rejects")).
		State(state.Files(dir("state"))).
		Config(runtime.Config{Continuous: o.follow}).
		Build()
}

func main() {
	var o options
	flag.StringVar(&o.brokers, "brokers", "127.0.0.1:9092", "the brokers, separated by commas")
	flag.StringVar(&o.topics, "topics", `events\..*`, "a regular expression for the topics")
	flag.StringVar(&o.registry, "registry", "", "the URL of a schema registry")
	flag.StringVar(&o.out, "out", "lake", "the folder for data, rejects and state")
	flag.BoolVar(&o.follow, "follow", false, "go on until interrupted")
	flag.Parse()

	job, err := newJob(o)
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(interrupted, job.Stop) // commits what was read

	receipt, err := job.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("read %d, filtered %d, rejected %d, published %d\n", receipt.Read, receipt.Filtered, receipt.Rejected, receipt.Written)
}
