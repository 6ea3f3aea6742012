// Package partition stages records in files by partition, with bounded memory and
// a bounded number of open files however many partitions there are.
//
// The first partitions that a Writer meets go straight to their files. The rest
// spill to a temporary file, and are written one by one at Commit. So a partition
// gets one file, or more only by size, in whatever order the records come. Within
// a partition records keep their order.
package partition

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

const (
	parallelFiles = 8
	trialBytes    = 1 << 20
)

// Scheme says where records belong. It is used by one goroutine. An error from
// either method rejects the record.
type Scheme interface {
	// AppendKey appends bytes that are equal for the records of one partition, and
	// for no others. It is called for each record, so it should not allocate.
	AppendKey(dst []byte, rec record.Record) ([]byte, error)
	// Partition describes the partition of a record whose key is new.
	Partition(rec record.Record) (Partition, error)
}

// Partition describes the files of one partition. It is kept until Close.
type Partition struct {
	// Name returns the name to stage a file under. n counts all the Writer's files.
	Name func(n int) string
	// Extra, if not nil, returns a file's state.Staged.Extra. It is given the file's
	// writer after its Close, and may be called for several files at once.
	Extra func(closed format.Writer) ([]byte, error)
}

// Config is what a Writer needs.
type Config struct {
	Scheme  Scheme
	Encoder format.Encoder
	Schema  *record.Schema
	Dataset string
	Staging storage.FS
	// Reject is called during Write only, with a record as it came.
	Reject func(rec record.Record, reason error) error

	// The rest is optional.

	// Prepare returns a record's values in Schema, or why it is rejected.
	Prepare     func(record.Record, *record.Arena) ([]record.Value, error)
	Compression format.Compression
	FileBytes   int64  // the size at which a file ends; 512 MiB if zero
	MemoryBytes int64  // for rows held back by format writers and the spill; 64 MiB if zero
	OpenFiles   int    // 64 if zero
	SpillDir    string // the system's temporary folder if empty
}

// Writer is a writer.DataWriter.
type Writer struct {
	ctx context.Context
	cfg Config

	parts  map[string]*part
	recent [256]*part // by slotOf; quicker than parts
	direct []*part    // the partitions that have an open file
	key    []byte
	held   int64 // the sum of the open files' held
	files  []*file

	// The batch in Write: its number, its partitions, and for each record its
	// prepared values and the next one of its partition.
	batches  int
	touched  []*part
	prepared [][]record.Value
	next     []int
	arena    record.Arena
	// One partition's values in the batch, and where they stand in it.
	run    [][]record.Value
	places []int

	spill spill
	// trial takes spilled records and throws them away. It finds those that the
	// format refuses while they can still be rejected.
	trial format.Writer
}

type part struct {
	Partition
	key     string
	file    *file
	spilled *chain // nil for a direct partition

	batch, first, last int // the latest batch that had records of it, and where
}

// NewWriter returns a Writer, or an error if the format cannot hold the schema.
// The context lasts until Close.
func NewWriter(ctx context.Context, cfg Config) (*Writer, error) {
	cfg.FileBytes = cmp.Or(cfg.FileBytes, 512<<20)
	cfg.MemoryBytes = cmp.Or(cfg.MemoryBytes, 64<<20)
	cfg.OpenFiles = cmp.Or(cfg.OpenFiles, 64)
	w := &Writer{ctx: ctx, cfg: cfg, parts: map[string]*part{}}
	w.spill = spill{dir: cfg.SpillDir, limit: int(min(cfg.MemoryBytes/8, 1<<30))}
	return w, w.newTrial()
}

func (w *Writer) newTrial() (err error) {
	w.trial, err = w.cfg.Encoder.NewWriter(io.Discard, w.cfg.Schema)
	return err
}

// Write adds the records, or rejects those that the Scheme or the format refuses.
// It takes them a partition at a time, whose buffers then stay in the cache.
func (w *Writer) Write(ctx context.Context, records []record.Record) error {
	w.batches++
	w.touched = w.touched[:0]
	w.prepared, w.next = slices.Grow(w.prepared[:0], len(records))[:len(records)], slices.Grow(w.next[:0], len(records))[:len(records)]
	w.arena.Reset()
	for i := range records {
		switch p, err := w.place(&records[i], &w.prepared[i]); {
		case err != nil:
			if err := w.cfg.Reject(records[i], err); err != nil {
				return err
			}
		case p.batch == w.batches:
			w.next[p.last], p.last = i, i
		default:
			p.batch, p.first, p.last, w.touched = w.batches, i, i, append(w.touched, p)
		}
	}
	for _, p := range w.touched {
		w.run, w.places = w.run[:0], w.places[:0]
		for i, more := p.first, true; more; i, more = w.next[i], i != p.last {
			w.run, w.places = append(w.run, w.prepared[i]), append(w.places, i)
		}
		if err := w.add(p, records); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// place prepares a record's values, and finds its partition.
func (w *Writer) place(rec *record.Record, values *[]record.Value) (_ *part, err error) {
	if w.cfg.Prepare == nil {
		*values = rec.Values
		return w.find(rec)
	}
	if *values, err = w.cfg.Prepare(*rec, &w.arena); err != nil {
		return nil, err
	}
	return w.find(new(rec.With(w.cfg.Schema, *values)))
}

// add writes the run of a partition.
func (w *Writer) add(p *part, records []record.Record) error {
	for done := 0; done < len(w.run); {
		first := records[w.places[done]].With(w.cfg.Schema, w.run[done])
		var n int
		var err error
		if p.spilled != nil {
			n, err = w.setAside(p, first)
		} else {
			n, err = w.write(p, first, w.run[done:])
		}
		done += n
		if _, refused := errors.AsType[*record.FieldError](err); refused {
			err = w.cfg.Reject(records[w.places[done]], err)
			done++
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) find(rec *record.Record) (*part, error) {
	key, err := w.cfg.Scheme.AppendKey(w.key[:0], *rec)
	if err != nil {
		return nil, err
	}
	w.key = key
	recent := &w.recent[slotOf(key)]
	if p := *recent; p != nil && p.key == string(key) {
		return p, nil
	}
	if p, ok := w.parts[string(key)]; ok {
		*recent = p
		return p, nil
	}
	described, err := w.cfg.Scheme.Partition(*rec)
	if err != nil {
		return nil, err
	}
	p := &part{Partition: described, key: string(key)}
	w.parts[p.key] = p
	if len(w.direct) < w.cfg.OpenFiles {
		w.direct = append(w.direct, p)
	} else {
		p.spilled = &chain{part: p}
		w.spill.chains = append(w.spill.chains, p.spilled)
	}
	return p, nil
}

// slotOf spreads keys by their ends, where those of neighbouring times differ.
func slotOf(key []byte) uint8 {
	if len(key) < 8 {
		return uint8(len(key))
	}
	return uint8(binary.LittleEndian.Uint64(key[len(key)-8:]) * 0x9e3779b97f4a7c15 >> 56)
}

func (w *Writer) setAside(p *part, rec record.Record) (n int, err error) {
	if b, ok := w.trial.(format.Buffering); ok && b.Buffered() > trialBytes {
		if err := w.newTrial(); err != nil {
			return 0, err
		}
	}
	if err := w.trial.Write(rec); err != nil {
		return 0, err
	}
	return 1, w.spill.add(p.spilled, rec)
}

// write is file.write for a partition's file, which it begins and ends as needed.
func (w *Writer) write(p *part, first record.Record, run [][]record.Value) (int, error) {
	if p.file == nil {
		f, err := createFile(w.ctx, &w.cfg, p.Partition, len(w.files))
		if err != nil {
			return 0, err
		}
		p.file, w.files = f, append(w.files, f)
	}
	n, err := p.file.write(first, run)
	if _, refused := errors.AsType[*record.FieldError](err); err == nil || refused {
		err = cmp.Or(w.keepBounds(p), err)
	}
	return n, err
}

// keepBounds holds the limits of file size and memory, after a write to a partition.
func (w *Writer) keepBounds(p *part) error {
	f := p.file
	w.held += f.measure()
	if f.size+f.held >= w.cfg.FileBytes {
		if err := w.roll(p); err != nil {
			return err
		}
	}
	for w.held > 0 && w.held+int64(cap(w.spill.buf)) > w.cfg.MemoryBytes {
		if err := w.flush(w.largest(p).file); err != nil {
			return err
		}
	}
	return nil
}

// roll ends a partition's file if it is full. Rows take less room in the file than
// in memory, so only a flush tells. Nearly full is enough: each further flush would
// make a smaller row group.
func (w *Writer) roll(p *part) error {
	f := p.file
	if err := w.flush(f); err != nil || f.size < w.cfg.FileBytes-w.cfg.FileBytes/8 {
		return err
	}
	p.file = nil
	return f.commit()
}

func (w *Writer) flush(f *file) error {
	w.held -= f.held
	return f.flush()
}

// largest returns the partition that holds the most, among p and the direct ones.
func (w *Writer) largest(p *part) *part {
	for _, q := range w.direct {
		if q.file != nil && (p.file == nil || q.file.held > p.file.held) {
			p = q
		}
	}
	return p
}

// Commit ends all files. It returns them in the order in which they were begun.
func (w *Writer) Commit(ctx context.Context) ([]state.Staged, error) {
	if err := w.inParallel(ctx, w.endDirect); err != nil {
		return nil, err
	}
	if err := w.inParallel(ctx, w.writeSpilled); err != nil {
		return nil, err
	}
	staged := make([]state.Staged, len(w.files))
	for i, f := range w.files {
		staged[i] = f.staged
	}
	w.files = nil
	return slices.DeleteFunc(staged, func(s state.Staged) bool { return s.Records == 0 }), nil
}

func (w *Writer) endDirect(_ context.Context, start func(func() error)) error {
	for _, p := range w.direct {
		if p.file != nil {
			start(p.file.commit)
		}
	}
	w.direct, w.held = nil, 0
	return nil
}

// writeSpilled encodes one partition at a time, while earlier ones are synced.
func (w *Writer) writeSpilled(ctx context.Context, start func(func() error)) error {
	for _, c := range w.spill.chains {
		err := w.spill.each(ctx, c, w.cfg.Schema, func(rec record.Record) error {
			_, err := w.write(c.part, rec, nil)
			return err
		})
		if err != nil {
			return err
		}
		if f := c.part.file; f != nil {
			w.held -= f.held
			if err := f.end(); err != nil {
				return err
			}
			start(f.sync)
		}
	}
	return nil
}

// inParallel calls run, and waits for what it starts, even if it panics. The limit
// leaves room for run to have a file open itself.
func (w *Writer) inParallel(ctx context.Context, run func(context.Context, func(func() error)) error) (err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(parallelFiles, max(w.cfg.OpenFiles-1, 1)))
	defer func() { err = cmp.Or(group.Wait(), err) }()
	return run(ctx, func(do func() error) { group.Go(guarded(ctx, do)) })
}

// guarded makes a panic in a user's format or storage an error, as the runtime
// does in the goroutines that it starts.
func guarded(ctx context.Context, do func() error) func() error {
	return func() (err error) {
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("panic while ending a file: %v", r)
			}
		}()
		if err := ctx.Err(); err != nil {
			return err
		}
		return do()
	}
}

// Close frees the Writer, and discards every file unless Commit succeeded.
func (w *Writer) Close() error {
	errs := []error{w.spill.close()}
	for _, f := range w.files {
		errs = append(errs, f.discard(w.ctx, w.cfg.Staging))
	}
	w.files = nil
	return errors.Join(errs...)
}
