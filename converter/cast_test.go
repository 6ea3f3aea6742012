package converter_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/record"
)

func TestCast(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	type config = converter.CastConfig
	col := func(k record.Kind) record.Type { return record.Col("", k).Type }
	instant, wall, nanos := col(record.Timestamp), record.Type{Kind: record.Timestamp}, record.Type{Kind: record.Timestamp, Zoned: true, Nanos: true}
	text, number := record.StringValue, record.Int64Value
	german := config{Layouts: []string{"02.01.2006 15:04:05", "02.01.2006"}, Zone: berlin}
	named := config{Layouts: []string{"2006-01-02 15:04 MST"}, Zone: berlin}

	for _, c := range []struct {
		v         record.Value
		to        record.Type
		cfg       config
		want, why string
	}{
		{v: text("12"), to: col(record.Int64), want: `12`},
		{v: text(""), to: col(record.Int64), want: `null`},
		{v: text(""), to: col(record.String), want: `""`},
		{v: text(""), to: record.Type{Kind: record.Int64}, why: "not an integer"},
		{v: record.Float64Value(5.75), to: col(record.Int64), why: "not an integer"},
		{v: text("1.5"), to: record.Type{Kind: record.Decimal, Precision: 4, Scale: 2}, want: `1.50`},

		{v: text("2026-01-01T01:00:00+01:00"), to: instant, want: `"2026-01-01T00:00:00Z"`},
		{v: record.JSONValue([]byte(`"2026-01-01T00:00:00Z"`)), to: instant, want: `"2026-01-01T00:00:00Z"`},
		{v: text("2026-01-01 00:00"), to: instant, why: "needs a zone"},
		{v: text("2026-07-01 00:00"), to: instant, cfg: config{Zone: berlin}, want: `"2026-06-30T22:00:00Z"`},
		{v: record.DateValue(0), to: instant, cfg: config{Zone: berlin}, want: `"1969-12-31T23:00:00Z"`},
		{v: record.MicrosValue(0, true), to: wall, cfg: config{Zone: berlin}, want: `"1970-01-01T01:00:00"`},
		{v: text("2026-01-01 10:00"), to: col(record.Date), why: "is not a date"},
		{v: text("10:30"), to: col(record.Time), want: `"10:30:00"`},

		{v: text("24.12.2026"), to: instant, cfg: german, want: `"2026-12-23T23:00:00Z"`},
		{v: text("24.12.2026"), to: col(record.Date), cfg: german, want: `"2026-12-24"`},
		{v: text("29.03.2026 03:00:00"), to: instant, cfg: german, want: `"2026-03-29T01:00:00Z"`},
		{v: text("29.03.2026 02:20:00"), to: instant, cfg: german, why: "skip"},
		{v: text("25.10.2026 02:20:00"), to: instant, cfg: german, why: "twice"},
		{v: text("24.12.2026 00:00:00.0000001"), to: instant, cfg: german, why: "whole microseconds"},
		{v: text("24.12.2026 00:00:00.0000000001"), to: nanos, cfg: german, why: "beyond the nanosecond"},
		{v: text("12/24/2026"), to: instant, cfg: german, why: `none of the layouts ["02.01.2006 15:04:05" "02.01.2006"]`},
		{v: text("2026-10-25 02:20 CEST"), to: instant, cfg: named, want: `"2026-10-25T00:20:00Z"`},
		{v: text("2026-01-01 00:00 PST"), to: instant, cfg: named, why: "offset of PST is not known"},
		{v: number(20260131), to: col(record.Date), cfg: config{Layouts: []string{"20060102"}}, want: `"2026-01-31"`},
		{v: text("3:04PM"), to: col(record.Time), cfg: config{Layouts: []string{time.Kitchen}}, want: `"15:04:00"`},

		{v: number(-1), to: instant, cfg: config{Epoch: "millis"}, want: `"1969-12-31T23:59:59.999Z"`},
		{v: text("86400"), to: instant, cfg: config{Epoch: "Seconds"}, want: `"1970-01-02T00:00:00Z"`},
		{v: record.Float64Value(1767225600.123), to: instant, cfg: config{Epoch: "seconds"}, want: `"2026-01-01T00:00:00.123Z"`},
		{v: record.Float64Value(-1.5), to: nanos, cfg: config{Epoch: "micros"}, want: `"1969-12-31T23:59:59.9999985Z"`},
		{v: number(1), to: instant, cfg: config{Epoch: "nanos"}, why: "whole microseconds"},
		{v: number(1767225600000), to: instant, cfg: config{Epoch: "seconds"}, why: "check the epoch unit"},
		{v: text("soon"), to: instant, cfg: config{Epoch: "seconds"}, why: "is not a number"},
	} {
		t.Run(c.v.String(), func(t *testing.T) {
			in := record.New(record.MustSchema(record.Col("v", c.v.Kind())), c.v)
			r := run(t, converter.Cast(record.Field{Name: "v", Type: c.to}, c.cfg), in)
			if c.why == "" {
				r.gives(t, `{"v":`+c.want+`}`)
				return
			}
			assert.ErrorContains(t, r.err, `column "v": `)
			assert.ErrorContains(t, r.err, c.why)
			assert.Empty(t, r.rows)
		})
	}
}
