package writer

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/weir-ingest/weir/record"
)

const (
	secondsPerDay = 24 * 60 * 60
	firstSecond   = -62135596800 // of the year 1
	lastSecond    = 253402300799 // of the year 9999
)

func parseEpochUnit(name string) (time.Duration, error) {
	switch strings.ToLower(name) {
	case "":
		return 0, nil
	case "seconds":
		return time.Second, nil
	case "milliseconds":
		return time.Millisecond, nil
	case "microseconds":
		return time.Microsecond, nil
	case "nanoseconds":
		return time.Nanosecond, nil
	}
	return 0, fmt.Errorf("%q is not seconds, milliseconds, microseconds or nanoseconds", name)
}

// clock reads the time column.
type clock struct {
	column
	zone *time.Location
	unit time.Duration
	// spellings are the types that text is tried as, the last one that fitted first.
	spellings []record.Type
}

func newClock(c column, zone *time.Location, unit time.Duration) (*clock, error) {
	k := &clock{column: c, zone: cmp.Or(zone, time.UTC), unit: unit}
	switch c.kind {
	case record.Null, record.Date, record.Timestamp:
	case record.String:
		k.spellings = []record.Type{
			{Kind: record.Timestamp, Zoned: true}, {Kind: record.Timestamp},
			{Kind: record.Timestamp, Zoned: true, Nanos: true}, {Kind: record.Timestamp, Nanos: true},
		}
		if unit != 0 {
			k.spellings = append(k.spellings, record.Type{Kind: record.Int64}, record.Type{Kind: record.Float64})
		}
	case record.Int32, record.Int64, record.Float32, record.Float64, record.Decimal:
		if unit == 0 {
			return nil, fmt.Errorf("column %q holds numbers; if they count from 1970, set writer.partition.timeUnit to seconds, milliseconds, microseconds or nanoseconds", c.name)
		}
	default:
		return nil, fmt.Errorf("column %q is a %v, and not a date or a timestamp; put the time column first", c.name, c.kind)
	}
	return k, nil
}

// read returns what the zone's clock showed at v, in seconds after 1970-01-01T00:00.
func (k *clock) read(v record.Value) (seconds int64, err error) {
	switch v.Kind() {
	case record.String:
		return k.parse(v.Bytes())
	case record.Date:
		return int64(v.Days()) * secondsPerDay, nil
	case record.Timestamp:
		if seconds = floorDiv(v.Micros(), 1e6); !v.Zoned() {
			return seconds, nil
		}
	default:
		n, ok := floor(v)
		if seconds = floorDiv(n, int64(time.Second/k.unit)); !ok || seconds < firstSecond || seconds > lastSecond {
			return 0, record.InField(k.name, fmt.Errorf("%s is not a time in the years 1 to 9999; check writer.partition.timeUnit", v.String()))
		}
	}
	if k.zone != time.UTC {
		_, offset := time.Unix(seconds, 0).In(k.zone).Zone()
		seconds += int64(offset)
	}
	return seconds, nil
}

func (k *clock) parse(text []byte) (int64, error) {
	for i := range k.spellings {
		if v, err := record.Parse(&k.spellings[i], text); err == nil {
			if i > 0 {
				k.spellings[0], k.spellings[i] = k.spellings[i], k.spellings[0]
			}
			return k.read(v)
		}
	}
	return 0, record.InField(k.name, fmt.Errorf("%.80q is not a time such as 2026-01-31T08:00:00Z", text))
}

// floor returns the whole number at or below a number, if an int64 holds it.
func floor(v record.Value) (n int64, ok bool) {
	switch v.Kind() {
	case record.Int32, record.Int64:
		return v.Int(), true
	case record.Decimal:
		if n, ok = v.Unscaled(); ok {
			for range v.Scale() {
				n = floorDiv(n, 10)
			}
			return n, true
		}
		whole := v.BigUnscaled()
		whole = new(big.Int).Div(whole, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.Scale())), nil))
		return whole.Int64(), whole.IsInt64()
	}
	return int64(math.Floor(v.Float())), math.Abs(v.Float()) < 1<<63
}

func floorDiv(n, by int64) int64 {
	if n%by < 0 {
		return n/by - 1
	}
	return n / by
}
