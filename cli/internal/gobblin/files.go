package gobblin

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"path"
	"strings"
	"time"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/record"
)

// Layout has the keys with which Gobblin puts folders around a dataset's.
type Layout struct {
	Type      string `key:"writer.file.path.type" enum:"tablename,namespace_table,default" doc:"Gobblin's layout: the dataset's folder alone; under the namespace's; or that, with a folder for each run inside. The default is tablename."`
	Namespace string `key:"extract.namespace" doc:"For those layouts, folders joined by dots. The default is none."`
	Path      string `key:"writer.file.path" doc:"Folders to put above the dataset's, instead of such a layout. The default is none."`
}

type tableType struct {
	Type string `key:"extract.table.type"`
}

// Folders returns those that go above a dataset's folder, and below it.
func (l Layout) Folders(env *jobfile.Env) (above, below string) {
	if l.Path != "" || l.Type == "" || l.Type == "tablename" {
		return l.Path, ""
	}
	if above = strings.ReplaceAll(l.Namespace, ".", "/"); l.Type == "default" {
		kind := "append"
		if strings.EqualFold(jobfile.Read[tableType](env).Type, "snapshot_only") {
			kind = "full"
		}
		below = path.Join(time.Now().UTC().Format("20060102150405_")+kind, env.Branch)
	}
	return above, below
}

// Simple is the format.Encoder of Gobblin's simple writer.
type Simple struct {
	Suffix    string `key:"writer.output.format" doc:"For this sink, the files' extension. The default is txt."`
	Delimiter string `key:"simple.writer.delimiter" doc:"What follows each record, such as \\n. The default is nothing."`
	WithSize  bool   `key:"simple.writer.prepend.size" doc:"Whether each record follows its size, as eight bytes with the highest first. The default is false."`
}

// Extension implements format.Encoder.
func (s Simple) Extension() string { return "." + strings.ToLower(cmp.Or(s.Suffix, "txt")) }

// NewWriter implements format.Encoder.
func (s Simple) NewWriter(w io.Writer, _ *record.Schema) (format.Writer, error) {
	return &simpleWriter{Simple: s, w: bufio.NewWriter(w)}, nil
}

type simpleWriter struct {
	Simple
	w   *bufio.Writer
	buf []byte
}

func (s *simpleWriter) Write(rec record.Record) error {
	const sizeBytes = 8
	s.buf = append(s.buf[:0], make([]byte, sizeBytes)...)
	if v := rec.Values; len(v) == 1 && (v[0].Kind() == record.Bytes || v[0].Kind() == record.String) {
		s.buf = append(s.buf, v[0].Bytes()...)
	} else {
		s.buf = rec.AppendJSON(s.buf)
	}
	s.buf = append(s.buf, s.Delimiter...)
	binary.BigEndian.PutUint64(s.buf, uint64(len(s.buf)-sizeBytes))
	data := s.buf
	if !s.WithSize {
		data = data[sizeBytes:]
	}
	_, err := s.w.Write(data)
	return err
}

func (s *simpleWriter) Close() error { return s.w.Flush() }
