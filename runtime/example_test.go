package runtime_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

func Example() {
	type order struct {
		SKU string `weir:"sku"`
		Qty int    `weir:"qty"`
	}
	job, err := runtime.NewJob("orders").
		Source(weirtest.NewSource(order{"bolt", 3}, order{"nut", -1})).
		CheckRows(qualitycheck.Range("qty", 1, 1000), qualitycheck.Reject).
		To(writer.Spool(), publisher.Console(os.Stdout)).
		Rejects(new(storage.Memory)).
		State(state.Memory()).
		Build()
	if err != nil {
		log.Fatal(err)
	}
	for range 2 {
		receipt, err := job.Run(context.Background())
		fmt.Println(receipt.Read, "read,", receipt.Rejected, "rejected, error", err)
	}
	// Output:
	// {"sku":"bolt","qty":3}
	// 2 read, 1 rejected, error <nil>
	// 0 read, 0 rejected, error <nil>
}
