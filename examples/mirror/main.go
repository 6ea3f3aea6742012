// Mirror keeps a copy of a PostgreSQL table in an Iceberg table, a second or so behind,
// until it is interrupted:
//
//	go run ./examples/mirror postgres://user@host/shop orders lake
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/connector/pgcdc"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: mirror URL TABLE FOLDER")
	}
	if err := mirror(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func mirror(url, table, dir string) error {
	changes, err := pgcdc.NewSource(url, pgcdc.Config{Tables: []string{table}})
	if err != nil {
		return err
	}
	lake, err := iceberg.NewLake(storage.Local(dir), iceberg.Config{Warehouse: dir})
	if err != nil {
		return err
	}
	sink, err := iceberg.NewSink(lake, iceberg.SinkConfig{Table: "mirror.{dataset}", Mode: iceberg.Upsert, MergeOnRead: true, Upkeep: iceberg.Upkeep{Every: 3}})
	if err != nil {
		return err
	}
	job, err := runtime.NewJob("mirror-"+table).Source(changes).To(sink, sink).
		State(state.Files(storage.Local(filepath.Join(dir, "state")))).
		Config(runtime.Config{Continuous: true, Interval: 200 * time.Millisecond}).
		Build()
	if err != nil {
		return err
	}
	defer job.Close()
	interrupted, release := signal.NotifyContext(context.Background(), os.Interrupt)
	defer release()
	context.AfterFunc(interrupted, job.Stop)
	_, err = job.Run(context.Background())
	return err
}
