package converter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-ingest/weir/internal/inspect"
	"github.com/weir-ingest/weir/record"
)

// CastConfig says how Cast reads dates and times. The zero CastConfig reads ISO 8601.
type CastConfig struct {
	Layouts []string       `key:"converter.cast.layouts" doc:"Go time layouts, such as 02/01/2006 15:04, of which the first that fits a value reads it. The default is ISO 8601."`
	Epoch   string         `key:"converter.cast.epoch" enum:"seconds,millis,micros,nanos" doc:"The unit of numbers that count from 1970-01-01T00:00:00Z. There is no default."`
	Zone    *time.Location `key:"converter.cast.zone" doc:"The zone in which a clock reading becomes an instant, or an instant a clock reading. There is no default."`
}

// Cast changes the type of the column to.Name to to.Type, as record.Cast does:
// exactly, or the row is rejected. Empty text becomes NULL unless the new type is a
// string or bytes. The config is for a date, time or timestamp. A clock reading that
// the zone skips or shows twice is rejected.
//
//	converter.Cast(record.Col("ts", record.Timestamp), converter.CastConfig{Epoch: "millis"})
func Cast(to record.Field, cfg CastConfig) Converter {
	return builtin{inspect.Name("cast", to.Name), func(in *record.Schema) (Step, error) {
		columns, errName := inspect.Columns(in, to.Name)
		_, errType := record.NewSchema(to)
		times, errTimes := newTimeCast(to.Type, cfg)
		if err := cmp.Or(errName, errType, errTimes); err != nil {
			return Step{}, err
		}
		i := columns[0]
		if i < 0 {
			return relabel(in), nil
		}
		fields, from := slices.Clone(in.Fields()), &in.Fields()[i].Type
		fields[i].Type = to.Type
		if err := times.check(from); err != nil {
			return Step{}, record.InField(fields[i].Name, err)
		}
		out, err := in.WithFields(fields...)
		emptyIsNull := to.Kind != record.String && to.Kind != record.Bytes
		return replace(out, columns, func(_ int, v record.Value, _ *record.Arena) (record.Value, error) {
			switch {
			case emptyIsNull && v.Kind() == record.String && len(v.Bytes()) == 0 && to.Nullable:
				return record.Value{}, nil
			case times != nil:
				return times.cast(v, from)
			}
			return record.Cast(v, from, &to.Type)
		}), err
	}}
}

// timeCast casts to a date, a time or a timestamp.
type timeCast struct {
	to      record.Type
	layouts []layout
	unit    time.Duration // of an epoch, or 0
	zone    *time.Location
}

// newTimeCast returns nil for any other type.
func newTimeCast(to record.Type, cfg CastConfig) (*timeCast, error) {
	if to.Kind != record.Date && to.Kind != record.Time && to.Kind != record.Timestamp {
		if len(cfg.Layouts) > 0 || cfg.Epoch != "" || cfg.Zone != nil {
			return nil, fmt.Errorf("layouts, an epoch and a zone are for a date, time or timestamp, not for %v", to)
		}
		return nil, nil
	}
	units := map[string]time.Duration{"": 0, "seconds": time.Second, "millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond}
	unit, ok := units[strings.ToLower(cfg.Epoch)]
	switch {
	case !ok:
		return nil, fmt.Errorf("unknown epoch unit %q; use seconds, millis, micros or nanos", cfg.Epoch)
	case to.Kind == record.Time && (unit != 0 || cfg.Zone != nil):
		return nil, errors.New("a time of day has no epoch and no zone")
	case unit != 0 && !to.Zoned && cfg.Zone == nil:
		return nil, errNeedsZone
	}
	c := &timeCast{to: to, unit: unit, zone: cfg.Zone}
	for _, text := range cfg.Layouts {
		l, err := newLayout(text, to.Kind)
		if err != nil {
			return nil, err
		}
		if to.Kind != record.Time && l.zoned != to.Zoned && c.zone == nil {
			return nil, fmt.Errorf("the layout %q: %w", text, errNeedsZone)
		}
		c.layouts = append(c.layouts, l)
	}
	return c, nil
}

var errNeedsZone = errors.New("going between a clock reading and an instant needs a zone; set the cast's zone, such as UTC")

// check refuses a column type of which no value can be cast.
func (c *timeCast) check(from *record.Type) error {
	switch {
	case c == nil:
	case isNumber(from.Kind) && c.unit == 0 && len(c.layouts) == 0:
		return errors.New("it holds numbers; set the cast's epoch unit, or a layout such as 20060102")
	case (from.Kind == record.Date || from.Kind == record.Timestamp) && from.Zoned != c.to.Zoned && c.zone == nil:
		return errNeedsZone
	}
	return nil
}

func isNumber(k record.Kind) bool { return k >= record.Int32 && k <= record.Decimal }

func (c *timeCast) cast(v record.Value, from *record.Type) (record.Value, error) {
	var err error
	if v.Kind() == record.JSON {
		if v, err = record.ParseJSON(&record.Type{Kind: record.String}, v.Bytes()); err != nil || v.IsNull() {
			return v, err
		}
	}
	if v.Kind() == record.String || isNumber(v.Kind()) {
		if v, err = c.read(v); err != nil {
			return v, err
		}
	}
	if dated := v.Kind() == record.Date || v.Kind() == record.Timestamp; dated && c.to.Kind != record.Time && v.Zoned() != c.to.Zoned {
		switch {
		case c.zone == nil:
			return v, fmt.Errorf("%s: %w", v.String(), errNeedsZone)
		case v.Zoned():
			v = record.WallClockValue(v.Time().In(c.zone))
		default:
			if v, err = instant(v, c.zone); err != nil {
				return v, err
			}
		}
	}
	return record.Convert(v, from, &c.to)
}

// read returns text or a number as a time, zoned or not as it is written.
func (c *timeCast) read(v record.Value) (record.Value, error) {
	if len(c.layouts) > 0 {
		text := v.String()
		for _, l := range c.layouts {
			if t, fits, err := l.read(text, c.to.Kind, c.zone); fits {
				return t, err
			}
		}
		if c.unit == 0 {
			return v, fmt.Errorf("%.80q fits none of the layouts %v", text, c.layouts)
		}
	}
	if c.unit != 0 {
		return sinceEpoch(v, c.unit)
	}
	if c.to.Kind == record.Time {
		return record.Parse(&c.to, v.Bytes())
	}
	other := record.Type{Kind: record.Timestamp, Zoned: !c.to.Zoned, Nanos: c.to.Nanos}
	t, err := record.Parse(&c.to, v.Bytes())
	if err != nil {
		if t, errOther := record.Parse(&other, v.Bytes()); errOther == nil {
			return t, nil
		}
	}
	return t, err
}
