package csv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// errSurvey says that a cell cannot be read until the whole file has been surveyed.
var errSurvey = errors.New("the file must be surveyed first")

// style is what the cells of a column show, taken together.
type style struct {
	mark    byte  // the decimal mark, unless it is unsettled
	order   order // of day and month, unless it is unsettled
	text    bool  // not all are numbers, and not all are dates
	numbers bool  // some are numbers beyond doubt
	lists   bool  // "1,5" is text, since commas part cells and points mark decimals

	first                 []byte // the first value
	markClash, orderClash string // the lines that contradict each other
}

// tally gathers a column's style.
type tally struct {
	style
	point, comma, day, month int64 // the first line that can be read in this way only
	numeric, dated           bool
	sums                     [2]float64 // under each decimal mark
}

// surveyor reads a whole file for what single cells leave open.
type surveyor struct {
	*file
	tallies  []tally
	readings numberReadings
	summing  bool
	rows     int
}

// survey sets f.styles and f.totals, and leaves the scanner at the first row of data.
func (f *file) survey(ctx context.Context) error {
	s := surveyor{file: f, tallies: make([]tally, len(f.names)), summing: f.set.Totals != "keep"}
	if err := f.open(f.headLines); err != nil {
		return err
	}
	if err := f.each(ctx, s.add); err != nil {
		return err
	}
	f.styles = s.settle()
	return f.open(f.headLines)
}

func (s *surveyor) add(r *row) error {
	if s.check(r) != nil || s.repeatsHeader(r) {
		return nil //nolint:nilerr // such a row is rejected when it is read
	}
	cells := r.cells[:min(len(r.cells), len(s.tallies))]
	if s.summing && labelledTotal(r) && s.sumsUp(cells) {
		s.totals = append(s.totals, r.line)
		return nil
	}
	s.rows++
	for i, c := range cells {
		if text := trim(c.text); !s.set.isNull(text) {
			s.tallies[i].add(text, r.line, &s.readings)
		}
	}
	return nil
}

func (t *tally) add(text []byte, line int64, readings *numberReadings) {
	if t.first == nil {
		t.first = keep(text)
	}
	if t.text && text[0]|0x20-'a' < 26 {
		return // a word can show nothing more
	}
	note := func(first *int64, only bool) {
		if only && *first == 0 {
			*first = line
		}
	}
	if p, ok := parsePlain(text, '.'); ok && p.scale == 0 {
		t.numeric, t.numbers = true, true
		t.sums[0] += float64(p.signed())
		t.sums[1] += float64(p.signed())
	} else if len(text) >= len(time.DateOnly) && text[4] == '-' && text[7] == '-' && countDigits(text) == 4 {
		t.dated = true
	} else if point, comma := readings.of(text); point.text != nil || comma.text != nil {
		sure := !point.code && !comma.code && !point.doubtful && !comma.doubtful
		t.numeric, t.numbers, t.text = true, t.numbers || sure, t.text || point.code || comma.code
		t.sums[0] += point.approximate()
		t.sums[1] += comma.approximate()
		note(&t.point, comma.text == nil && !point.code)
		note(&t.comma, point.text == nil && !comma.code && (sure || bytes.IndexByte(text, ',') >= 0))
	} else if d, ok := parseDate(text); ok && d.valid() {
		t.dated = true
		open := d.order == 0 && !d.shortYear
		note(&t.day, open && !d.validIn(monthFirst))
		note(&t.month, open && !d.validIn(dayFirst))
	} else if !nonFinite(text) {
		t.text = true
	}
}

// keep returns a copy of a value or, if it is too long for any type but a string, other text.
func keep(text []byte) []byte {
	const longest = 100
	if len(text) > longest {
		return []byte("text")
	}
	return slices.Clone(text)
}

// upcoming returns the next value of a column among the rows that are buffered, or nil.
func (f *file) upcoming(column int) []byte {
	for s := f.rows.fork(f.dialect); ; {
		if ok, _ := s.next(); !ok {
			return nil
		}
		if column < len(s.cells) && !f.set.isNull(trim(s.cells[column].text)) && f.check(&s.row) == nil && !f.repeatsHeader(&s.row) {
			return keep(trim(s.cells[column].text))
		}
	}
}

// approximate is for comparing sums only.
func (n number) approximate() float64 {
	if p, ok := parsePlain(n.text, '.'); ok || n.text == nil {
		return float64(p.signed()) / math.Pow10(p.scale)
	}
	f, _ := strconv.ParseFloat(string(n.text), 64)
	return f
}

// settle decides each column's style. A column that does not show its decimal mark
// takes that of the other columns of numbers, if they agree.
func (s *surveyor) settle() []style {
	var points, commas bool
	for i := range s.tallies {
		t := &s.tallies[i]
		t.text = t.text || t.numeric && t.dated
		points, commas = points || !t.text && t.point > 0, commas || !t.text && t.comma > 0
	}
	styles := make([]style, len(s.tallies))
	for i, t := range s.tallies {
		switch {
		case t.point > 0 && t.comma > 0:
			t.markClash = fmt.Sprintf(": line %d has a decimal point and line %d a decimal comma", t.point, t.comma)
		case t.point > 0, t.comma == 0 && points && !commas:
			t.mark = '.'
		case t.comma == 0 && commas && !points && s.delimiter == ',':
			t.markClash = ": other columns have decimal commas, or lists"
		case t.comma > 0, commas && !points:
			t.mark = ','
		}
		switch {
		case t.day > 0 && t.month > 0:
			t.orderClash = fmt.Sprintf(": line %d has the day first and line %d the month", t.day, t.month)
		case t.day > 0:
			t.order = dayFirst
		case t.month > 0:
			t.order = monthFirst
		}
		t.lists = s.delimiter == ',' && points
		styles[i] = t.style
	}
	return styles
}

// labelledTotal reports whether the row's first cell is a word for a sum.
func labelledTotal(r *row) bool {
	label := r.cells[0].text
	if len(label) < len("sum") || len(label) > len("grand total: ") || len(r.cells) < 2 {
		return false
	}
	if c := label[0] | 0x20; c != 't' && c != 's' && c != 'g' {
		return false
	}
	label = bytes.TrimRight(label, ": ")
	for _, word := range [...]string{"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"} {
		if len(word) == len(label) && bytes.EqualFold(label, []byte(word)) {
			return true
		}
	}
	return false
}

// sumsUp reports whether a cell is the sum, other than zero, of two or more rows
// above it. One is enough, as others may be averages.
func (s *surveyor) sumsUp(cells []cell) bool {
	for i, c := range cells {
		point, comma := s.readings.of(trim(c.text))
		for mark, n := range []number{point, comma} {
			if sum := s.tallies[i].sums[mark]; s.rows > 1 && math.Abs(n.approximate()-sum) < 1e-9*math.Abs(sum) {
				return true
			}
		}
	}
	return false
}

// dependsOnStyle reports whether a cell of the row could mean something else in another file.
func (f *file) dependsOnStyle(r *row) bool {
	var readings numberReadings
	return slices.ContainsFunc(r.cells, func(c cell) bool {
		text := trim(c.text)
		if p, ok := parsePlain(text, '.'); ok {
			return p.couldBeGrouped() && (f.delimiter != ',' || f.in.Skip > 0)
		}
		if point, comma := readings.of(text); point.text != nil || comma.text != nil {
			return !bytes.Equal(point.text, text)
		}
		d, ok := parseDate(text)
		return ok && d.order == 0
	})
}
