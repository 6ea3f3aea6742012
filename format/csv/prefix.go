package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// A prefix is one line that stands for all that was learned from a file, so that a
// rejected row is read alone as it would be in its place. The line is ASCII, and so
// means the same under a source.encoding that is set later.
const (
	prefixTag     = "#weir-csv "
	prefixVersion = "1"
)

// prefix returns the line for a row, which may be one of totals.
func (l *layout) prefix(totals bool) []byte {
	v := url.Values{"version": {prefixVersion}, "delimiter": {string(l.delimiter)}, "column": l.names}
	for key, n := range map[string]int{"optional": len(l.names) - l.least, "spare": l.spare, "left": one(l.trimLeft), "right": one(l.trimRight), "totals": one(totals)} {
		if n != 0 {
			v.Set(key, strconv.Itoa(n))
		}
	}
	for _, s := range l.styles {
		v.Add("style", s.letters())
	}
	return []byte(prefixTag + v.Encode() + "\n")
}

// readPrefix takes the layout from a prefix. What the Decoder sets goes first, since
// it may be the fix for which the row is replayed.
func (f *file) readPrefix() error {
	s := f.rows
	s.limits.RecordBytes = max(s.limits.RecordBytes, sampleBytes) // escaping makes a header longer
	err := f.skipTo(1)
	if s.limits = f.in.Limits; err != nil {
		return err
	}
	v, err := url.ParseQuery(string(bytes.TrimPrefix(s.raw, []byte(prefixTag))))
	count := func(key string) int {
		n, bad := strconv.ParseUint(cmp.Or(v.Get(key), "0"), 10, 24)
		err = errors.Join(err, bad)
		return int(n)
	}
	f.names = v["column"]
	f.least, f.spare = len(f.names)-count("optional"), count("spare")
	f.trimLeft, f.trimRight = f.trimLeft || count("left") > 0, f.trimRight || count("right") > 0
	if f.delimiter == 0 {
		err = errors.Join(err, setCharacter(&f.delimiter, "delimiter", v.Get("delimiter")))
	}
	for _, letters := range v["style"] {
		f.styles = append(f.styles, styleOf(letters))
	}
	if count("totals") > 0 {
		f.totals = []int64{2}
	}
	if err != nil || v.Get("version") != prefixVersion || f.delimiter == 0 || f.least < 1 || f.styles != nil && len(f.styles) != len(f.names) {
		return fmt.Errorf("line 1: the prefix of this rejected row is damaged, or not of version %s", prefixVersion)
	}
	if n := len(f.set.Columns); n > 0 {
		if f.names, f.least = f.set.Columns, n; len(f.styles) != n {
			f.styles = nil
		}
	}
	for _, name := range f.names {
		f.used = append(f.used, name != "")
	}
	return nil
}

func (s *style) letters() string {
	var b []byte
	for _, c := range []byte{s.mark, byte(s.order), 't' * byte(one(s.text)), 'n' * byte(one(s.numbers)), 'l' * byte(one(s.lists))} {
		if c != 0 {
			b = append(b, c)
		}
	}
	return string(b)
}

func styleOf(letters string) style {
	s := style{text: strings.Contains(letters, "t"), numbers: strings.Contains(letters, "n"), lists: strings.Contains(letters, "l")}
	if i := strings.IndexAny(letters, ".,"); i >= 0 {
		s.mark = letters[i]
	}
	if i := strings.IndexAny(letters, "dm"); i >= 0 {
		s.order = order(letters[i])
	}
	return s
}
