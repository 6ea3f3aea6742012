// Package memorytest is a pipeline whose test needs no disk and no server.
package memorytest

import (
	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
)

// Order is what the source gives.
type Order struct {
	ID   int
	SKUs []string
}

// Item is what the sink gets.
type Item struct {
	Order int
	SKU   string
}

// Pipeline adds the stages that production and the test share.
func Pipeline(job *runtime.Builder) *runtime.Builder {
	return job.
		Convert(converter.FlatMap(func(o Order) (items []Item, _ error) {
			for _, sku := range o.SKUs {
				items = append(items, Item{o.ID, sku})
			}
			return items, nil
		})).
		CheckRows(qualitycheck.Pattern("SKU", `[a-z]+`), qualitycheck.Reject)
}
