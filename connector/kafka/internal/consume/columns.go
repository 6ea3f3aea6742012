package consume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/record"
)

// column is a part of a message, besides its value, that can be a column.
type column uint8

const (
	textKey column = iota
	headers
	partition
	offset
	timestamp
	binaryKey
)

func chooseColumns(names []string, binary bool) ([]column, []record.Field, error) {
	header := record.Type{Kind: record.Struct, Fields: []record.Field{
		{Name: "key", Type: record.Type{Kind: record.String}}, record.Col("value", record.Bytes),
	}}
	all := []record.Field{
		textKey:   record.Col("key", record.String),
		headers:   {Name: "headers", Type: record.Type{Kind: record.List, Elem: &header, Nullable: true}},
		partition: record.Col("partition", record.Int32),
		offset:    record.Col("offset", record.Int64),
		timestamp: record.Col("timestamp", record.Timestamp),
	}
	var columns []column
	var fields []record.Field
	for _, name := range names {
		i := slices.IndexFunc(all, func(f record.Field) bool { return strings.EqualFold(f.Name, name) })
		if i < 0 {
			return nil, nil, fmt.Errorf("kafka.columns: %q is not one of key, headers, partition, offset and timestamp", name)
		}
		c, f := column(i), all[i]
		if c == textKey && binary {
			c, f.Kind = binaryKey, record.Bytes
		}
		if f.Name = "kafka_" + f.Name; !slices.Contains(columns, c) {
			columns, fields = append(columns, c), append(fields, f)
		}
	}
	return columns, fields, nil
}

func (c column) of(m *Message, arena *record.Arena) record.Value {
	switch {
	case c == textKey && m.Key != nil:
		return record.TextValue(m.Key)
	case c == binaryKey && m.Key != nil:
		return record.BytesValue(m.Key)
	case c == partition:
		return record.Int32Value(m.Partition)
	case c == offset:
		return record.Int64Value(m.Offset)
	case c == timestamp && m.Millis != -1: // Kafka's "none"
		return record.MicrosValue(m.Millis*1000, true)
	case c == headers:
		list := arena.Values(len(m.Headers))
		for i, h := range m.Headers {
			pair := arena.Values(2)
			if pair[0] = record.StringValue(h.Key); h.Value != nil {
				pair[1] = record.BytesValue(h.Value)
			}
			list[i] = record.StructValue(pair...)
		}
		return record.ListValue(list...)
	}
	return record.Value{}
}

// withColumns returns the schema of records whose values have the given one. The
// columns come first, so that they keep their place when that schema widens.
func (s *settings) withColumns(value *record.Schema) (*record.Schema, error) {
	if len(s.fields) == 0 {
		return value, nil
	}
	schema, err := record.NewSchema(slices.Concat(s.fields, value.Fields())...)
	if err != nil {
		return nil, fmt.Errorf("%w; leave it out of kafka.columns", err)
	}
	return schema, nil
}

// withoutColumns is the inverse of withColumns, for a dataset's schema or nil.
func (s *settings) withoutColumns(dataset *record.Schema) (*record.Schema, error) {
	if len(s.fields) == 0 || dataset == nil {
		return dataset, nil
	}
	return record.NewSchema(slices.DeleteFunc(slices.Clone(dataset.Fields()), func(f record.Field) bool {
		return slices.ContainsFunc(s.fields, func(c record.Field) bool { return c.Name == f.Name })
	})...)
}
