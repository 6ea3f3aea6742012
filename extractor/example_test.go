package extractor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/weirtest"
)

func ExampleStructs() {
	type day struct{ Name string }
	days := source.Func(func(_ context.Context, since []byte, out extractor.Output) error {
		emit, err := extractor.Structs[day](out)
		for _, name := range []string{"2026-01-01", "2026-01-02"} {
			if err == nil && name > string(since) {
				if err = emit(day{name}); err == nil {
					err = out.Advance([]byte(name))
				}
			}
		}
		return err
	})
	sink := new(weirtest.Sink)
	job, err := weirtest.NewJob(days).To(sink, sink).Build()
	if err != nil {
		log.Fatal(err)
	}
	for range 2 {
		receipt, err := job.Run(context.Background())
		fmt.Println(receipt.Written, err)
	}
	// Output:
	// 2 <nil>
	// 0 <nil>
}
