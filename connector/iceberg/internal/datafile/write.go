// Package datafile writes and reads a table's Parquet files.
package datafile

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/apache/iceberg-go"

	"github.com/weir-ingest/weir/connector/iceberg/internal/layout"
	"github.com/weir-ingest/weir/connector/iceberg/internal/shape"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/internal/partition"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

// boundBytes is where the bounds of strings and bytes are cut.
const boundBytes = 64

// Stats is what a manifest says of a file. It is plain data.
type Stats struct {
	Partition layout.Tuple `json:"partition,omitempty"`
	Offsets   []int64      `json:"offsets,omitempty"`
	Columns   []Column     `json:"columns,omitempty"`
}

// Column describes a leaf in a file.
type Column struct {
	ID     int    `json:"id"`
	Bytes  int64  `json:"bytes"`
	Values int64  `json:"values"`
	Nulls  int64  `json:"nulls,omitempty"`
	NaNs   *int64 `json:"nans,omitempty"`
	Lower  []byte `json:"lower"`
	Upper  []byte `json:"upper"`
}

// Config says which files to write.
type Config struct {
	// Files needs no Scheme, Encoder or Schema.
	Files   partition.Config
	Encoder parquet.Encoder
	Shape   shape.Shape
	Layout  *layout.Layout
	// Folder is the name of the folder to write under, and Base is part of each file's name.
	Folder, Base string
	// WholeBounds keeps the bounds of strings uncut.
	WholeBounds bool
}

// NewWriter returns a writer whose staged files have Stats, in JSON, as their Extra.
func NewWriter(ctx context.Context, c Config) (*partition.Writer, error) {
	if err := c.Shape.Writable(); err != nil {
		return nil, err
	}
	c.Encoder.FieldID = c.Shape.ID
	c.Files.Scheme, c.Files.Encoder, c.Files.Schema = &scheme{c, c.Shape.Leaves()}, c.Encoder, c.Shape.Schema
	return partition.NewWriter(ctx, c.Files)
}

type scheme struct {
	Config
	leaves map[int]shape.Leaf
}

func (s *scheme) AppendKey(dst []byte, rec record.Record) ([]byte, error) {
	return s.Layout.AppendKey(dst, rec.Values), nil
}

func (s *scheme) Partition(rec record.Record) (partition.Partition, error) {
	tuple, folders := s.Layout.Partition(rec.Values)
	return partition.Partition{
		Name: func(n int) string { return fmt.Sprintf("%s/%spart-%s-%05d.parquet", s.Folder, folders, s.Base, n) },
		Extra: func(closed format.Writer) ([]byte, error) {
			return json.Marshal(s.stats(tuple, closed.(*parquet.Writer).Metrics()))
		},
	}, s.Layout.Check(rec.Values)
}

func (s *scheme) stats(tuple layout.Tuple, m parquet.Metrics) Stats {
	stats := Stats{Partition: tuple, Offsets: m.RowGroups}
	for _, c := range m.Columns {
		leaf, ok := s.leaves[int(c.FieldID)]
		if !ok {
			continue
		}
		column := Column{ID: int(c.FieldID), Bytes: c.Bytes, Values: c.Values, Nulls: c.Nulls}
		kind := leaf.Type.Kind
		if kind == record.Float32 || kind == record.Float64 {
			column.NaNs = &c.NaNs
		}
		if !c.Min.IsNull() {
			column.Lower, column.Upper = shape.AppendBinary([]byte{}, c.Min), shape.AppendBinary([]byte{}, c.Max)
		}
		if (kind == record.String || kind == record.Bytes) && !s.WholeBounds {
			column.Lower, column.Upper = cut(column.Lower, kind), cutUpwards(column.Upper, kind)
		}
		stats.Columns = append(stats.Columns, column)
	}
	return stats
}

// cut returns a short value that is at most data.
func cut(data []byte, kind record.Kind) []byte {
	end := min(len(data), boundBytes)
	for kind == record.String && end < len(data) && !utf8.RuneStart(data[end]) {
		end--
	}
	return data[:end]
}

// cutUpwards returns a short value that is at least data, or nil.
func cutUpwards(data []byte, kind record.Kind) []byte {
	if len(data) <= boundBytes {
		return data
	}
	for short := slices.Clone(cut(data, kind)); len(short) > 0; {
		end := len(short) - 1
		if kind == record.String {
			last, size := utf8.DecodeLastRune(short)
			if end = len(short) - size; utf8.ValidRune(last + 1) {
				return utf8.AppendRune(short[:end], last+1)
			}
		} else if short[end]++; short[end] != 0 {
			return short
		}
		short = short[:end]
	}
	return nil
}

// Describe begins the manifest's entry for a staged file that is at location.
func (s Stats) Describe(file state.Staged, location string, content iceberg.ManifestEntryContent, spec iceberg.PartitionSpec, partition map[int]any) (*iceberg.DataFileBuilder, error) {
	b, err := iceberg.NewDataFileBuilder(spec, content, location, iceberg.ParquetFile, partition, nil, nil, file.Records, file.File.Size)
	if err != nil {
		return nil, err
	}
	sizes, values, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for _, c := range s.Columns {
		sizes[c.ID], values[c.ID], nulls[c.ID] = c.Bytes, c.Values, c.Nulls
		if c.NaNs != nil {
			nans[c.ID] = *c.NaNs
		}
		if c.Lower != nil {
			lower[c.ID] = c.Lower
		}
		if c.Upper != nil {
			upper[c.ID] = c.Upper
		}
	}
	return b.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).NaNValueCounts(nans).
		LowerBoundValues(lower).UpperBoundValues(upper).SplitOffsets(s.Offsets), nil
}

// PathFieldID is the id of the column of a position delete that names its data file.
const PathFieldID = 2147483546

// PositionDeletes returns the shape of a file of position deletes.
func PositionDeletes() (shape.Shape, error) {
	return shape.Of(iceberg.NewSchema(0,
		iceberg.NestedField{ID: PathFieldID, Name: "file_path", Type: iceberg.PrimitiveTypes.String, Required: true},
		iceberg.NestedField{ID: PathFieldID - 1, Name: "pos", Type: iceberg.PrimitiveTypes.Int64, Required: true}))
}
