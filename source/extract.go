package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/checked"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/storage"
)

// advanceRows is how many rows lie between the watermarks within a file.
const advanceRows = 4096

const rereadHint = "put the file back as it was and give new rows a new file, set source.filebased.reread=true to read it again beside its earlier rows, or set source.filebased.snapshot=true to replace the dataset"

var (
	errRewritten = errors.New("it was rewritten after it was read; " + rereadHint)
	errHalfRow   = errors.New("its last row has grown since it was read, so a part of that row was published (source.filebased.whole.lines=true prevents this); " + rereadHint)
)

// fileExtractor reads one file.
type fileExtractor struct {
	*files
	name        string
	decoder     format.Decoder
	compression format.Compression
	listed      version
	start       mark
}

func (e *fileExtractor) Extract(ctx context.Context, out extractor.Output) error {
	rows := &rowCounter{Output: out, emitter: checked.To(out), mark: mark{version: e.listed}}
	err := e.extract(ctx, rows)
	switch {
	case rows.failure != nil:
		return rows.failure // the job's own, and it names the row
	case err != nil:
		return fmt.Errorf("%s: %w", e.name, err)
	}
	return nil
}

func (e *fileExtractor) textual() bool {
	t, ok := e.decoder.(format.Textual)
	return ok && t.Textual()
}

// follows reports whether the file may grow while it is read.
func (e *fileExtractor) follows() bool {
	return e.cfg.WholeLines && e.compression == nil && e.textual()
}

// steady reports whether the file, now of the given size, can be read as it was listed.
func (e *fileExtractor) steady(size int64) bool {
	return size == e.listed.size || size > e.listed.size && e.follows()
}

func (e *fileExtractor) extract(ctx context.Context, rows *rowCounter) error {
	file, err := e.root.Open(ctx, e.name)
	if errors.Is(err, fs.ErrNotExist) && !e.cfg.Snapshot {
		if errors.Is(e.root.List(ctx, ".", false, func(storage.Info) error { return fs.SkipAll }), fs.ErrNotExist) {
			return fmt.Errorf("%v is gone, or cannot be seen from where the task runs", e.root)
		}
		rows.Warn(e.name + " was listed, but was gone before it could be read")
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if !e.steady(file.Size()) {
		if e.cfg.Snapshot {
			return errChanging
		}
		rows.Warn(e.name + " is being written, and is left for the next run")
		return nil
	}
	c := &content{ctx: ctx, file: file, size: e.listed.size, compression: e.compression}
	defer c.close()
	if e.follows() {
		if c.size, err = wholeLines(file, c.size); err != nil {
			return err
		}
		if c.size < e.listed.size {
			rows.Warn(e.name + " has a last line that waits for its line break")
		}
		c.size = max(c.size, min(e.start.summed, e.listed.size))
	}
	rows.content = c

	err = e.read(ctx, rows, e.start)
	if (errors.Is(err, errRewritten) || errors.Is(err, errHalfRow)) && e.cfg.Reread && !e.cfg.Snapshot {
		rows.Warn(e.name + " has changed, and is read again from its start")
		err = e.read(ctx, rows, mark{})
	}
	if rows.failure != nil {
		return rows.failure
	}
	// A file that is still growing explains any error from its decoder.
	if err := cmp.Or(e.checkSteady(ctx), err); err != nil {
		return err
	}
	rows.Progress(e.listed.size)
	return rows.advance()
}

func (e *fileExtractor) checkSteady(ctx context.Context) error {
	file, err := e.root.Open(ctx, e.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // moved away, as finished files are
	} else if err != nil {
		return err
	}
	defer file.Close()
	if !e.steady(file.Size()) {
		return errChanging
	}
	return nil
}

// read hands on the rows after from, and leaves the file's last mark in rows.
func (e *fileExtractor) read(ctx context.Context, rows *rowCounter, from mark) error {
	c := rows.content
	if err := e.verify(c, from); err != nil {
		return err
	}
	if from.complete && from.rows > 0 && from.summed == c.size {
		rows.mark = from
		rows.mark.version = e.listed
		return nil
	}
	skip, err := resumeAt(c, from)
	if err != nil {
		return err
	}
	rows.mark.rows, rows.mark.lastRejected, rows.advanced = skip, from.lastRejected, skip
	if c.size > 0 {
		in := e.configure(format.Input{Name: e.name, Open: c.pass, Random: c.random(), Skip: skip}, rows)
		err := e.decoder.Decode(ctx, in, rows)
		if c.endPasses(); err != nil {
			return err
		}
	}
	length, tail, err := c.finish()
	if err != nil {
		return err
	}
	fresh := rows.mark.rows > skip
	if !e.textual() && from.complete && skip > 0 && !fresh {
		return errRewritten // the new bytes are part of a row that was read
	}
	rows.mark.checksum, rows.mark.complete = c.sum, true
	if e.textual() && !endsLine(tail) {
		rows.mark.openEnd = length
		waited := e.cfg.MinAge > 0 || e.cfg.DoneSuffix != "" || e.cfg.DoneFile != ""
		closed := tail[1] == '}' || tail[1] == ']' // as a whole row of JSON is
		if fresh && !rows.mark.lastRejected && !waited && !closed {
			rows.Warn("a file's last row has no line break, and is taken as whole; if uploads can pause, set source.filebased.min.age, source.filebased.done.suffix or source.filebased.whole.lines")
		}
	}
	return nil
}

// verify returns errRewritten unless the file still has the bytes that gave from's rows.
func (e *fileExtractor) verify(c *content, from mark) error {
	if from.rows == 0 {
		return nil
	}
	if from.summed > c.size || from.summed == 0 && from.version != e.listed {
		return errRewritten
	}
	sum, err := c.sumTo(from.summed)
	if err == nil && sum != from.checksum {
		return errRewritten
	}
	return err
}

// resumeAt returns the number of rows to skip in a file that has only grown.
func resumeAt(c *content, from mark) (int64, error) {
	if from.rows == 0 || from.openEnd == 0 {
		return from.rows, nil
	}
	whole, err := c.breaksAt(from.openEnd)
	switch {
	case whole || err != nil:
		return from.rows, err
	case from.lastRejected:
		return from.rows - 1, nil // nothing of it was published
	}
	return 0, errHalfRow
}

// rowCounter counts what a decoder hands on, and advances now and then.
type rowCounter struct {
	extractor.Output
	emitter  checked.Emitter
	content  *content
	mark     mark
	advanced int64 // the rows of the last watermark
	buf      []byte
	failure  error // of the Output
}

func (r *rowCounter) Emit(rec record.Record) error {
	if err := r.count(false); err != nil {
		return err
	}
	return r.note(r.Output.Emit(rec))
}

func (r *rowCounter) EmitChecked(rec *record.Record) error {
	if err := r.count(false); err != nil {
		return err
	}
	return r.note(r.emitter.Emit(rec))
}

func (r *rowCounter) Reject(row format.BadRow) error {
	if err := r.count(true); err != nil {
		return err
	}
	return r.note(r.Output.Reject(row))
}

func (r *rowCounter) note(err error) error {
	if err != nil {
		r.failure = err
	}
	return err
}

// count advances before a row and not after one, since only a next row shows that
// the last was whole.
func (r *rowCounter) count(rejected bool) error {
	if r.mark.rows-r.advanced >= advanceRows {
		sum, covers, err := r.content.status()
		if err != nil {
			return err
		}
		r.Progress(sum.summed)
		if r.mark.checksum = sum; !covers {
			r.mark.checksum = checksum{}
		}
		if err := r.advance(); err != nil {
			return err
		}
	}
	r.mark.rows++
	r.mark.lastRejected = rejected
	return nil
}

func (r *rowCounter) advance() error {
	r.advanced, r.buf = r.mark.rows, r.mark.append(r.buf[:0])
	return r.note(r.Advance(r.buf))
}
