package sql

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/weir-ingest/weir/record"
)

// slot is a column of a table that is written, and what it can hold exactly.
type slot struct {
	name, native string
	// typ is what values are cast to. Null takes each as it is, a nested one as JSON.
	typ                 record.Type
	notNull, hasDefault bool
	// anyZone lets a timestamp have a zone or none. An instant is kept in UTC.
	anyZone bool
	// rules are what a cast value must pass, and each element of a list.
	rules []rule
	// unchecked says that the database may refuse what passes the rules.
	unchecked bool
}

// rule returns why a column cannot hold a value that is not NULL.
type rule func(record.Value) error

// typeFor returns the type that the column gives to values of a field.
func (s *slot) typeFor(from record.Type) record.Type {
	to := s.typ
	switch {
	case to.Kind == record.Null && from.Kind.Nested():
		to.Kind = record.String
	case to.Kind == record.Null:
		to = from
	case to.Kind == from.Kind:
		to.Nanos = from.Nanos // the rules judge each value
		to.Zoned = to.Zoned && !s.anyZone || from.Zoned && s.anyZone
	}
	to.Nullable = true
	return to
}

var errNull = errors.New("it cannot be NULL")

// fit returns the value as the column will hold it.
func (s *slot) fit(v record.Value, from, to *record.Type) (record.Value, error) {
	switch {
	case v.IsNull() && s.notNull:
		return v, errNull
	case v.IsNull():
		return v, nil
	case v.Kind() == record.Bool && (to.Kind == record.Int32 || to.Kind == record.Int64):
		if v.Bool() {
			return record.Int64Value(1), nil
		}
		return record.Int64Value(0), nil
	case v.Kind().Nested() || !to.Holds(v):
		var err error
		if v, err = record.Cast(v, from, to); err != nil {
			return v, err
		}
	}
	for _, elem := range v.Values() {
		if err := s.check(elem); err != nil {
			return v, err
		}
	}
	return v, s.check(v)
}

func (s *slot) check(v record.Value) error {
	if v.IsNull() || v.Kind() == record.List {
		return nil
	}
	for _, rule := range s.rules {
		if err := rule(v); err != nil {
			return fmt.Errorf("its type %s cannot hold %.80q: %w", s.native, v.String(), err)
		}
	}
	return nil
}

func refuseIf(wrong func(record.Value) bool, format string, args ...any) rule {
	reason := fmt.Errorf(format, args...)
	return func(v record.Value) error {
		if wrong(v) {
			return reason
		}
		return nil
	}
}

func between(least, greatest record.Value) rule {
	return refuseIf(func(v record.Value) bool {
		low, _ := record.Compare(v, least)
		high, _ := record.Compare(v, greatest)
		return low < 0 || high > 0
	}, "its range is %v to %v", least, greatest)
}

func signedBits(n int) rule {
	return between(record.Int64Value(-1<<(n-1)), record.Int64Value(1<<(n-1)-1))
}

func years(first, last int) rule {
	return refuseIf(func(v record.Value) bool {
		year := v.Time().Year()
		return temporal(v.Kind()) && (year < first || year > last)
	}, "its years are %d to %d", first, last)
}

// fractionDigits is the rule for times and timestamps.
func fractionDigits(n int) rule {
	unit := time.Duration(math.Pow10(9 - n))
	return refuseIf(func(v record.Value) bool {
		return v.Duration()%unit != 0 || time.Duration(v.Time().Nanosecond())%unit != 0
	}, "it keeps %d digits of a second", n)
}

func maxCharacters(n int) rule {
	return refuseIf(func(v record.Value) bool { return len(v.Bytes()) > n && utf8.RuneCount(v.Bytes()) > n }, "it is longer than %d characters", n)
}

func maxBytes(n int) rule {
	return refuseIf(func(v record.Value) bool { return len(v.Bytes()) > n }, "it is longer than %d bytes", n)
}

func noTrailingSpace() rule {
	return refuseIf(func(v record.Value) bool { return bytes.HasSuffix(v.Bytes(), []byte(" ")) }, "it ignores trailing spaces")
}

func notNaN() rule {
	return refuseIf(func(v record.Value) bool { return math.IsNaN(v.Float()) }, "it has no NaN")
}
