package iceberg_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	dir, _ := os.MkdirTemp("", "lake")
	defer os.RemoveAll(dir)
	lake, err := iceberg.NewLake(storage.Local(dir), iceberg.Config{Warehouse: dir})
	if err != nil {
		log.Panic(err)
	}
	sink, err := iceberg.NewSink(lake, iceberg.SinkConfig{Table: "shop.stock", Mode: iceberg.Upsert, Key: []string{"SKU"}})
	if err != nil {
		log.Panic(err)
	}
	type stock struct {
		SKU   string
		Count int
	}
	job, err := weirtest.NewJob(weirtest.NewSource(stock{"bolt", 5}, stock{"nut", 9}, stock{"bolt", 4})).To(sink, sink).Build()
	if err != nil {
		log.Panic(err)
	}
	defer job.Close()
	if _, err := job.Run(context.Background()); err != nil {
		log.Panic(err)
	}
	snapshots, err := lake.Snapshots(context.Background(), "shop.stock")
	fmt.Println(snapshots[0].Records, "rows", err)
	// Output: 2 rows <nil>
}
