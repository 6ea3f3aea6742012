package produce

import (
	"bytes"
	"context"
	"fmt"

	"github.com/weir-ingest/weir/connector/kafka/internal/registry"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/record"
)

// binding encodes the records of one schema. Each message is lent until the next.
type binding struct {
	topic     string
	schema    *record.Schema
	value     func(record.Record) ([]byte, error)
	keyAt     []int
	keyType   record.Type // a struct of the key's columns
	keyValues []record.Value
	keyText   []byte
}

func (e *Encoder) bind(ctx context.Context, dataset string, schema *record.Schema) (b *binding, err error) {
	b = &binding{topic: e.Topic(dataset), schema: schema, keyType: record.Type{Kind: record.Struct}, keyText: []byte{}}
	for _, name := range e.Key(schema) {
		i, err := schema.Find(name)
		if err != nil {
			return nil, fmt.Errorf("writer.kafka.keyField: %w", err)
		}
		b.keyAt, b.keyType.Fields = append(b.keyAt, i), append(b.keyType.Fields, schema.Fields()[i])
	}
	switch e.format {
	case "avro":
		b.value, err = e.avroValues(ctx, b.topic, schema)
	case "bytes":
		b.value, err = plainValues(schema)
	default:
		b.value, err = jsonValues(schema)
	}
	return b, err
}

func plainValues(schema *record.Schema) (func(record.Record) ([]byte, error), error) {
	i := schema.Index("value")
	if i < 0 || schema.Fields()[i].Kind != record.Bytes && schema.Fields()[i].Kind != record.String {
		return nil, fmt.Errorf("writer.output.format=bytes needs a column named value, of bytes or text; the records have %v", schema)
	}
	return func(rec record.Record) ([]byte, error) {
		v := rec.Values[i]
		if len(v.Bytes()) == 0 && !v.IsNull() {
			return []byte{}, nil // nil is a tombstone
		}
		return v.Bytes(), nil
	}, nil
}

func (e *Encoder) avroValues(ctx context.Context, topic string, schema *record.Schema) (func(record.Record) ([]byte, error), error) {
	text, err := avro.FormatSchema(schema)
	if err != nil {
		return nil, err
	}
	buf := []byte{}
	if e.registry != nil {
		id, err := e.registry.Register(ctx, topic+"-value", text)
		if err != nil {
			return nil, err
		}
		buf = registry.AppendFrame(buf, id)
	}
	frame := len(buf)
	return func(rec record.Record) (_ []byte, err error) {
		buf, err = avro.AppendRow(buf[:frame], rec)
		return buf, err
	}, nil
}

func jsonValues(schema *record.Schema) (func(record.Record) ([]byte, error), error) {
	var buf bytes.Buffer
	w, err := json.Encoder{}.NewWriter(&buf, schema)
	if err != nil {
		return nil, err
	}
	lines := w.(format.Buffering)
	return func(rec record.Record) ([]byte, error) {
		buf.Reset()
		if err := w.Write(rec); err != nil {
			return nil, err
		}
		err := lines.Flush()
		return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
	}, nil
}

func (b *binding) encode(rec record.Record) (m Message, err error) {
	m = Message{Topic: b.topic, Key: b.key(rec)}
	if rec.Change != record.Delete {
		m.Value, err = b.value(rec)
	}
	return m, err
}

// key returns nil for no key, which is not an empty key.
func (b *binding) key(rec record.Record) []byte {
	b.keyValues = b.keyValues[:0]
	for _, i := range b.keyAt {
		b.keyValues = append(b.keyValues, rec.Values[i])
	}
	switch vs := b.keyValues; {
	case len(vs) == 0, len(vs) == 1 && vs[0].IsNull():
		return nil
	case len(vs) > 1, vs[0].Kind().Nested():
		b.keyText = b.keyType.AppendJSON(b.keyText[:0], record.StructValue(vs...))
	case vs[0].Kind() == record.Bytes:
		b.keyText = append(b.keyText[:0], vs[0].Bytes()...)
	default:
		b.keyText, _ = vs[0].AppendText(b.keyText[:0]) // it never fails
	}
	return b.keyText
}
