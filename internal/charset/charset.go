// Package charset turns the bytes of a text file into UTF-8.
package charset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	markUTF8    = "\xef\xbb\xbf"
	markUTF16LE = "\xff\xfe"
	markUTF16BE = "\xfe\xff"
	replacement = "\uFFFD"
)

// NewReader returns the text of r in UTF-8, without a byte-order mark. A mark
// decides the encoding; otherwise the name does, as web browsers read it, and an
// empty name means UTF-8. NewReader reads the first three bytes of r.
//
// UTF-8 passes through unchecked, so that the caller can reject a single row. In
// any other encoding, invalid text is an error from Read.
func NewReader(r io.Reader, encoding string) (io.Reader, error) {
	named := unicode.UTF8
	if encoding != "" {
		var err error
		if named, err = htmlindex.Get(encoding); err != nil {
			return nil, fmt.Errorf("source.encoding: %q is not a known encoding; use a name such as utf-8, utf-16le, windows-1252 or shift_jis", encoding)
		}
	}
	text := &peeked{r: r}
	text.peek()
	check := strict{Transformer: unicode.BOMOverride(named.NewDecoder()), name: "UTF-16"}
	switch {
	case bytes.HasPrefix(text.head, []byte(markUTF16LE)):
		check.genuine = []byte{0xfd, 0xff}
	case bytes.HasPrefix(text.head, []byte(markUTF16BE)):
		check.genuine = []byte{0xff, 0xfd}
	case string(text.head) == markUTF8:
		text.head = nil
		return text, nil
	case named == unicode.UTF8:
		return text, nil // a transform.Reader would copy every byte twice
	default:
		check.name = encoding
		check.genuine, _ = named.NewEncoder().Bytes([]byte(replacement)) // most encodings lack it
	}
	return transform.NewReader(text, check), nil
}

// peeked is a reader whose first bytes have been looked at.
type peeked struct {
	r    io.Reader
	buf  [len(markUTF8)]byte
	head []byte
	err  error
}

// peek is not io.ReadFull, whose error for a short text is also that of a file cut short.
func (p *peeked) peek() {
	for len(p.head) < len(p.buf) && p.err == nil {
		var n int
		n, p.err = p.r.Read(p.buf[len(p.head):])
		p.head = p.buf[:len(p.head)+n]
	}
}

func (p *peeked) Read(dst []byte) (int, error) {
	if len(p.head) > 0 {
		n := copy(dst, p.head)
		p.head = p.head[n:]
		return n, nil
	}
	if p.err != nil {
		return 0, p.err
	}
	return p.r.Read(dst)
}

// ErrInvalid is wrapped by the error for text that is not valid in its encoding.
var ErrInvalid = errors.New("the text is not valid")

// strict fails where a decoder would put U+FFFD in place of invalid input.
type strict struct {
	transform.Transformer
	name    string
	genuine []byte // U+FFFD as the input would spell it
}

func (s strict) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = s.Transformer.Transform(dst, src, atEOF)
	n := bytes.Count(dst[:nDst], []byte(replacement))
	if n > 0 && n > s.countGenuine(src[:nSrc]) {
		return bytes.Index(dst[:nDst], []byte(replacement)), nSrc, fmt.Errorf("%w %s; check source.encoding", ErrInvalid, s.name)
	}
	return nDst, nSrc, err
}

func (s strict) countGenuine(src []byte) (n int) {
	switch len(s.genuine) {
	case 0:
	case 2: // UTF-16, where the same two bytes may be the halves of two other characters
		for unit := range slices.Chunk(src, 2) {
			if bytes.Equal(unit, s.genuine) {
				n++
			}
		}
	default:
		n = bytes.Count(src, s.genuine)
	}
	return n
}
