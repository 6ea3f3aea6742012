package csv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/charset"
)

const byteOrderMark = "\uFEFF"

// layout is what must be known of a file to read any one of its rows.
type layout struct {
	dialect
	names  []string // as the header has them; empty for a column without one
	least  int      // the cells that a row must have; columns beyond them have no name
	spare  int      // empty cells that a row may have beyond the columns
	styles []style  // of each column; nil until the file is surveyed
}

// file is an input whose layout is known, with a scanner among its rows of data.
type file struct {
	layout
	set       *settings
	in        format.Input
	rows      *scanner
	headLines int64   // above the data
	totals    []int64 // the lines that sum up the rows above them, by the survey
	used      []bool  // the columns that have a name, or a value in the first rows
}

// openFile reads up to the first row of data. It returns nil for an input without rows.
func openFile(set *settings, in format.Input) (*file, error) {
	f := &file{set: set, in: in, layout: layout{dialect: set.dialect}}
	if err := f.open(0); err != nil {
		return nil, err
	}
	var err error
	if f.rows.fill(); bytes.HasPrefix(f.rows.rest(), []byte(prefixTag)) {
		err = f.readPrefix()
	} else {
		err = f.readHead()
	}
	if err != nil || len(f.names) == 0 {
		return nil, err
	}
	if len(f.names) > in.Limits.Columns {
		return nil, fmt.Errorf("line %d: there are more columns than the limit of %d (source.limits.columns)", f.rows.line, in.Limits.Columns)
	}
	f.headLines, f.rows.dialect = f.rows.lines, f.dialect
	return f, nil
}

// open starts a pass over the input, below a number of lines.
func (f *file) open(lines int64) error {
	r, err := f.in.Open()
	if err == nil {
		r, err = charset.NewReader(r, f.set.Encoding)
	}
	if err != nil {
		return err
	}
	f.rows = &scanner{dialect: f.dialect, limits: f.in.Limits, src: r}
	return f.skipTo(lines)
}

// skipTo passes over lines, whatever they hold, until so many are behind.
func (f *file) skipTo(lines int64) error {
	s := f.rows
	defer func(d dialect) { s.dialect = d }(s.dialect)
	for s.dialect = (dialect{delimiter: ','}); s.lines < lines; {
		if ok, err := s.next(); !ok {
			return err
		}
	}
	return nil
}

// readHead finds the dialect and the names of the columns.
func (f *file) readHead() error {
	s, set, known := f.rows, f.set, cmp.Or(f.in.Schema, f.in.Declared)
	if err := f.readSeparatorLine(); err != nil {
		return err
	}
	if err := f.skipTo(int64(set.SkipLines)); err != nil {
		return err
	}
	if err := f.skipBlankLines(); err != nil {
		return err
	}
	s.bufferSample()
	if err := checkText(s.rest()); err != nil {
		return fmt.Errorf("line %d: %w", s.lines+1, err)
	}
	table, err := findTable(s, set, known)
	if err != nil {
		return err
	}
	after, before := table.findPadding(s)
	f.delimiter, f.trimLeft, f.trimRight = table.delimiter, f.trimLeft || after, f.trimRight || before
	s.dialect = table.dialect
	body := table.rows[table.header:]
	switch {
	case set.Header == "false" && f.nameColumns(table.usualWidth()):
	case len(body) == 0:
		return f.checkEmpty()
	default:
		if err := f.readHeader(body[0].line); err != nil {
			return err
		}
		if body = body[min(len(body), 1+set.SkipAfterHeader):]; set.Header == "auto" {
			err = table.checkHeader(set, known)
		}
	}
	f.measure(body)
	return err
}

// readSeparatorLine takes the delimiter from a first line such as "sep=;".
func (f *file) readSeparatorLine() error {
	rest := f.rows.rest()
	line := bytes.Trim(rest[:cellEnd(rest, 0, ones*'\n')], `"`)
	const tag = len("sep=")
	if len(line) <= tag || !bytes.EqualFold(line[:tag], []byte("sep=")) || len(bytes.Trim(line[tag:], string(line[tag])+",")) > 0 || line[tag] == f.quote {
		return nil
	}
	f.rows.delimiter = cmp.Or(f.delimiter, line[tag])
	return f.skipTo(1)
}

// skipBlankLines keeps any number of them out of the sample.
func (f *file) skipBlankLines() error {
	for s := f.rows; ; {
		if len(s.rest()) < firstBuffer/2 && s.err == nil {
			s.fill()
		}
		end := cellEnd(s.rest(), 0, ones*'\n')
		if end == len(s.rest()) || len(bytes.Trim(s.rest()[:end], " \t,;|")) > 0 || f.set.Header == "false" {
			return nil
		}
		if err := f.skipTo(s.lines + 1); err != nil {
			return err
		}
	}
}

// checkText refuses the start of what is plainly not delimited text.
func checkText(head []byte) error {
	line := head[:min(cellEnd(head, 0, ones*'\n')+2, len(head))]
	starts := func(s string) bool { return len(line) >= len(s) && strings.EqualFold(string(line[:len(s)]), s) }
	switch {
	case starts("PK\x03\x04"):
		return errors.New("this is a workbook or a zip archive, not delimited text; save it as CSV")
	case starts("<!doctype"), starts("<html"), starts("<?xml"), starts(`{"`), starts(`[{`):
		return errors.New("this is markup or JSON, not delimited text; check the file, or set source.format")
	case bytes.IndexByte(line, 0) >= 0:
		return errors.New("the text has NUL bytes; if it is UTF-16 without a byte-order mark, set source.encoding to utf-16le or utf-16be")
	}
	return nil
}

// checkEmpty reads on where the sample has no row, to tell an empty file from a broken one.
func (f *file) checkEmpty() error {
	for {
		if ok, err := f.rows.next(); !ok {
			return err
		}
		if slices.ContainsFunc(f.rows.cells, func(c cell) bool { return len(trim(c.text)) > 0 && string(c.text) != "\x1a" }) {
			return fmt.Errorf("line %d: the first row is too long or too far down to show the layout; set source.csv.skip.lines if it is not the header", f.rows.line)
		}
	}
}

func (f *file) readHeader(line int64) error {
	s := f.rows
	if err := f.skipTo(line - 1); err != nil {
		return err
	}
	if _, err := s.next(); err != nil {
		return err
	}
	if err := s.flaw(); err != nil {
		return fmt.Errorf("line %d, the header: %w", s.line, err)
	}
	for _, c := range s.cells {
		f.names = append(f.names, string(nameOf(c)))
	}
	for left := f.set.SkipAfterHeader; left > 0; left -= one(!s.blank()) {
		if ok, err := s.next(); !ok {
			return err
		}
	}
	return nil
}

func nameOf(c cell) []byte { return trim(bytes.TrimLeft(c.text, byteOrderMark)) }

// nameColumns names the columns of a file without a header, and reports whether it has any.
func (f *file) nameColumns(width int) bool {
	switch {
	case len(f.set.Columns) > 0:
		f.names = f.set.Columns
	case f.in.Declared.Len() > 0:
		for _, field := range f.in.Declared.Fields() {
			f.names = append(f.names, field.Name)
		}
	default:
		f.names = distinctNames(make([]string, width))
	}
	return len(f.names) > 0
}

// measure finds which cells at the end of a row are mere trailing delimiters. Cells
// beyond the header count as such only if every row has them: in one row alone,
// an empty cell too many is the sign of cells that have shifted.
func (f *file) measure(body []sampleRow) {
	f.used = make([]bool, len(f.names))
	for i, name := range f.names {
		f.used[i] = name != "" || slices.ContainsFunc(body, func(r sampleRow) bool { return len(r.cells) == len(f.names) && r.cells[i] != "" })
		if f.used[i] {
			f.least = i + 1
		}
	}
	extra := func(r sampleRow) bool {
		return len(r.cells) > len(f.names) && strings.Join(r.cells[len(f.names):], "") == ""
	}
	if len(body) > 0 && !slices.ContainsFunc(body, func(r sampleRow) bool { return !extra(r) }) {
		f.spare = len(body[0].cells) - len(f.names)
	}
}

// each calls visit for each row of data that is left.
func (f *file) each(ctx context.Context, visit func(*row) error) error {
	const checkEvery = 256
	for n, s := 0, f.rows; ; n++ {
		if n%checkEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if ok, err := s.next(); !ok {
			return err
		}
		if s.blank() && (!f.set.KeepEmptyRows || len(s.cells) < f.least) {
			continue
		}
		if err := visit(&s.row); err != nil {
			return err
		}
	}
}

// flaw says what is wrong with a row in any table.
func (r *row) flaw() error {
	switch {
	case !utf8.Valid(r.raw):
		return errors.New("the text is not UTF-8; set source.encoding, for example to windows-1252")
	case r.stray:
		return errors.New("text follows a closing quote; double the quotes within a cell, or set source.csv.escape or source.csv.quote=none")
	}
	return nil
}

// check says why a row does not fit the table, whatever the types of the columns.
func (l *layout) check(r *row) error {
	if err := r.flaw(); err != nil {
		return err
	}
	n, width := len(r.cells), len(l.names)
	switch {
	case n >= l.least && n <= width, n > width && n <= width+l.spare && (&row{cells: r.cells[width:]}).blank():
		return nil
	case n < width:
		return fmt.Errorf("the row has too few cells: %d for %d columns", n, l.least)
	case width == 1:
		return fmt.Errorf("the row has too many cells: %d for 1 column; set source.csv.skip.lines if %q is a title, or else source.csv.delimiter", n, l.names[0])
	}
	return fmt.Errorf("the row has too many cells: %d for %d columns; put quotes around a cell that holds %q", n, width, l.delimiter)
}

// repeatsHeader reports whether the row is the header again, as in files that were joined.
func (f *file) repeatsHeader(r *row) bool {
	return f.set.Header != "false" && slices.EqualFunc(r.cells, f.names, func(c cell, name string) bool { return string(nameOf(c)) == name })
}
