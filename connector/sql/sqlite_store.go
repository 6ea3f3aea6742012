package sql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/weir-ingest/weir/record"
)

func (sqlite3) grammar() grammar {
	return grammar{
		begin:         []string{"BEGIN IMMEDIATE"},
		dropTemporary: "DROP TABLE IF EXISTS temp.%s",
		update:        updateFrom,
		assign:        assignFrom,
	}
}

func (s sqlite3) layout(ctx context.Context, c *sql.Conn, table tableName) (l layout, err error) {
	schema := cmp.Or(table.Schema, "main")
	l.maxRowBytes = 900_000_000
	l.slots, err = readSlots(ctx, c, s, `
		SELECT name, type, "notnull" OR pk > 0, dflt_value IS NOT NULL OR pk > 0 AND upper(type) = 'INTEGER', FALSE
		FROM pragma_table_info(?, ?) ORDER BY cid`, table.Name, schema)
	if err != nil || len(l.slots) == 0 {
		return l, err
	}
	err = c.QueryRowContext(ctx, `
		SELECT max(instr(sql, ?) > 0), sum(type = 'trigger' OR sql LIKE 'CREATE UNIQUE %')
			+ sum((sql LIKE '%PRIMARY KEY%') + (sql LIKE '%CHECK%' OR sql LIKE '%UNIQUE%' OR sql LIKE '%REFERENCES%' OR sql LIKE '%STRICT%'))
		FROM `+s.quote(schema)+`.sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL`,
		"/* "+ownerMark+" */", table.Name).Scan(&l.owned, &l.constraints)
	return l, err
}

// sqliteLongDecimal is the type of decimals that a float would round. The TEXT in
// its name, as in that for JSON, keeps SQLite from making numbers of its values.
const sqliteLongDecimal = "DECIMAL_TEXT"

var sqliteNames = map[record.Kind]string{
	record.Null: "TEXT", record.Bool: "BOOLEAN", record.Int32: "INTEGER", record.Int64: "INTEGER",
	record.Float32: "REAL", record.Float64: "REAL", record.String: "TEXT", record.Bytes: "BLOB",
	record.Date: "DATE", record.Time: "TIME", record.Timestamp: "DATETIME", record.UUID: "UUID",
}

func (sqlite3) nativeType(t record.Type, _ int) string {
	name := cmp.Or(sqliteNames[t.Kind], "JSON_TEXT")
	switch {
	case t.Kind == record.Decimal && t.Precision <= 15:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.Kind == record.Decimal:
		return fmt.Sprintf("%s(%d,%d)", sqliteLongDecimal, t.Precision, t.Scale)
	case t.Zoned:
		name = "TIMESTAMPTZ"
	}
	if t.Nanos {
		name += "(9)"
	}
	return name
}

func (sqlite3) slot(native string) slot {
	s := slot{native: native, typ: sqliteType(native), rules: []rule{notNaN(), years(1, 9999)}}
	s.anyZone = s.typ.Kind == record.Timestamp && !s.typ.Zoned
	if (s.typ.Kind == record.Null || s.typ.Kind == record.Decimal) && native != "" && !strings.HasPrefix(native, sqliteLongDecimal) {
		s.rules = append(s.rules, refuseIf(alteredAsNumber, "SQLite would keep it as a number that differs"))
	}
	return s
}

// alteredAsNumber reports whether a column of NUMERIC affinity would change a value.
func alteredAsNumber(v record.Value) bool {
	if v.Kind() != record.Decimal && v.Kind() != record.String && v.Kind() != record.JSON {
		return false
	}
	text := v.String()
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.FormatInt(n, 10) != text
	}
	if _, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil {
		return false
	}
	return v.Kind() != record.Decimal || len(strings.Trim(strings.Replace(text, ".", "", 1), "-0")) > 15
}

func (sqlite3) create(_ context.Context, _ *sql.Conn, table, definition string) ([]string, error) {
	return []string{"CREATE TABLE " + table + " (/* " + ownerMark + " */ " + definition + ")"}, nil
}

// retype moves the values to a new column, which becomes the table's last.
func (sqlite3) retype(table, column string, _, to slot) []string {
	value := column
	if to.typ.Kind == record.Timestamp {
		value = fmt.Sprintf("iif(length(%[1]s) = 10, %[1]s || ' 00:00:00', %[1]s)", column)
	} else if strings.HasPrefix(to.native, sqliteLongDecimal) {
		value = fmt.Sprintf("iif(typeof(%[1]s) = 'real', printf('%%.15g', %[1]s), %[1]s)", column)
	}
	return []string{
		"ALTER TABLE " + table + " ADD COLUMN weir_wider " + to.native,
		"UPDATE " + table + " SET weir_wider = " + value,
		"ALTER TABLE " + table + " DROP COLUMN " + column,
		"ALTER TABLE " + table + " RENAME COLUMN weir_wider TO " + column,
	}
}

func (sqlite3) insert(ctx context.Context, c *sql.Conn, table, names string, rows iter.Seq2[[]record.Value, error]) error {
	return insertBatches(ctx, c, table, names, rows, 200, func(v record.Value) any {
		if v.Zoned() {
			return spellTime(v) + "+00:00" // unlike Z, it sorts before a fraction
		}
		return plain(v)
	})
}
