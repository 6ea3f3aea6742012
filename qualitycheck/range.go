package qualitycheck

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/weir-ingest/weir/record"
)

// Range wants each value to lie from least to most, both included. NULL passes, and
// NaN does not. A bound that is a string stands for the number, date, time or
// timestamp that it spells, else for text, and if it is empty for no bound. Numbers
// are compared exactly, and times without a zone as if they were in UTC. Text in a
// column is read as what the bounds are.
func Range[B string | int | int64 | float64 | time.Time](name string, least, most B) RowPolicy {
	lowText, highText := spell(least), spell(most)
	return valuePolicy("range", name, func(t *record.Type) (func(record.Value) error, error) {
		low, high := ordered(literal([]byte(lowText))), ordered(literal([]byte(highText)))
		// One open end is the other again for these checks.
		a, b := low, high
		if lowText == "" {
			a = high
		} else if highText == "" {
			b = low
		}
		if lowText+highText == "" {
			return nil, errors.New("a range needs at least one bound")
		}
		if order, ok := record.Compare(a, b); !ok || order > 0 {
			return nil, fmt.Errorf("no value lies from %q to %q", lowText, highText)
		}
		isText := t.Kind == record.String || t.Kind == record.JSON
		if !isText && t.Kind != record.Null && family(t.Kind) != family(a.Kind()) {
			return nil, fmt.Errorf("it is %v, which cannot be compared with %q", t, a.String())
		}
		low, high = inType(low, t), inType(high, t)
		return func(v record.Value) error {
			x := v
			if isText && a.Kind() != record.String {
				x = literal(v.Bytes())
			}
			x = ordered(x)
			if order, ok := record.Compare(x, low); lowText != "" && (!ok || order < 0) {
				return fmt.Errorf("%.80q is not at least %s", v.String(), lowText)
			}
			if order, ok := record.Compare(x, high); highText != "" && (!ok || order > 0) {
				return fmt.Errorf("%.80q is not at most %s", v.String(), highText)
			}
			return nil
		}, nil
	})
}

func spell[V string | int | int64 | float64 | time.Time](v V) string {
	switch v := any(v).(type) {
	case time.Time:
		return record.TimestampValue(v).String()
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(v)
}

// literal returns the number or the time that text spells, else the text.
func literal(text []byte) record.Value {
	for _, t := range [...]record.Type{
		{Kind: record.Int64}, {Kind: record.Float64}, {Kind: record.Decimal, Precision: record.MaxPrecision, Scale: record.MaxPrecision / 2},
		{Kind: record.Timestamp}, {Kind: record.Timestamp, Zoned: true},
		{Kind: record.Timestamp, Nanos: true}, {Kind: record.Timestamp, Zoned: true, Nanos: true},
		{Kind: record.Time, Nanos: true},
	} {
		if v, err := record.Parse(&t, text); err == nil {
			return v
		}
	}
	return record.TextValue(text)
}

// family returns one kind for all that can be compared with each other.
func family(k record.Kind) record.Kind {
	switch k {
	case record.Int32, record.Float32, record.Float64, record.Decimal:
		return record.Int64
	case record.Date:
		return record.Timestamp
	}
	return k
}

// ordered makes instants of dates and timestamps, so that any two compare.
func ordered(v record.Value) record.Value {
	if family(v.Kind()) == record.Timestamp && !v.Zoned() {
		return record.TimestampValue(v.Time())
	}
	return v
}

// inType gives a number the column's own type if that holds it, which is quickest
// to compare.
func inType(bound record.Value, t *record.Type) record.Value {
	if v, err := record.Convert(bound, &record.Type{Kind: bound.Kind()}, t); err == nil {
		return v
	}
	return bound
}
