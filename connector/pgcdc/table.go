package pgcdc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/weir-ingest/weir/connector/internal/pgvalue"
	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// table is a captured table. It is plain data.
type table struct {
	OID     uint32   `json:"oid"`
	Dataset string   `json:"dataset"`
	From    string   `json:"from"` // as a FROM clause and a publication name it
	Key     []string `json:"key"`
	Columns []string `json:"columns"` // without generated ones, which are not replicated
}

// A table's identity is that of its partitions too.
const describeTable = `
WITH parts AS (
	SELECT p.* FROM pg_class p WHERE p.oid = to_regclass($1) OR p.oid IN (SELECT relid FROM pg_partition_tree(to_regclass($1)))
)
SELECT c.oid, c.relname, format(CASE c.relkind WHEN 'p' THEN '%I.%I' ELSE 'ONLY %I.%I' END, n.nspname, c.relname),
	ARRAY(SELECT a.attname FROM pg_index i, unnest(i.indkey[:i.indnkeyatts - 1]) WITH ORDINALITY k(number, place), pg_attribute a
		WHERE i.indrelid = c.oid AND i.indimmediate AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END
			AND a.attrelid = c.oid AND a.attnum = k.number ORDER BY k.place),
	ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum),
	EXISTS(SELECT FROM parts WHERE relreplident = 'n'),
	EXISTS(SELECT FROM parts WHERE reltoastrelid <> 0) AND EXISTS(SELECT FROM parts WHERE relreplident <> 'f')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass($1) AND c.relkind IN ('r', 'p')`

func describe(ctx context.Context, conn *pgx.Conn, name string, smallValues bool) (t table, err error) {
	var noIdentity, mayOmit bool
	err = conn.QueryRow(ctx, describeTable, name).Scan(&t.OID, &t.Dataset, &t.From, &t.Key, &t.Columns, &noIdentity, &mayOmit)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return t, fmt.Errorf("source.cdc.tables: there is no table %s; a name with capitals needs double quotes", name)
	case err != nil:
		return t, fmt.Errorf("the table %s: %w", name, err)
	case len(t.Key) == 0:
		return t, fmt.Errorf("the table %s needs a primary key that is not deferrable, or a REPLICA IDENTITY index", name)
	case noIdentity, mayOmit && !smallValues:
		return t, fmt.Errorf("the server would leave values out of changes to %[1]s; run ALTER TABLE %[1]s REPLICA IDENTITY FULL, "+
			"for each partition too, or set source.cdc.small.values=true if its rows stay under 2 kB", name)
	}
	return t, nil
}

// rows turns one table's rows, as text, into records.
type rows struct {
	table   table
	schema  *record.Schema
	columns []*pgvalue.Column
	key     []int
	arena   record.Arena
}

func newRows(t table, columns []*pglogrepl.RelationMessageColumn) (_ *rows, err error) {
	r := &rows{table: t}
	fields := make([]record.Field, len(columns))
	for i, c := range columns {
		r.columns = append(r.columns, pgvalue.Of(c.DataType, c.TypeModifier))
		fields[i] = record.Field{Name: c.Name, Type: r.columns[i].Type}
	}
	if r.schema, err = record.NewSchema(fields...); err == nil {
		r.schema, err = r.schema.WithDataset(t.Dataset).WithKey(t.Key, "")
	}
	if err != nil {
		return nil, fmt.Errorf("the table %s: %w; %s", t.Dataset, err, howToStartOver)
	}
	for _, name := range t.Key {
		r.key = append(r.key, r.schema.Index(name))
	}
	return r, nil
}

// emit hands on a row, in which nil is NULL, or rejects it.
func (r *rows) emit(out extractor.Output, texts [][]byte, change record.Change, position int64) (err error) {
	r.arena.Reset()
	rec := record.Record{Schema: r.schema, Values: r.arena.Values(len(texts)), Change: change, Origin: record.Origin{Source: r.table.Dataset, Position: position}}
	for i, text := range texts {
		if rec.Values[i], err = r.columns[i].DecodeText(text, &r.arena); err != nil {
			return r.reject(out, texts, rec.Origin, fmt.Errorf("%v: %w", change, record.InField(r.schema.Fields()[i].Name, err)))
		}
	}
	return out.Emit(rec)
}

func (r *rows) reject(out extractor.Output, texts [][]byte, origin record.Origin, reason error) error {
	row := map[string]string{}
	for i, text := range texts {
		if text != nil {
			row[r.schema.Fields()[i].Name] = string(text)
		}
	}
	raw, err := json.Marshal(row)
	if err != nil {
		return err
	}
	return out.Reject(format.BadRow{Origin: origin, Raw: raw, Reason: reason})
}
