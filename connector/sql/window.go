package sql

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/weir-ingest/weir/record"
)

// window remembers rows that were published and that the next run will meet again.
type window struct {
	// By names the columns from which the rows' ids were made.
	By []string `json:"by"`
	// IDs has the differences between the sorted ids, as varints, deflated. An id
	// stands once for each row that has it.
	IDs []byte `json:"ids"`
}

func newWindow(by []string, ids []uint64) window {
	if len(ids) == 0 {
		return window{}
	}
	slices.Sort(ids)
	var differences []byte
	var last uint64
	for _, id := range ids {
		differences, last = binary.AppendUvarint(differences, id-last), id
	}
	// None of these can fail: the level is valid, and the output is memory.
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed)
	_, _ = w.Write(differences)
	_ = w.Close()
	return window{by, packed.Bytes()}
}

// idSet is a window from which rows are taken as they are met.
type idSet struct {
	ids []uint64
	// taken counts, at the first of equal ids, how many of them were met.
	taken []uint32
}

var errDamagedWindow = errors.New("the watermark's list of rows is damaged; restore or reset the job's state")

func (w window) open() (*idSet, error) {
	s := &idSet{}
	if len(w.IDs) == 0 {
		return s, nil
	}
	differences, err := io.ReadAll(flate.NewReader(bytes.NewReader(w.IDs)))
	if err != nil {
		return nil, errDamagedWindow
	}
	var id uint64
	for len(differences) > 0 {
		d, n := binary.Uvarint(differences)
		if n <= 0 {
			return nil, errDamagedWindow
		}
		id, differences = id+d, differences[n:]
		s.ids = append(s.ids, id)
	}
	s.taken = make([]uint32, len(s.ids))
	return s, nil
}

// take reports whether the set has the id once more than it was taken before.
func (s *idSet) take(id uint64) bool {
	first, found := slices.BinarySearch(s.ids, id)
	if !found {
		return false
	}
	next := first + int(s.taken[first])
	if next == len(s.ids) || s.ids[next] != id {
		return false
	}
	s.taken[first]++
	return true
}

// identity makes ids from some of a row's columns. An id outlasts the widening of
// their types.
type identity struct {
	columns []int
	buf     []byte
}

// newIdentity returns the name of a column that the schema lacks, if there is one.
func newIdentity(schema *record.Schema, by []string) (id *identity, lacking string) {
	id = &identity{}
	for _, name := range by {
		i := schema.Index(name)
		if i < 0 {
			return nil, name
		}
		id.columns = append(id.columns, i)
	}
	return id, ""
}

// of adds a last column that is an integer to the hash of the others, so that a run
// of keys with one cursor is a run of ids, which takes almost no room.
func (id *identity) of(values []record.Value) uint64 {
	id.buf = id.buf[:0]
	for n, i := range id.columns {
		if n == len(id.columns)-1 {
			if whole, ok := integer(values[i]); ok {
				return xxhash.Sum64(id.buf) + uint64(whole)
			}
		}
		id.buf = appendCanonical(id.buf, values[i])
	}
	return xxhash.Sum64(id.buf)
}

func integer(v record.Value) (int64, bool) {
	if k := v.Kind(); k == record.Float32 || k == record.Float64 || k == record.Decimal {
		var buf [40]byte
		n, err := strconv.ParseInt(string(appendNumber(buf[:0], v)), 10, 64)
		return n, err == nil
	}
	return v.Int(), v.Kind() == record.Int32 || v.Kind() == record.Int64
}

// appendNumber spells a float or decimal without an exponent or trailing zeros.
func appendNumber(dst []byte, v record.Value) []byte {
	if v.Kind() != record.Decimal {
		return strconv.AppendFloat(dst, v.Float(), 'f', -1, 64)
	}
	if dst, _ = v.AppendText(dst); v.Scale() > 0 {
		dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
	}
	return dst
}

// appendCanonical appends a value and then its length, so that neighbours cannot blend.
func appendCanonical(dst []byte, v record.Value) []byte {
	start := len(dst)
	switch v.Kind() {
	case record.Null:
		return binary.LittleEndian.AppendUint32(dst, 1<<32-1)
	case record.Date, record.Timestamp:
		t := v.Time()
		dst = binary.AppendVarint(binary.AppendVarint(dst, t.Unix()), int64(t.Nanosecond()))
	case record.String, record.Bytes, record.UUID, record.JSON:
		dst = append(dst, v.Bytes()...)
	case record.List:
		for _, elem := range v.Values() {
			dst = appendCanonical(dst, elem)
		}
	case record.Float32, record.Float64, record.Decimal:
		dst = appendNumber(dst, v)
	default:
		dst, _ = v.AppendText(dst)
	}
	return binary.LittleEndian.AppendUint32(dst, uint32(len(dst)-start))
}
