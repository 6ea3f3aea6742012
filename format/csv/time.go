package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/weir-ingest/weir/record"
)

func (c *column) readTime(text []byte, t *record.Type) (record.Value, error) {
	standard, err := c.time(text)
	if err != nil {
		return record.Value{}, err
	}
	wallType := record.Type{Kind: record.Timestamp, Nanos: t.Nanos}
	clock := standard[min(len(standard), len(time.DateOnly)):]
	toZone, toDate := t.Zoned && !bytes.ContainsAny(clock, "Zz+-U"), t.Kind == record.Date && c.declared && len(clock) > 0
	if !toZone && !toDate {
		v, err := record.Parse(t, standard)
		c.respelled = c.respelled || err == nil && !bytes.Equal(standard, text)
		return v, err
	}
	v, err := record.Parse(&wallType, standard)
	switch {
	case err != nil:
		return record.Parse(t, standard)
	case toZone && c.set.Zone == nil:
		return v, fmt.Errorf("%s has no zone, but the column holds instants; set source.csv.timezone", excerpt(text))
	case toZone:
		if v, err = inZone(v.Time(), c.set.Zone); err != nil {
			return v, err
		}
	}
	c.respelled = true
	return record.Convert(v, &wallType, t)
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
