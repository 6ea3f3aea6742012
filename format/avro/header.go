package avro

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	magic     = "Obj\x01"
	schemaKey = "avro.schema"
	codecKey  = "avro.codec"

	// maxHeaderBytes is far above the schema of 10,000 documented columns.
	maxHeaderBytes = 64 << 20
)

// header is the start of a container file.
type header struct {
	schema, codec string
	sync          [16]byte // ends the header and each block
}

func (h *header) appendTo(dst []byte) []byte {
	dst = binary.AppendVarint(append(dst, magic...), 2)
	for _, text := range []string{schemaKey, h.schema, codecKey, h.codec} {
		dst = appendBytes(dst, []byte(text))
	}
	return append(append(dst, 0), h.sync[:]...)
}

func (h *header) appendBlock(dst []byte, rows int64, data []byte) []byte {
	return append(appendBytes(binary.AppendVarint(dst, rows), data), h.sync[:]...)
}

func readHeader(r *bufio.Reader) (header, error) {
	var h header
	start, err := r.Peek(len(magic))
	if !bytes.HasPrefix([]byte(magic), start) {
		return h, fmt.Errorf("not an Avro container file: it starts with %q; check source.format", start)
	} else if err != nil {
		return h, err
	}
	_, _ = r.Discard(len(magic)) // they were peeked at
	room := int64(maxHeaderBytes)
	for {
		count, err := binary.ReadVarint(r)
		if count < 0 && err == nil {
			count = -count
			_, err = binary.ReadVarint(r)
		}
		if err != nil {
			return h, err
		}
		if count == 0 {
			break
		}
		for range count {
			var entry [2]string
			for i := range entry {
				if entry[i], err = readText(r, &room); err != nil {
					return h, err
				}
			}
			switch entry[0] {
			case schemaKey:
				h.schema = entry[1]
			case codecKey:
				h.codec = entry[1]
			}
		}
	}
	if _, err := io.ReadFull(r, h.sync[:]); err != nil {
		return h, err
	}
	if h.schema == "" {
		return h, errors.New("it has no schema")
	}
	h.codec = cmp.Or(h.codec, headerNone)
	return h, nil
}

// readText allocates only for bytes that are there.
func readText(r *bufio.Reader, room *int64) (string, error) {
	size, err := binary.ReadVarint(r)
	if err != nil {
		return "", err
	}
	if size < 0 || size >= *room {
		return "", fmt.Errorf("an entry of %d bytes is outside the limit of %d for a header", size, maxHeaderBytes)
	}
	*room -= size + 1
	var text bytes.Buffer
	_, err = io.CopyN(&text, r, size)
	return text.String(), err
}
