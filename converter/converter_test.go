package converter_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/record"
)

func ExampleFlatMap() {
	type order struct {
		ID    int64
		Items string
	}
	type line struct {
		Order int64  `weir:"order,key"`
		SKU   string `weir:"sku,key"`
	}
	split := converter.FlatMap(func(o order) (lines []line, err error) {
		for sku := range strings.FieldsSeq(o.Items) {
			lines = append(lines, line{o.ID, sku})
		}
		return lines, nil
	})

	// A job does the rest.
	schema := record.MustSchema(record.Col("id", record.Int64), record.Col("items", record.String))
	step, err := split.Bind(context.Background(), schema)
	if err != nil {
		log.Fatal(err)
	}
	in := record.New(schema, record.Int64Value(7), record.StringValue("bolt nut"))
	if err := step.Convert(in, func(out record.Record) { fmt.Println(out) }); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"order":7,"sku":"bolt"}
	// {"order":7,"sku":"nut"}
}

func keyed(t *testing.T, key, version string, fields ...record.Field) *record.Schema {
	t.Helper()
	s, err := record.MustSchema(fields...).WithDataset("orders").WithKey(strings.Fields(key), version)
	require.NoError(t, err)
	return s
}

// row reads a JSON object as an Update.
func row(t *testing.T, s *record.Schema, object string) record.Record {
	t.Helper()
	v, err := record.ParseJSON(new(s.Type()), []byte(object))
	require.NoError(t, err)
	return record.Record{Schema: s, Values: v.Values(), Origin: record.Origin{Source: "a.json", Position: 3}, Change: record.Update}
}

func deletion(t *testing.T, s *record.Schema, object string) record.Record {
	t.Helper()
	rec := row(t, s, object)
	rec.Change = record.Delete
	return rec
}

type result struct {
	schema *record.Schema
	rows   []string
	err    error // of a row
}

// run converts records of one schema, and checks what every built-in owes.
func run(t *testing.T, c converter.Converter, recs ...record.Record) result {
	t.Helper()
	step, err := c.Bind(t.Context(), recs[0].Schema)
	require.NoError(t, err)
	r := result{schema: step.Schema}
	for _, in := range recs {
		before := in.String()
		r.err = step.Convert(in, func(out record.Record) {
			assert.Equal(t, in.Origin, out.Origin)
			assert.Equal(t, in.Change, out.Change)
			assert.Equal(t, in.Schema.Dataset(), out.Schema.Dataset())
			assert.Equal(t, step.Schema.Key(), out.Schema.Key())
			for i, f := range out.Schema.Fields() {
				assert.True(t, f.Holds(out.Values[i]) || out.Values[i].IsNull() && in.Change == record.Delete, "%v holds %v", f, out.Values[i])
			}
			r.rows = append(r.rows, out.String())
		})
		assert.Equal(t, before, in.String(), "the input is read-only")
	}
	return r
}

func (r result) gives(t *testing.T, rows ...string) *record.Schema {
	t.Helper()
	require.NoError(t, r.err)
	assert.Equal(t, rows, r.rows)
	return r.schema
}

func TestBindRefuses(t *testing.T) {
	type ok struct{ ID int }
	address := record.Field{Name: "home", Type: record.Type{Kind: record.Struct, Fields: []record.Field{record.Col("city", record.String)}}}
	s := record.MustSchema(record.Col("id", record.Int64), record.Col("email", record.String), address, record.Col("home_city", record.String), record.Col("day", record.Date))
	stamp := record.Col("email", record.Timestamp)
	for _, c := range []struct {
		converter.Converter
		name, why string
	}{
		{converter.Filter[ok](nil), "filter(ok)", "function is nil"},
		{converter.Filter(func(int) bool { return true }), "filter(int)", "not a struct"},
		{converter.Map[ok, ok](nil), "map(ok, ok)", "function is nil"},
		{converter.Map(func(struct{ Day bool }) (ok, error) { return ok{}, nil }), "map(struct, ok)", `column "day"`},
		{converter.FlatMap(func(ok) ([]string, error) { return nil, nil }), "flat-map(ok, string)", "not a struct"},
		{converter.Select(), "select()", "name is needed"},
		{converter.Select("id", "ID"), "select(id, ID)", "named twice"},
		{converter.Select("other"), "select(other)", `no column "other"`},
		{converter.Drop("emial"), "drop(emial)", `did you mean "email"?`},
		{converter.Drop("id", "email", "home", "home_city", "day"), "drop(id, email, home, home_city, day)", "no column would be left"},
		{converter.Rename(map[string]string{"id": "email"}), "rename(id)", `"email": the name is used twice`},
		{converter.Rename(map[string]string{"id": ""}), "rename(id)", "is empty"},
		{converter.Key(nil, ""), "key()", "at least one"},
		{converter.Key([]string{"id"}, "rev"), "key(id)", `no column "rev"`},
		{converter.Flatten(""), "flatten()", `"home.city" and "home_city" would both be named "home_city"`},
		{converter.Flatten("", "id"), "flatten(id)", "only a struct"},
		{converter.Explode("id"), "explode(id)", "only a list or a map"},
		{converter.Mask(converter.MaskConfig{}, "e-mail"), "mask(e-mail)", `did you mean "email"?`},
		{converter.Mask(converter.MaskConfig{}, "home.city"), "mask(home.city)", "flatten it first"},
		{converter.Mask(converter.MaskConfig{Method: "hash"}, "id"), "mask(id)", "needs a secret"},
		{converter.Mask(converter.MaskConfig{Secret: "s"}, "id"), "mask(id)", "is for the method hash"},
		{converter.Mask(converter.MaskConfig{Method: "md5"}, "id"), "mask(id)", "unknown method"},
		{converter.Cast(record.Col("id", record.Decimal), converter.CastConfig{}), "cast(id)", "the precision"},
		{converter.Cast(record.Col("id", record.String), converter.CastConfig{Epoch: "millis"}), "cast(id)", "not for string"},
		{converter.Cast(record.Col("id", record.Timestamp), converter.CastConfig{}), "cast(id)", "epoch unit"},
		{converter.Cast(record.Col("day", record.Timestamp), converter.CastConfig{}), "cast(day)", "needs a zone"},
		{converter.Cast(stamp, converter.CastConfig{Epoch: "days"}), "cast(email)", "unknown epoch unit"},
		{converter.Cast(stamp, converter.CastConfig{Layouts: []string{"yyyy-MM-dd"}}), "cast(email)", "write how 2006-01-02"},
		{converter.Cast(stamp, converter.CastConfig{Layouts: []string{"2006-01-02"}}), "cast(email)", "needs a zone"},
	} {
		assert.Equal(t, c.name, fmt.Sprint(c.Converter))
		_, err := c.Bind(t.Context(), s)
		assert.ErrorContains(t, err, c.why, c.name)
	}
}

func TestColumnsThatHaveHadNoValueYet(t *testing.T) {
	absent := row(t, record.MustSchema(record.Col("id", record.Int64)), `{"id":1}`)
	untyped := row(t, record.MustSchema(record.Col("id", record.Int64), record.Col("v", record.Null)), `{"id":1}`)
	for _, c := range []struct {
		converter.Converter
		ofAbsent, ofUntyped string
	}{
		{converter.Select("v", "id"), `{"v":null,"id":1}`, `{"v":null,"id":1}`},
		{converter.Drop("v"), `{"id":1}`, `{"id":1}`},
		{converter.Rename(map[string]string{"v": "w"}), `{"id":1}`, `{"id":1,"w":null}`},
		{converter.Cast(record.Col("v", record.Timestamp), converter.CastConfig{}), `{"id":1}`, `{"id":1,"v":null}`},
		{converter.Flatten("", "v"), `{"id":1}`, `{"id":1}`},
		{converter.Explode("v"), `{"id":1}`, `{"id":1,"v":null}`},
		{converter.Mask(converter.MaskConfig{}, "v"), `{"id":1}`, `{"id":1,"v":null}`},
		{converter.Filter(func(r struct{ V *int }) bool { return r.V == nil }), `{"id":1}`, `{"id":1,"v":null}`},
	} {
		run(t, c.Converter, absent).gives(t, c.ofAbsent)
		run(t, c.Converter, untyped).gives(t, c.ofUntyped)
	}
}
