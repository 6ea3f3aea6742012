package pgcdc_test

import (
	"fmt"

	"github.com/weir-ingest/weir/connector/pgcdc"
)

func Example() {
	changes, err := pgcdc.NewSource("postgres://weir@db.example/shop", pgcdc.Config{Tables: []string{"orders", "billing.invoices"}})
	fmt.Println(changes, err) // give it to a builder's Source, and upsert
	// Output: changes to orders, billing.invoices <nil>
}
