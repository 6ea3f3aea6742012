package sql

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"time"

	"github.com/weir-ingest/weir/record"
)

// Dialect tells the Source about a database that Weir does not know. The zero
// Dialect is standard SQL.
type Dialect struct {
	// Quote quotes a name. The default uses double quotes.
	Quote func(name string) string
	// Placeholder spells parameter n, from 1. The default is "?".
	Placeholder func(n int) string
	// Type returns the type of a column, or false for the default: by its standard
	// name, else by the driver's Go type, else String.
	Type func(col *sql.ColumnType) (record.Type, bool)
	// Tables is a query of the tables' names. Only SourceConfig.Tables needs it.
	Tables string
}

// generic reads through database/sql alone.
type generic struct{ dialect Dialect }

func (g generic) quote(name string) string {
	if g.dialect.Quote != nil {
		return g.dialect.Quote(name)
	}
	return doubleQuote(name)
}

func (generic) session(bool) string  { return "" }
func (generic) transient(error) bool { return false }

func (g generic) tables(ctx context.Context, c *sql.Conn, _ string) ([]relation, error) {
	if g.dialect.Tables == "" {
		return nil, errors.ErrUnsupported
	}
	return list(ctx, c, func(r *relation) []any { r.base = true; return []any{&r.name} }, g.dialect.Tables)
}

func (generic) primaryKey(context.Context, *sql.Conn, tableName) ([]string, error) { return nil, nil }

func (g generic) describe(ctx context.Context, c *sql.Conn, from string, _ *record.Schema) ([]column, error) {
	return describeBy(ctx, c, from, func(col *sql.ColumnType) record.Type {
		if g.dialect.Type != nil {
			if t, ok := g.dialect.Type(col); ok {
				return t
			}
		}
		return standardType(col)
	})
}

var standardTypes = map[string]record.Type{
	"boolean": {Kind: record.Bool}, "bool": {Kind: record.Bool},
	"smallint": {Kind: record.Int64}, "int": {Kind: record.Int64}, "integer": {Kind: record.Int64}, "bigint": {Kind: record.Int64},
	"date": {Kind: record.Date}, "time": {Kind: record.Time},
	"timestamp": {Kind: record.Timestamp}, "datetime": {Kind: record.Timestamp}, "datetime2": {Kind: record.Timestamp},
	"timestamptz": {Kind: record.Timestamp, Zoned: true}, "timestamp with time zone": {Kind: record.Timestamp, Zoned: true},
	"blob": {Kind: record.Bytes}, "binary": {Kind: record.Bytes}, "varbinary": {Kind: record.Bytes}, "bytea": {Kind: record.Bytes},
}

func standardType(col *sql.ColumnType) record.Type {
	name := parseTypeName(col.DatabaseTypeName())
	if t, ok := standardTypes[name.name]; ok {
		return t
	}
	if name.name == "decimal" || name.name == "numeric" {
		if precision, scale, ok := col.DecimalSize(); ok {
			return decimalOrText(int(precision), int(scale))
		}
		return decimalOrText(name.size, name.scale)
	}
	switch col.ScanType() {
	case reflect.TypeFor[bool](), reflect.TypeFor[sql.NullBool]():
		return record.Type{Kind: record.Bool}
	case reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](), reflect.TypeFor[sql.NullInt64]():
		return record.Type{Kind: record.Int64}
	case reflect.TypeFor[float32](), reflect.TypeFor[float64](), reflect.TypeFor[sql.NullFloat64]():
		return record.Type{Kind: record.Float64}
	case reflect.TypeFor[time.Time](), reflect.TypeFor[sql.NullTime]():
		return record.Type{Kind: record.Timestamp, Zoned: true}
	}
	return record.Type{Kind: record.String}
}

func (g generic) order(col record.Field) (string, record.Type) { return g.quote(col.Name), col.Type }

func (g generic) bind(n int, v record.Value) (string, any) {
	arg := plain(v)
	if temporal(v.Kind()) {
		arg = v.Time()
	}
	if g.dialect.Placeholder != nil {
		return g.dialect.Placeholder(n), arg
	}
	return "?", arg
}

func (generic) fetch(expr string, _ record.Type) string { return expr }

func (generic) scan(ctx context.Context, c *sql.Conn, q *query, cols []column, fn func(*row) error) error {
	return scanBy(ctx, c, q, cols, fromDriver, fn)
}
