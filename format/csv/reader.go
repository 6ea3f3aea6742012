package csv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

var errTotals = errors.New("the row holds the totals of the rows above it; set source.csv.totals to skip or keep")

// reader turns the rows of a file into records and rejects.
type reader struct {
	*file
	out     format.Output
	schema  *record.Schema
	columns []column
	values  []record.Value
	absent  []int // the fields that the file lacks, and that are not nullable
	offered bool  // the columns that the schema lacks have been proposed

	seen, done int64  // rows in this pass, and rows that out has had
	head       []byte // a byte-order mark and the prefix
}

func newReader(f *file, out format.Output) (*reader, error) {
	r := &reader{file: f, out: out, done: f.in.Skip, columns: make([]column, len(f.names))}
	schema, declared := cmp.Or(f.in.Schema, f.in.Declared), f.in.Declared
	names := distinctNames(f.names)
	for i, field := range matchNames(names, schema, declared) {
		name := names[i]
		if field >= 0 {
			name = schema.Fields()[field].Name
		}
		r.columns[i] = column{
			Field: record.Col(name, record.Null), set: f.set, delimiter: f.delimiter,
			declared: declared.Index(name) >= 0,
			times:    listed(f.in.Times, name),
			text:     listed(f.set.TextColumns, name) || slices.Contains(f.set.TextColumns, "*"),
			unnamed:  !f.used[i],
			// Rows that are passed over may hold decimal commas.
			expectsPoint: f.delimiter == ',' && f.in.Skip == 0,
		}
	}
	r.adopt(schema)
	for _, i := range r.absent {
		if name := schema.Fields()[i].Name; declared.Index(name) >= 0 {
			return nil, fmt.Errorf("line %d: the declared column %q is not among %q; make it nullable in source.schema, or set source.csv.header=false if the file has no header", f.headLines, name, names)
		}
	}
	return r, r.applyStyles()
}

// adopt binds the columns to a schema.
func (r *reader) adopt(schema *record.Schema) {
	r.schema, r.values, r.absent = schema, make([]record.Value, schema.Len()), nil
	present := make([]bool, schema.Len())
	for i := range r.columns {
		c := &r.columns[i]
		if c.index = schema.Index(c.Name); c.index >= 0 {
			c.Field, present[c.index] = schema.Fields()[c.index], true
		}
	}
	for i, f := range schema.Fields() {
		if !present[i] && !f.Holds(record.Value{}) {
			r.absent = append(r.absent, i)
		}
	}
}

// applyStyles hands the result of the survey to the columns.
func (r *reader) applyStyles() error {
	r.head = nil
	for i := range r.styles {
		c := &r.columns[i]
		c.style = &r.styles[i]
		if c.assumedPoint == nil || c.Kind == record.String || c.takesPoint() {
			continue
		}
		err := ambiguous("%q comes before numbers with a decimal comma%s; set source.csv.decimal to point or comma", c.assumedPoint, c.style.markClash)
		if c.stopsAt(err) {
			return record.InField(c.Name, err)
		}
	}
	return nil
}

func (r *reader) run(ctx context.Context) error {
	err := r.each(ctx, r.take)
	if !errors.Is(err, errSurvey) {
		return err
	}
	if err := r.survey(ctx); err != nil {
		return err
	}
	if err := r.applyStyles(); err != nil {
		return err
	}
	r.seen = 0
	return r.each(ctx, r.take)
}

// take hands one row to the output.
func (r *reader) take(in *row) error {
	var reason error
	if r.set.Totals != "keep" && labelledTotal(in) {
		if r.styles == nil {
			return errSurvey
		}
		if _, found := slices.BinarySearch(r.totals, in.line); found {
			if r.set.Totals == "skip" {
				return nil
			}
			reason = errTotals
		}
	}
	if r.seen++; r.seen <= r.done {
		return nil
	}
	if reason == nil {
		reason = r.check(in)
	}
	if reason == nil && !r.quick(in) {
		var err error
		if reason, err = r.convert(in); err != nil {
			return fmt.Errorf("line %d: %w", in.line, err)
		}
	}
	origin := record.Origin{Source: r.in.Name, Position: in.line}
	if reason != nil {
		return r.reject(in, origin, reason)
	}
	r.done++
	return r.out.Emit(record.Record{Schema: r.schema, Values: r.values, Origin: origin})
}

// quick fills r.values if the schema holds the row as it is.
func (r *reader) quick(in *row) bool {
	if !r.offered || len(r.absent) > 0 {
		return false
	}
	var none cell
	var unused record.Value
	noNullValues := len(r.set.NullValues) == 0
	for i := range r.columns {
		c, from, to := &r.columns[i], &none, &unused
		if i < len(in.cells) {
			from = &in.cells[i]
		}
		if c.index >= 0 {
			to = &r.values[c.index]
		}
		if noNullValues && c.quick(from, to) {
			continue
		}
		var err error
		if *to, err = c.read(from, &c.Type); err != nil {
			return false
		}
	}
	return true
}

// convert fills r.values, after proposing the schema that the row needs. It returns
// the reason to reject the row, or an error for the whole file.
func (r *reader) convert(in *row) (reason, err error) {
	fields := slices.Clone(r.schema.Fields())
	var need error // the first thing that the schema cannot hold
	for _, i := range r.absent {
		fields[i].Nullable = true
		need = record.InField(fields[i].Name, errors.New("the file lacks it"))
	}
	for i := range r.columns {
		c, from := &r.columns[i], &cell{}
		if i < len(in.cells) {
			from = &in.cells[i]
		}
		field := c.Field
		_, misfit := c.read(from, &c.Type)
		if misfit != nil && r.repeatsHeader(in) {
			return errors.New("the row repeats the header"), nil
		}
		if misfit != nil && !c.stopsAt(misfit) && !c.declared {
			field.Type, err = c.guess(from, func() []byte { return r.upcoming(i) })
			misfit = cmp.Or(err, misfit)
		}
		switch {
		case misfit == nil:
		case c.stopsAt(misfit):
			return nil, record.InField(c.Name, misfit)
		case err != nil || field.Equal(c.Type):
			return record.InField(c.Name, misfit), nil
		case need == nil:
			need = record.InField(c.Name, misfit)
		}
		if c.index >= 0 {
			fields[c.index] = field
		} else if misfit != nil || !c.unnamed {
			fields = append(fields, field)
		}
	}
	if reason, err = r.propose(fields, need); reason == nil && err == nil && !r.quick(in) {
		return need, nil
	}
	return reason, err
}

// propose offers the fields to the output. Without a need they differ from the
// schema by empty columns at most, and the row is good even if they are refused.
func (r *reader) propose(fields []record.Field, need error) (reason, err error) {
	if len(fields) > r.in.Limits.Columns {
		return nil, fmt.Errorf("the dataset would have more columns than the limit of %d (source.limits.columns)", r.in.Limits.Columns)
	}
	if r.offered = true; need == nil && len(fields) == r.schema.Len() {
		return nil, nil
	}
	proposed, err := r.schema.WithFields(fields...)
	if err != nil {
		return nil, err
	}
	switch refusal := r.out.Widen(proposed); {
	case refusal == nil:
		r.adopt(proposed)
	case r.schema == nil:
		r.offered = false
		return refusal, nil
	case need != nil:
		return fmt.Errorf("%w: %w", need, refusal), nil
	}
	return nil, nil
}

func (r *reader) reject(in *row, origin record.Origin, reason error) error {
	if r.styles == nil && r.dependsOnStyle(in) {
		return errSurvey
	}
	if r.head == nil {
		r.head = append([]byte(byteOrderMark), r.prefix(false)...)
	}
	// The mark keeps text that is decoded from being decoded again. Other text is
	// left to the encoding that will be set for it.
	prefix := r.head
	if errors.Is(reason, errTotals) {
		prefix = append([]byte(byteOrderMark), r.prefix(true)...)
	}
	if !utf8.Valid(in.raw) {
		prefix = prefix[len(byteOrderMark):]
	}
	r.done++
	return r.out.Reject(format.BadRow{Origin: origin, Raw: in.raw, Prefix: prefix, Reason: reason})
}
