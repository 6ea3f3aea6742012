package sql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/weir-ingest/weir/record"
)

// sqlite3 is the engine for SQLite, in which any column can hold any value.
type sqlite3 struct{}

func sqliteAt(address string) Database {
	path, params, _ := strings.Cut(address, "?")
	if path == "" {
		return Database{err: errors.New("the database's URL has no path after sqlite: to name its file")}
	}
	return Database{engine: sqlite3{}, name: "sqlite:" + path, open: func(readOnly bool) (*sql.DB, error) {
		mode := "ro"
		_, err := os.Stat(path)
		if !readOnly {
			mode, err = "rwc", os.MkdirAll(filepath.Dir(path), 0o777)
		}
		if err != nil {
			return nil, err
		}
		escaped := (&url.URL{Path: path}).EscapedPath()
		return sql.Open("sqlite", "file:"+escaped+"?"+params+"&mode="+mode+"&_busy_timeout=60000")
	}}
}

// quote uses backquotes: SQLite takes an unknown name in double quotes for text.
func (sqlite3) quote(name string) string { return mariaDB{}.quote(name) }
func (sqlite3) session(bool) string      { return "" }

func (sqlite3) transient(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && (e.Code()&0xff == lib.SQLITE_BUSY || e.Code()&0xff == lib.SQLITE_LOCKED)
}

func (sqlite3) tables(ctx context.Context, c *sql.Conn, schema string) ([]relation, error) {
	return list(ctx, c, relationFields, `SELECT name, type = 'table' FROM pragma_table_list
		WHERE schema = ? AND name NOT GLOB 'sqlite_*' ORDER BY 1`, cmp.Or(schema, "main"))
}

func (sqlite3) primaryKey(ctx context.Context, c *sql.Conn, table tableName) ([]string, error) {
	return listOf[string](ctx, c, `SELECT name FROM pragma_table_info(?, ?) WHERE pk > 0 ORDER BY pk`, table.Name, cmp.Or(table.Schema, "main"))
}

var sqliteKinds = map[string]record.Kind{
	"boolean": record.Bool, "bool": record.Bool, "uuid": record.UUID, "json_text": record.JSON,
	"date": record.Date, "time": record.Time, "datetime": record.Timestamp, "timestamp": record.Timestamp,
	"timestamptz": record.Timestamp, "timestamp with time zone": record.Timestamp, "timestamp without time zone": record.Timestamp,
}

// sqliteType reads a declared type: by its name if that is a usual one, else by
// SQLite's rules of affinity. Null means that it says nothing.
func sqliteType(declared string) record.Type {
	t := parseTypeName(declared)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(t.name, part) })
	}
	kind, known := sqliteKinds[t.name]
	switch {
	case known:
	case t.sized && (t.name == "decimal" || t.name == "numeric" || t.name == "decimal_text"):
		return decimalOrText(t.size, t.scale)
	case has("int"):
		kind = record.Int64
	case has("char", "clob", "text"):
		kind = record.String
	case has("blob"):
		kind = record.Bytes
	case has("real", "floa", "doub"): //nolint:misspell // as in SQLite's rule
		kind = record.Float64
	}
	return record.Type{Kind: kind, Zoned: known && has("tz", "with time"), Nanos: known && t.size > 6}
}

// What a column's values can show, as bits.
const (
	hasInteger = 1 << iota
	hasLargeInteger
	hasReal
	hasBlob
	hasText
	hasClock
	hasZone
	hasNanos
)

// probe sums up a column's values in those bits.
var probe = fmt.Sprintf(`CASE typeof(%%[1]s) WHEN 'integer' THEN iif(%%[1]s BETWEEN -(1<<53) AND 1<<53, %d, %d)
	WHEN 'real' THEN %d WHEN 'blob' THEN %d
	WHEN 'text' THEN %d + %d * (substr(%%[1]s, 11) GLOB '*[1-9]*')
		+ %d * (substr(%%[1]s, 12) GLOB '*[-+Zz]*') + %d * (%%[1]s GLOB '*.[0-9][0-9][0-9][0-9][0-9][0-9][0-9]*') ELSE 0 END`,
	hasInteger, hasLargeInteger, hasReal, hasBlob, hasText, hasClock, hasZone, hasNanos)

// describe looks at the values of columns whose declared type does not settle
// what they hold: expressions, plain NUMERIC, dates and times.
func (s sqlite3) describe(ctx context.Context, c *sql.Conn, from string, published *record.Schema) ([]column, error) {
	cols, err := describeBy(ctx, c, from, func(col *sql.ColumnType) record.Type { return sqliteType(col.DatabaseTypeName()) })
	if err != nil {
		return nil, err
	}
	var open []*column
	var probes []string
	for i, col := range cols {
		if col.Kind == record.Null || temporal(col.Kind) {
			open, probes = append(open, &cols[i]), append(probes, fmt.Sprintf("group_concat(DISTINCT "+probe+")", s.quote(col.Name)))
		}
	}
	if len(open) == 0 {
		return cols, nil
	}
	found, into := make([]sql.NullString, len(open)), make([]any, len(open))
	for i := range found {
		into[i] = &found[i]
	}
	if err := c.QueryRowContext(ctx, "SELECT "+strings.Join(probes, ", ")+" FROM "+from).Scan(into...); err != nil {
		return nil, err
	}
	for i, col := range open {
		bits := 0
		for number := range strings.SplitSeq(found[i].String, ",") {
			n, _ := strconv.Atoi(number)
			bits |= n
		}
		var before record.Type
		if j := published.Index(col.Name); j >= 0 {
			before = published.Fields()[j].Type
		}
		*col = columnOf(col.Name, probedType(col.Type, before, bits))
	}
	return cols, nil
}

func probedType(declared, before record.Type, bits int) record.Type {
	switch {
	case bits == 0 && before.Kind != record.Null:
		return before
	case bits == 0:
		return declared
	case temporal(declared.Kind) && (bits&hasText != 0 || temporal(before.Kind)):
		if declared.Kind == record.Date && bits&hasClock == 0 && before.Kind != record.Timestamp {
			return declared
		}
		zoned := declared.Zoned || bits&hasZone != 0
		if temporal(before.Kind) {
			zoned = before.Zoned
		}
		return record.Type{Kind: record.Timestamp, Zoned: zoned, Nanos: declared.Nanos || bits&hasNanos != 0}
	case bits&hasBlob != 0:
		return record.Type{Kind: record.Bytes}
	case bits&hasText != 0, bits&hasReal != 0 && bits&hasLargeInteger != 0:
		return record.Type{Kind: record.String}
	case bits&hasReal != 0:
		return record.Type{Kind: record.Float64}
	}
	return record.Type{Kind: record.Int64, Small: bits&hasLargeInteger == 0}
}

// order compares times by their meaning, since one column may spell them in several
// ways. Its precision is coarse, which only makes more rows tie.
func (s sqlite3) order(col record.Field) (string, record.Type) {
	name := s.quote(col.Name)
	switch col.Kind {
	case record.Date:
		return "date(" + name + ")", col.Type
	case record.Timestamp:
		return "strftime('%Y-%m-%d %H:%M:%f', " + name + ")", record.Type{Kind: record.Timestamp}
	case record.Decimal:
		return "CAST(" + name + " AS REAL)", record.Type{Kind: record.Float64}
	}
	return name, record.Type{Kind: col.Kind}
}

func (sqlite3) bind(_ int, v record.Value) (string, any) {
	if v.Kind() == record.Timestamp {
		return "?", v.Time().Format("2006-01-02 15:04:05.000")
	}
	return "?", plain(v)
}

// fetch hides the declared type, by which the driver would parse times.
func (sqlite3) fetch(expr string, _ record.Type) string { return "+" + expr }

func (sqlite3) scan(ctx context.Context, c *sql.Conn, q *query, cols []column, fn func(*row) error) error {
	return scanBy(ctx, c, q, cols, fromSQLite, fn)
}

func fromSQLite(t *record.Type, src any) (record.Value, error) {
	switch src := src.(type) {
	case string:
		if t.Kind == record.Timestamp {
			return parseUTC(t, []byte(src))
		}
		if t.Kind == record.Date && len(src) > len("2006-01-02") {
			v, err := parseUTC(&record.Type{Kind: record.Timestamp}, []byte(src))
			if err != nil {
				return v, err
			}
			return record.Convert(v, &record.Type{Kind: record.Timestamp}, t)
		}
	case float64:
		// SQLite keeps a decimal as a float, of which it promises 15 digits.
		if v, err := fromDriver(t, src); err == nil || t.Kind != record.Decimal {
			return v, err
		}
		return record.Parse(t, strconv.AppendFloat(nil, src, 'g', 15, 64))
	}
	return fromDriver(t, src)
}
