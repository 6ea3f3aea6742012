package writer_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

func ExampleFiles() {
	files := writer.Files(parquet.Encoder{}, writer.FilesConfig{PartitionBy: []string{"ts", "route"}, Granularity: writer.Hour})

	// In a job, the runtime does the rest.
	ctx := context.Background()
	schema := record.MustSchema(record.Col("ts", record.Timestamp), record.Col("route", record.String))
	w, err := files.Build(ctx, writer.Target{Dataset: "trips", Name: "a1", Schema: schema, Staging: &storage.Memory{}})
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()
	ts := record.TimestampValue(time.Date(2026, 1, 1, 5, 30, 0, 0, time.UTC))
	err = w.Write(ctx, []record.Record{record.New(schema, ts, record.StringValue("n/s")), record.New(schema, ts, record.Value{})})
	if err != nil {
		log.Fatal(err)
	}
	staged, err := w.Commit(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range staged {
		fmt.Println(s.File.Name)
	}
	// Output:
	// trips/ts_hour=2026-01-01-05/route=n%2Fs/part-a1-0.parquet
	// trips/ts_hour=2026-01-01-05/route=__HIVE_DEFAULT_PARTITION__/part-a1-1.parquet
}
