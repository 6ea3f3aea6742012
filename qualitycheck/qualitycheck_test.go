package qualitycheck_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/record"
)

func ExampleRange() {
	schema := record.MustSchema(record.Col("qty", record.Int64))
	check, err := qualitycheck.Range("qty", 1, 99).Bind(schema)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(check(record.New(schema, record.Int64Value(100))))
	// Output: column "qty": "100" is not at most 99
}

func judge(t *testing.T, p qualitycheck.RowPolicy, rec record.Record) error {
	t.Helper()
	check, err := p.Bind(rec.Schema)
	require.NoError(t, err)
	return check(rec)
}

func TestValuePolicies(t *testing.T) {
	type values = []record.Value
	text, number, float, cents := record.StringValue, record.Int64Value, record.Float64Value, func(n int64) record.Value { return record.DecimalValue(n, 2) }
	for i, c := range []struct {
		policy     qualitycheck.RowPolicy
		pass, fail values
	}{
		{qualitycheck.NotNull("v"), values{text(""), number(0)}, values{{}}},
		{qualitycheck.Range("v", 1, 10), values{number(1), float(10), cents(1000), text("9"), {}}, values{number(0), cents(1001), float(math.NaN()), text("9x"), text("11")}},
		{qualitycheck.Range("v", "0.1", ""), values{cents(10), float(0.1), record.Float32Value(0.1), number(1)}, values{cents(9), number(0)}},
		{qualitycheck.Range("v", math.Inf(-1), 1e18), values{number(1e18), float(-1e300)}, values{number(1e18 + 1)}},
		{qualitycheck.Range("v", "", "9007199254740993"), values{number(9007199254740993), float(1 << 53)}, values{number(9007199254740994)}},
		{qualitycheck.Range("v", "1970-01-02", "1970-01-03"), values{record.DateValue(1), record.MicrosValue(2*86400e6, true), text("1970-01-02 10:00")}, values{record.DateValue(0), record.MicrosValue(2*86400e6+1, true)}},
		{qualitycheck.Range("v", time.Time{}, time.Unix(1, 0)), values{record.DateValue(0)}, values{record.DateValue(1)}},
		{qualitycheck.Range("v", "09:00", "17:00"), values{record.TimeValue(9 * time.Hour)}, values{record.TimeValue(8 * time.Hour)}},
		{qualitycheck.Range("v", "a", "m"), values{text("bolt")}, values{text("nut"), text("")}},
		{qualitycheck.Pattern("v", `\d|\d\d`), values{text("1"), text("12"), number(12), {}}, values{text("123"), text("a1"), text(""), text("1\n")}},
		{qualitycheck.Pattern("v", `a*?`), values{text(""), text("aa")}, values{text("b")}},
		{qualitycheck.OneOf("v", "new", "1.5"), values{text("new"), cents(150), float(1.5), {}}, values{text("New"), text("1.50"), number(1)}},
		{qualitycheck.OneOf("v", 200, 404), values{number(404), float(200), text("200")}, values{number(500)}},
	} {
		for _, v := range c.pass {
			assert.NoError(t, judge(t, c.policy, single(v)), "case %d", i)
		}
		for _, v := range c.fail {
			assert.ErrorContains(t, judge(t, c.policy, single(v)), `column "v": `, "case %d: %v", i, v)
		}
	}
}

func single(v record.Value) record.Record {
	field := record.Col("v", v.Kind())
	if v.Kind() == record.Decimal {
		field.Precision, field.Scale = 9, v.Scale()
	}
	return record.New(record.MustSchema(field), v)
}

func TestAMissingColumnIsNull(t *testing.T) {
	rec := single(record.Int64Value(1))
	assert.EqualError(t, judge(t, qualitycheck.NotNull("v", "ts"), rec), `column "ts": is missing: there is no column "ts"; the columns are ["v"]`)
	assert.NoError(t, judge(t, qualitycheck.Range("ts", 1, 2), rec))
}

func TestADeleteIsJudgedByItsKeyAlone(t *testing.T) {
	s, err := record.MustSchema(record.Col("id", record.Int64), record.Col("qty", record.Int64), record.Col("name", record.String)).WithKey([]string{"id"}, "")
	require.NoError(t, err)
	insert := record.New(s, record.Int64Value(0), record.Int64Value(0), record.Value{})
	deletion := insert
	deletion.Change = record.Delete
	errNo := errors.New("no")
	for _, p := range []qualitycheck.RowPolicy{
		qualitycheck.NotNull("name"), qualitycheck.NotNull("absent"), qualitycheck.Range("qty", 1, 2), qualitycheck.Pattern("qty", "1"), qualitycheck.OneOf("qty", 1),
		qualitycheck.StructFunc(func(struct{ Qty int }) error { return errNo }), qualitycheck.StructFunc(func(struct{ Name string }) error { return nil }),
	} {
		assert.Error(t, judge(t, p, insert), p)
		assert.NoError(t, judge(t, p, deletion), p)
	}
	for _, p := range []qualitycheck.RowPolicy{
		qualitycheck.Range("id", 1, 2), qualitycheck.StructFunc(func(struct{ ID int }) error { return errNo }), qualitycheck.RowFunc(func(record.Record) error { return errNo }),
	} {
		assert.Error(t, judge(t, p, deletion), p)
	}
	deletion.Values[0] = record.Value{}
	assert.EqualError(t, judge(t, qualitycheck.NotNull("id"), deletion), `column "id": is NULL`)
}

func TestBindRefuses(t *testing.T) {
	s := record.MustSchema(record.Col("price", record.Int64), record.Col("place", record.Struct))
	for _, c := range []struct {
		qualitycheck.RowPolicy
		name, why string
	}{
		{qualitycheck.NotNull(), "not-null()", "name is needed"},
		{qualitycheck.Range("price", 2, 1), "range(price)", "no value lies"},
		{qualitycheck.Range("absent", "1", "x"), "range(absent)", "no value lies"},
		{qualitycheck.Range("price", math.NaN(), 1), "range(price)", "no value lies"},
		{qualitycheck.Range("price", "", ""), "range(price)", "at least one bound"},
		{qualitycheck.Range("price", "2026-01-01", ""), "range(price)", "cannot be compared"},
		{qualitycheck.Range("pirce", 1, 2), "range(pirce)", `did you mean "price"?`},
		{qualitycheck.Pattern("absent", "("), "pattern(absent)", "missing closing )"},
		{qualitycheck.Pattern("place", "a"), "pattern(place)", "single values"},
		{qualitycheck.OneOf[string]("price"), "one-of(price)", "at least one"},
		{qualitycheck.RowFunc(nil), "row-func", "is nil"},
		{qualitycheck.StructFunc[qualitycheck.Stats](nil), "struct-func(Stats)", "is nil"},
	} {
		assert.Equal(t, c.name, fmt.Sprint(c.RowPolicy))
		_, err := c.Bind(s)
		assert.ErrorContains(t, err, c.why, c.name)
	}
}

func TestTaskPolicies(t *testing.T) {
	const never, atTheEnd, atOnce = "never", "at the end", "at once"
	for _, c := range []struct {
		qualitycheck.TaskPolicy
		name  string
		stats qualitycheck.Stats
		fails string
	}{
		{qualitycheck.MinRows(2), "min-rows(2)", qualitycheck.Stats{Written: 2}, never},
		{qualitycheck.MinRows(2), "min-rows(2)", qualitycheck.Stats{Read: 2, Written: 1}, atTheEnd},
		{qualitycheck.MaxRows(2), "max-rows(2)", qualitycheck.Stats{Read: 3, Written: 2}, never},
		{qualitycheck.MaxRows(2), "max-rows(2)", qualitycheck.Stats{Written: 3}, atOnce},
		{qualitycheck.WrittenRatio(1, 1), "written-ratio(1, 1)", qualitycheck.Stats{}, never},
		{qualitycheck.WrittenRatio(0.7, 1), "written-ratio(0.7, 1)", qualitycheck.Stats{Read: 10, Written: 7}, never},
		{qualitycheck.WrittenRatio(0.7, 1), "written-ratio(0.7, 1)", qualitycheck.Stats{Read: 10, Written: 6}, atTheEnd},
		{qualitycheck.WrittenRatio(0.7, 1), "written-ratio(0.7, 1)", qualitycheck.Stats{Read: 10, Written: 11}, atTheEnd},
		{qualitycheck.WrittenRatio(2, 1), "written-ratio(2, 1)", qualitycheck.Stats{}, atOnce},
		{qualitycheck.MaxRejectRate(0), "max-reject-rate(0)", qualitycheck.Stats{}, never},
		{qualitycheck.MaxRejectRate(0), "max-reject-rate(0)", qualitycheck.Stats{Read: 100, Rejected: 1}, atOnce},
		{qualitycheck.MaxRejectRate(0.07), "max-reject-rate(0.07)", qualitycheck.Stats{Read: 100, Rejected: 7}, never},
		{qualitycheck.MaxRejectRate(0.07), "max-reject-rate(0.07)", qualitycheck.Stats{Read: 100, Rejected: 8}, atTheEnd},
		{qualitycheck.MaxRejectRate(5), "max-reject-rate(5)", qualitycheck.Stats{}, atOnce},
		{qualitycheck.TaskFunc(func(ctx context.Context, _ qualitycheck.Stats) error { return ctx.Err() }), "task-func", qualitycheck.Stats{}, never},
		{qualitycheck.TaskFunc(func(context.Context, qualitycheck.Stats) error { return errors.New("no") }), "task-func", qualitycheck.Stats{}, atOnce},
	} {
		assert.Equal(t, c.name, fmt.Sprint(c.TaskPolicy))
		assert.Equal(t, c.fails == atOnce, c.Check(t.Context(), c.stats) != nil, "%s of %+v", c.name, c.stats)
		c.stats.Final = true
		assert.Equal(t, c.fails != never, c.Check(t.Context(), c.stats) != nil, "%s of %+v", c.name, c.stats)
	}
}
