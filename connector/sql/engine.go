package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir-ingest/weir/record"
)

// engine is what differs between databases in reading. An empty schema is the
// connection's default one.
type engine interface {
	quote(name string) string
	// session returns a statement that a connection needs before each use, if any.
	session(readOnly bool) string
	transient(err error) bool

	// tables lists a schema's tables and views, or returns errors.ErrUnsupported.
	tables(ctx context.Context, c *sql.Conn, schema string) ([]relation, error)
	primaryKey(ctx context.Context, c *sql.Conn, table tableName) ([]string, error)
	// describe returns the columns of a FROM clause. published is their schema in
	// earlier runs, or nil.
	describe(ctx context.Context, c *sql.Conn, from string, published *record.Schema) ([]column, error)

	// order returns the expression by which a column's values compare, and its type.
	order(col record.Field) (string, record.Type)
	// bind returns the placeholder for argument n, from 1, and the argument that
	// compares exactly with an expression from order.
	bind(n int, v record.Value) (string, any)
	// fetch wraps an expression of the type, so that the driver does not alter its values.
	fetch(expr string, t record.Type) string
	// scan streams a query's rows, which are lent to fn.
	scan(ctx context.Context, c *sql.Conn, q *query, cols []column, fn func(*row) error) error
}

// relation is an entry of the catalog.
type relation struct {
	name string
	// base is false for what repeats other tables' rows: views and partitions.
	base bool
}

func relationFields(r *relation) []any { return []any{&r.name, &r.base} }

type tableName struct {
	Schema string `json:"schema,omitempty"`
	Name   string `json:"name,omitempty"`
}

func (t tableName) in(e engine) string {
	if t.Schema == "" {
		return e.quote(t.Name)
	}
	return e.quote(t.Schema) + "." + e.quote(t.Name)
}

func doubleQuote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// joinEach formats each name, quoted, and joins the results.
func joinEach(e engine, names []string, format, separator string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = fmt.Sprintf(format, e.quote(name))
	}
	return strings.Join(parts, separator)
}

// column is a column of a result.
type column struct {
	record.Field
	// OID and Modifier are the type in PostgreSQL, of a column that describe returned.
	OID      uint32 `json:"oid,omitempty"`
	Modifier int32  `json:"modifier,omitempty"`
}

var errTypeChanged = errors.New("its type changed during the run; run the job again")

func columnOf(name string, t record.Type) column {
	t.Nullable = true
	return column{Field: record.Field{Name: name, Type: t}}
}

// query is a statement and its arguments.
type query struct {
	engine engine
	text   string
	args   []any
}

// bind adds an argument and returns its placeholder. Call it in the order of the text.
func (q *query) bind(v record.Value) string {
	placeholder, arg := q.engine.bind(len(q.args)+1, v)
	q.args = append(q.args, arg)
	return placeholder
}

// row is a row of a result.
type row struct {
	values []record.Value
	// unfit lists the values that their columns' types cannot hold. In values they
	// stand as the database spelled them.
	unfit []unfitValue
}

type unfitValue struct {
	index  int
	reason error
}

func (r *row) setUnfit(i int, text []byte, reason error) {
	if r.values[i] = record.TextValue(text); !utf8.Valid(text) {
		r.values[i] = record.BytesValue(text)
	}
	r.unfit = append(r.unfit, unfitValue{i, reason})
}

// typeName is a type as SQL spells it, taken apart: "timestamp(3) with time zone"
// has the name "timestamp with time zone" and the size 3.
type typeName struct {
	name        string // in lower case
	size, scale int
	sized       bool
}

var typeArguments = regexp.MustCompile(`\s*\(\s*(\d+)\s*(?:,\s*(-?\d+)\s*)?\)`)

func parseTypeName(text string) typeName {
	t := typeName{name: strings.ToLower(strings.TrimSpace(typeArguments.ReplaceAllString(text, "")))}
	if m := typeArguments.FindStringSubmatch(text); m != nil {
		t.size, _ = strconv.Atoi(m[1])
		t.scale, _ = strconv.Atoi(m[2])
		t.sized = true
	}
	return t
}

// decimalOrText returns the decimal type, or String if Weir has none of that size.
func decimalOrText(precision, scale int) record.Type {
	if precision < 1 || precision > record.MaxPrecision || scale < 0 || scale > precision {
		return record.Type{Kind: record.String}
	}
	return record.Type{Kind: record.Decimal, Precision: precision, Scale: scale}
}

func temporal(k record.Kind) bool { return k == record.Date || k == record.Timestamp }

// spellTime spells a timestamp as SQL does, without a zone.
func spellTime(v record.Value) string { return v.Time().Format("2006-01-02 15:04:05.999999999") }

// plain returns the value as an argument for a driver. What drivers have no exact
// type for is text.
func plain(v record.Value) any {
	switch v.Kind() {
	case record.Null:
		return nil
	case record.Bool:
		return v.Bool()
	case record.Int32, record.Int64:
		return v.Int()
	case record.Float32, record.Float64:
		return v.Float()
	case record.Bytes:
		return append([]byte{}, v.Bytes()...)
	case record.Timestamp:
		return spellTime(v)
	}
	return v.String()
}
