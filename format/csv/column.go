package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir-ingest/weir/internal/infer"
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

	hasPoint     bool   // a number so far has a decimal point beyond doubt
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
		p, ok := parsePlain(in.text, 0)
		*v = record.Int64Value(p.signed())
		return ok && (!c.Small || p.digits <= 1<<53)
	case record.Float64:
		// Both operands are exact, so the quotient is the nearest float.
		p, ok := parsePlain(in.text, cmp.Or(c.set.mark, '.'))
		if !ok || p.whole+p.scale > 15 || p.couldBeGrouped() && !c.takesAsFraction() {
			return false
		}
		f := float64(p.digits) / math.Pow10(p.scale)
		if p.negative {
			f = -f
		}
		*v, c.hasPoint = record.Float64Value(f), c.hasPoint || p.scale > 0 && !p.couldBeGrouped()
		return true
	case record.Date, record.Timestamp, record.Time, record.Bool:
		if c.style != nil && (len(in.text) < 5 || in.text[4] != '-') {
			return false // spares the error of each date in another spelling
		}
		var err error
		*v, err = record.Parse(&c.Type, in.text)
		return err == nil
	}
	return false
}

// takesAsFraction reports whether 1.234 is known to be less than two.
func (c *column) takesAsFraction() bool {
	if c.style != nil {
		return c.set.mark != 0 || c.style.mark == '.'
	}
	return c.set.mark != 0 || c.assumedPoint != nil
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
		case t.Kind == record.Null && !c.declared && !c.times && (in.quoted || len(text) < len(in.text)):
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
	case !twofold && (standard || c.declared || c.set.mark != 0 && !n.doubtful):
		c.hasPoint = c.hasPoint || comma.text == nil
		return n.text, nil
	case c.style == nil && standard && (c.hasPoint || c.delimiter == ','):
		if c.assumedPoint == nil {
			c.assumedPoint = slices.Clone(text)
		}
		return n.text, nil
	case c.style == nil:
		return nil, errSurvey
	case !c.declared && (n.doubtful && !c.style.numbers || point.text == nil && c.style.lists):
		return nil, nil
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

func (c *column) readTime(text []byte, t *record.Type) (record.Value, error) {
	standard, err := c.time(text)
	if err != nil {
		return record.Value{}, err
	}
	v, err := record.Parse(t, standard)
	if err == nil || t.Kind == record.Time {
		return v, err
	}
	wallType := record.Type{Kind: record.Timestamp, Nanos: t.Nanos}
	wall, notWall := record.Parse(&wallType, standard)
	switch {
	case notWall != nil:
	case t.Kind == record.Date && c.declared:
		return record.Convert(wall, &wallType, t)
	case t.Zoned && c.set.Zone == nil:
		err = fmt.Errorf("%w; set source.csv.timezone", err)
	case t.Zoned:
		if v, err = inZone(wall.Time(), c.set.Zone); err == nil {
			return record.Convert(v, t, t)
		}
	}
	return v, err
}

// inZone returns the one instant at which the zone's clocks show wall.
func inZone(wall time.Time, zone *time.Location) (v record.Value, err error) {
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(near).In(zone).Zone()
		instant := wall.Add(-time.Duration(offset) * time.Second)
		if _, actual := instant.In(zone).Zone(); actual != offset {
			continue
		}
		if !v.IsNull() && !v.Time().Equal(instant) {
			return v, fmt.Errorf("clocks in %v show %s twice", zone, wall.Format(time.DateTime))
		}
		v = record.TimestampValue(instant)
	}
	if v.IsNull() {
		err = fmt.Errorf("clocks in %v skip %s", zone, wall.Format(time.DateTime))
	}
	return v, err
}

// errOtherOrder marks a date that is wrong for the order that is set. It does not make its column text.
var errOtherOrder = errors.New("is not a date in the order of source.csv.date.order")

// time returns a date or time in the standard spelling, and other text as it is.
func (c *column) time(text []byte) ([]byte, error) {
	d, ok := parseDate(text)
	if n := len("20240131"); c.declared && len(text) == n && countDigits(text) == n {
		d, ok = date{parts: [3]int{atoi(text[:4]), atoi(text[4:6]), atoi(text[6:])}, order: yearFirst}, true
	}
	if !ok || !d.valid() || d.codeLike && c.set.FirstYear == 0 && !c.declared && !c.times {
		if clock, ok := appendClock(c.spelled[:0], text); ok {
			return clock, nil
		}
		return text, nil
	}
	o := cmp.Or(c.set.order, d.order)
	switch {
	case o != 0 && (!d.shortYear || c.set.FirstYear != 0):
	case d.parts[0] == d.parts[1] && !d.shortYear:
		o = dayFirst
	case c.style == nil:
		return nil, errSurvey
	case d.shortYear:
		return nil, ambiguous("%s has a year of two digits; set source.csv.date.first.year, such as 1950, and source.csv.date.order", excerpt(text))
	case c.style.order == 0:
		return nil, ambiguous("the order of day and month in %s is not settled%s; set source.csv.date.order to dmy or mdy", excerpt(text), c.style.orderClash)
	default:
		o = c.style.order
	}
	standard, ok := d.append(c.spelled[:0], o, c.set.FirstYear)
	if !ok {
		return nil, fmt.Errorf("%s %w", excerpt(text), errOtherOrder)
	}
	return standard, nil
}

// guess returns the type that the column needs for a cell that its own does not hold.
func (c *column) guess(in *cell) (record.Type, error) {
	text, asText := trim(in.text), infer.Unify(c.Type, record.Col("", record.String).Type)
	t := c.Type
	t.Nullable = true
	switch {
	case c.set.isNull(text) && c.Kind != record.Null:
		return t, nil
	case c.text:
		return asText, nil
	case c.set.isNull(text) && c.style == nil:
		return t, errSurvey
	case c.set.isNull(text): // "" is NULL or a string, as the values of the column decide
		if text = c.style.first; text == nil {
			return asText, nil
		}
	}
	t, err := c.typeOf(text)
	if err == nil {
		_, err = c.read(&cell{text: text}, &t)
	}
	if c.stopsAt(err) || errors.Is(err, errOtherOrder) {
		return t, err
	}
	if err != nil {
		t = asText
	}
	return t, nil
}

// stopsAt reports whether an error concerns more than its row. An ambiguous cell
// does not, if other cells make its column one of strings.
func (c *column) stopsAt(err error) bool {
	_, open := errors.AsType[ambiguity](err)
	return errors.Is(err, errSurvey) || open && (!c.style.text || c.declared || c.times)
}

// typeOf returns the narrowest type above the column's that text suggests.
func (c *column) typeOf(text []byte) (record.Type, error) {
	if _, ok := parseBool(text); ok {
		return infer.Unify(c.Type, record.Type{Kind: record.Bool, Nullable: true}), nil
	}
	if nonFinite(text) {
		return infer.Unify(c.Type, record.Type{Kind: record.Float64, Nullable: true}), nil
	}
	if standard, err := c.number(text); err != nil || standard != nil {
		return infer.Number(c.Type, standard), err
	}
	standard, err := c.time(text)
	return infer.Text(c.Type, standard), err
}
