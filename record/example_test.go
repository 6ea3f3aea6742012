package record_test

import (
	"fmt"
	"log"
	"time"

	"github.com/weir-ingest/weir/record"
)

func Example() {
	schema := record.MustSchema(record.Col("sku", record.String), record.Col("qty", record.Int64))
	rec := record.New(schema, record.StringValue("bolt"), record.Int64Value(12))
	fmt.Println(rec, rec.Get("qty").Int())
	// Output: {"sku":"bolt","qty":12} 12
}

func ExampleBind() {
	type order struct {
		ID    int64     `weir:"id,key"`
		Day   time.Time `weir:"day,date"`
		Price string    `weir:"price,decimal=10.2"`
		Note  *string   `json:"note"`
	}
	orders, err := record.Bind[order]()
	if err != nil {
		log.Fatal(err)
	}
	rec, err := orders.Record(&order{ID: 7, Day: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), Price: "19.9"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rec.Schema)
	fmt.Println(rec)

	read, err := orders.Reader(rec.Schema)
	if err != nil {
		log.Fatal(err)
	}
	var back order
	fmt.Println(read(rec, &back), back.Price)
	// Output:
	// id int64 not null, day date not null, price decimal(10,2) not null, note string
	// {"id":7,"day":"2026-03-01","price":19.90,"note":null}
	// <nil> 19.90
}
