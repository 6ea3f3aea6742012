package writer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

const patternLetters = "yYxMwDdeEHms"

// pattern spells a time as folders.
type pattern []token

// token is a run of one Joda-Time letter or, if letter is 0, text.
type token struct {
	letter rune
	width  int
	text   string
}

func granularityPattern(g Granularity) (pattern, error) {
	switch Granularity(strings.ToLower(string(g))) {
	case Year:
		return parsePattern("yyyy")
	case Month:
		return parsePattern("yyyy-MM")
	case Day:
		return parsePattern("yyyy-MM-dd")
	case Hour:
		return parsePattern("yyyy-MM-dd-HH")
	}
	return nil, fmt.Errorf("%q is not year, month, day or hour; for other spans set writer.partition.pattern", g)
}

func parsePattern(text string) (pattern, error) {
	var p pattern
	quoted, letters := false, ""
	runes := []rune(strings.Trim(text, "/"))
	for i := 0; i < len(runes); i++ {
		switch r := runes[i]; {
		case r == '\'' && i+1 < len(runes) && runes[i+1] == '\'':
			p, i = append(p, token{text: "'"}), i+1
		case r == '\'':
			quoted = !quoted
		case quoted || r > unicode.MaxASCII || !unicode.IsLetter(r):
			p = append(p, token{text: string(r)})
		case !strings.ContainsRune(patternLetters, r):
			return nil, fmt.Errorf("%q has the letter %c, which is not one of %s; put plain text in single quotes, as in 'year='yyyy", text, r, patternLetters)
		case i > 0 && runes[i-1] == r:
			p[len(p)-1].width++
		default:
			p, letters = append(p, token{letter: r, width: 1}), letters+string(r)
		}
	}
	has := func(letter rune) bool { return strings.ContainsRune(letters, letter) }
	switch {
	case quoted:
		return nil, fmt.Errorf("%q has a quote that is not closed", text)
	case letters == "":
		return nil, errors.New("there is no part of a time in it, such as yyyy")
	case has('m') && !has('H'):
		return nil, fmt.Errorf("%q has minutes (mm) without hours; the month is MM", text)
	case has('D') && has('M'):
		return nil, fmt.Errorf("%q has the day of the year (DD) beside a month; the day of the month is dd", text)
	}
	return p, checkFolders(p.format(time.Time{}))
}

// timeKeys gives times the keys of their folders, and remembers the recent ones.
type timeKeys struct {
	pattern pattern
	span    int64 // the seconds of the pattern's shortest unit, at most a day
	recent  [256]struct {
		number int64 // of the span, from 1970
		key    []byte
	}
}

func newTimeKeys(p pattern) *timeKeys {
	k := &timeKeys{pattern: p, span: secondsPerDay}
	for _, t := range p {
		if span, ok := map[rune]int64{'H': 3600, 'm': 60, 's': 1}[t.letter]; ok {
			k.span = min(k.span, span)
		}
	}
	return k
}

// of returns a key that is lent until the next call.
func (k *timeKeys) of(seconds int64) []byte {
	number := floorDiv(seconds, k.span)
	slot := &k.recent[uint8(number)]
	if slot.number != number || slot.key == nil {
		slot.number, slot.key = number, k.pattern.appendKey(slot.key[:0], time.Unix(seconds, 0).UTC())
	}
	return slot.key
}

// appendKey appends the numbers that format would spell.
func (p pattern) appendKey(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	for i := range p {
		if p[i].letter != 0 {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(p[i].number(t, year, month, day)))
		}
	}
	return dst
}

func (k *token) number(t time.Time, year int, month time.Month, day int) int {
	switch k.letter {
	case 'M':
		return int(month)
	case 'd':
		return day
	case 'H':
		return t.Hour()
	case 'm':
		return t.Minute()
	case 's':
		return t.Second()
	case 'D':
		return t.YearDay()
	case 'e', 'E':
		return (int(t.Weekday())+6)%7 + 1
	case 'w':
		_, week := t.ISOWeek()
		return week
	case 'x':
		year, _ = t.ISOWeek()
	}
	if k.width == 2 {
		return year % 100
	}
	return year
}

func (p pattern) format(t time.Time) string {
	var b strings.Builder
	year, month, day := t.Date()
	for _, k := range p {
		switch {
		case k.letter == 0:
			b.WriteString(k.text)
		case k.letter == 'M' && k.width > 3:
			b.WriteString(t.Format("January"))
		case k.letter == 'M' && k.width == 3:
			b.WriteString(t.Format("Jan"))
		case k.letter == 'E' && k.width > 3:
			b.WriteString(t.Format("Monday"))
		case k.letter == 'E':
			b.WriteString(t.Format("Mon"))
		default:
			fmt.Fprintf(&b, "%0*d", k.width, k.number(t, year, month, day))
		}
	}
	return b.String()
}

// formatNull returns the folders for a NULL time. They are as deep as any others,
// and keep a name= that they begin with, so that one glob finds all files.
func (p pattern) formatNull() string {
	const hole = "\x00"
	var b strings.Builder
	for _, k := range p {
		if b.WriteString(k.text); k.letter != 0 {
			b.WriteString(hole)
		}
	}
	folders := strings.Split(b.String(), "/")
	for i, folder := range folders {
		if lead, _, timed := strings.Cut(folder, hole); timed {
			folders[i] = lead[:strings.Index(lead, "=")+1] + nullFolder
		}
	}
	return strings.Join(folders, "/")
}
