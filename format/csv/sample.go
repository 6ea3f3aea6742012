package csv

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/record"
)

const (
	sampleRows  = 60
	sampleCell  = 1 << 10 // the bytes that are kept of a cell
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
			text := trim(c.text)
			r.cells, r.filled = append(r.cells, string(text[:min(len(text), sampleCell)])), r.filled+one(len(text) > 0)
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
	case best.width() > 1 && len(tables) > 1 && slices.Equal(best.rank(known), tables[1].rank(known)):
		return nil, fmt.Errorf("line %d: both %q and %q could be the delimiter; set source.csv.delimiter", best.rows[best.header].line, best.delimiter, tables[1].delimiter)
	case min(best.width(), best.usualWidth()) == 1 && best.rows[best.header].known(known) == 0:
		for _, t := range tables {
			if t.usualWidth() > 1 && t.width() == 1 {
				return nil, fmt.Errorf("line %d has one cell, but most rows have several between %q; set source.csv.skip.lines if that line is a title, or else source.csv.delimiter", t.rows[0].line, t.delimiter)
			}
		}
		if best.width() == 1 {
			return best, checkRareDelimiters(try)
		}
	}
	return best, nil
}

// checkRareDelimiters refuses a file that has one column only because its delimiter is unusual.
func checkRareDelimiters(try func(delimiter byte) *sample) error {
	for _, c := range []byte(":~^\x01\x1f ") {
		t := try(c)
		if t.width() < 2 || t.width() != t.usualWidth() || len(t.rows) < t.header+2 || t.header > 0 && (c == ' ' || c == ':') {
			continue
		}
		// "street address" above "12 Main" is one column, and so is "start time" above timestamps.
		if c != ' ' && c != ':' || t.namesOverValues(0) > 0 && (c == ':' || t.width() > 2 || t.classBelow(0, 1) == classNumber) {
			return fmt.Errorf("the rows have no comma, semicolon, tab or pipe, but seem to have cells between %q; set source.csv.delimiter to that, or to a comma for a file of one column", c)
		}
	}
	return nil
}

// findPadding reports whether the delimiters of the table have a space after them,
// and before them too. Next to a quote or an empty cell they need none.
func (s *sample) findPadding(text *scanner) (after, before bool) {
	if s.width() < 2 {
		return false, false
	}
	rows := text.fork(dialect{delimiter: s.delimiter, quote: s.quote, escape: s.escape})
	var padded, bare [2]int // after and before
	for n := 0; n < sampleRows && bare[0] == 0; n++ {
		if ok, _ := rows.next(); !ok {
			break
		}
		raw, quoted := rows.raw, false
		for i, c := range raw {
			if quoted = quoted != (c == s.quote); quoted || c != s.delimiter || rows.line < s.rows[s.header].line {
				continue
			}
			for side, j := range [2]int{i + 1, i - 1} {
				if j >= 0 && j < len(raw) && raw[j] != s.delimiter && raw[j] != s.quote {
					padded[side] += one(raw[j] == ' ')
					bare[side] += one(raw[j] != ' ')
				}
			}
		}
	}
	after = padded[0] > 0 && bare[0] == 0
	return after, after && padded[1] > 0 && bare[1] == 0
}
