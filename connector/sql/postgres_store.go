package sql

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir-ingest/weir/connector/internal/pgvalue"
	"github.com/weir-ingest/weir/record"
)

const (
	updateFrom = "UPDATE %[1]s AS t SET %[3]s FROM %[2]s w WHERE %[4]s"
	assignFrom = "%[1]s = w.%[1]s"
)

func (postgres) grammar() grammar {
	return grammar{
		begin:         []string{"BEGIN ISOLATION LEVEL READ COMMITTED"},
		checkDeferred: []string{"SET CONSTRAINTS ALL IMMEDIATE"},
		lockTables:    []string{"SELECT pg_advisory_xact_lock(2003134834)"}, // "weir"
		caseMatters:   true,
		maxNameBytes:  63,
		maxKeyBytes:   2400,
		dropTemporary: "DROP TABLE IF EXISTS pg_temp.%s",
		analyze:       "ANALYZE %s",
		update:        updateFrom,
		assign:        assignFrom,
	}
}

// postgresTable finds the table $2 in the schema $1. Unlike a cast to regclass,
// it sees a table that was made while this transaction waited for a lock.
const postgresTable = `(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relname = $2 AND CASE WHEN $1::text = '' THEN n.nspname = ANY (current_schemas(false)) ELSE n.nspname = $1::text END
	ORDER BY array_position(current_schemas(false), n.nspname) LIMIT 1)`

func (p postgres) layout(ctx context.Context, c *sql.Conn, table tableName) (l layout, err error) {
	l.slots, err = readSlots(ctx, c, p, `
		SELECT a.attname, CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) ELSE format_type(a.atttypid, a.atttypmod) END,
			a.attnotnull, a.atthasdef OR a.attidentity <> '', t.typtype = 'd'
		FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
		WHERE a.attrelid = `+postgresTable+` AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`, table.Schema, table.Name)
	if err != nil || len(l.slots) == 0 {
		return l, err
	}
	err = c.QueryRowContext(ctx, `
		SELECT coalesce(obj_description(r.oid, 'pg_class') = $3, false),
			(SELECT count(*) FROM pg_index WHERE indrelid = r.oid)
			+ (SELECT count(*) FROM pg_constraint WHERE conrelid = r.oid AND contype = 'c')
			+ (r.relhastriggers OR r.relrowsecurity OR r.relkind <> 'r')::int
		FROM pg_class r WHERE r.oid = `+postgresTable, table.Schema, table.Name, ownerMark).Scan(&l.owned, &l.constraints)
	return l, err
}

var postgresNames = map[record.Kind]string{
	record.Null: "text", record.Bool: "boolean", record.Int32: "integer", record.Int64: "bigint",
	record.Float32: "real", record.Float64: "double precision", record.String: "text", record.Bytes: "bytea",
	record.Date: "date", record.Time: "time without time zone", record.Timestamp: "timestamp without time zone", record.UUID: "uuid",
}

// nativeType prefers json, which keeps its text, to jsonb.
func (p postgres) nativeType(t record.Type, _ int) string {
	name, ok := postgresNames[t.Kind]
	switch {
	case t.Kind == record.Decimal:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case t.Zoned:
		return "timestamp with time zone"
	case t.Kind == record.List && t.Elem.Kind != record.Null && !t.Elem.Kind.Nested():
		return p.nativeType(*t.Elem, 0) + "[]"
	case !ok:
		return "json"
	}
	return name
}

func (p postgres) slot(native string) slot {
	if elem, ok := strings.CutSuffix(native, "[]"); ok {
		s := p.slot(elem)
		if s.typ.Nullable = true; s.typ.Kind == record.Null {
			s.typ.Kind = record.String
		}
		s.native, s.typ = native, record.Type{Kind: record.List, Elem: new(s.typ)}
		return s
	}
	t := parseTypeName(native)
	s := slot{native: native, rules: []rule{refuseIf(func(v record.Value) bool {
		return v.Kind() == record.String && bytes.IndexByte(v.Bytes(), 0) >= 0
	}, "it has a NUL character")}}
	for kind, name := range postgresNames {
		if name == t.name {
			s.typ.Kind = max(s.typ.Kind, kind)
		}
	}
	switch t.name {
	case "smallint":
		s.typ.Kind, s.rules = record.Int32, []rule{signedBits(16)}
	case "numeric":
		if s.typ = decimalOrText(t.size, t.scale); s.typ.Kind == record.String {
			s.typ, s.unchecked = record.Type{}, true
		}
	case "character", "character varying":
		if s.typ.Kind = record.String; t.sized {
			s.rules = append(s.rules, maxCharacters(t.size))
		}
	case "json", "jsonb":
		s.typ.Kind, s.unchecked = record.JSON, t.name == "jsonb"
	case "date", "time without time zone", "timestamp without time zone", "timestamp with time zone":
		if t.name == "timestamp with time zone" {
			s.typ = record.Type{Kind: record.Timestamp, Zoned: true}
		}
		if !t.sized {
			t.size = 6
		}
		s.rules = []rule{years(-4712, 294_275), fractionDigits(t.size)}
	default:
		s.unchecked = s.typ.Kind == record.Null
	}
	return s
}

func (postgres) create(_ context.Context, _ *sql.Conn, table, definition string) ([]string, error) {
	return []string{"CREATE TABLE " + table + " (" + definition + ")", "COMMENT ON TABLE " + table + " IS '" + ownerMark + "'"}, nil
}

func (postgres) retype(table, column string, from, to slot) []string {
	using := column + "::" + to.native
	if _, related := record.Widen(from.typ, to.typ); !related {
		using = column + "::text::" + to.native // there may be no direct cast
	}
	return []string{"ALTER TABLE " + table + " ALTER COLUMN " + column + " TYPE " + to.native + " USING " + using}
}

func (postgres) insert(ctx context.Context, c *sql.Conn, table, names string, rows iter.Seq2[[]record.Value, error]) error {
	r, w := io.Pipe()
	done := make(chan error)
	go func() {
		err := writeCopy(w, rows)
		w.CloseWithError(err)
		done <- err
	}()
	err := native(c, func(pg *pgconn.PgConn) error {
		_, err := pg.CopyFrom(ctx, r, "COPY "+table+" ("+names+") FROM STDIN")
		return err
	})
	r.Close()
	if rowErr := <-done; rowErr != nil && !errors.Is(rowErr, io.ErrClosedPipe) {
		return rowErr
	}
	return err
}

// writeCopy writes rows in the text format of COPY.
func writeCopy(w io.Writer, rows iter.Seq2[[]record.Value, error]) error {
	var buf, text []byte
	for values, err := range rows {
		if err != nil {
			return err
		}
		for _, v := range values {
			if v.IsNull() {
				buf = append(buf, "\\N\t"...)
				continue
			}
			text = pgvalue.AppendText(text[:0], v)
			rest := text
			for {
				i := bytes.IndexAny(rest, "\\\t\n\r")
				if i < 0 {
					break
				}
				buf, rest = append(append(buf, rest[:i]...), '\\', `\tnr`[strings.IndexByte("\\\t\n\r", rest[i])]), rest[i+1:]
			}
			buf = append(append(buf, rest...), '\t')
		}
		if buf[len(buf)-1] = '\n'; len(buf) >= 60<<10 {
			if _, err := w.Write(buf); err != nil {
				return err
			}
			buf = buf[:0]
		}
	}
	_, err := w.Write(buf)
	return err
}
