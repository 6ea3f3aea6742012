package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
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
	prefix uint32   // the bytes of the length before each value
	seed   uint64
	closed bool
}

func (d *dictionary) len() int    { return max(len(d.bounds)-1, 0) }
func (d *dictionary) held() int64 { return int64(cap(d.plain) + 4*cap(d.bounds) + 4*cap(d.slots)) }

// index appends the numbers of a page's PLAIN values to dst, or reports that the
// page is to stay as it is. The first page with values decides for the chunk; more
// says that other pages are likely to follow it.
func (d *dictionary) index(dst []uint32, values []byte, width int, more bool) ([]uint32, bool) {
	if d.slots == nil && !d.closed && len(values) > 0 {
		if d.closed = !repeats(values, width, more); !d.closed {
			d.seed, d.bounds, d.slots = rand.Uint64(), make([]uint32, 1, 32), make([]uint32, 256)
			if width == 0 {
				d.prefix = 4
			}
		}
	}
	if d.closed || len(values) == 0 {
		return dst, false
	}
	for len(values) > 0 {
		var value []byte
		value, values = cut(values, width)
		dst = append(dst, d.number(value))
	}
	return dst, true
}

func (d *dictionary) full() bool { return len(d.plain) > dictionaryBytes }

// closeIfFull follows each page.
func (d *dictionary) closeIfFull() {
	if d.full() {
		d.closed, d.slots = true, nil
	}
}

// repeats reports whether a first page is worth a dictionary: if at most half of its
// values are distinct or, where more pages follow, no more than as many draws from a
// full dictionary would give. It counts them by the bits that their hashes set.
func repeats(values []byte, width int, more bool) bool {
	const size = 1 << 16
	var seen [size / 64]uint64
	count, set := 0, 0
	for rest := values; len(rest) > 0; count++ {
		var value []byte
		value, rest = cut(rest, width)
		bit := hash(value, 0) % size
		seen[bit/64] |= 1 << (bit % 64)
	}
	for _, word := range seen {
		set += bits.OnesCount64(word)
	}
	distinct, limit := int(-size*math.Log1p(-float64(set)/size)), count/2
	if full := float64(min(dictionaryValues, dictionaryBytes*count/len(values))); more && full > 0 {
		limit = max(limit, int(-full*math.Expm1(-float64(count)/full)))
	}
	return distinct <= limit
}

// hash is several times as quick on short values as hash/maphash, which also has no
// seed that gives the same file in every run.
func hash(value []byte, seed uint64) uint64 {
	mix := func(a, b uint64) uint64 {
		hi, lo := bits.Mul64(a^seed^0x2d358dccaa6c78a5, b^seed^0x9e3779b97f4a7c15)
		return hi ^ lo
	}
	n := len(value)
	var a, b uint64
	switch {
	case n >= 8:
		a, b = binary.LittleEndian.Uint64(value), binary.LittleEndian.Uint64(value[n-8:])
		for ; len(value) > 16; value = value[8:] {
			a = mix(a, binary.LittleEndian.Uint64(value[8:]))
		}
	case n >= 4:
		a, b = uint64(binary.LittleEndian.Uint32(value)), uint64(binary.LittleEndian.Uint32(value[n-4:]))
	case n > 0:
		a = uint64(value[0]) | uint64(value[n/2])<<8 | uint64(value[n-1])<<16
	}
	return mix(mix(a, b), uint64(n))
}

func (d *dictionary) value(n uint32) []byte { return d.plain[d.bounds[n-1]+d.prefix : d.bounds[n]] }

// number returns that of a value, which it adds if it is new.
func (d *dictionary) number(value []byte) uint32 {
	for i := hash(value, d.seed); ; i++ {
		switch n := d.slots[i&uint64(len(d.slots)-1)]; {
		case n == 0:
			return d.add(value)
		case bytes.Equal(d.value(n), value):
			return n - 1
		}
	}
}

func (d *dictionary) add(value []byte) uint32 {
	if d.plain = room(d.plain, 4+len(value)); d.prefix > 0 {
		d.plain = binary.LittleEndian.AppendUint32(d.plain, uint32(len(value)))
	}
	d.plain = append(d.plain, value...)
	d.bounds = append(d.bounds, uint32(len(d.plain)))
	count := uint32(d.len())
	first := count // that has no slot
	if 2*d.len() > len(d.slots) {
		d.slots, first = make([]uint32, 4*len(d.slots)), 1
	}
	for n := first; n <= count; n++ {
		i, mask := hash(d.value(n), d.seed), uint64(len(d.slots)-1)
		for d.slots[i&mask] != 0 {
			i++
		}
		d.slots[i&mask] = n
	}
	return count - 1
}
