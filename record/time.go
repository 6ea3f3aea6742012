package record

import (
	"encoding/binary"
	"time"
	"unsafe"
)

// twoDigits returns the number at s[i:i+2], or -1.
func twoDigits(s string, i int) int {
	if i+2 > len(s) || s[i]-'0' > 9 || s[i+1]-'0' > 9 {
		return -1
	}
	return int(s[i]-'0')*10 + int(s[i+1]-'0')
}

// parseDate reads the yyyy-mm-dd that s starts with. It and parseClock stand in
// for time.Parse, which needs a layout for each spelling and drops digits beyond
// the ninth without an error.
func parseDate(s string) (days int64, ok bool) {
	if len(s) < len(time.DateOnly) {
		return 0, false
	}
	pairs, ok := digitPairs(s, 0x2d30302d30303030, 0x0001010001010101) // 0000-00-
	year, month, day := int(byte(pairs))*100+int(byte(pairs>>16)), int(byte(pairs>>40)), twoDigits(s, 8)
	if !ok || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	first := firstOfMonth(year, month)
	return first + int64(day-1), day <= 28 || first+int64(day) <= firstOfMonth(year, month+1)
}

// firstOfMonth returns the days from 1970-01-01 to a month from 1 to 13, of a year from 0.
func firstOfMonth(year, month int) int64 {
	// Years start in March here, which puts a leap day last, and 400 years early, which keeps them positive.
	y, m := uint(year+400), uint(month-3)
	if month < 3 {
		y, m = y-1, m+12
	}
	const epoch = 719468 + 146097
	return int64(y*365+y/4-y/100+y/400+(153*m+2)/5) - epoch
}

// placeNanos is the worth of each place after the point of a second.
var placeNanos = [...]int64{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// parseClock reads the hh:mm[:ss[.fraction]] that s starts with.
func parseClock(s string) (nanos int64, rest string, ok bool) {
	var hour, minute, second int
	if len(s) < 8 || s[5] != ':' {
		if hour, minute = twoDigits(s, 0), twoDigits(s, 3); hour|minute < 0 || s[2] != ':' || len(s) > 5 && s[5] == ':' {
			return 0, "", false
		}
		s = s[5:]
	} else {
		pairs, ok := digitPairs(s, 0x30303a30303a3030, 0x0101000101000101) // 00:00:00
		if !ok {
			return 0, "", false
		}
		hour, minute, second = int(byte(pairs)), int(byte(pairs>>24)), int(byte(pairs>>48))
		if s = s[8:]; len(s) > 1 && s[0] == '.' && s[1]-'0' <= 9 {
			end := 1
			for ; end < len(s) && s[end]-'0' <= 9; end++ {
				if end < len(placeNanos) {
					nanos += placeNanos[end] * int64(s[end]-'0')
				} else if s[end] != '0' {
					return 0, "", false
				}
			}
			s = s[end:]
		}
	}
	nanos += int64(hour*3600+minute*60+second) * int64(time.Second)
	return nanos, s, hour < 24 && minute < 60 && second < 60
}

// digitPairs checks eight bytes against a pattern in which 0 stands for any digit. In its
// result, byte i holds the number that bytes i and i+1 spell.
func digitPairs(s string, pattern, digits uint64) (pairs uint64, ok bool) {
	const highs = 0x8080808080808080
	w := binary.LittleEndian.Uint64(unsafe.Slice(unsafe.StringData(s[:8]), 8)) ^ pattern
	return w*10 + w>>8, ((w+(^uint64(highs)-9*digits))|w)&highs == 0
}

func parseTimestamp(s string) (Value, bool) {
	days, ok := parseDate(s)
	v := Value{tag: tag{kind: Timestamp}, n: days * secondsPerDay * 1e6}
	if !ok || len(s) == len(time.DateOnly) {
		return v, ok
	}
	if s[10] != 'T' && s[10] != ' ' && s[10] != 't' {
		return v, false
	}
	nanos, zone, ok := parseClock(s[11:])
	v.n, v.aux, v.zoned = v.n+nanos/1000, int32(nanos%1000), zone != ""
	if zone == "" || zone == "Z" || zone == "z" || zone == " UTC" {
		return v, ok
	}
	if zone[0] == ' ' {
		zone = zone[1:]
	}
	hours, minutes := twoDigits(zone, 1), 0
	switch {
	case len(zone) == 5, len(zone) == 6 && zone[3] == ':':
		minutes = twoDigits(zone, len(zone)-2)
	case len(zone) != 3:
		return v, false
	}
	offset := int64(hours*60+minutes) * 60e6
	if zone[0] == '-' {
		offset = -offset
	}
	v.n -= offset
	return v, ok && hours|minutes >= 0 && hours < 24 && minutes < 60 && (zone[0] == '+' || zone[0] == '-')
}
