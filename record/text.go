package record

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"
	"unsafe"
)

const wallClockLayout = "2006-01-02T15:04:05.999999999"

// AppendText appends the value's standard spelling, which Parse reads back: ISO
// 8601 for dates and times, base64 for bytes, the shortest exact form for floats.
// NULL appends nothing. A nested value appends its parts in brackets, for people
// only; see Type.AppendJSON. The error is always nil.
func (v Value) AppendText(dst []byte) ([]byte, error) { return v.appendText(dst), nil }

func (v Value) appendText(dst []byte) []byte {
	switch v.kind {
	case Null:
		return dst
	case Bool:
		return strconv.AppendBool(dst, v.n != 0)
	case Int32, Int64:
		return strconv.AppendInt(dst, v.n, 10)
	case Float32:
		return appendFloat(dst, v.Float(), 32)
	case Float64:
		return appendFloat(dst, v.Float(), 64)
	case Decimal:
		return v.appendDecimal(dst)
	case String, JSON:
		return append(dst, v.Bytes()...)
	case Bytes:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes())
	case Date:
		return v.Time().AppendFormat(dst, time.DateOnly)
	case Time:
		return time.Unix(0, v.n).UTC().AppendFormat(dst, "15:04:05.999999999")
	case Timestamp:
		if v.zoned {
			return v.Time().AppendFormat(dst, time.RFC3339Nano)
		}
		return v.Time().AppendFormat(dst, wallClockLayout)
	case UUID:
		b := v.Bytes()
		return fmt.Appendf(dst, "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	}
	return fmt.Append(dst, v.Values())
}

// appendFloat keeps a point in whole numbers, so that a reader infers a float again.
func appendFloat(dst []byte, f float64, bits int) []byte {
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e15) || math.IsNaN(f) {
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, bits)
	if f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// Parse reads text in the standard spelling as a value of a type that is not
// nested. It also takes a space for a timestamp's T, a time without seconds, and
// a date for a timestamp without a zone. It refuses text that the type cannot
// hold exactly. A String or JSON is a view of text.
func Parse(t *Type, text []byte) (Value, error) {
	v, ok := parse(t, text)
	if !ok {
		return Value{}, fmt.Errorf("%s is not %s", quoteShort(text), t.noun())
	}
	return v, nil
}

func parse(t *Type, text []byte) (Value, bool) {
	s := unsafe.String(unsafe.SliceData(text), len(text)) // never kept
	switch t.Kind {
	case Bool:
		truth := bytes.EqualFold(text, []byte("true"))
		return BoolValue(truth), truth || bytes.EqualFold(text, []byte("false"))
	case Int32, Int64:
		if n, err := strconv.ParseInt(s, 10, 64); err == nil {
			v := Value{tag: tag{kind: t.Kind}, n: n}
			return v, t.holds(&v)
		}
		d, ok := parseDecimal(text) // 5.0 and 1e3 are whole numbers
		return fromDecimal(t, d, ok)
	case Decimal:
		d, ok := parseDecimal(text)
		return fromDecimal(t, d, ok)
	case Float32, Float64:
		return parseFloat(t.Kind, s)
	case String:
		return TextValue(text), utf8.Valid(text)
	case JSON:
		return JSONValue(text), json.Valid(text) && utf8.Valid(text)
	case Bytes:
		b, err := base64.StdEncoding.AppendDecode(nil, text)
		return BytesValue(b), err == nil
	case UUID:
		if len(s) != 36 || s[8] != '-' || s[13] != '-' || s[18] != '-' || s[23] != '-' {
			return Value{}, false
		}
		b, err := hex.DecodeString(s[:8] + s[9:13] + s[14:18] + s[19:23] + s[24:])
		return view(UUID, b), err == nil
	case Date:
		days, ok := parseDate(s)
		return Value{tag: tag{kind: Date}, n: days}, ok && len(s) == len(time.DateOnly)
	case Time:
		nanos, rest, ok := parseClock(s)
		v := Value{tag: tag{kind: Time}, n: nanos}
		return v, ok && rest == "" && t.holds(&v)
	case Timestamp:
		v, ok := parseTimestamp(s)
		return v, ok && t.holds(&v)
	}
	return Value{}, false
}

// parseFloat accepts a number only if the float, printed with as many digits,
// is that number again.
func parseFloat(k Kind, s string) (Value, bool) {
	bits, alwaysExact, most := 64, 15, 17
	if k == Float32 {
		bits, alwaysExact, most = 32, 6, 9
	}
	f, err := strconv.ParseFloat(s, bits)
	if err != nil {
		return Value{}, false
	}
	v := Value{tag: tag{kind: k}, n: int64(math.Float64bits(f))}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return v, true
	}
	first, last, n := -1, -1, 0
	for i := 0; i < len(s) && s[i]|0x20 != 'e'; i++ {
		switch c := s[i]; {
		case c >= '1' && c <= '9':
			if last = n; first < 0 {
				first = n
			}
			n++
		case c == '0':
			n++
		case c != '.' && c != '-' && c != '+':
			return Value{}, false // Go's hexadecimal floats and digit separators
		}
	}
	digits := last - first + 1
	if first < 0 || digits <= alwaysExact && math.Abs(f) > 1e-30 {
		return v, true
	}
	var buf [32]byte
	if string(strconv.AppendFloat(buf[:0], f, 'f', -1, bits)) == s {
		return v, true
	}
	want, ok := parseDecimal([]byte(s))
	if !ok || digits > most {
		return v, false
	}
	rounded, _ := parseDecimal(strconv.AppendFloat(buf[:0], f, 'e', digits-1, bits))
	shortest, _ := parseDecimal(strconv.AppendFloat(buf[:0], f, 'e', -1, bits))
	return v, rounded.Equal(want) || shortest.Equal(want)
}

// noun names the type's values in an error.
func (t *Type) noun() string {
	switch {
	case t.Kind == Int64 && t.Small:
		return "an integer within ±2^53"
	case t.Kind == Int64:
		return "an integer"
	case t.Kind == Int32:
		return "a 32-bit integer"
	case t.Kind == Float32 || t.Kind == Float64:
		return fmt.Sprintf("a number that %v holds exactly", t.Kind)
	case t.Kind == String:
		return "UTF-8 text"
	case t.Kind == Timestamp:
		s := "a timestamp without a zone"
		if t.Zoned {
			s = "a timestamp with a zone"
		}
		if t.Nanos {
			return s + " in the years 1677 to 2262"
		}
		return s + ", in whole microseconds"
	}
	u := *t
	u.Nullable = true
	return "a " + u.String()
}

func quoteShort(text []byte) string {
	const most = 80
	if len(text) > most {
		return fmt.Sprintf("%q…", text[:most])
	}
	return fmt.Sprintf("%q", text)
}

var errNull = errors.New("NULL is not allowed")
