package datafile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/weir-ingest/weir/connector/iceberg/internal/shape"
	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/record"
)

// File is a data file, with what is needed to read it. It is plain data.
type File struct {
	Location string `json:"location"`
	// Identity has the values of identity partitions by column id, in binary form.
	// Files that were taken over from Hive lack those columns.
	Identity map[int][]byte `json:"identity,omitempty"`
	Deletes  []Delete       `json:"deletes,omitempty"`
	// ByName says that the file's ids are not the table's, and its names are.
	ByName bool `json:"-"`
}

// Delete is a delete file. Without Equality, which has column ids, it has positions.
type Delete struct {
	Location string `json:"location"`
	Equality []int  `json:"equality,omitempty"`
}

// Reader reads files as rows of a table. It keeps the delete files that it has
// read, and is used by one goroutine.
type Reader struct {
	w     warehouse.Warehouse
	table shape.Shape
	names iceberg.NameMapping

	positions  map[string]map[string][]int64 // by delete file, then data file
	equalities map[string]*equality
}

type equality struct {
	columns []shape.Leaf
	keys    map[string]bool
}

func (e *equality) appendKey(dst []byte, row []record.Value) []byte {
	for i := range e.columns {
		dst = shape.AppendKey(dst, e.columns[i].In(row))
	}
	return dst
}

// NewReader returns a Reader. names gives ids to files that have none.
func NewReader(w warehouse.Warehouse, table shape.Shape, names iceberg.NameMapping) *Reader {
	return &Reader{w, table, names, map[string]map[string][]int64{}, map[string]*equality{}}
}

// Read calls use with each row that is not deleted, which is lent. Its
// Origin.Position is one more than its position in the file.
func (r *Reader) Read(ctx context.Context, file File, use func(record.Record) error) error {
	return r.read(ctx, file, nil, use)
}

// ReadSome is Read for a caller that looks at some leaves only. Others may be NULL.
func (r *Reader) ReadSome(ctx context.Context, file File, leaves []shape.Leaf, use func(record.Record) error) error {
	return r.read(ctx, file, append([]shape.Leaf{}, leaves...), use)
}

func (r *Reader) read(ctx context.Context, file File, only []shape.Leaf, use func(record.Record) error) error {
	deleted, err := r.Positions(ctx, file)
	if err != nil {
		return err
	}
	var tests []*equality
	for _, d := range file.Deletes {
		if d.Equality != nil {
			e, err := r.equality(ctx, d)
			if err != nil {
				return err
			}
			if tests = append(tests, e); only != nil {
				only = append(only, e.columns...)
			}
		}
	}
	var key []byte
	return r.decode(ctx, file, r.table, only, func(rec record.Record) error {
		if len(deleted) > 0 && deleted[0] == rec.Origin.Position-1 {
			deleted = deleted[1:]
			return nil
		}
		for _, e := range tests {
			if key = e.appendKey(key[:0], rec.Values); e.keys[string(key)] {
				return nil
			}
		}
		return use(rec)
	})
}

// Positions returns those that the file's position deletes name, in order.
func (r *Reader) Positions(ctx context.Context, file File) ([]int64, error) {
	var all []int64
	for _, d := range file.Deletes {
		if d.Equality == nil && r.positions[d.Location] == nil {
			rows, err := PositionDeletes()
			if err != nil {
				return nil, err
			}
			found := map[string][]int64{}
			err = r.decode(ctx, File{Location: d.Location}, rows, nil, func(rec record.Record) error {
				target := rec.Values[0].String()
				found[target] = append(found[target], rec.Values[1].Int())
				return nil
			})
			if err != nil {
				return nil, err
			}
			r.positions[d.Location] = found
		}
		all = append(all, r.positions[d.Location][file.Location]...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

func (r *Reader) equality(ctx context.Context, d Delete) (*equality, error) {
	if e := r.equalities[d.Location]; e != nil {
		return e, nil
	}
	e, leaves := &equality{keys: map[string]bool{}}, r.table.Leaves()
	for _, id := range d.Equality {
		leaf, ok := leaves[id]
		if !ok {
			return nil, fmt.Errorf("%s deletes by the column with the id %d, which the table no longer has", d.Location, id)
		}
		e.columns = append(e.columns, leaf)
	}
	err := r.decode(ctx, File{Location: d.Location}, r.table, e.columns, func(rec record.Record) error {
		e.keys[string(e.appendKey(nil, rec.Values))] = true
		return nil
	})
	if err == nil {
		r.equalities[d.Location] = e
	}
	return e, err
}

func optional(fields []record.Field) []record.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Nullable, fields[i].Fields = true, optional(fields[i].Fields)
	}
	return fields
}

// decode reads all columns if only is nil.
func (r *Reader) decode(ctx context.Context, file File, to shape.Shape, only []shape.Leaf, use func(record.Record) error) error {
	f, err := r.w.OpenLocation(ctx, file.Location)
	if err != nil {
		return err
	}
	defer f.Close()
	out := &rows{file: file, to: to, names: r.names, use: use, ids: map[string]int32{}}
	decoder := parquet.Decoder{OnFieldID: func(path []string, id int32) { out.ids[strings.Join(path, "\x00")] = id }}
	if only != nil {
		out.to.Schema, _ = record.NewSchema(optional(to.Schema.Fields())...) // as valid as the table's
		decoder.Only = func(name string) bool {
			id, ok := out.idOf([]string{name})
			return ok && slices.ContainsFunc(only, func(l shape.Leaf) bool { return l.Top == int(id) })
		}
	}
	// A row that was written must be readable, whatever limit its job had.
	limits := format.Limits{RecordBytes: 256 << 20}
	err = decoder.Decode(ctx, format.Input{Name: file.Location, Random: io.NewSectionReader(f, 0, f.Size()), Limits: limits}, out)
	if err != nil && out.refusal == nil {
		return fmt.Errorf("reading %s: %w", file.Location, err)
	}
	return out.refusal
}

// rows is the format.Output that turns a file's rows into a table's.
type rows struct {
	file    File
	to      shape.Shape
	names   iceberg.NameMapping
	ids     map[string]int32
	use     func(record.Record) error
	refusal error // from use

	mapping   *shape.Mapping
	constants []record.Value // follow the file's own values
	row       []record.Value
	arena     record.Arena
}

func (o *rows) Widen(*record.Schema) error { return nil }

func (o *rows) Reject(row format.BadRow) error {
	return fmt.Errorf("row %d: %w", row.Origin.Position, row.Reason)
}

func (o *rows) Emit(rec record.Record) error {
	if o.mapping == nil {
		if err := o.bind(rec.Schema.Type()); err != nil {
			return err
		}
	}
	if o.constants != nil {
		o.row = append(append(o.row[:0], rec.Values...), o.constants...)
		rec.Values = o.row
	}
	o.arena.Reset()
	values, err := o.mapping.Row(rec.Values, &o.arena)
	if err != nil {
		return fmt.Errorf("row %d: %w", rec.Origin.Position, err)
	}
	o.refusal = o.use(rec.With(o.to.Schema, values))
	return o.refusal
}

func (o *rows) idOf(path []string) (int32, bool) {
	if len(o.ids) == 0 {
		return mappedID(o.names, path)
	}
	id, ok := o.ids[strings.Join(path, "\x00")]
	return id, ok
}

func (o *rows) bind(from record.Type) error {
	if len(o.ids) == 0 && o.names == nil {
		return errors.New("it has no field ids, and the table has no name mapping")
	}
	if !o.file.ByName {
		from = o.to.ByID(from, o.idOf)
	}
	for _, f := range o.to.Schema.Fields() {
		id, _ := o.to.ID([]string{f.Name})
		if data := o.file.Identity[int(id)]; data != nil && !slices.ContainsFunc(from.Fields, func(g record.Field) bool { return g.Name == f.Name }) {
			from.Fields, o.constants = append(slices.Clip(from.Fields), f), append(o.constants, shape.ParseBinary(f.Type, data))
		}
	}
	o.mapping = shape.FromFile(from, o.to.Schema.Type())
	return nil
}

func mappedID(fields []iceberg.MappedField, path []string) (int32, bool) {
	i := slices.IndexFunc(fields, func(f iceberg.MappedField) bool { return slices.Contains(f.Names, path[0]) })
	switch {
	case i < 0 || fields[i].FieldID == nil:
		return 0, false
	case len(path) > 1:
		return mappedID(fields[i].Fields, path[1:])
	}
	return int32(*fields[i].FieldID), true
}
