package partition

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/record"
)

const (
	entryHeader = 8  // the offset of the chain's next entry or 0, and the record's length
	chunkHeader = 16 // the extent of the chain's previous chunk
)

// spill keeps the records of any number of partitions. They gather in one buffer,
// as entries linked by partition. A full buffer goes to a temporary file as one
// chunk for each partition, linked to that partition's previous chunk. So a
// partition costs the same memory however many records it has.
type spill struct {
	dir    string
	limit  int
	chains []*chain

	buf   []byte
	dirty []*chain // those with entries in buf

	file    *os.File
	linked  bool // the system would not unlink the open file
	size    int64
	chunk   []byte
	decoder spool.Decoder
}

// chain is one partition's records.
type chain struct {
	part        *part
	first, last int // entries in buf
	bytes       int // of the records in buf
	newest      extent
}

// extent is the place of a chunk, with its header. The zero extent is no chunk.
type extent struct{ offset, size int64 }

func (s *spill) add(c *chain, rec record.Record) error {
	at := len(s.buf)
	s.buf = spool.Append(append(s.buf, make([]byte, entryHeader)...), rec)
	size := len(s.buf) - at - entryHeader
	binary.LittleEndian.PutUint32(s.buf[at+4:], uint32(size))
	if c.bytes == 0 {
		c.first, s.dirty = at, append(s.dirty, c)
	} else {
		binary.LittleEndian.PutUint32(s.buf[c.last:], uint32(at))
	}
	c.last, c.bytes = at, c.bytes+size
	if len(s.buf) < s.limit {
		return nil
	}
	return s.wrap(s.flush())
}

func (s *spill) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("spilling partitions: %w; writer.spill.dir sets the place", err)
}

// appendHeld appends the chain's records that are in buf.
func (s *spill) appendHeld(dst []byte, c *chain) []byte {
	for at, end := c.first, len(dst)+c.bytes; len(dst) < end; at = int(binary.LittleEndian.Uint32(s.buf[at:])) {
		size := int(binary.LittleEndian.Uint32(s.buf[at+4:]))
		dst = append(dst, s.buf[at+entryHeader:][:size]...)
	}
	return dst
}

func (s *spill) flush() error {
	if s.file == nil {
		var err error
		if s.file, err = os.CreateTemp(s.dir, "weir-spill-"); err != nil {
			return err
		}
		s.linked = os.Remove(s.file.Name()) != nil
	}
	out := bufio.NewWriterSize(s.file, 256<<10)
	for _, c := range s.dirty {
		s.chunk = binary.LittleEndian.AppendUint64(s.chunk[:0], uint64(c.newest.offset))
		s.chunk = binary.LittleEndian.AppendUint64(s.chunk, uint64(c.newest.size))
		s.chunk = s.appendHeld(s.chunk, c)
		if _, err := out.Write(s.chunk); err != nil {
			return err
		}
		c.newest, c.bytes = extent{s.size, int64(len(s.chunk))}, 0
		s.size += c.newest.size
	}
	s.buf, s.dirty = s.buf[:0], s.dirty[:0]
	return out.Flush()
}

// each calls fn with the chain's records, in the order in which they were added.
func (s *spill) each(ctx context.Context, c *chain, schema *record.Schema, fn func(record.Record) error) error {
	var chunks []extent
	var header [chunkHeader]byte
	for at := c.newest; at.size > 0; {
		chunks = append(chunks, at)
		if _, err := s.file.ReadAt(header[:], at.offset); err != nil {
			return s.wrap(err)
		}
		at = extent{int64(binary.LittleEndian.Uint64(header[:])), int64(binary.LittleEndian.Uint64(header[8:]))}
	}
	decode := func(data []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return s.decoder.Each(data, schema, fn)
	}
	for _, at := range slices.Backward(chunks) {
		s.chunk = slices.Grow(s.chunk[:0], int(at.size))[:at.size]
		if _, err := s.file.ReadAt(s.chunk, at.offset); err != nil {
			return s.wrap(err)
		}
		if err := decode(s.chunk[chunkHeader:]); err != nil {
			return err
		}
	}
	s.chunk = s.appendHeld(s.chunk[:0], c)
	return decode(s.chunk)
}

func (s *spill) close() error {
	file, linked := s.file, s.linked
	*s = spill{}
	if file == nil {
		return nil
	}
	err := file.Close()
	if linked {
		err = errors.Join(err, os.Remove(file.Name()))
	}
	return err
}
