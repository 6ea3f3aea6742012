package json

import (
	"io"

	"github.com/go-faster/jx"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// Encoder is the format.Encoder for JSON. The zero Encoder writes JSON Lines.
// Values are spelled as record.Type.AppendJSON spells them, so every type is held
// and the output is valid JSON, with NaN too.
type Encoder struct {
	Array bool `key:"writer.json.array" doc:"Write each file as one JSON array (.json) instead of JSON Lines (.jsonl), the default."`
}

// Extension returns ".jsonl", or ".json" for an array.
func (e Encoder) Extension() string {
	if e.Array {
		return ".json"
	}
	return ".jsonl"
}

// NewWriter implements format.Encoder. The Writer is format.Buffering.
func (e Encoder) NewWriter(w io.Writer, schema *record.Schema) (format.Writer, error) {
	out := &writer{w: w, array: e.Array, fields: schema.Fields(), keys: make([][]byte, schema.Len())}
	for i, f := range out.fields {
		if i > 0 {
			out.keys[i] = []byte{','}
		}
		out.keys[i] = appendKey(out.keys[i], f.Name)
	}
	if e.Array {
		out.buf = []byte{'['}
	}
	return out, nil
}

func appendKey(dst []byte, name string) []byte {
	w := jx.Writer{Buf: dst}
	w.FieldStart(name)
	return w.Buf
}

const flushAt = 32 << 10

type writer struct {
	w       io.Writer
	array   bool
	fields  []record.Field
	keys    [][]byte // what stands before each value
	buf     []byte
	quoter  jx.Writer // unlike AppendJSON, it does not allocate for escapes
	started bool
}

func (w *writer) Write(rec record.Record) error {
	buf := w.buf
	if w.array {
		if w.started {
			buf = append(buf, ',')
		}
		buf = append(buf, '\n')
	}
	buf = append(buf, '{')
	for i, v := range rec.Values {
		if buf = append(buf, w.keys[i]...); v.Kind() == record.String {
			w.quoter.Buf = buf
			w.quoter.ByteStr(v.Bytes())
			buf, w.quoter.Buf = w.quoter.Buf, nil
		} else {
			buf = w.fields[i].AppendJSON(buf, v)
		}
	}
	if buf = append(buf, '}'); !w.array {
		buf = append(buf, '\n')
	}
	if w.buf, w.started = buf, true; len(buf) < flushAt {
		return nil
	}
	return w.Flush()
}

func (w *writer) Buffered() int64 { return int64(len(w.buf)) }

func (w *writer) Flush() error {
	_, err := w.w.Write(w.buf)
	if w.buf = w.buf[:0]; cap(w.buf) > 4*flushAt {
		w.buf = nil
	}
	return err
}

func (w *writer) Close() error {
	if w.array {
		w.buf = append(w.buf, "\n]\n"...)
	}
	return w.Flush()
}
