package text

import (
	"cmp"
	"context"
	"io"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// WholeFile is the format.Decoder that makes one record of an input, an empty one
// too, with its bytes unchanged.
type WholeFile struct {
	Column     string `key:"source.bytes.column" doc:"The name of the column that holds the bytes of each file; content by default."`
	NameColumn string `key:"source.bytes.name.column" doc:"A column to add for the name of each file; none by default."`
}

// Decode implements format.Decoder. An input larger than Limits.RecordBytes is an error.
func (d WholeFile) Decode(ctx context.Context, in format.Input, out format.Output) error {
	fields := []record.Field{record.Col(cmp.Or(d.Column, "content"), record.Bytes)}
	if d.NameColumn != "" {
		fields = append(fields, record.Col(d.NameColumn, record.String))
	}
	schema, err := schemaOf(in, fields...)
	if err = cmp.Or(err, ctx.Err()); err != nil || in.Skip > 0 {
		return err
	}
	limit := in.Limits.OrDefault().RecordBytes
	if in.Random != nil && in.Random.Size() > int64(limit) {
		return tooLarge("file", limit)
	}
	src, err := in.Open()
	if err != nil {
		return err
	}
	content, err := io.ReadAll(io.LimitReader(src, int64(limit)+1))
	if err != nil {
		return err
	}
	if len(content) > limit {
		return tooLarge("file", limit)
	}
	values := []record.Value{record.BytesValue(content), record.StringValue(in.Name)}
	return out.Emit(record.Record{Schema: schema, Values: values[:len(fields)], Origin: record.Origin{Source: in.Name, Position: 1}})
}
