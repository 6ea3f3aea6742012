package csv

import (
	"bytes"
	"slices"

	"golang.org/x/text/width"
)

// plain is a number of at most 18 digits, without grouping, an exponent or leading zeros.
type plain struct {
	digits       int64 // without the sign
	whole, scale int   // how many stand before and after the mark
	negative     bool
}

// parsePlain reads most numbers of most files; respellNumber is for the rest.
func parsePlain(text []byte, mark byte) (p plain, ok bool) {
	if len(text) > 1 && text[0] == '-' {
		p.negative, text = true, text[1:]
	}
	p.whole = len(text)
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			p.digits = p.digits*10 + int64(c-'0')
		case c == mark && p.scale == 0 && i < len(text)-1:
			p.whole, p.scale = i, len(text)-i-1
		default:
			return p, false
		}
	}
	return p, p.whole > 0 && p.whole+p.scale <= 18 && (text[0] != '0' || p.whole == 1)
}

func (p plain) signed() int64 {
	if p.negative {
		return -p.digits
	}
	return p.digits
}

// couldBeGrouped reports whether the mark may as well separate thousands, as in 1.234.
func (p plain) couldBeGrouped() bool { return p.scale == 3 && p.whole <= 3 && p.digits >= 1000 }

// number is one reading of a cell as a number.
type number struct {
	text     []byte // in the standard spelling; nil if the cell has no such reading
	code     bool   // reading it drops what may matter: 0042, +4930123456
	doubtful bool   // a number only among others: (3), 3-, 123 456, 10.100.100.100
}

func nonFinite(text []byte) bool {
	switch string(bytes.TrimPrefix(bytes.TrimPrefix(text, []byte("+")), []byte("-"))) {
	case "Inf", "inf", "INF", "Infinity", "infinity":
		return true
	}
	return string(text) == "NaN" || string(text) == "nan"
}

// respellNumber reads text with the given decimal mark, and spells it in dst.
func respellNumber(dst, text []byte, mark byte) number {
	var n number
	text, sign := cutSign(text)
	if sign == '-' || sign == '(' {
		dst, n.doubtful = append(dst, '-'), sign == '('
	}
	start := len(dst)
	dst, text, separator, groups := appendWhole(dst, text, mark)
	whole := dst[start:]
	if groups < 0 {
		return number{}
	}
	if len(text) > 1 && text[0] == mark && countDigits(text[1:]) > 0 {
		end := 1 + countDigits(text[1:])
		dst, text = append(append(dst, '.'), text[1:end]...), text[end:]
	} else {
		const shortestPhoneNumber, partsOfAddress = 7, 4
		n.code = sign == '+' && len(whole) >= shortestPhoneNumber
		n.doubtful = n.doubtful || separator == " " || separator == "." && groups == partsOfAddress
	}
	if len(dst) == start || len(text) > 0 && (groups > 1 || !isExponent(text)) {
		return number{}
	}
	n.text, n.code = append(dst, text...), n.code || len(whole) > 1 && whole[0] == '0'
	return n
}

// cutSign returns '+', '-', 0 for no sign, or '(' for an accountant's negative.
func cutSign(text []byte) (rest []byte, sign byte) {
	const minusSign = "\u2212"
	switch last := len(text) - 1; {
	case last < 1:
	case text[0] == '-' || text[0] == '+':
		return text[1:], text[0]
	case bytes.HasPrefix(text, []byte(minusSign)):
		return text[len(minusSign):], '-'
	case text[0] == '(' && text[last] == ')':
		return text[1:last], '('
	case text[last] == '-':
		return text[:last], '('
	}
	return text, 0
}

// appendWhole appends the digits before the mark. It counts their groups, and gives
// -1 unless they are threes, or twos and then a three as in India.
func appendWhole(dst, text []byte, mark byte) (out, rest []byte, separator string, groups int) {
	first := countDigits(text)
	dst, rest = append(dst, text[:first]...), text[first:]
	if first == 0 || first > 3 || text[0] == '0' || len(rest) < 4 || rest[0] == mark {
		return dst, rest, "", 1
	}
	separators := [...]string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"}
	i := slices.IndexFunc(separators[:], func(s string) bool { return bytes.HasPrefix(rest, []byte(s)) })
	if i < 0 {
		return dst, rest, "", 1
	}
	separator = separators[i]
	size, twos := 0, 0
	for groups = 1; bytes.HasPrefix(rest, []byte(separator)); groups++ {
		rest = rest[len(separator):]
		if size = countDigits(rest); size == 2 && separator == "," && first < 3 {
			twos++
		} else if size != 3 {
			return dst, rest, "", -1
		}
		dst, rest = append(dst, rest[:size]...), rest[size:]
	}
	if size != 3 || twos > 0 && twos != groups-2 {
		groups = -1
	}
	return dst, rest, separator, groups
}

func isExponent(text []byte) bool {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return false
	}
	if text = text[1:]; text[0] == '-' || text[0] == '+' {
		text = text[1:]
	}
	return len(text) > 0 && countDigits(text) == len(text)
}

func countDigits(text []byte) int {
	for i, c := range text {
		if c-'0' > 9 {
			return i
		}
	}
	return len(text)
}

// numberReadings reads cells under both decimal marks. Its results are lent.
type numberReadings struct{ point, comma [48]byte }

func (b *numberReadings) of(text []byte) (point, comma number) {
	if len(text) > 0 && text[0] == "０"[0] {
		text = width.Fold.Bytes(text)
	}
	return respellNumber(b.point[:0], text, '.'), respellNumber(b.comma[:0], text, ',')
}
