package weirtest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	type reading struct{ Celsius float64 }
	sink := new(weirtest.Sink)
	job, err := weirtest.NewJob(weirtest.NewSource(reading{21.5}, reading{-300})).
		Convert(converter.Filter(func(r reading) bool { return r.Celsius > -273.15 })).
		To(sink, sink).
		Build()
	if err != nil {
		log.Fatal(err)
	}
	receipt, err := job.Run(context.Background())
	fmt.Println(sink.Lines(), receipt.Filtered, err)
	// Output: [{"Celsius":21.5}] 1 <nil>
}

func ExampleCheckCrashes() {
	type event struct{ N int }
	err := weirtest.CheckCrashes(context.Background(), func(context.Context) (weirtest.Trial, error) {
		src, sink := weirtest.NewSource(event{1}, event{-1}), new(weirtest.Sink)
		rejects := new(storage.Memory) // like the source and the sink, it outlasts a crash
		return weirtest.Trial{
			Job: func(p *weirtest.Process) *runtime.Builder {
				return weirtest.NewJob(src).CheckRows(qualitycheck.Range("N", 0, 9), qualitycheck.Reject).To(sink, sink).Rejects(p.FS(rejects))
			},
			Grow:      func(context.Context) error { src.Add(event{2}); return nil },
			Published: func(context.Context) ([]string, error) { return sink.Lines(), nil },
			Want:      []string{`{"N":1}`, `{"N":2}`},
		}, nil
	}, weirtest.CrashConfig{})
	fmt.Println(err)
	// Output: <nil>
}
