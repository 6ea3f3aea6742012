package record

import (
	"runtime"
	"unsafe"
)

// Arena hands out memory for values and takes it all back at once, so that a
// steady stream of records allocates nothing. The zero Arena is ready. It is not
// safe for concurrent use.
type Arena struct {
	values []Value
	bytes  []byte
	size   int64
}

// Reset takes back everything that the arena handed out.
func (a *Arena) Reset() { a.values, a.bytes, a.size = a.values[:0], a.bytes[:0], 0 }

// Size returns the memory that the arena has handed out since Reset.
func (a *Arena) Size() int64 { return a.size }

// Values returns n NULLs to fill.
func (a *Arena) Values(n int) []Value {
	vs := take(&a.values, n)
	clear(vs)
	a.size += int64(n) * valueSize
	return vs
}

// Bytes returns a copy of b.
func (a *Arena) Bytes(b []byte) []byte {
	c := take(&a.bytes, len(b))
	copy(c, b)
	a.size += int64(len(b))
	return c
}

// take cuts n items from a block. A full block is left to those who point into
// it and is followed by a larger one, so that one block soon serves a whole cycle.
func take[T any](block *[]T, n int) []T {
	used := len(*block)
	if used+n > cap(*block) {
		*block, used = make([]T, 0, max(n, 2*cap(*block))), 0
	}
	*block = (*block)[:used+n]
	return (*block)[used : used+n : used+n]
}

// Prefetch reads through the arena in order. Before its values are visited in any other
// order, that brings them into the processor's cache at a fraction of the cost.
func (a *Arena) Prefetch() {
	const line = 64
	var sum int64
	for i := 0; i < len(a.values); i += line / int(valueSize) {
		sum += a.values[i].n
	}
	for i := 0; i < len(a.bytes); i += line {
		sum += int64(a.bytes[i])
	}
	runtime.KeepAlive(sum)
}

// CloneValues returns a copy of the values, and of all that they point to, that is valid until Reset.
func (a *Arena) CloneValues(vs []Value) []Value {
	out := take(&a.values, len(vs))
	copy(out, vs)
	a.size += int64(len(vs)) * valueSize
	for rest := a.cloneShort(out); len(rest) > 0; rest = a.cloneShort(rest[1:]) {
		if v := &rest[0]; v.kind.Nested() {
			v.p = unsafe.Pointer(unsafe.SliceData(a.CloneValues(v.Values())))
		} else {
			v.p = unsafe.Pointer(unsafe.SliceData(a.Bytes(v.Bytes())))
		}
	}
	return out
}

// cloneShort copies the bytes of values, and returns the rest from the first that is
// nested or long, or that the block has no room for. It makes no call, which would cost
// more than such a copy.
func (a *Arena) cloneShort(vs []Value) []Value {
	const short = 64
	block, used, room := unsafe.Pointer(unsafe.SliceData(a.bytes)), len(a.bytes), cap(a.bytes)-short
	i := 0
	for ; i < len(vs); i++ {
		v := &vs[i]
		if counted[v.kind] == 0 && !v.kind.Nested() {
			continue
		}
		n := int(v.n)
		if v.kind.Nested() || n > short || used >= room {
			break
		}
		to := unsafe.Add(block, used)
		switch {
		case n >= 16:
			for at := 0; at < n-16; at += 16 {
				move[[16]byte](to, v.p, at)
			}
			move[[16]byte](to, v.p, n-16)
		case n >= 8:
			move[[8]byte](to, v.p, 0)
			move[[8]byte](to, v.p, n-8)
		case n >= 4:
			move[[4]byte](to, v.p, 0)
			move[[4]byte](to, v.p, n-4)
		case n > 0:
			move[byte](to, v.p, 0)
			move[byte](to, v.p, n/2)
			move[byte](to, v.p, n-1)
		}
		v.p, used = to, used+n
	}
	a.size += int64(used - len(a.bytes))
	a.bytes = a.bytes[:used]
	return vs[i:]
}

func move[T byte | [4]byte | [8]byte | [16]byte](to, from unsafe.Pointer, at int) {
	*(*T)(unsafe.Add(to, at)) = *(*T)(unsafe.Add(from, at))
}
