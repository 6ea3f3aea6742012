package parquet

import (
	"bytes"
	"hash/maphash"
	"math"
)

const (
	// dictionaryBytes is the size past which a dictionary takes no further page.
	dictionaryBytes = 512 << 10
	// dictionaryValues is the most distinct values that a column may be expected to
	// have, and still get a dictionary before it has shown that it repeats them.
	dictionaryValues = 8192
)

// dictionary numbers the distinct values of a column chunk. It is a hash table of
// its own because a map would allocate for each key, and could not tell its size.
type dictionary struct {
	plain  []byte   // the values in order, as the dictionary page holds them
	bounds []uint32 // value i is plain[bounds[i]:bounds[i+1]]
	slots  []uint32 // a value's number plus one, or 0; at most half full
	seed   maphash.Seed
	closed bool
}

func (d *dictionary) len() int    { return max(len(d.bounds)-1, 0) }
func (d *dictionary) held() int64 { return int64(cap(d.plain) + 4*cap(d.bounds) + 4*cap(d.slots)) }

// index appends the numbers of a page's PLAIN values to dst, or reports that the
// page is to stay as it is. The first page with values decides for the chunk; more
// says that other pages are likely to follow it.
func (d *dictionary) index(dst []uint32, values []byte, width int, more bool) ([]uint32, bool) {
	if d.closed || len(values) == 0 {
		return dst, false
	}
	limit := -1
	if d.slots == nil {
		limit = distinctLimit(values, width, more)
		d.seed, d.bounds, d.slots = maphash.MakeSeed(), make([]uint32, 1, 32), make([]uint32, 64)
	}
	for len(values) > 0 {
		_, rest := cut(values, width)
		value := values[:len(values)-len(rest)]
		slot := d.find(value)
		n := *slot
		if n == 0 {
			if d.len() == limit {
				*d = dictionary{closed: true}
				return dst, false
			}
			n = d.add(slot, value)
		}
		dst, values = append(dst, n-1), rest
	}
	if len(d.plain) > dictionaryBytes {
		d.closed, d.slots = true, nil
	}
	return dst, true
}

// distinctLimit returns how many distinct values a first page may have: half of them
// or, if more pages follow, what as many draws from a full dictionary would give.
func distinctLimit(values []byte, width int, more bool) int {
	count := 0
	for rest := values; len(rest) > 0; count++ {
		_, rest = cut(rest, width)
	}
	full := float64(min(dictionaryValues, dictionaryBytes*count/len(values)))
	if !more || full == 0 {
		return count / 2
	}
	return max(count/2, int(-full*math.Expm1(-float64(count)/full)))
}

func (d *dictionary) value(n uint32) []byte { return d.plain[d.bounds[n-1]:d.bounds[n]] }

// find returns the slot that holds value, or the free one where it belongs.
func (d *dictionary) find(value []byte) *uint32 {
	for i := maphash.Bytes(d.seed, value); ; i++ {
		slot := &d.slots[i&uint64(len(d.slots)-1)]
		if *slot == 0 || bytes.Equal(d.value(*slot), value) {
			return slot
		}
	}
}

func (d *dictionary) add(slot *uint32, value []byte) uint32 {
	d.plain = append(room(d.plain, len(value)), value...)
	d.bounds = append(d.bounds, uint32(len(d.plain)))
	count := uint32(d.len())
	*slot = count
	if 2*d.len() > len(d.slots) {
		d.slots = make([]uint32, 4*len(d.slots))
		for n := uint32(1); n <= count; n++ {
			*d.find(d.value(n)) = n
		}
	}
	return count
}
