package csv

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-ingest/weir/record"
)

// known counts the cells that name a field of the schema.
func (r *sampleRow) known(schema *record.Schema) (n int) {
	if schema == nil {
		return 0
	}
	for _, field := range matchNames(r.cells, schema, nil) {
		n += one(field >= 0)
	}
	return n
}

func (r *sampleRow) comment() bool { return strings.HasPrefix(r.cells[0], "#") }

// couldBeNames reports whether the row has no values, other than the years and
// dates that head the columns of a wide table.
func (s *sample) couldBeNames(h int) bool {
	for i, text := range s.rows[h].cells {
		if c := s.rows[h].class(i); c > classText && (i == 0 || !isYear(text) && (c != classTime || s.classBelow(h, i) != classNumber)) {
			return false
		}
	}
	return !s.rows[h].stray
}

func isYear(text string) bool {
	year, _ := strconv.Atoi(text)
	return year >= 1800 && year <= 2200
}

// classBelow returns the class that the cells of a column share below row h. It is
// classText if they share none.
func (s *sample) classBelow(h, column int) class {
	shared := classEmpty
	for _, r := range s.rows[h+1:] {
		c := r.class(column)
		if c == classEmpty || len(r.cells) < len(s.rows[h].cells)-1 || c == classText && meansMissing(r.cells[column]) {
			continue
		}
		if c == classText || shared != classEmpty && c != shared {
			return classText
		}
		shared = c
	}
	return shared
}

func meansMissing(text string) bool {
	return slices.Contains([]string{"na", "n/a", "#n/a", "nan", "null", "none", `\n`, "?"}, strings.ToLower(text))
}

// namesOverValues counts the cells of row h that are text above a column of
// numbers, times or booleans, which is the mark of a header.
func (s *sample) namesOverValues(h int) (n int) {
	for i, text := range s.rows[h].cells {
		n += one(s.rows[h].class(i) == classText && !meansMissing(text) && s.classBelow(h, i) > classText)
	}
	return n
}

// findHeader looks for a header below title rows: the first row that is as wide as
// the table and fuller than those above it. Rows are passed over only on evidence.
func (s *sample) findHeader(known *record.Schema) {
	if len(s.rows) == 0 || 2*s.rows[0].known(known) > s.usualWidth() {
		return
	}
	width := s.usualWidth()
	fullest, titles, narrower := 0, true, true // of the rows above h
	for h := 1; h < len(s.rows); h++ {
		above, r := &s.rows[h-1], &s.rows[h]
		if !above.comment() {
			fullest = max(fullest, above.filled)
			titles = titles && above.filled == 1 && above.cells[0] != ""
		}
		narrower = narrower && len(above.cells) < width
		if 2*r.known(known) > width && (titles || narrower || r.filled > fullest) {
			s.header = h
			return
		}
		firstGap := r.afterBlank && !slices.ContainsFunc(s.rows[1:h], func(r sampleRow) bool { return r.afterBlank })
		if firstGap && r.filled == fullest && s.couldBeNames(h) && s.namesOverValues(h) > 0 && !slices.Equal(r.cells, s.rows[0].cells) {
			s.doubtHeader(r.line)
			return
		}
		if r.comment() || r.filled <= fullest || len(r.cells) < width && (r.filled < 2 || h+1 == len(s.rows) || len(r.cells)+1 < width) {
			continue
		}
		if !s.couldBeNames(h) {
			if r.filled > 2 || width <= 2 { // else a detail such as "Exported,2024-01-31"
				return
			}
			continue
		}
		if h+1 < len(s.rows) && s.rows[h+1].filled > r.filled && s.couldBeNames(h+1) && s.namesOverValues(h+1) > 0 {
			continue
		}
		evident := s.namesOverValues(h) > 0
		switch {
		case titles && (evident || r.afterBlank || narrower && fullest == 0), r.afterBlank && (evident || narrower && h+1 < len(s.rows)):
			s.header = h
		case evident, titles && !narrower && fullest > 0:
			s.doubtHeader(r.line)
		}
		return
	}
}

func (s *sample) doubtHeader(line int64) {
	s.doubt = fmt.Errorf("the column names could be on line %d or on line %d; set source.csv.header=true for the first, or source.csv.skip.lines=%d for the second", s.rows[0].line, line, line-1)
}

// checkHeader refuses a header that looks like data, and a first row that looks like units.
func (s *sample) checkHeader(set *settings, known *record.Schema) error {
	head := &s.rows[s.header]
	if s.doubt != nil {
		return s.doubt
	}
	if head.known(known) == 0 && s.headerIsData() {
		return fmt.Errorf("line %d looks like data, not like column names; set source.csv.header=false (and source.csv.columns), or source.csv.header=true if these are the names", head.line)
	}
	if set.SkipAfterHeader == 0 && s.hasUnits() {
		return fmt.Errorf("line %d looks like units or a second header, not like data; set source.csv.skip.after.header=1, or source.csv.header=true if it is data", s.rows[s.header+1].line)
	}
	return nil
}

// headerIsData reports whether the header has values of the kinds that stand below
// them, and no text above a column of values.
func (s *sample) headerIsData() bool {
	head := &s.rows[s.header]
	alike, years, counting := 0, 0, 0
	for i, text := range head.cells {
		c, below := head.class(i), s.classBelow(s.header, i)
		if c > classText && (c == below || below == classEmpty) {
			alike++
			years += one(i > 0 && isYear(text))
			counting += one(text == strconv.Itoa(i)) // as data frames name their columns
		}
	}
	return alike > years && (counting < 2 || counting < alike) && s.namesOverValues(s.header) == 0
}

// hasUnits reports whether the row below the header has text above columns of
// values, and nothing else.
func (s *sample) hasUnits() bool {
	const leastRows = 3
	first := s.header + 1
	if s.width() < 2 || len(s.rows) <= first+leastRows || len(s.rows[first].cells) != s.width() {
		return false
	}
	r := &s.rows[first]
	return !slices.Equal(r.cells, s.rows[s.header].cells) && s.namesOverValues(first) == r.filled
}
