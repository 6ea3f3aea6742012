package source

import (
	"encoding/binary"
	"errors"

	"github.com/weir-ingest/weir/storage"
)

const markFormat = 1

// version is what a listing shows of a file.
type version struct{ size, modTime int64 }

func versionOf(info storage.Info) version { return version{info.Size, info.ModTime.UnixNano()} }

// mark is a file's watermark.
type mark struct {
	version
	rows int64 // emitted or rejected
	// checksum covers the bytes that the rows came from. It covers none if they are
	// not known, as in the middle of a file that is read at any offset.
	checksum
	// openEnd is the length of the decompressed text if no line break ends it, else 0.
	openEnd      int64
	complete     bool // the file had no more rows
	lastRejected bool
}

const (
	flagComplete = 1 << iota
	flagLastRejected
)

// append appends the stored form: the format and the flags, a byte each; the two
// CRCs, little-endian; and five varints.
func (m mark) append(dst []byte) []byte {
	var flags byte
	if m.complete {
		flags |= flagComplete
	}
	if m.lastRejected {
		flags |= flagLastRejected
	}
	dst = append(dst, markFormat, flags)
	dst = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, m.castagnoli), m.ieee)
	for _, n := range [...]int64{m.size, m.modTime, m.rows, m.size - m.summed, m.openEnd} {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

var errMark = errors.New("its watermark is damaged, or was written by another source or a later Weir")

func parseMark(data []byte) (mark, error) {
	if len(data) < 10 || data[0] != markFormat {
		return mark{}, errMark
	}
	m := mark{complete: data[1]&flagComplete != 0, lastRejected: data[1]&flagLastRejected != 0}
	m.castagnoli, m.ieee = binary.LittleEndian.Uint32(data[2:]), binary.LittleEndian.Uint32(data[6:])
	data = data[10:]
	var n [5]int64
	for i := range n {
		var size int
		if n[i], size = binary.Varint(data); size <= 0 {
			return mark{}, errMark
		}
		data = data[size:]
	}
	m.size, m.modTime, m.rows, m.summed, m.openEnd = n[0], n[1], n[2], n[0]-n[3], n[4]
	if len(data) > 0 || min(m.size, m.rows, n[3], m.summed, m.openEnd) < 0 {
		return mark{}, errMark
	}
	return m, nil
}
