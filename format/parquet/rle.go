package parquet

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// appendLevels appends levels as a version 1 data page holds them.
func appendLevels(dst, levels []byte, maxLevel byte) []byte {
	if maxLevel == 0 {
		return dst
	}
	start := len(dst) + 4
	dst = append(dst, 0, 0, 0, 0)
	if n := len(levels); n > 0 && bytes.Equal(levels[1:], levels[:n-1]) { // one run, as without NULLs
		dst = append(binary.AppendUvarint(dst, uint64(n)<<1), levels[0])
	} else {
		dst = appendHybrid(dst, levels, bits.Len8(maxLevel))
	}
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// appendHybrid appends numbers of the width in Parquet's mix of repeated runs and
// bit-packed groups of eight.
func appendHybrid[T byte | uint32](dst []byte, ns []T, width int) []byte {
	for len(ns) > 0 {
		n := runLength(ns)
		if n >= 8 {
			dst = binary.AppendUvarint(dst, uint64(n)<<1)
			dst = binary.LittleEndian.AppendUint32(dst, uint32(ns[0]))[:len(dst)+(width+7)/8]
		} else {
			for n = 8; n < len(ns) && !isRun(ns[n:]); {
				n += 8
			}
			dst = binary.AppendUvarint(dst, uint64(n/8)<<1|1)
			end := len(dst) + n/8*width
			n = min(n, len(ns))
			dst = appendPacked(dst, ns[:n], width)
			dst = append(dst, make([]byte, end-len(dst))...)
		}
		ns = ns[n:]
	}
	return dst
}

// isRun reports whether the first eight numbers are equal, without a branch for each.
func isRun[T byte | uint32](ns []T) bool {
	if len(ns) < 8 {
		return false
	}
	n := ns[0]
	return (n^ns[1])|(n^ns[2])|(n^ns[3])|(n^ns[4])|(n^ns[5])|(n^ns[6])|(n^ns[7]) == 0
}

func runLength[T byte | uint32](ns []T) int {
	for i, n := range ns {
		if n != ns[0] {
			return i
		}
	}
	return len(ns)
}

// appendPacked appends the low bits of each number, least significant first.
func appendPacked[T byte | uint32](dst []byte, ns []T, width int) []byte {
	var pending uint64
	used := 0
	for _, n := range ns {
		pending |= uint64(n) << (used & 63)
		if used += width; used >= 32 {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(pending))
			pending, used = pending>>32, used-32
		}
	}
	return binary.LittleEndian.AppendUint32(dst, uint32(pending))[:len(dst)+(used+7)/8]
}
