package parquet

import (
	"math/bits"
	"sync"
	"unsafe"
)

// spares holds the buffers of up to 64 KiB that no column uses, by the logarithm of
// their size. Every row group of every file grows its pages anew.
var spares [17]sync.Pool

// room makes room for n more bytes, by doubling. If it moves them, b must not be used again.
func room(b []byte, n int) []byte {
	if cap(b)-len(b) >= n {
		return b
	}
	var larger []byte
	class := bits.Len(uint(len(b)+n-1) | 63)
	if class < len(spares) {
		if first, ok := spares[class].Get().(*byte); ok {
			larger = unsafe.Slice(first, 1<<class)[:0]
		}
	}
	if larger == nil {
		larger = make([]byte, 0, 1<<class)
	}
	larger = append(larger, b...)
	release(b)
	return larger
}

// release takes back a buffer from room.
func release(b []byte) {
	if class := bits.Len(uint(cap(b))) - 1; cap(b) >= 64 && class < len(spares) {
		spares[class].Put(unsafe.SliceData(b))
	}
}
