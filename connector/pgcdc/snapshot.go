package pgcdc

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/record"
)

func (s *Source) replicate(ctx context.Context) (*pgconn.PgConn, error) {
	config := s.server.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	config.RuntimeParams["wal_sender_timeout"] = "10min" // a slow sink holds the reader back
	config.RuntimeParams["row_security"] = "off"         // an error, not a snapshot with fewer rows than the changes have
	return pgconn.ConnectConfig(ctx, config)
}

// snapshot reads the tables as of one position in the log. A temporary slot finds it,
// which lies after that of the job's own slot: so no try ever drops or moves that.
func (s *Source) snapshot(ctx context.Context, w work, out extractor.Output) error {
	conn, err := s.replicate(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := conn.Exec(ctx, "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ").Close(); err != nil {
		return err
	}
	made, err := pglogrepl.CreateReplicationSlot(ctx, conn, "weir_snapshot_"+strings.ToLower(rand.Text()), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "USE_SNAPSHOT"})
	if err != nil {
		return err
	}
	at, err := pglogrepl.ParseLSN(made.ConsistentPoint)
	if err != nil {
		return err
	}
	var names []string
	for _, t := range w.Tables {
		names = append(names, t.From)
	}
	// A TRUNCATE or a rewrite would otherwise show as an empty table.
	if err := conn.Exec(ctx, "LOCK "+strings.Join(names, ", ")+" IN ACCESS SHARE MODE").Close(); err != nil {
		return err
	}
	for _, t := range w.Tables {
		if err := readTable(ctx, conn, t, out); err != nil {
			return fmt.Errorf("the table %s: %w", t.Dataset, err)
		}
	}
	return w.Until.advance(out, at)
}

func readTable(ctx context.Context, conn *pgconn.PgConn, t table, out extractor.Output) error {
	var names []string
	for _, name := range t.Columns {
		names = append(names, pgx.Identifier{name}.Sanitize())
	}
	results := conn.Exec(ctx, "SELECT "+strings.Join(names, ", ")+" FROM "+t.From)
	if !results.NextResult() {
		return results.Close()
	}
	result := results.ResultReader()
	var columns []*pglogrepl.RelationMessageColumn
	for _, f := range result.FieldDescriptions() {
		columns = append(columns, &pglogrepl.RelationMessageColumn{Name: f.Name, DataType: f.DataTypeOID, TypeModifier: f.TypeModifier})
	}
	r, err := newRows(t, columns)
	for n := int64(1); err == nil && result.NextRow(); n++ {
		err = r.emit(out, result.Values(), record.Insert, n)
	}
	if err != nil {
		return err // without reading the rest
	}
	return results.Close()
}
