package record_test

import (
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/internal/recordgen"
	"github.com/weir-ingest/weir/record"
)

func bind[T any](t testing.TB) *record.Binding[T] {
	t.Helper()
	b, err := record.Bind[T]()
	require.NoError(t, err)
	return b
}

func read[T any](t testing.TB, rec record.Record) (v T, err error) {
	t.Helper()
	fn, err := bind[T](t).Reader(rec.Schema)
	if err == nil {
		err = fn(rec, &v)
	}
	return v, err
}

type one[T any] struct{ V T }

// cell reads one value of a column named "v" into a T.
func cell[T any](t *testing.T, typ record.Type, v record.Value) (T, error) {
	t.Helper()
	got, err := read[one[T]](t, record.New(record.MustSchema(record.Field{Name: "v", Type: typ}), v))
	return got.V, err
}

func fits[T any](t *testing.T, want T, v record.Value) {
	t.Helper()
	typ := record.Col("", v.Kind()).Type
	if v.Kind() == record.Decimal {
		typ = decimal(18, v.Scale())
	}
	got, err := cell[T](t, typ, v)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func refused[T any](t *testing.T, why string, v record.Value) {
	t.Helper()
	_, err := cell[T](t, record.Col("", v.Kind()).Type, v)
	var field *record.FieldError
	require.ErrorAs(t, err, &field)
	assert.ErrorContains(t, err, why)
}

type (
	status string
	day    time.Time
	audit  struct {
		By   string `json:"by,omitempty"`
		Name string // hidden by everything.Name
	}
	point struct {
		X int16
		Y *float32
	}
	everything struct {
		ID uint32 `weir:"id,key" json:"ignored"`
		audit
		Name    status
		OK      bool
		Tiny    int8
		Huge    uint64   `weir:",decimal=20.0" json:"huge"`
		Price   string   `weir:"price,decimal=10.2"`
		Wide    *big.Int `weir:"wide,decimal=30"`
		At      time.Time
		Day     day        `weir:"day,date"`
		Opens   *time.Time `weir:"opens,local"`
		Took    time.Duration
		Clock   time.Duration `weir:"clock,time"`
		Blob    []byte
		Raw     json.RawMessage
		UUID    [16]byte
		Addr    netip.Addr
		Points  []point
		Counts  map[string]*int
		Skipped int `weir:"-"`
		NoJSON  int `json:"-"`
		private int //nolint:unused // it must not become a column
	}
)

func TestBindGivesEachGoTypeItsColumn(t *testing.T) {
	b := bind[everything](t)
	assert.Equal(t, "id int64 not null, by string not null, Name string not null, OK bool not null, Tiny int32 not null, "+
		"huge decimal(20,0) not null, price decimal(10,2) not null, wide decimal(30,0), At timestamptz not null, day date not null, opens timestamp, "+
		"Took int64 not null, clock time not null, Blob bytes, Raw json, UUID uuid not null, Addr string not null, "+
		"Points list<struct<X int32 not null, Y float32> not null>, Counts map<string not null, int64>", b.Schema().String())
	assert.Equal(t, []string{"id"}, b.Schema().Key())

	at := time.Date(1969, 12, 31, 23, 30, 0, 1000, time.UTC)
	v := everything{
		ID: math.MaxUint32, audit: audit{By: "é"}, Name: "new", OK: true, Tiny: -128, Huge: math.MaxUint64, Price: "-1.29",
		Wide: new(big.Int).Lsh(big.NewInt(1), 70), At: at, Day: day(time.Date(1500, 3, 1, 0, 0, 0, 0, time.UTC)), Opens: &at,
		Took: -time.Hour, Clock: time.Minute, Blob: []byte{}, Raw: json.RawMessage(`{"a":1}`), UUID: [16]byte{15: 1},
		Addr: netip.MustParseAddr("192.0.2.1"), Points: []point{{X: -1}, {Y: new(float32(0.1))}}, Counts: map[string]*int{"b": nil, "a": new(0)},
	}
	rec, err := b.Record(&v, nil)
	require.NoError(t, err)
	assert.Equal(t, `{"id":4294967295,"by":"é","Name":"new","OK":true,"Tiny":-128,"huge":18446744073709551615,"price":-1.29,`+
		`"wide":1180591620717411303424,"At":"1969-12-31T23:30:00.000001Z","day":"1500-03-01","opens":"1969-12-31T23:30:00.000001",`+
		`"Took":-3600000000000,"clock":"00:01:00","Blob":"","Raw":{"a":1},"UUID":"00000000-0000-0000-0000-000000000001",`+
		`"Addr":"192.0.2.1","Points":[{"X":-1,"Y":null},{"X":0,"Y":0.1}],"Counts":{"a":0,"b":null}}`, rec.String())
	assertHeld(t, rec)
	back, err := read[everything](t, rec)
	require.NoError(t, err)
	assert.Equal(t, v, back)
}

func assertHeld(t require.TestingT, rec record.Record) {
	typ := rec.Schema.Type()
	require.True(t, typ.Holds(record.StructValue(rec.Values...)), "%v holds %v", rec.Schema, rec)
}

func TestStructsSurviveTheRoundTrip(t *testing.T) {
	type row struct {
		A int8
		B uint16
		C int
		D uint64 `weir:",decimal=20"`
		E *string
		F []float64
		G map[int32][]*bool
		H [16]byte
		I *point
		J [][]byte
	}
	b := bind[row](t)
	fill, err := b.Reader(b.Schema())
	require.NoError(t, err)
	var arena record.Arena
	var back row // reused, so that anything left of the last row shows
	recordgen.Check(t, func(t *rapid.T) {
		v := rapid.Make[row]().Draw(t, "row")
		arena.Reset()
		rec, err := b.Record(&v, &arena)
		require.NoError(t, err)
		assertHeld(t, rec)
		require.NoError(t, fill(rec, &back))
		require.Equal(t, v, back)
	})
}

func bindError[T any]() error {
	_, err := record.Bind[T]()
	return err
}

func TestBindRefuses(t *testing.T) {
	type tree struct{ Kids []tree }
	type twin struct {
		By string `json:"by"`
	}
	for why, err := range map[string]error{
		"not a struct":            bindError[*point](),
		"contains itself":         bindError[tree](),
		"field V: no column type": bindError[one[map[string]any]](),
		"no exported fields":      bindError[one[struct{}]](),
		"cannot be the key":       bindError[one[map[point]int]](),
		"embedded pointer":        bindError[struct{ *point }](),
		`"by": the name is used twice`: bindError[struct {
			twin
			A string `weir:"x"`
			B int    `weir:"by"`
			C int    `weir:"by"`
		}](),
		`unknown option "omitempty"`: bindError[struct {
			V int `weir:"v,omitempty"`
		}](),
		`"date" is not for string`: bindError[struct {
			V string `weir:",date"`
		}](),
		"exclude each other": bindError[struct {
			V time.Time `weir:",date,local"`
		}](),
		"not for bool": bindError[struct {
			V bool `weir:",decimal=1.0"`
		}](),
		"decimal=10.2": bindError[struct {
			V string `weir:",decimal=ten"`
		}](),
		"the precision must be": bindError[struct {
			V string `weir:",decimal=2.3"`
		}](),
		"cannot be a key": bindError[one[struct {
			V int `weir:",key"`
		}]](),
		"is not exported": bindError[struct {
			v int `weir:"v"`
		}](),
	} {
		assert.ErrorContains(t, err, why)
	}
}

func recordError[T any](t *testing.T, v T) error {
	t.Helper()
	_, err := bind[T](t).Record(&v, nil)
	return err
}

func TestRecordChangesNoValue(t *testing.T) {
	type price struct {
		V float64 `weir:",decimal=4.2"`
	}
	type date struct {
		V time.Time `weir:",date"`
	}
	type clock struct {
		V time.Duration `weir:",time"`
	}
	for why, err := range map[string]error{
		"decimal=20.0":           recordError(t, one[uint64]{math.MaxInt64 + 1}),
		`"1.005" is not`:         recordError(t, price{1.005}),
		`"100.0" is not`:         recordError(t, price{100}),
		"has a time of day":      recordError(t, date{time.Unix(1, 0).UTC()}),
		"not a time of day":      recordError(t, clock{24 * time.Hour}),
		"is not a json":          recordError(t, one[json.RawMessage]{[]byte("{")}),
		"years 1677 to 2262":     recordError(t, one[time.Time]{time.Date(9999, 1, 1, 0, 0, 0, 1, time.UTC)}),
		"300000 is out of range": recordError(t, one[time.Time]{time.Date(300000, 1, 1, 0, 0, 0, 0, time.UTC)}),
		`column "V.k"`:           recordError(t, one[map[string]uint64]{map[string]uint64{"k": math.MaxUint64}}),
	} {
		assert.ErrorContains(t, err, why)
	}
}

func TestDatesAndLocalTimesAreWhatTheirOwnClockShows(t *testing.T) {
	type row struct {
		Day  time.Time `weir:",date"`
		Wall time.Time `weir:",local"`
		At   time.Time
	}
	midnight := time.Date(2026, 1, 1, 0, 0, 0, 0, time.FixedZone("", 2*3600))
	rec, err := bind[row](t).Record(&row{midnight, midnight, midnight}, nil)
	require.NoError(t, err)
	assert.Equal(t, `{"Day":"2026-01-01","Wall":"2026-01-01T00:00:00","At":"2025-12-31T22:00:00Z"}`, rec.String())
}

func TestOnlyColumnsThatNeedNanosecondsGetThem(t *testing.T) {
	type row struct {
		ID      int `weir:",key"`
		Seen    []time.Time
		Expires time.Time
	}
	b := bind[row](t)
	v := row{Seen: []time.Time{time.Unix(5, 123456789).UTC()}, Expires: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)}
	recs := make([]record.Record, 4)
	var group sync.WaitGroup
	for i := range recs {
		group.Go(func() { recs[i], _ = b.Record(&v, nil) })
	}
	group.Wait()
	for _, rec := range recs {
		assert.Same(t, recs[0].Schema, rec.Schema)
		assert.Equal(t, "ID int64 not null, Seen list<timestamptz_ns not null>, Expires timestamptz not null", rec.Schema.String())
		assert.Equal(t, []string{"ID"}, rec.Schema.Key())
		assertHeld(t, rec)
		back, err := read[row](t, rec)
		require.NoError(t, err)
		assert.Equal(t, v, back)
	}
	rec, err := b.Record(&row{}, nil)
	require.NoError(t, err)
	assert.Same(t, b.Schema(), rec.Schema)
}

func TestReaderConvertsOnlyExactly(t *testing.T) {
	text, js := record.StringValue, func(s string) record.Value { return record.JSONValue([]byte(s)) }
	fits(t, int8(-128), record.Int64Value(-128))
	fits(t, 5, record.Float64Value(5))
	fits(t, 5.0, record.Int32Value(5))
	fits(t, uint8(2), record.DecimalValue(200, 2))
	fits(t, "42", record.Int64Value(42))
	fits(t, "-1.50", record.DecimalValue(-150, 2))
	fits(t, 12, text("12"))
	fits(t, [16]byte{0: 0xab}, text("ab000000-0000-0000-0000-000000000000"))
	fits(t, time.Unix(0, 1).UTC(), text("1970-01-01T00:00:00.000000001Z"))
	fits(t, "a", js(`"a"`))
	fits(t, (*int)(nil), js("null"))
	fits(t, json.RawMessage("true"), record.BoolValue(true))
	fits(t, []point{{X: 1}}, js(`[{"x":1,"other":2}]`))
	fits(t, map[int]string{1: "a"}, text(`{"1":"a"}`))
	fits(t, []int(nil), record.Value{})

	refused[int8](t, "128 does not fit a Go int8", record.Int64Value(128))
	refused[uint64](t, "-1 does not fit", record.Int64Value(-1))
	refused[uint16](t, "65536 does not fit", record.Int32Value(65536))
	refused[uint64](t, "does not fit", text("18446744073709551616"))
	refused[int](t, "not an integer", record.Float64Value(5.75))
	refused[float64](t, "holds exactly", record.Int64Value(1<<53+1))
	refused[int](t, `"12x"`, text("12x"))
	refused[int](t, "use a pointer, *int", record.Value{})
	refused[[]int](t, "use a pointer", js("[null]"))
	refused[map[int]int](t, "twice", js(`{"1":1,"01":2}`))
	refused[bool](t, "cannot hold int64", record.Int64Value(1))
	refused[[]int](t, "cannot hold int64", record.Int64Value(1))
	refused[time.Time](t, `the option "date"`, record.DateValue(1))
	refused[time.Duration](t, `the option "time"`, record.TimeValue(1000))
	refused[netip.Addr](t, "nowhere", text("nowhere"))
	_, err := cell[time.Time](t, record.Type{Kind: record.Timestamp}, record.MicrosValue(0, false))
	assert.ErrorContains(t, err, `the option "local"`)
}

func TestReaderFillsAMapFromAnInferredObject(t *testing.T) {
	object := record.Type{Kind: record.Struct, Fields: []record.Field{record.Col("a", record.Int64), record.Col("b", record.Float64)}}
	got, err := cell[map[string]float64](t, object, record.StructValue(record.Int64Value(1), record.Value{}))
	require.NoError(t, err)
	assert.Equal(t, map[string]float64{"a": 1}, got)
}

func TestReaderMatchesNames(t *testing.T) {
	rec := record.New(record.MustSchema(record.Col("id", record.Int64), record.Col("Id", record.Int64)), record.Int64Value(1), record.Int64Value(2))
	exact, err := read[struct {
		Second int `weir:"Id"`
		Absent *int
	}](t, rec)
	require.NoError(t, err)
	assert.Equal(t, 2, exact.Second)
	assert.Nil(t, exact.Absent)

	_, err = read[struct{ ID *int }](t, rec)
	assert.ErrorContains(t, err, `the columns are ["id" "Id"]`)
	_, err = read[struct{ Qty int }](t, rec)
	assert.ErrorContains(t, err, `there is no column "Qty"`)

	fill, err := bind[one[*int]](t).Reader(nil)
	require.NoError(t, err)
	assert.ErrorContains(t, fill(rec, new(one[*int])), "the reader is for the columns")
}

func TestReaderTakesADeleteThatHoldsOnlyItsKey(t *testing.T) {
	type row struct {
		ID   int `weir:",key"`
		Name string
	}
	b := bind[row](t)
	fill, err := b.Reader(b.Schema())
	require.NoError(t, err)
	rec := record.Record{Schema: b.Schema(), Values: []record.Value{record.Int64Value(7), {}}, Change: record.Delete}
	v := row{Name: "of the last row"}
	require.NoError(t, fill(rec, &v))
	assert.Equal(t, row{ID: 7}, v)

	rec.Values[0] = record.Value{}
	assert.ErrorContains(t, fill(rec, &v), `column "ID"`)
}

func TestStructsAndRecordsShareNoMemory(t *testing.T) {
	type row struct {
		S string
		P *string
		B []byte
		U [16]byte
	}
	b, lent := bind[row](t), []byte("0123456789abcdef")
	v, err := read[row](t, record.New(b.Schema(), record.TextValue(lent), record.TextValue(lent), record.BytesValue(lent), record.UUIDValue((*[16]byte)(lent))))
	require.NoError(t, err)
	text := string(lent)
	clear(lent)
	assert.Equal(t, row{text, &text, []byte(text), [16]byte([]byte(text))}, v)

	rec, err := b.Record(&v, nil)
	require.NoError(t, err)
	clear(v.B)
	clear(v.U[:])
	for _, value := range rec.Values {
		assert.Equal(t, text, string(value.Bytes()))
	}
}
