package consume

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/weir-ingest/weir/connector/kafka/internal/registry"
	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/avro"
	jsonformat "github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/internal/checked"
	"github.com/weir-ingest/weir/record"
)

// decoder turns the messages of one partition into records and rejects. It is the
// format.Output of their values, and adds the other columns.
type decoder struct {
	*Source
	ctx     context.Context
	name    string
	out     extractor.Output
	emitter checked.Emitter
	value   func([]byte) error // emits or rejects
	keyed   bool
	outErr  error

	message *Message
	rec     record.Record // of its value
	arena   record.Arena
	last    *record.Schema                    // of values
	whole   map[*record.Schema]*record.Schema // by the schema of values
	json    format.Input
	text    bytes.Reader
	unknown map[uint32]error // ids that lead to no schema
}

func (s *Source) newDecoder(ctx context.Context, name string, out extractor.Output) (d *decoder, err error) {
	c := s.config
	d = &decoder{Source: s, ctx: ctx, name: name, out: out, emitter: checked.To(out), whole: map[*record.Schema]*record.Schema{}, unknown: map[uint32]error{}}
	d.keyed = slices.Contains(c.columns, textKey) || slices.Contains(c.columns, binaryKey)
	if d.last, err = c.withoutColumns(out.Schema()); err != nil {
		return nil, err
	}
	switch {
	case c.Format == "json":
		d.value, d.json = d.decodeJSON, format.Input{Name: name, Schema: d.last, Declared: c.declared(), Times: c.Times, Limits: c.limits}
		d.json.Open = func() (io.Reader, error) { d.text.Reset(d.message.Value); return &d.text, nil }
	case c.registry != nil:
		d.value = d.decodeFramed
	case c.Format == "avro":
		d.value, d.last = func(b []byte) error { return d.decodeAvro(c.rows, b) }, c.rows.Schema()
	case c.Format == "text":
		d.value, d.last = d.decodeText, record.MustSchema(record.Col("value", record.String))
	default:
		d.value, d.last = func(b []byte) error { return d.emitOne(record.BytesValue(b)) }, record.MustSchema(record.Col("value", record.Bytes))
	}
	return d, nil
}

var (
	errTombstone = errors.New("the message is a tombstone, and there is no key to delete; add key to kafka.columns, or set kafka.tombstones.skip=true")
	errBinaryKey = errors.New("the key is not UTF-8 text; set kafka.key.binary=true")
	errNotText   = errors.New("the value is not UTF-8 text; set source.format=bytes")
	errNoFrame   = errors.New("the value does not start with a zero byte and a schema id; without a registry, give the schema in source.schema")
)

func (d *decoder) decode(m *Message) error {
	d.message = m
	d.arena.Reset()
	switch {
	case m.Value == nil && d.config.SkipTombstones:
		d.out.Warn("a tombstone was left out")
		return nil
	case d.keyed && !d.config.BinaryKey && !utf8.Valid(m.Key):
		return d.reject(errBinaryKey)
	case m.Value != nil:
		return d.value(m.Value)
	case !d.keyed || m.Key == nil:
		return d.reject(errTombstone)
	}
	return d.Emit(record.Record{Schema: d.last, Values: d.arena.Values(d.last.Len()), Change: record.Delete})
}

func (d *decoder) decodeJSON([]byte) error {
	err := jsonformat.Decoder{Layout: jsonformat.Single}.Decode(d.ctx, d.json, d)
	if err == nil || d.outErr != nil || d.ctx.Err() != nil {
		return err
	}
	return d.reject(err) // what breaks a file breaks only this message
}

func (d *decoder) decodeText(value []byte) error {
	if !utf8.Valid(value) {
		return d.reject(errNotText)
	}
	return d.emitOne(record.TextValue(value))
}

func (d *decoder) emitOne(v record.Value) error {
	values := d.arena.Values(1)
	values[0] = v
	return d.Emit(record.Record{Schema: d.last, Values: values})
}

func (d *decoder) decodeAvro(rows *avro.RowDecoder, row []byte) error {
	var err error
	if d.rec, err = rows.Decode(row, &d.arena); err != nil {
		return d.reject(err)
	}
	return d.EmitChecked(&d.rec)
}

func (d *decoder) decodeFramed(value []byte) error {
	id, row, ok := registry.CutFrame(value)
	if !ok {
		return d.reject(errNoFrame)
	}
	if rows, ok := d.schemas.Load(id); ok {
		return d.decodeAvro(rows.(*avro.RowDecoder), row)
	}
	if reason := d.unknown[id]; reason != nil {
		return d.reject(reason)
	}
	text, err := d.config.registry.Schema(d.ctx, id)
	if err != nil && !errors.Is(err, registry.ErrNoSchema) {
		return err // the message is not to blame
	}
	var rows *avro.RowDecoder
	if err == nil {
		rows, err = avro.NewRowDecoder(text, d.config.limits)
	}
	if err != nil {
		d.unknown[id] = fmt.Errorf("schema %d: %w", id, err)
	} else {
		d.schemas.LoadOrStore(id, rows)
	}
	return d.decodeFramed(value)
}

// EmitChecked implements checked.Output.
func (d *decoder) EmitChecked(rec *record.Record) error {
	if len(d.config.columns) > 0 {
		return d.Emit(*rec)
	}
	d.last, rec.Origin.Source, rec.Origin.Position = rec.Schema, d.name, d.message.Offset
	d.outErr = d.emitter.Emit(rec)
	return d.outErr
}

// Emit implements format.Output.
func (d *decoder) Emit(rec record.Record) error {
	d.last, rec.Origin = rec.Schema, record.Origin{Source: d.name, Position: d.message.Offset}
	if columns := d.config.columns; len(columns) > 0 {
		whole, ok := d.whole[rec.Schema]
		if !ok {
			var err error
			if whole, err = d.config.withColumns(rec.Schema); err != nil {
				return d.reject(err)
			}
			d.whole[rec.Schema] = whole
		}
		values := d.arena.Values(whole.Len())
		for i, c := range columns {
			values[i] = c.of(d.message, &d.arena)
		}
		copy(values[len(columns):], rec.Values)
		rec.Schema, rec.Values = whole, values
	}
	d.outErr = d.out.Emit(rec)
	return d.outErr
}

// Widen implements format.Output.
func (d *decoder) Widen(proposed *record.Schema) error {
	whole, err := d.config.withColumns(proposed)
	if err == nil {
		err = d.out.Widen(whole)
	}
	if err == nil {
		d.json.Schema = proposed
	}
	return err
}

// Reject implements format.Output.
func (d *decoder) Reject(row format.BadRow) error { return d.reject(row.Reason) }

// envelope is the Prefix of a reject, whose Raw is the message's value.
type envelope struct {
	Version int `json:"v"`
	Message
	Tombstone bool `json:"tombstone,omitempty"`
}

func (d *decoder) reject(reason error) error {
	m := d.message
	prefix, err := json.Marshal(envelope{version, *m, m.Value == nil})
	if err == nil {
		err = d.out.Reject(format.BadRow{Origin: record.Origin{Source: d.name, Position: m.Offset}, Raw: m.Value, Prefix: prefix, Reason: reason})
	}
	d.outErr = err
	return err
}

// Replay decodes a rejected message again. It needs no broker.
func (s *Source) Replay(ctx context.Context, _ string, row format.BadRow, out extractor.Output) error {
	var e envelope
	if err := json.Unmarshal(row.Prefix, &e); err != nil || e.Version != version {
		return fault.Fatal(fmt.Errorf("%v is not a reject of a Kafka source in format version %d", row.Origin, version))
	}
	if !e.Tombstone {
		e.Value = append([]byte{}, row.Raw...)
	}
	d, err := s.newDecoder(ctx, row.Origin.Source, out)
	if err != nil {
		return err
	}
	return d.decode(&e.Message)
}
