package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weir-ingest/weir/record"
)

// ambiguity is the error for a cell that can be read in two ways. It fails the file.
type ambiguity struct{ error }

func ambiguous(format string, args ...any) error {
	return ambiguity{fmt.Errorf(format+", or name the column in source.csv.text.columns", args...)}
}

// column reads the cells of one column of a file.
type column struct {
	record.Field        // of kind Null while the schema lacks it
	index        int    // in the schema, or -1
	style        *style // nil until the file is surveyed
	set          *settings
	delimiter    byte

	declared bool // the type is not a guess
	times    bool // it must not become a string
	text     bool // it is inferred as a string

	unnamed bool // the header has no name for it, and the first rows no value

	respelled    bool   // record.Parse has failed on a good cell, and is spared the making of more errors
	expectsPoint bool   // by the numbers so far, or by commas as delimiters
	assumedPoint []byte // the first number such as 1.234 that was read before the survey

	readings numberReadings
	spelled  [64]byte
}

func (s *settings) isNull(trimmed []byte) bool {
	return len(trimmed) == 0 || slices.ContainsFunc(s.NullValues, func(v string) bool { return v == string(trimmed) })
}

// quick reads the cells that need no thought, which most are. The text is valid UTF-8.
func (c *column) quick(in *cell, v *record.Value) bool {
	if len(in.text) == 0 {
		*v = record.Value{}
		return c.Nullable && !in.quoted
	}
	switch c.Kind {
	case record.String:
		*v = record.TextValue(in.text)
		return true
	case record.Int64:
		p, ok := parsePlain(in.text, '.')
		*v = record.Int64Value(p.signed())
		return ok && p.scale == 0 && (!c.Small || p.digits <= 1<<53)
	case record.Int32:
		p, ok := parsePlain(in.text, '.')
		*v = record.Int32Value(int32(p.signed()))
		return ok && p.scale == 0 && p.digits <= math.MaxInt32
	case record.Decimal:
		p, ok := c.plain(in.text)
		*v = record.DecimalValue(p.signed(), p.scale)
		return ok && p.scale == c.Scale && p.whole+p.scale <= c.Precision
	case record.Float64:
		// Both operands are exact, so the quotient is the nearest float.
		p, ok := c.plain(in.text)
		f := float64(p.digits) / math.Pow10(p.scale)
		if p.negative {
			f = -f
		}
		*v = record.Float64Value(f)
		return ok && p.whole+p.scale <= 15
	case record.Date, record.Timestamp, record.Time, record.Bool:
		if c.respelled {
			return false
		}
		var err error
		*v, err = record.Parse(&c.Type, in.text)
		return err == nil
	}
	return false
}

// plain reads a number that has no other reading, as far as is known.
func (c *column) plain(text []byte) (plain, bool) {
	mark, settled := cmp.Or(c.set.mark, '.'), c.set.mark != 0 || c.style == nil && c.assumedPoint != nil
	if c.style != nil && c.set.mark == 0 && c.style.mark != 0 && c.delimiter != ',' {
		mark, settled = c.style.mark, true
	}
	p, ok := parsePlain(text, mark)
	if p.couldBeGrouped() {
		return p, ok && settled
	}
	c.expectsPoint = c.expectsPoint || ok && p.scale > 0
	return p, ok
}

// read returns the cell as a value of type t.
func (c *column) read(in *cell, t *record.Type) (record.Value, error) {
	text := trim(in.text)
	if t.Kind == record.String && (in.quoted || len(in.text) > 0 && (len(text) == 0 || !c.set.isNull(text))) {
		return record.TextValue(in.text), nil
	}
	if c.set.isNull(text) {
		switch {
		case t.Kind == record.Bytes && in.quoted && len(text) == 0:
			return record.BytesValue(nil), nil
		case t.Kind == record.Null && !c.declared && !c.times && !c.unnamed && (in.quoted || len(text) < len(in.text)):
			return record.Value{}, errors.New("the cell is not empty") // if the column is one of strings
		case !t.Nullable && t.Kind != record.Null:
			return record.Value{}, errors.New("the cell is empty, but the column is not nullable")
		}
		return record.Value{}, nil
	}
	switch t.Kind {
	case record.Int32, record.Int64, record.Float32, record.Float64, record.Decimal:
		standard, err := c.number(text)
		if err != nil {
			return record.Value{}, err
		}
		if standard == nil {
			return record.Value{}, fmt.Errorf("%s is not %s", excerpt(text), noun(t))
		}
		return record.Parse(t, standard)
	case record.Date, record.Time, record.Timestamp:
		return c.readTime(text, t)
	case record.Bool:
		if truth, ok := parseDeclaredBool(text); ok && c.declared {
			c.respelled = true
			return record.BoolValue(truth), nil
		}
	case record.Null:
		return record.Value{}, fmt.Errorf("%s is in a column that has held only NULL", excerpt(text))
	case record.List, record.Map, record.Struct:
		v, err := record.ParseJSON(t, text)
		if err == nil && !t.Holds(v) {
			err = fmt.Errorf("%s has a NULL where %v allows none", excerpt(text), t)
		}
		return v, err
	}
	return record.Parse(t, text)
}

func noun(t *record.Type) string {
	if t.Kind == record.Int32 || t.Kind == record.Int64 {
		return "an integer"
	}
	return "a number"
}

func excerpt(text []byte) string {
	const most = 80
	if len(text) > most {
		return fmt.Sprintf("%q…", text[:most])
	}
	return fmt.Sprintf("%q", text)
}

func parseBool(text []byte) (truth, ok bool) {
	truth = bytes.EqualFold(text, []byte("true"))
	return truth, truth || bytes.EqualFold(text, []byte("false"))
}

func parseDeclaredBool(text []byte) (truth, ok bool) {
	for i, word := range [...]string{"1", "0", "t", "f", "y", "n", "yes", "no"} {
		if bytes.EqualFold(text, []byte(word)) {
			return i%2 == 0, true
		}
	}
	return false, false
}

// number returns the cell in the standard spelling, or nil if it is not a number.
func (c *column) number(text []byte) ([]byte, error) {
	if nonFinite(text) {
		return text, nil
	}
	point, comma := c.readings.of(text)
	if c.set.mark == ',' || point.code && !c.declared {
		point = number{}
	}
	if c.set.mark == '.' || comma.code && !c.declared {
		comma = number{}
	}
	n := point
	if n.text == nil {
		n = comma
	}
	twofold := point.text != nil && comma.text != nil && !bytes.Equal(point.text, comma.text)
	standard := bytes.Equal(point.text, bytes.TrimPrefix(text, []byte("+")))
	switch {
	case n.text == nil:
		return nil, nil
	case !twofold && (standard || c.set.mark != 0 && !n.doubtful):
		c.expectsPoint = c.expectsPoint || comma.text == nil
		return n.text, nil
	case c.style == nil && standard && c.expectsPoint:
		if c.assumedPoint == nil {
			c.assumedPoint = slices.Clone(text)
		}
		return n.text, nil
	case c.style == nil:
		return nil, errSurvey
	case !c.declared && (n.doubtful && !c.style.numbers || point.text == nil && c.style.lists && c.set.mark == 0):
		return nil, nil
	case point.text == nil && c.delimiter == ',' && c.set.mark == 0 && !c.declared && c.Kind != record.Float64 && c.Kind != record.Decimal:
		return nil, ambiguous("%s could be %s or a list; set source.csv.decimal=comma", excerpt(text), n.text)
	case !twofold, c.style.mark == '.', standard && c.takesPoint():
		return n.text, nil
	case c.style.mark == ',':
		return comma.text, nil
	}
	return nil, ambiguous("%s could be %s or %s%s; set source.csv.decimal to point or comma", excerpt(text), point.text, comma.text, c.style.markClash)
}

// takesPoint reports whether the survey lets 1.234 be read as it stands. Without
// evidence it does, except among semicolons, which go with decimal commas.
func (c *column) takesPoint() bool {
	s := c.style
	return s.mark == '.' || s.mark == 0 && (s.markClash == "" && c.delimiter != ';' || s.lists)
}
