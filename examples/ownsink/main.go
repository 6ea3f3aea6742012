// Ownsink is an exactly-once sink of one's own, for any store that has transactions.
// Here that is a table in SQLite.
//
//	go run ./examples/ownsink examples/quickstart/orders /tmp/ownsink
package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

const tables = `CREATE TABLE IF NOT EXISTS documents (dataset TEXT, body TEXT);
CREATE TABLE IF NOT EXISTS markers (sink TEXT, previous TEXT, id TEXT, PRIMARY KEY (sink, previous))`

// documents stores a commit's rows and its marker in one transaction. The markers'
// key lets only one commit follow another, which is the compare-and-swap.
func documents(db *sql.DB) publisher.DataPublisher {
	return publisher.Atomic(func(ctx context.Context, sink string) (marker string, err error) {
		err = db.QueryRowContext(ctx, `SELECT coalesce((SELECT id FROM markers WHERE sink = ? ORDER BY rowid DESC), '')`, sink).Scan(&marker)
		return marker, err
	}, func(ctx context.Context, commit publisher.Commit) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
		_, err = tx.ExecContext(ctx, `INSERT INTO markers VALUES (?, ?, ?)`, commit.Sink, commit.Previous, commit.ID)
		for i := 0; i < len(commit.Replace) && err == nil; i++ {
			_, err = tx.ExecContext(ctx, `DELETE FROM documents WHERE dataset = ?`, commit.Replace[i])
		}
		for rec, readErr := range commit.Records(ctx) {
			if err = cmp.Or(err, readErr); err != nil {
				break
			}
			_, err = tx.ExecContext(ctx, `INSERT INTO documents VALUES (?, ?)`, rec.Schema.Dataset(), rec.String())
		}
		if err != nil {
			return err
		}
		return tx.Commit()
	})
}

func open(dir string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", filepath.Join(dir, "documents.db")+"?_pragma=busy_timeout(10000)&_txlock=immediate")
	if err == nil {
		_, err = db.Exec(tables)
	}
	return db, err
}

func run(ctx context.Context, in, out string) (runtime.Receipt, error) {
	if err := os.MkdirAll(out, 0o777); err != nil {
		return runtime.Receipt{}, err
	}
	db, err := open(out)
	if err != nil {
		return runtime.Receipt{}, err
	}
	defer db.Close()
	job, err := runtime.NewJob("orders").
		Source(source.Files(storage.Local(in), source.FilesConfig{Decoder: csv.Decoder{}})).
		To(writer.Spool(), documents(db)).
		Rejects(storage.Local(filepath.Join(out, "rejects"))).
		State(state.Files(storage.Local(filepath.Join(out, "state")))).
		Build()
	if err != nil {
		return runtime.Receipt{}, err
	}
	return job.Run(ctx)
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: ownsink INPUT_DIR OUTPUT_DIR")
	}
	receipt, err := run(context.Background(), os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("stored %d documents\n", receipt.Written)
}
