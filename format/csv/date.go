package csv

import (
	"bytes"
	"time"
)

// order says which part of a date stands first.
type order byte

const (
	dayFirst   order = 'd'
	monthFirst order = 'm'
	yearFirst  order = 'y'
)

// date is a date in any spelling, cut into its parts.
type date struct {
	parts     [3]int
	order     order // zero unless the spelling shows it
	shortYear bool
	codeLike  bool   // 1.2.24 or 10-11-12, which is more often a version or a code
	clock     []byte // what follows the date
}

// parseDate reads dates such as 31/01/2024, 1/31/24, 2024.1.31, 2024年1月31日,
// 31-Jan-2024 and January 31, 2024.
func parseDate(text []byte) (d date, ok bool) {
	var sizes [3]int // in digits; none for the name of a month
	var separators [2][]byte
	for i := range d.parts {
		n := countDigits(text)
		if sizes[i] = n; n > 4 || n == 3 {
			return d, false
		}
		if d.parts[i] = atoi(text[:n]); n == 0 {
			if d.parts[i], n = parseMonth(text); n == 0 || i == 2 {
				return d, false
			}
		}
		if text = text[n:]; i < len(separators) {
			n = dateSeparator(text)
			if separators[i], text = text[:n], text[n:]; n == 0 {
				return d, false
			}
		}
	}
	d.clock = bytes.TrimPrefix(text, []byte("日"))
	named := sizes[0] == 0 || sizes[1] == 0
	alike := bytes.Equal(separators[0], separators[1]) && bytes.ContainsAny(separators[0], "/.-") || string(separators[0]) == "年"
	switch {
	case !named && !alike, sizes[1] == 4, sizes[0]+sizes[1] == 0, sizes[0] == 4 && sizes[2] == 4, sizes[0] < 4 && sizes[2] == 1:
		return d, false
	case sizes[0] == 4:
		d.order = yearFirst
	case sizes[0] == 0:
		d.order = monthFirst
	case sizes[1] == 0:
		d.order = dayFirst
	}
	d.shortYear = sizes[0] < 4 && sizes[2] < 4
	d.codeLike = d.shortYear && !named && separators[0][0] != '/'
	if len(d.clock) > 0 {
		after := bytes.TrimLeft(d.clock, "Tt, ")
		if _, ok := appendClock(make([]byte, 0, 48), after); !ok || len(after) == len(d.clock) {
			return d, false
		}
		d.clock = after
	}
	return d, true
}

// dateSeparator returns the length of the separator that text starts with.
func dateSeparator(text []byte) int {
	for _, s := range [...]string{"/", "-", ". ", ".", ", ", " ", "年", "月"} {
		if bytes.HasPrefix(text, []byte(s)) {
			return len(s)
		}
	}
	return 0
}

// parseMonth reads the English name of a month, or its first three or more letters.
func parseMonth(text []byte) (month, size int) {
	for size < len(text) && text[size]|0x20-'a' < 26 {
		size++
	}
	for m := time.January; m <= time.December && size >= 3; m++ {
		if name := m.String(); size <= len(name) && text[0]&^0x20 == name[0] && bytes.EqualFold(text[:size], []byte(name[:size])) {
			return int(m), size
		}
	}
	return 0, 0
}

func atoi(digits []byte) (n int) {
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	return n
}

// in returns the date as read in an order, unless its spelling shows its own, and
// whether there is such a day. Two-digit years count from firstYear.
func (d *date) in(o order, firstYear int) (year, month, day int, ok bool) {
	if d.order != 0 && (o != yearFirst || d.order != dayFirst || !d.shortYear) {
		o = d.order
	}
	switch p := d.parts; {
	case o == yearFirst && (d.shortYear || d.order == yearFirst):
		year, month, day = p[0], p[1], p[2]
	case o == monthFirst:
		month, day, year = p[0], p[1], p[2]
	case o == dayFirst:
		day, month, year = p[0], p[1], p[2]
	}
	if d.shortYear {
		year = firstYear + (year+100-firstYear%100)%100
	}
	ok = month >= 1 && month <= 12 && day >= 1
	return year, month, day, ok && (day <= 28 || time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() == day)
}

func (d *date) validIn(o order) bool {
	_, _, _, ok := d.in(o, 2000)
	return ok
}

func (d *date) valid() bool {
	return d.validIn(dayFirst) || d.validIn(monthFirst) || d.validIn(yearFirst)
}

// append spells the date in ISO 8601.
func (d *date) append(dst []byte, o order, firstYear int) ([]byte, bool) {
	year, month, day, ok := d.in(o, firstYear)
	dst = appendTwo(appendTwo(dst, year/100), year%100)
	dst = appendTwo(append(appendTwo(append(dst, '-'), month), '-'), day)
	if len(d.clock) > 0 {
		dst, _ = appendClock(append(dst, 'T'), d.clock)
	}
	return dst, ok
}

func appendTwo(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

// appendClock spells a time such as 9:05 or 2:05:30 PM with two digits for an hour
// of 24. It leaves the rest, such as a zone, for record.Parse to judge.
func appendClock(dst, text []byte) ([]byte, bool) {
	n := countDigits(text)
	if n < 1 || n > 2 || len(text) < n+3 || text[n] != ':' {
		return dst, false
	}
	hour, end := atoi(text[:n]), n
	for end < len(text) && (text[end]-'0' <= 9 || text[end] == ':' || text[end] == '.') {
		end++
	}
	rest := text[end:]
	if half := trim(rest); len(half) >= 2 && half[1]|0x20 == 'm' && (half[0]|0x20 == 'a' || half[0]|0x20 == 'p') {
		if hour < 1 || hour > 12 {
			return dst, false
		}
		if hour, rest = hour%12, half[2:]; half[0]|0x20 == 'p' {
			hour += 12
		}
		if end == n+3 {
			return append(append(append(appendTwo(dst, hour), text[n:end]...), ":00"...), rest...), true
		}
	}
	return append(append(appendTwo(dst, hour), text[n:end]...), rest...), true
}
