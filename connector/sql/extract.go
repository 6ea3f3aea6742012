package sql

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// rangeReader reads a span with one statement, and so as of one moment.
type rangeReader struct {
	source *Source
	span   span
	start  []byte

	out  extractor.Output
	rec  record.Record
	rows int64 // that were handed to out

	published *idSet
	knownAs   *identity // makes the ids in published; nil if there are none
	by        []string
	identity  *identity // makes the ids in recent
	recent    []uint64  // the rows that the next run will meet again
}

// Extract implements extractor.Extractor.
func (r *rangeReader) Extract(ctx context.Context, out extractor.Output) error {
	r.out = out
	if r.span.Open {
		var m mark
		if err := decodeStored(r.start, &m); err != nil {
			return err
		}
		r.span.Low, r.span.Published = m.Low, m.Published
	}
	q, cols, err := r.prepare()
	if err != nil {
		return fmt.Errorf("%v: %w", r.span.Table.tableName, err)
	}
	var stopped error // not by the database
	err = r.source.pool.with(ctx, func(c *sql.Conn) error {
		return q.engine.scan(ctx, c, q, cols, func(row *row) error {
			stopped = r.take(row)
			return stopped
		})
	})
	switch {
	case stopped != nil:
		return stopped
	case err != nil:
		return fmt.Errorf("reading %v: %w", r.span.Table.tableName, err)
	case !r.span.Open:
		return nil
	}
	next := encodeStored(&mark{r.span.Table.Cursor, r.span.NextLow, newWindow(r.by, r.recent)})
	if r.rows == 0 && bytes.Equal(next, r.start) {
		return nil
	}
	return out.Advance(next)
}

func (r *rangeReader) prepare() (*query, []column, error) {
	t, config := &r.span.Table, &r.source.config
	schema, err := t.schema()
	if err != nil {
		return nil, nil, err
	}
	r.rec.Origin.Source = t.unitKey()
	if r.rec.Schema, r.rec.Change, err = config.keyed(schema, t.Key, t.Cursor); err != nil {
		return nil, nil, err
	}
	for _, warning := range r.span.Warnings {
		r.out.Warn(warning)
	}

	if r.published, err = r.span.Published.open(); err != nil {
		return nil, nil, err
	}
	if by := r.span.Published.By; len(by) > 0 {
		var dropped string
		if r.knownAs, dropped = newIdentity(schema, by); dropped != "" {
			gone := fmt.Sprintf("the column %q is gone, by which Weir knew the %d latest rows", dropped, len(r.published.ids))
			if config.Extract == NewRows && !config.Reread {
				return nil, nil, fmt.Errorf("%s; bring it back, or set source.querybased.window.reread=true to publish them a second time", gone)
			}
			r.out.Warn(fmt.Sprintf("%v: %s, so they are read again", t.tableName, gone))
		}
	}
	if config.Extract == NewRows && len(t.Key) > 0 {
		r.by = append([]string{t.Cursor}, slices.DeleteFunc(slices.Clone(t.Key), func(name string) bool { return name == t.Cursor })...)
	} else {
		for _, col := range t.Columns {
			r.by = append(r.by, col.Name)
		}
	}
	r.identity, _ = newIdentity(schema, r.by)
	return r.query()
}

// keyed returns the schema and the kind of change of a table's records.
func (c *SourceConfig) keyed(schema *record.Schema, key []string, cursor string) (*record.Schema, record.Change, error) {
	var err error
	switch {
	case c.Extract == ChangedRows:
		schema, err = schema.WithKey(key, cursor)
		return schema, record.Update, err
	case c.Extract == Snapshot && len(c.Key) > 0:
		schema, err = schema.WithKey(key, "")
	}
	return schema, record.Insert, err
}

// query selects the span's rows. In the open range, a last column says whether
// the next run will meet the row again.
func (r *rangeReader) query() (*query, []column, error) {
	e, t := r.source.pool.engine, &r.span.Table
	q, cols, from := &query{engine: e}, t.Columns, r.source.from(t.tableName)
	var list []string
	for _, col := range cols {
		list = append(list, e.fetch(e.quote(col.Name), col.Type))
	}
	if !r.span.Open && r.span.Low == nil && r.span.High == nil {
		q.text = "SELECT " + strings.Join(list, ", ") + " FROM " + from
		return q, cols, nil
	}

	col, err := t.find("the work unit", r.span.Axis)
	if err != nil {
		return nil, nil, err
	}
	a := newAxis(e, col)
	var low, high, next record.Value
	for bound, text := range map[*record.Value]*string{&low: r.span.Low, &high: r.span.High, &next: r.span.NextLow} {
		if *bound, err = a.parse(text); err != nil {
			return nil, nil, record.InField(a.name, err)
		}
	}
	missing := t.Cursor == "" && low.IsNull()
	if r.span.Open {
		missing = r.source.config.NullCursors == ReadNullCursors
		again := "1"
		if !next.IsNull() {
			again = "CASE WHEN " + a.within(q, record.Value{}, next) + " THEN 0 ELSE 1 END"
		}
		list, cols = append(list, again), append(slices.Clip(cols), countColumn)
	}
	q.text = "SELECT " + strings.Join(list, ", ") + " FROM " + from + " WHERE " + a.within(q, low, high)
	if missing {
		q.text += " OR " + a.missing(q)
	}
	return q, cols, nil
}

func (r *rangeReader) take(row *row) error {
	values := row.values[:len(r.span.Table.Columns)]
	if r.span.Open && row.values[len(values)].Int() == 1 {
		if limit := r.source.config.WindowRows; len(r.recent) == limit {
			return fmt.Errorf("%v: more than %d rows have the greatest value of the cursor %q or none, and the watermark must remember them; "+
				"choose a finer cursor, raise source.querybased.window.max.rows, or change source.querybased.null.cursors",
				r.span.Table.tableName, limit, r.span.Axis)
		}
		r.recent = append(r.recent, r.identity.of(values))
	}
	if r.knownAs != nil && r.published.take(r.knownAs.of(values)) {
		return nil
	}
	r.rows++
	r.rec.Values, r.rec.Origin.Position = values, r.rows
	if len(row.unfit) > 0 {
		return r.source.handOver(r.rec, row.unfit, r.out)
	}
	return r.out.Emit(r.rec)
}

// handOver emits or rejects a record, by the policy for its unfit values.
func (s *Source) handOver(rec record.Record, unfit []unfitValue, out extractor.Output) error {
	for _, u := range unfit {
		field := rec.Schema.Fields()[u.index]
		if field.Kind == record.Null { // it had no value when SQLite was asked
			return fmt.Errorf("%s: %w", rec.Origin.Source, record.InField(field.Name, errTypeChanged))
		}
		if s.config.UnfitValues == RejectUnfit {
			return out.Reject(format.BadRow{
				Origin: rec.Origin,
				Raw:    rec.AppendJSON(nil),
				Prefix: encodeStored(&rejected{rec.Schema, rec.Change}),
				Reason: record.InField(field.Name, fmt.Errorf("%w; source.querybased.unfit.values=null reads such values as NULL", u.reason)),
			})
		}
		out.Warn(fmt.Sprintf("%s: column %q: a value that is not a %v was read as NULL", rec.Origin.Source, field.Name, field.Type))
		rec.Values[u.index] = record.Value{}
	}
	return out.Emit(rec)
}

// rejected is what is needed to read a rejected row again.
type rejected struct {
	Schema *record.Schema `json:"schema"`
	Change record.Change  `json:"change"`
}

// Replay implements source.Replayer. It reads the row from the reject, which may
// have been corrected, and not from the database.
func (s *Source) Replay(_ context.Context, _ string, bad format.BadRow, out extractor.Output) error {
	var was rejected
	if err := decodeStored(bad.Prefix, &was); err != nil {
		return err
	}
	var cells map[string]json.RawMessage
	if bad.Reason = json.Unmarshal(bad.Raw, &cells); bad.Reason != nil {
		return out.Reject(bad)
	}
	fields := was.Schema.Fields()
	r := row{values: make([]record.Value, len(fields))}
	for i := range fields {
		cell, ok := cells[fields[i].Name]
		if !ok {
			continue
		}
		var err error
		if r.values[i], err = record.ParseJSON(&fields[i].Type, cell); err != nil {
			r.values[i], r.unfit = record.JSONValue(cell), append(r.unfit, unfitValue{i, err})
		}
	}
	return s.handOver(record.Record{Schema: was.Schema, Values: r.values, Origin: bad.Origin, Change: was.Change}, r.unfit, out)
}
