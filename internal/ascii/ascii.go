// Package ascii spares most text the check for UTF-8.
package ascii

import "encoding/binary"

// Is reports whether b is ASCII. It is quicker than utf8.Valid on short text, since it
// has no loop over the last bytes.
func Is(b []byte) bool {
	var all uint64
	switch n := len(b); {
	case n >= 8:
		for all = binary.LittleEndian.Uint64(b[n-8:]); len(b) > 8; b = b[8:] {
			all |= binary.LittleEndian.Uint64(b)
		}
	case n >= 4:
		all = uint64(binary.LittleEndian.Uint32(b) | binary.LittleEndian.Uint32(b[n-4:]))
	case n > 0:
		all = uint64(b[0] | b[n/2] | b[n-1])
	}
	return all&0x8080808080808080 == 0
}
