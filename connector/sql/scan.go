package sql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"time"

	"github.com/weir-ingest/weir/record"
)

// describeBy returns the columns of a FROM clause as database/sql reports them.
func describeBy(ctx context.Context, c *sql.Conn, from string, typeOf func(*sql.ColumnType) record.Type) ([]column, error) {
	rows, err := c.QueryContext(ctx, "SELECT * FROM "+from+" WHERE 1 = 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	cols := make([]column, len(types))
	for i, t := range types {
		cols[i] = columnOf(t.Name(), typeOf(t))
	}
	return cols, rows.Err()
}

// decoder turns what a driver returns, which is not nil, into a value of the type.
type decoder func(t *record.Type, src any) (record.Value, error)

// cell receives one column from database/sql without a copy of its own.
type cell struct {
	row    *row
	index  int
	typ    *record.Type
	decode decoder
	buf    []byte
}

func (c *cell) Scan(src any) error {
	if src == nil {
		c.row.values[c.index] = record.Value{}
		return nil
	}
	v, err := c.decode(c.typ, src)
	if err != nil {
		c.buf = fmt.Append(c.buf[:0], src)
		if b, ok := src.([]byte); ok {
			c.buf = append(c.buf[:0], b...)
		}
		c.row.setUnfit(c.index, c.buf, err)
		return nil
	}
	// The driver's bytes are valid only during this call.
	switch v.Kind() {
	case record.String:
		v = record.TextValue(c.keep(v))
	case record.Bytes:
		v = record.BytesValue(c.keep(v))
	case record.JSON:
		v = record.JSONValue(c.keep(v))
	}
	c.row.values[c.index] = v
	return nil
}

func (c *cell) keep(v record.Value) []byte {
	c.buf = append(c.buf[:0], v.Bytes()...)
	return c.buf
}

// scanBy is engine.scan through database/sql. It prepares the query, because
// MySQL rounds floats in the results of others.
func scanBy(ctx context.Context, c *sql.Conn, q *query, cols []column, decode decoder, fn func(*row) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	statement, err := c.PrepareContext(ctx, q.text)
	if err != nil {
		return err
	}
	defer statement.Close()
	rows, err := statement.QueryContext(ctx, q.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	r := &row{values: make([]record.Value, len(cols))}
	cells := make([]any, len(cols))
	for i := range cols {
		cells[i] = &cell{row: r, index: i, typ: &cols[i].Type, decode: decode}
	}
	for rows.Next() {
		r.unfit = r.unfit[:0]
		if err := rows.Scan(cells...); err != nil {
			return err
		}
		if err := fn(r); err != nil {
			cancel() // or closing would read the rest of the result
			return err
		}
	}
	return rows.Err()
}

// fromDriver is the decoder for the types that database/sql defines.
func fromDriver(t *record.Type, src any) (record.Value, error) {
	var v record.Value
	switch src := src.(type) {
	case []byte:
		return fromText(t, src)
	case string:
		return fromText(t, record.StringValue(src).Bytes())
	case int64:
		if t.Kind == record.Bool && src&^1 == 0 {
			return record.BoolValue(src == 1), nil
		}
		if t.Kind == record.Int32 && src == int64(int32(src)) {
			return record.Int32Value(int32(src)), nil
		}
		v = record.Int64Value(src)
	case float32:
		v = record.Float32Value(src)
	case float64:
		v = record.Float64Value(src)
	case bool:
		v = record.BoolValue(src)
	case time.Time:
		v = fromTime(t, src)
	default:
		return fromText(t, fmt.Append(nil, src))
	}
	if t.Holds(v) {
		return v, nil
	}
	return record.Cast(v, &record.Type{Kind: v.Kind()}, t)
}

func fromText(t *record.Type, text []byte) (record.Value, error) {
	if t.Kind == record.Bytes {
		return record.BytesValue(text), nil
	}
	return record.Parse(t, text)
}

func fromTime(t *record.Type, src time.Time) record.Value {
	switch {
	case t.Kind == record.Time:
		hour, minute, second := src.Clock()
		return record.TimeValue(time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(src.Nanosecond()))
	case t.Zoned:
		return record.TimestampValue(src)
	}
	return record.WallClockValue(src)
}

// parseUTC reads a timestamp from a database in which no zone means UTC.
func parseUTC(t *record.Type, text []byte) (record.Value, error) {
	v, err := record.Parse(t, text)
	if err == nil {
		return v, nil
	}
	other := record.Type{Kind: record.Timestamp, Zoned: !t.Zoned, Nanos: t.Nanos}
	v, otherErr := record.Parse(&other, text)
	switch {
	case otherErr == nil && t.Zoned:
		return record.TimestampValue(v.Time()), nil
	case otherErr == nil && utcSuffix.Match(text):
		return record.WallClockValue(v.Time()), nil
	}
	return record.Value{}, err
}

var utcSuffix = regexp.MustCompile(`(?i)(z|utc|\+00(:?00)?)$`)
