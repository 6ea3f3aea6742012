package sql

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
)

// markerTable has a row for each job and branch that writes to a schema.
const markerTable = "weir_commits"

func (s *Sink) markers() tableName { return tableName{s.config.Schema, markerTable} }

// Marker implements publisher.Marked.
func (s *Sink) Marker(ctx context.Context, sink string) (marker string, err error) {
	err = s.pool.with(ctx, func(c *sql.Conn) error {
		l, err := s.store.layout(ctx, c, s.markers())
		if err != nil || len(l.slots) == 0 {
			return err
		}
		q := &query{engine: s.store}
		q.text = "SELECT commit_id FROM " + s.markers().in(s.store) + " WHERE sink = " + q.bind(record.StringValue(sink))
		return s.store.scan(ctx, c, q, []column{columnOf("", record.Type{Kind: record.String})}, func(r *row) error {
			marker = r.values[0].String()
			return nil
		})
	})
	return marker, err
}

func (s *Sink) createMarkers(ctx context.Context, c *sql.Conn) error {
	schema := record.MustSchema(record.Col("sink", record.String), record.Col("commit_id", record.String))
	d := design{store: s.store, table: s.markers(), schema: schema, key: []string{"sink"}}
	if err := d.build(ctx, c); err != nil {
		return fmt.Errorf("%v: %w", d.table, err)
	}
	return nil
}

// moveMarker is the compare-and-swap. It locks the marker's row until the
// transaction ends, so a second publisher of the commit waits and then fails.
func (s *Sink) moveMarker(ctx context.Context, c *sql.Conn, commit publisher.Commit) error {
	table := s.markers().in(s.store)
	p := func(n int) string {
		placeholder, _ := s.store.bind(n, record.Value{})
		return placeholder
	}
	statement, args := fmt.Sprintf("INSERT INTO %s (commit_id, sink) VALUES (%s, %s)", table, p(1), p(2)), []any{commit.ID, commit.Sink}
	if commit.Previous != "" {
		statement = fmt.Sprintf("UPDATE %s SET commit_id = %s WHERE sink = %s AND commit_id = %s", table, p(1), p(2), p(3))
		args = append(args, commit.Previous)
	}
	result, err := c.ExecContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	n, err := result.RowsAffected()
	if err == nil && n != 1 {
		return fmt.Errorf("%w: it is not %q", publisher.ErrMarker, commit.Previous)
	}
	return err
}
