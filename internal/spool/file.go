package spool

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"slices"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/storage"
)

const (
	version     = 1
	frameHeader = 8
	frameTarget = 256 << 10
	folder      = storage.Private + "/spool"
)

type header struct {
	Version int            `json:"weir_spool"`
	Schema  *record.Schema `json:"schema"`
}

// Writer writes one spool file.
type Writer struct {
	ctx    context.Context
	fs     storage.FS
	upload storage.Upload
	frame  []byte
	err    error // of the write that lost a frame
}

// Create begins a spool file, whose name has base in it.
func Create(ctx context.Context, fsys storage.FS, base string, schema *record.Schema) (*Writer, error) {
	head, err := json.Marshal(header{version, schema})
	if err != nil {
		return nil, err
	}
	upload, err := fsys.Stage(ctx, folder+"/"+base+".spool")
	if err != nil {
		return nil, err
	}
	w := &Writer{ctx: ctx, fs: fsys, upload: upload, frame: append(make([]byte, frameHeader), head...)}
	if err := w.flush(); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Write adds a record.
func (w *Writer) Write(rec record.Record) error {
	if w.frame = Append(w.frame, rec); len(w.frame) < frameTarget {
		return nil
	}
	return w.flush()
}

func (w *Writer) flush() error {
	body := w.frame[frameHeader:]
	binary.LittleEndian.PutUint32(w.frame, uint32(len(body)))
	binary.LittleEndian.PutUint32(w.frame[4:], crc32.ChecksumIEEE(body))
	if w.err == nil {
		_, w.err = w.upload.Write(w.frame)
	}
	w.frame = w.frame[:frameHeader]
	return w.err
}

// Commit ends the file. It also reveals it, within the private folder, because a
// staged file cannot be read on every file system.
func (w *Writer) Commit() (storage.Staged, error) {
	if len(w.frame) > frameHeader {
		if err := w.flush(); err != nil {
			return storage.Staged{}, err
		}
	}
	if err := w.flush(); err != nil {
		return storage.Staged{}, err
	}
	staged, err := w.upload.Commit()
	if err != nil {
		return storage.Staged{}, err
	}
	return storage.Staged{Name: staged.Name, Size: staged.Size}, w.fs.Reveal(w.ctx, staged)
}

// Close discards the file unless it was committed.
func (w *Writer) Close() error { return w.upload.Close() }

// List returns the names of the committed spool files.
func List(ctx context.Context, fsys storage.FS) ([]string, error) {
	var names []string
	err := fsys.List(ctx, folder, false, func(info storage.Info) error {
		names = append(names, info.Name)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return names, err
}

var errStop = errors.New("the reader stopped")

// Read yields a file's records, each lent until the next, or ends with an error.
func Read(ctx context.Context, fsys storage.FS, name string) iter.Seq2[record.Record, error] {
	return func(yield func(record.Record, error) bool) {
		err := read(ctx, fsys, name, func(rec record.Record) error {
			if !yield(rec, nil) {
				return errStop
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStop) {
			yield(record.Record{}, fmt.Errorf("reading the spool %v/%s: %w", fsys, name, err))
		}
	}
}

func read(ctx context.Context, fsys storage.FS, name string, fn func(record.Record) error) error {
	f, err := fsys.Open(ctx, name)
	if err != nil {
		return err
	}
	defer f.Close()
	r := io.NewSectionReader(f, 0, f.Size())
	frame, err := readFrame(r, nil)
	if err != nil {
		return err
	}
	var head header
	// The version comes first, and another's schema need not parse.
	if err = json.Unmarshal(frame, &head); head.Version != version {
		return fmt.Errorf("it has format version %d, and this Weir reads %d", head.Version, version)
	}
	if err != nil {
		return err
	}
	var dec Decoder
	for ctx.Err() == nil {
		if frame, err = readFrame(r, frame); err != nil {
			return err
		}
		if len(frame) == 0 {
			if at, _ := r.Seek(0, io.SeekCurrent); at != r.Size() {
				return errDamaged // zeros pass for an empty frame
			}
			return nil
		}
		if err := dec.Each(frame, head.Schema, fn); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func readFrame(r *io.SectionReader, buf []byte) ([]byte, error) {
	var head [frameHeader]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, cutShort(err)
	}
	n := int(binary.LittleEndian.Uint32(head[:]))
	if int64(n) > r.Size() {
		return nil, errDamaged
	}
	buf = slices.Grow(buf[:0], n)[:n]
	if _, err := io.ReadFull(r, buf); err != nil {
		return nil, cutShort(err)
	}
	if crc32.ChecksumIEEE(buf) != binary.LittleEndian.Uint32(head[4:]) {
		return nil, errDamaged
	}
	return buf, nil
}

// cutShort keeps io.EOF from callers, who would take it for a proper end.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("it is cut short: %w", io.ErrUnexpectedEOF)
	}
	return err
}
