package partition_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/internal/partition"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/storage"
)

// parity is a Scheme of two partitions.
type parity struct{}

func (parity) AppendKey(dst []byte, rec record.Record) ([]byte, error) {
	return append(dst, byte(rec.Values[0].Int()&1)), nil
}

func (parity) Partition(rec record.Record) (partition.Partition, error) {
	odd := rec.Values[0].Int() & 1
	return partition.Partition{Name: func(n int) string { return fmt.Sprintf("odd=%d/%d.jsonl", odd, n) }}, nil
}

func Example() {
	ctx, schema := context.Background(), record.MustSchema(record.Col("n", record.Int64))
	w, err := partition.NewWriter(ctx, partition.Config{Scheme: parity{}, Encoder: json.Encoder{}, Schema: schema, Staging: &storage.Memory{}})
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()
	for n := range int64(5) {
		if err := w.Write(ctx, []record.Record{record.New(schema, record.Int64Value(n))}); err != nil {
			log.Fatal(err)
		}
	}
	staged, err := w.Commit(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range staged {
		fmt.Println(s.File.Name, s.Records)
	}
	// Output:
	// odd=0/0.jsonl 3
	// odd=1/1.jsonl 2
}
