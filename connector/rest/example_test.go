package rest_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/weir-ingest/weir/connector/rest"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("cursor") == "" {
			fmt.Fprint(w, `{"items": [{"id": 1, "total": 9.5}], "next": "b"}`)
		} else {
			fmt.Fprint(w, `{"items": [{"id": 2, "total": 12}]}`)
		}
	}))
	defer api.Close()

	src, err := rest.NewSource(api.URL, rest.Config{
		Records:    "items",
		Pagination: rest.ByCursor, CursorPath: "next", CursorParam: "cursor",
		SinceField: "id", SinceParam: "since_id",
	})
	if err != nil {
		log.Fatal(err)
	}
	var sink weirtest.Sink
	job, err := weirtest.NewJob(src).To(&sink, &sink).Build()
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()
	for range 2 {
		receipt, err := job.Run(context.Background())
		fmt.Println(receipt.Written, err)
	}
	fmt.Println(sink.Lines())
	// Output:
	// 2 <nil>
	// 0 <nil>
	// [{"id":1,"total":9.5} {"id":2,"total":12.0}]
}
