package sql_test

import (
	"context"
	dbsql "database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/weir-ingest/weir/connector/sql"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A job keeps a copy of an application's table up to date in another database.
func Example() {
	dir := must(os.MkdirTemp("", "weir"))
	defer os.RemoveAll(dir)
	shop := must(dbsql.Open("sqlite", filepath.Join(dir, "shop.db")))
	defer shop.Close()
	must(shop.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT, updated DATETIME);
		INSERT INTO orders VALUES (1, 'new', '2020-01-01 08:00'), (2, 'new', '2020-01-01 09:00')`))

	src := must(sql.NewSource(sql.Pool(shop, sql.Dialect{}), sql.SourceConfig{Table: "orders", Cursor: "updated", Extract: sql.ChangedRows}))
	sink := must(sql.NewSink(sql.URL("sqlite:"+filepath.Join(dir, "copy.db")), sql.SinkConfig{}))
	job := must(runtime.NewJob("orders").Source(src).To(sink, sink).State(state.Files(storage.Local(dir))).Build())
	defer job.Close()

	fmt.Println(must(job.Run(context.Background())).Written)
	must(shop.Exec(`UPDATE orders SET status = 'paid', updated = '2020-01-01 09:00' WHERE id = 1`))
	fmt.Println(must(job.Run(context.Background())).Written)
	fmt.Println(must(job.Run(context.Background())).Written)
	// Output:
	// 2
	// 1
	// 0
}
