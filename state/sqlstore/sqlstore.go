// Package sqlstore keeps the state of jobs in SQLite or PostgreSQL.
//
// A job's head is one row and each watermark another, so a commit writes only what
// it changes. The tables are made on first use.
package sqlstore

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/internal/lease"
	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// Lock implements state.Store. With SQLite it locks a file beside the database. With
// PostgreSQL it takes a lease: it waits a fifth of Config.Lease at most to see that a
// holder lives, and all of it to see that one is dead.
func (s *Store) Lock(ctx context.Context, job string) (io.Closer, error) {
	if s.file != "" {
		return storage.Local(s.file+"-locks").Lock(ctx, s.config.Table+"."+names.Folder(job))
	}
	return lease.Take(ctx, locks{s}, job, s.config.Lease)
}

// locks is the table of leases.
type locks struct{ *Store }

func (l locks) Load(ctx context.Context, job string) (data []byte, version string, err error) {
	err = l.transact(ctx, "lock", job, true, func(tx *sql.Tx) error {
		data, version, err = loadRow(ctx, tx, l.table("locks"), job)
		return err
	})
	return data, version, err
}

func (l locks) Swap(ctx context.Context, job, old string, data []byte) (version string, err error) {
	err = l.transact(ctx, "lock", job, false, func(tx *sql.Tx) error {
		version, err = swapRow(ctx, tx, l.table("locks"), job, old, data)
		return err
	})
	return version, err
}

func loadRow(ctx context.Context, tx *sql.Tx, table, job string) (data []byte, version string, err error) {
	err = tx.QueryRowContext(ctx, "SELECT data, version FROM "+table+" WHERE job = $1", job).Scan(&data, &version)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return data, version, err
}

// swapRow's version is random, so that none comes again after a table is lost or restored.
func swapRow(ctx context.Context, tx *sql.Tx, table, job, old string, data []byte) (version string, err error) {
	version = rand.Text()
	var result sql.Result
	if old == "" {
		result, err = tx.ExecContext(ctx, "INSERT INTO "+table+" (job, version, data) VALUES ($1, $2, $3) ON CONFLICT (job) DO NOTHING", job, version, data)
	} else {
		result, err = tx.ExecContext(ctx, "UPDATE "+table+" SET version = $2, data = $3 WHERE job = $1 AND version = $4", job, version, data, old)
	}
	if err != nil {
		return "", err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed == 0 {
		err = storage.ErrConflict
	}
	return version, err
}

// Load implements state.Store.
func (s *Store) Load(ctx context.Context, job string) (saved state.Saved, err error) {
	err = s.transact(ctx, "load", job, true, func(tx *sql.Tx) error {
		if saved.Head, saved.Version, err = loadRow(ctx, tx, s.table("jobs"), job); err != nil || saved.Version == "" {
			return err
		}
		rows, err := tx.QueryContext(ctx, "SELECT key, dataset, value FROM "+s.table("watermarks")+" WHERE job = $1", job)
		if err != nil {
			return err
		}
		defer rows.Close()
		saved.Watermarks = map[string]state.Watermark{}
		for rows.Next() {
			var key, dataset, value sql.RawBytes
			if err := rows.Scan(&key, &dataset, &value); err != nil {
				return err
			}
			saved.Watermarks[string(key)] = state.Watermark{Dataset: string(dataset), Value: append([]byte{}, value...)}
		}
		return rows.Err()
	})
	if err != nil {
		return state.Saved{}, err
	}
	return saved, nil
}

// Swap implements state.Store.
func (s *Store) Swap(ctx context.Context, job string, change state.Saved) (version string, err error) {
	var set, drop []any
	for key, w := range change.Watermarks {
		id := sha256.Sum256([]byte(key)) // PostgreSQL cannot index a long key
		if w.Value == nil {
			drop = append(drop, id[:])
		} else {
			set = append(set, id[:], []byte(key), []byte(w.Dataset), w.Value)
		}
	}
	table := s.table("watermarks")
	err = s.transact(ctx, "swap", job, false, func(tx *sql.Tx) error {
		if version, err = swapRow(ctx, tx, s.table("jobs"), job, change.Version, change.Head); err != nil {
			return err
		}
		if change.Version == "" { // a job whose row was deleted starts afresh
			if _, err := tx.ExecContext(ctx, "DELETE FROM "+table+" WHERE job = $1", job); err != nil {
				return err
			}
		}
		if err := inBatches(ctx, tx, "DELETE FROM "+table+" WHERE job = $1 AND id IN (%s)", "$%d", job, drop); err != nil {
			return err
		}
		return inBatches(ctx, tx, "INSERT INTO "+table+" (job, id, key, dataset, value) VALUES %s "+
			"ON CONFLICT (job, id) DO UPDATE SET dataset = excluded.dataset, value = excluded.value", "($1, $%d, $%d, $%d, $%d)", job, set)
	})
	if err != nil {
		return "", err
	}
	return version, nil
}

const batchRows = 50

// inBatches runs a statement whose %s stands for a list of rows. The job is $1, and
// each %d in row is the number of the next argument.
func inBatches(ctx context.Context, tx *sql.Tx, statement, row, job string, args []any) error {
	width := strings.Count(row, "%d")
	var text string
	for batch := range slices.Chunk(args, batchRows*width) {
		if text == "" || len(batch) < batchRows*width {
			numbers := make([]any, len(batch))
			for i := range numbers {
				numbers[i] = i + 2
			}
			text = fmt.Sprintf(statement, fmt.Sprintf(strings.Repeat(","+row, len(batch)/width)[1:], numbers...))
		}
		if _, err := tx.ExecContext(ctx, text, append([]any{job}, batch...)...); err != nil {
			return err
		}
	}
	return nil
}
