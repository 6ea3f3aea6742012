package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir-ingest/weir/record"
)

var errMismatch = errors.New("its values do not match the rows")

// cursor walks the entries of one column, a batch from one page at a time.
type cursor struct {
	defs, reps []int16
	values     []record.Value // of the entries that have one; they may point into the page
	at, end    int            // in defs and reps
	used       int            // of values
	err        error

	place
	typ   record.Type
	index int
	group *file.RowGroupReader
	chunk file.ColumnChunkReader // nil until the first batch of a row group
	read  func() error           // fills the batch from chunk
}

func newCursor(s *schema.PrimitiveNode, index int, p place, batch int) *cursor {
	c := &cursor{place: p, index: index, defs: make([]int16, batch), reps: make([]int16, batch), values: make([]record.Value, batch)}
	c.bind(s)
	return c
}

// readAs makes the cursor read values of the physical type T.
func readAs[T any](c *cursor, convert func(T) record.Value) {
	type pageReader interface {
		ReadBatchInPage(size int64, values []T, defs, reps []int16) (int64, int, error)
	}
	stored := make([]T, len(c.values))
	c.read = func() error {
		// Some decoders write into the slices that they find, which may be a dictionary's.
		clear(stored)
		entries, n, err := c.chunk.(pageReader).ReadBatchInPage(int64(len(stored)), stored, c.defs, c.reps)
		if err != nil {
			return err
		}
		present := 0
		for _, def := range c.defs[:entries] {
			if def == c.def {
				present++
			}
		}
		if present != n {
			return errMismatch
		}
		for i, v := range stored[:n] {
			c.values[i] = convert(v)
		}
		c.end = int(entries)
		return nil
	}
}

func (c *cursor) start(group *file.RowGroupReader) {
	c.group, c.chunk, c.at, c.end = group, nil, 0, 0
}

// more reports whether there is an entry at c.at. If not, c.err may say why.
func (c *cursor) more() bool { return c.at < c.end || c.fill() }

func (c *cursor) fill() bool {
	if c.err != nil {
		return false
	}
	c.at, c.end, c.used = 0, 0, 0
	c.err = guard(func() (err error) {
		if c.chunk == nil {
			if c.chunk, err = c.group.Column(c.index); err != nil {
				return err
			}
		}
		// The library stops once at each page without entries, as it does at the end.
		for range emptyPages {
			if err := c.read(); err != nil || c.end > 0 {
				return err
			}
		}
		return nil
	})
	return c.end > 0
}

// emptyPages bounds the pages without entries that may follow one another.
const emptyPages = 16

// take moves past an entry, and reports whether it was there and had these levels.
func (c *cursor) take(def, rep int16) bool {
	ok := c.more() && c.defs[c.at] == def && c.reps[c.at] == rep
	c.at++
	return ok
}

func (c *cursor) damage() error {
	return c.fail(fmt.Errorf("the Parquet file is damaged or cannot be read: %w", cmp.Or(c.err, errMismatch)))
}

// hasNanos reads a whole INT96 column to learn whether microseconds hold it. The
// type itself has both the range of microseconds and the digits of nanoseconds.
func (c *cursor) hasNanos(ctx context.Context, f *file.Reader) (bool, error) {
	for i := range f.NumRowGroups() {
		group := f.RowGroup(i)
		if group.NumRows() == 0 {
			continue
		}
		for c.start(group); ctx.Err() == nil; {
			if clear(c.values); !c.fill() {
				break
			}
			for _, v := range c.values {
				if v.Kind() == record.Timestamp && v.Time().Nanosecond()%1000 != 0 {
					return true, nil
				}
			}
		}
		if c.err != nil {
			return false, c.damage()
		}
	}
	return false, ctx.Err()
}
