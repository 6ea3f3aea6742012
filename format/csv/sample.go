package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/record"
)

const (
	sampleRows  = 60
	sampleBytes = 1 << 20 // or more, if two lines are longer
)

// class is what a cell looks like.
type class uint8

const (
	classEmpty class = iota
	classText
	classNumber
	classTime
	classBool
)

func classify(text []byte) class {
	if text = trim(text); len(text) == 0 {
		return classEmpty
	}
	var buf numberReadings
	if point, comma := buf.of(text); point.text != nil || comma.text != nil {
		return classNumber
	}
	if d, ok := parseDate(text); ok && d.valid() {
		return classTime
	}
	if _, ok := appendClock(buf.point[:0], text); ok {
		return classTime
	}
	if _, ok := parseBool(text); ok {
		return classBool
	}
	return classText
}

// sample is the first rows of a file in one dialect, without the blank ones.
type sample struct {
	dialect
	rows   []sampleRow
	header int   // the index of the first row of the table
	doubt  error // why that may be wrong
}

type sampleRow struct {
	cells      []string // trimmed
	line       int64
	filled     int // cells that are not empty
	afterBlank bool
	stray      bool
}

func (r *sampleRow) class(i int) class {
	if i >= len(r.cells) {
		return classEmpty
	}
	return classify([]byte(r.cells[i]))
}

// fork returns a scanner of the text that s has buffered.
func (s *scanner) fork(d dialect) *scanner {
	f := &scanner{dialect: d, limits: s.limits, buf: s.rest(), lines: s.lines, err: io.ErrUnexpectedEOF}
	if s.ended() {
		f.err = io.EOF
	}
	return f
}

// bufferSample buffers enough text for samples.
func (s *scanner) bufferSample() {
	for s.err == nil {
		size, lines := len(s.rest()), countLines(s.rest())
		if lines > sampleRows || lines >= 2 && size >= sampleBytes || size > s.limits.RecordBytes {
			return
		}
		s.fill()
	}
}

func takeSample(s *scanner, d dialect) *sample {
	out := &sample{dialect: d}
	rows, afterBlank := s.fork(d), false
	for len(out.rows) < sampleRows {
		if ok, _ := rows.next(); !ok {
			break // an error is met again when the rows are read
		}
		r := sampleRow{line: rows.line, afterBlank: afterBlank, stray: rows.stray}
		for _, c := range rows.cells {
			if r.cells = append(r.cells, string(trim(c.text))); len(trim(c.text)) > 0 {
				r.filled++
			}
		}
		if afterBlank = r.filled == 0; !afterBlank {
			out.rows = append(out.rows, r)
		}
	}
	return out
}

// width is the number of cells in the first row of the table.
func (s *sample) width() int {
	if len(s.rows) == 0 {
		return 0
	}
	return len(s.rows[s.header].cells)
}

// usualWidth is the commonest number of cells, and of several the one met first.
func (s *sample) usualWidth() (width int) {
	counts := map[int]int{}
	for _, r := range s.rows {
		counts[len(r.cells)]++
	}
	for _, r := range s.rows {
		if counts[len(r.cells)] > counts[width] {
			width = len(r.cells)
		}
	}
	return width
}

// rank says how well the sample's delimiter makes a table of it. Earlier elements weigh more.
func (s *sample) rank(known *record.Schema) []int {
	if s.width() < 2 {
		return nil
	}
	head, body := &s.rows[s.header], s.rows[s.header+1:]
	fits := func(r sampleRow) bool {
		n := min(len(r.cells), len(head.cells))
		return !r.stray && n > 1 && strings.Join(r.cells[n:], "")+strings.Join(head.cells[n:], "") == ""
	}
	fitting := 0
	for _, r := range body {
		fitting += one(fits(r))
	}
	return []int{
		one(!head.stray), head.known(known), one(2*fitting >= len(body)), one(len(body) == 0 || fits(body[0])),
		-int(head.line), fitting, one(s.delimiter == '\t'), // tabs are rare within cells
	}
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

// findTable samples the buffered text in the dialect that makes the best table of it.
func findTable(s *scanner, set *settings, known *record.Schema) (*sample, error) {
	try := func(delimiter byte) *sample {
		d := s.dialect
		d.delimiter, d.trimLeft = delimiter, true // quotes may follow padding
		t := takeSample(s, d)
		if set.Header == "auto" && set.SkipLines == 0 {
			t.findHeader(known)
		}
		return t
	}
	if s.delimiter != 0 {
		return try(s.delimiter), nil
	}
	var tables []*sample
	for _, c := range []byte(",;\t|") {
		if c != s.quote && c != s.escape && (len(tables) == 0 || bytes.IndexByte(s.rest(), c) >= 0) {
			tables = append(tables, try(c))
		}
	}
	slices.SortStableFunc(tables, func(a, b *sample) int { return slices.Compare(b.rank(known), a.rank(known)) })
	best := tables[0]
	switch {
	case len(best.rows) == 0:
	case best.width() > 1:
		if len(tables) > 1 && slices.Equal(best.rank(known), tables[1].rank(known)) {
			return nil, fmt.Errorf("line %d: both %q and %q could be the delimiter; set source.csv.delimiter", best.rows[best.header].line, best.delimiter, tables[1].delimiter)
		}
	case best.rows[best.header].known(known) == 0:
		return best, checkOneColumn(tables[1:], try)
	}
	return best, nil
}

// checkOneColumn refuses a file that seems to have one column only because its
// delimiter was not found.
func checkOneColumn(others []*sample, try func(delimiter byte) *sample) error {
	for _, t := range others {
		if t.usualWidth() > 1 {
			return cmp.Or(t.doubt, fmt.Errorf("line %d has one cell, but most rows have several between %q; set source.csv.delimiter, and source.csv.skip.lines if that line is a title", t.rows[0].line, t.delimiter))
		}
	}
	for _, c := range []byte(":~^\x01\x1f ") {
		t := try(c)
		if t.width() < 2 || t.width() != t.usualWidth() || len(t.rows) < t.header+2 {
			continue
		}
		// "street address" above "12 Main" is one column.
		if typed := t.namesOverValues(t.header); c < ' ' || typed > 0 && (c != ' ' || t.width() > 2 || t.rows[t.header+1].class(1) == classNumber) {
			return errors.New("the rows have no comma, semicolon, tab or pipe, but seem to have cells between " + fmt.Sprintf("%q", c) +
				"; set source.csv.delimiter to that, or to a comma for a file of one column")
		}
	}
	return nil
}

// findPadding reports whether every delimiter of the table has a space after it, and before it.
func (s *sample) findPadding(text *scanner) (after, before bool) {
	d := s.dialect
	d.trimLeft, d.trimRight = false, false
	after, before = s.width() > 1, s.width() > 1
	rows, isDelimiter := text.fork(d), func(c byte) bool { return c == d.delimiter }
	for n := 0; n < sampleRows && (after || before); n++ {
		if ok, _ := rows.next(); !ok {
			break
		}
		if rows.line < s.rows[s.header].line {
			continue
		}
		quoted := false
		for i, c := range rows.raw {
			if quoted = quoted != (c == d.quote); quoted || !isDelimiter(c) {
				continue
			}
			after = after && (i+1 == len(rows.raw) || rows.raw[i+1] == ' ' || isDelimiter(rows.raw[i+1]))
			before = before && (i == 0 || rows.raw[i-1] == ' ' || isDelimiter(rows.raw[i-1]))
		}
	}
	return after, after && before
}
