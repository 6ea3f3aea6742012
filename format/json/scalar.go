package json

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weir-ingest/weir/record"
)

const ones, highs = 0x0101010101010101, 0x8080808080808080

// plainEnd passes over text eight bytes at a time, up to a quote, a backslash, a
// control or a non-ASCII byte, or until fewer than eight are left.
func plainEnd(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		if found := stops(binary.LittleEndian.Uint64(text[i : i+8])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	return i
}

func stops(w uint64) uint64 {
	return (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ') | w) & highs
}

// leadingDigits returns the number that the first of eight bytes spell, and how many they are.
func leadingDigits(w uint64) (n uint64, count int) {
	w ^= ones * '0'
	count = bits.TrailingZeros64(((w+ones*(0x7f-9))|w)&highs) / 8
	w = w << (64 - 8*uint(count)) * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	return (w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff) * (10000<<32 + 1) >> 32, count
}

// str reads a string. One without escapes is a view of the text.
func (b *binder) str(i int) ([]byte, int, error) {
	text := b.text
	end := plainEnd(text, i+1)
	if b.at(end) == '"' {
		return text[i+1 : end], end + 1, nil
	}
	escaped := false
	for ; b.at(end) != '"'; end++ {
		if c := b.at(end); c < ' ' {
			return nil, end, errSyntax
		} else if c == '\\' {
			escaped = true
			end++
		}
	}
	if err := validUTF8(text[i+1 : end]); err != nil || !escaped {
		return text[i+1 : end], end + 1, err
	}
	s, err := b.unescape(text[i : end+1])
	return s, end + 1, err
}

func validUTF8(text []byte) error {
	if !utf8.Valid(text) {
		return errNotUTF8
	}
	return nil
}

var errSurrogate = errors.New(`a \u escape is half of a surrogate pair, which is no character`)

func (b *binder) unescape(quoted []byte) (s []byte, err error) {
	b.jx.ResetBytes(quoted)
	if b.scratch, err = b.jx.StrAppend(b.scratch[:0]); err != nil {
		return nil, errSyntax
	}
	if bytes.Contains(b.scratch, []byte("\uFFFD")) && hasLoneSurrogate(quoted) {
		return nil, errSurrogate
	}
	return b.arena.Bytes(b.scratch), nil
}

// hasLoneSurrogate finds, in a valid string, what jx silently turns into U+FFFD.
func hasLoneSurrogate(quoted []byte) bool {
	escapeAt := func(i int) rune {
		if !bytes.HasPrefix(quoted[i:], []byte(`\u`)) {
			return 0
		}
		r, _ := strconv.ParseUint(string(quoted[i+2:i+6]), 16, 16)
		return rune(r)
	}
	for i := 0; i < len(quoted); i++ {
		if r := escapeAt(i); utf16.IsSurrogate(r) {
			if utf16.DecodeRune(r, escapeAt(i+6)) == utf8.RuneError {
				return true
			}
			i += 11
		} else if quoted[i] == '\\' {
			i++
		}
	}
	return false
}

// digits adds the digits at i to the end of n, which may overflow.
func (b *binder) digits(i int, n uint64) (int, uint64) {
	for text := b.text; uint(i) < uint(len(text)) && text[i]-'0' <= 9; i++ {
		n = n*10 + uint64(text[i]-'0')
	}
	return i, n
}

// number reads short integers and floats as it checks them, and leaves the rest to fromWord.
func (b *binder) number(n *node, start int, v *record.Value) (int, error) {
	const (
		exactInFloat = 15 // so many digits, divided by a power of ten, round correctly
		exactInInt   = 18
	)
	first, sign := start, int64(1)
	if b.at(first) == '-' {
		first, sign = first+1, -1
	}
	i, mantissa := b.digits(first, 0)
	whole, scale := i-first, 0
	if whole == 0 || whole > 1 && b.at(first) == '0' {
		return i, errSyntax
	}
	if point := i; b.at(point) == '.' {
		if i, mantissa = b.digits(point+1, mantissa); i == point+1 {
			return i, errSyntax
		}
		scale = i - point - 1
	}
	switch {
	case b.at(i)|0x20 == 'e':
		if i++; b.at(i) == '+' || b.at(i) == '-' {
			i++
		}
		exponent := i
		if i, _ = b.digits(i, 0); i == exponent {
			return i, errSyntax
		}
	case n.Kind == record.Int64 && scale == 0 && (whole <= exactInFloat || whole <= exactInInt && !n.Small):
		*v = record.Int64Value(sign * int64(mantissa))
		return i, nil
	case n.Kind == record.Float64 && whole+scale <= exactInFloat:
		*v = record.Float64Value(float64(sign) * float64(int64(mantissa)) / math.Pow10(scale))
		return i, nil
	}
	var err error
	*v, err = fromWord(&n.Type, b.text[start:i])
	return i, err
}

func (b *binder) boolean(n *node, start, end int, v *record.Value) (_ int, err error) {
	if n.Kind == record.Bool {
		*v = record.BoolValue(b.text[start] == 't')
	} else {
		*v, err = fromWord(&n.Type, b.text[start:end])
	}
	return end, err
}

// fromWord converts a number or a boolean. A string column takes it as it is spelled.
func fromWord(t *record.Type, word []byte) (record.Value, error) {
	switch t.Kind {
	case record.Bool, record.Int32, record.Int64, record.Float32, record.Float64, record.Decimal, record.String:
		return record.Parse(t, word)
	}
	return record.Value{}, mismatch(fmt.Sprintf("%.80s", word), t)
}

// fromString converts the content of a string. It is a number or a boolean only
// where that is declared, or where the Encoder has no other way to spell a float.
func fromString(t *record.Type, declared bool, text []byte) (record.Value, error) {
	ok := declared
	switch t.Kind {
	case record.String, record.Bytes, record.Date, record.Time, record.Timestamp, record.UUID:
		ok = true
	case record.Float32, record.Float64:
		ok = ok || string(text) == "NaN" || string(text) == "+Inf" || string(text) == "-Inf"
	case record.Null, record.List, record.Map, record.Struct:
		ok = false
	}
	if !ok {
		return record.Value{}, mismatch(fmt.Sprintf("the string %.80q", text), t)
	}
	return record.Parse(t, text)
}
