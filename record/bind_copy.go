package record

import (
	"time"
	"unsafe"
)

// copies sorts a struct's members by how they are moved. A loop for each sort is quicker
// than one that asks every member.
type copies struct {
	words, texts, flags []copied
	others              []int // among the members
}

// copied is a member that is moved as it is.
type copied struct {
	offset uintptr
	index  int // among the values
	kind   Kind
}

// add takes a member, and the kind of its direct node or Null.
func (c *copies) add(member int, kind Kind, offset uintptr, index int) {
	switch kind {
	case Null:
		c.others = append(c.others, member)
	case String:
		c.texts = append(c.texts, copied{offset, index, kind})
	case Bool:
		c.flags = append(c.flags, copied{offset, index, kind})
	default:
		c.words = append(c.words, copied{offset, index, kind})
	}
}

// set stores the members but the others in the struct at p, unless one's value is NULL or of another kind.
func (c *copies) set(vs []Value, p unsafe.Pointer, mem *blocks) (done bool) {
	var size int64
	var odd Kind
	for _, m := range c.texts {
		size, odd = size+vs[m.index].n, odd|(vs[m.index].kind^String)
	}
	for _, m := range c.words {
		v := &vs[m.index]
		*(*int64)(unsafe.Add(p, m.offset)), odd = v.n, odd|(v.kind^m.kind)
	}
	for _, m := range c.flags {
		v := &vs[m.index]
		*(*bool)(unsafe.Add(p, m.offset)), odd = v.n != 0, odd|(v.kind^Bool)
	}
	if odd != 0 {
		return false
	}
	spare := mem.text(int(size))
	for _, m := range c.texts {
		v := &vs[m.index]
		n := copy(spare, unsafe.Slice((*byte)(v.p), v.n))
		*(*string)(unsafe.Add(p, m.offset)), spare = unsafe.String(unsafe.SliceData(spare), n), spare[n:]
	}
	return true
}

// blocks hands out memory that is its taker's to keep, so that a row costs a fraction
// of an allocation. A nil *blocks allocates each time.
type blocks struct {
	bytes []byte
	times []time.Time
}

const blockBytes, blockTimes = 2 << 10, 32

func (b *blocks) text(n int) []byte {
	if b == nil || n > blockBytes/4 {
		return make([]byte, n)
	}
	if n >= len(b.bytes) {
		b.bytes = make([]byte, blockBytes)
	}
	text := b.bytes[:n]
	b.bytes = b.bytes[n:]
	return text
}

func (b *blocks) time(t time.Time) *time.Time {
	if b == nil {
		return new(t)
	}
	if len(b.times) == 0 {
		b.times = make([]time.Time, blockTimes)
	}
	to := &b.times[0]
	*to, b.times = t, b.times[1:]
	return to
}
