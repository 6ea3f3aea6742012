package converter

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir-ingest/weir/record"
)

// layout is a layout of package time.
type layout struct {
	text        string
	zoned       bool
	abbreviated bool           // its zone is a name alone, such as CET
	beyondNanos *regexp.Regexp // finds the digits that package time would drop
}

func newLayout(text string, kind record.Kind) (layout, error) {
	numeric := strings.Contains(text, "-07") || strings.Contains(text, "Z07")
	l := layout{text: text, abbreviated: !numeric && strings.Contains(text, "MST"), beyondNanos: regexp.MustCompile(`[.,]\d{9}0*[1-9]`)}
	l.zoned = numeric || l.abbreviated

	sample := time.Date(2031, time.November, 23, 9, 47, 58, 0, time.UTC)
	back, err := time.Parse(text, sample.Format(text))
	if kind == record.Time && (err != nil || back.Hour() != sample.Hour() || back.Year() != 0 || l.zoned) {
		return l, fmt.Errorf("%q is not the layout of a time of day; write how 15:04:05 would look", text)
	}
	if kind != record.Time && (err != nil || back.Year() != sample.Year()) {
		return l, fmt.Errorf("%q is not a layout with a year; write how 2006-01-02 15:04:05 would look, such as 02/01/2006", text)
	}
	return l, nil
}

func (l layout) String() string { return fmt.Sprintf("%q", l.text) }

// read reports whether text fits the layout, and if so gives its value or an error.
func (l layout) read(text string, kind record.Kind, zone *time.Location) (v record.Value, fits bool, err error) {
	if zone = cmp.Or(zone, time.UTC); !l.abbreviated {
		zone = time.UTC
	}
	t, err := time.ParseInLocation(l.text, text, zone)
	if err != nil {
		return v, false, err
	}
	switch name, _ := t.Zone(); {
	case strings.ContainsAny(text, ".,") && l.beyondNanos.MatchString(text):
		return v, true, fmt.Errorf("%.80q has digits beyond the nanosecond", text)
	case l.abbreviated && t.Location() != zone && name != "UTC" && name != "GMT":
		// Package time takes a name that it does not know for UTC.
		return v, true, fmt.Errorf("%q: the offset of %s is not known; set the cast's zone to a place that uses it", text, name)
	case kind == record.Time:
		return record.TimeValue(t.Sub(t.Truncate(24 * time.Hour))), true, nil
	case l.zoned:
		return record.TimestampValue(t), true, nil
	}
	return record.WallClockValue(t), true, nil
}

// instant returns the one moment at which the zone's clocks show a date or a
// timestamp without a zone.
func instant(wall record.Value, zone *time.Location) (record.Value, error) {
	const margin = 24 * time.Hour // more than any offset
	clock := wall.Time()
	_, before := clock.Add(-margin).In(zone).Zone()
	_, after := clock.Add(margin).In(zone).Zone()
	shows := func(offset int) (time.Time, bool) {
		t := clock.Add(-time.Duration(offset) * time.Second)
		_, actual := t.In(zone).Zone()
		return t, actual == offset
	}
	early, isEarly := shows(before)
	late, isLate := shows(after)
	switch {
	case isEarly && isLate && before != after:
		return wall, fmt.Errorf("the clocks of %v show %s twice; the value needs an offset", zone, wall.String())
	case isEarly:
		return record.TimestampValue(early), nil
	case isLate:
		return record.TimestampValue(late), nil
	}
	return wall, fmt.Errorf("the clocks of %v skip %s", zone, wall.String())
}

// sinceEpoch returns the instant that lies a number of units, or text that spells
// one, after 1970. It refuses one outside the years 1 to 9999, which is what a
// wrong unit gives.
func sinceEpoch(v record.Value, unit time.Duration) (record.Value, error) {
	const first, last = -62135596800, 253402300799
	perSecond := int64(time.Second / unit)
	seconds, nanos := v.Int()/perSecond, v.Int()%perSecond*int64(unit)
	if v.Kind() != record.Int64 && v.Kind() != record.Int32 {
		scale := len(strconv.Itoa(int(unit))) - 1 // makes the unscaled digits nanoseconds
		exact, err := record.Cast(v, &record.Type{Kind: v.Kind()}, &record.Type{Kind: record.Decimal, Precision: 27, Scale: scale})
		if err != nil {
			return v, fmt.Errorf("%.80q is not a number of units of %v, in whole nanoseconds", v.String(), unit)
		}
		whole, rest := new(big.Int).QuoRem(exact.BigUnscaled(), big.NewInt(int64(time.Second)), new(big.Int))
		seconds, nanos = whole.Int64(), rest.Int64()
	}
	if seconds < first || seconds > last {
		return v, fmt.Errorf("%s units of %v after 1970 are outside the years 1 to 9999; check the epoch unit", v.String(), unit)
	}
	return record.TimestampValue(time.Unix(seconds, nanos)), nil
}
