package converter_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/record"
)

func orders(t *testing.T) *record.Schema {
	return keyed(t, "id", "rev", record.Col("id", record.Int64), record.Col("rev", record.Int64), record.Col("name", record.String))
}

func TestKeyAndVersionStayWhereTheyApply(t *testing.T) {
	in := row(t, orders(t), `{"id":1,"rev":2,"name":"a"}`)
	for _, c := range []struct {
		converter.Converter
		want, key string
	}{
		{converter.Select("NAME", "id"), `{"name":"a","id":1}`, "[id] "},
		{converter.Drop("name"), `{"id":1,"rev":2}`, "[id] rev"},
		{converter.Drop("id"), `{"rev":2,"name":"a"}`, "[] rev"},
		{converter.Rename(map[string]string{"id": "rev", "rev": "id"}), `{"rev":1,"id":2,"name":"a"}`, "[rev] id"},
		{converter.Cast(record.Col("id", record.String), converter.CastConfig{}), `{"id":"1","rev":2,"name":"a"}`, "[id] rev"},
		{converter.Key([]string{"Name", "id"}, ""), `{"id":1,"rev":2,"name":"a"}`, "[name id] "},
		{converter.Mask(converter.MaskConfig{}, "name"), `{"id":1,"rev":2,"name":"***"}`, "[id] rev"},
		{converter.Mask(converter.MaskConfig{Replacement: "x"}, "id", "rev"), `{"id":"x","rev":"x","name":"a"}`, "[] "},
	} {
		s := run(t, c.Converter, in).gives(t, c.want)
		assert.Equal(t, c.key, fmt.Sprint(s.Key(), " ", s.VersionField()), c.Converter)
	}
}

func TestKeyRejectsNull(t *testing.T) {
	r := run(t, converter.Key([]string{"name"}, ""), row(t, orders(t), `{"id":1}`))
	assert.EqualError(t, r.err, `column "name": a key cannot be NULL`)
	assert.Empty(t, r.rows)
}

func structOf(name string, fields ...record.Field) record.Field {
	return record.Field{Name: name, Type: record.Type{Kind: record.Struct, Nullable: true, Fields: fields}}
}

func TestFlatten(t *testing.T) {
	lat := record.Field{Name: "lat", Type: record.Type{Kind: record.Int64}}
	s := keyed(t, "k", "", structOf("k", record.Col("a", record.Int64), record.Col("b", record.Int64)), structOf("home", structOf("geo", lat)))
	full, sparse := row(t, s, `{"k":{"a":1,"b":2},"home":{"geo":{"lat":3}}}`), row(t, s, `{"k":{"a":4},"home":{}}`)
	out := run(t, converter.Flatten(""), full, sparse).gives(t, `{"k_a":1,"k_b":2,"home_geo_lat":3}`, `{"k_a":4,"k_b":null,"home_geo_lat":null}`)
	assert.Equal(t, []string{"k_a", "k_b"}, out.Key())
	run(t, converter.Flatten(".", "home"), full).gives(t, `{"k":{"a":1,"b":2},"home.geo.lat":3}`)
}

func TestExplode(t *testing.T) {
	text := &record.Type{Kind: record.String}
	s := keyed(t, "id", "", record.Col("id", record.Int64), record.Field{Name: "v", Type: record.Type{Kind: record.List, Nullable: true, Elem: text}})
	out := run(t, converter.Explode("v"), row(t, s, `{"id":1,"v":["a","b"]}`), row(t, s, `{"id":2,"v":[]}`), deletion(t, s, `{"id":3}`)).
		gives(t, `{"id":1,"v":"a"}`, `{"id":1,"v":"b"}`, `{"id":2,"v":null}`, `{"id":3,"v":null}`)
	assert.Empty(t, out.Key(), "an upsert would keep one element of each list")

	s = record.MustSchema(record.Field{Name: "v", Type: record.Type{Kind: record.Map, Key: text, Elem: text}})
	run(t, converter.Explode("v"), row(t, s, `{"v":{"a":"x","b":"y"}}`)).gives(t, `{"v":{"key":"a","value":"x"}}`, `{"v":{"key":"b","value":"y"}}`)
}

func TestMaskHashes(t *testing.T) {
	digest := func(text string) string {
		mac := hmac.New(sha256.New, []byte("pepper"))
		mac.Write([]byte(text))
		return fmt.Sprintf("%x", mac.Sum(nil))
	}
	mask := converter.Mask(converter.MaskConfig{Method: "HASH", Secret: "pepper"}, "id", "name")
	out := run(t, mask, row(t, orders(t), `{"id":100,"name":"a"}`), deletion(t, orders(t), `{"id":100}`)).gives(t,
		fmt.Sprintf(`{"id":%q,"rev":null,"name":%q}`, digest("100"), digest("a")),
		fmt.Sprintf(`{"id":%q,"rev":null,"name":null}`, digest("100")))
	assert.Equal(t, []string{"id"}, out.Key())
	assert.NotContains(t, fmt.Sprintf("%v %#v", mask, mask), "pepper")

	for _, wider := range []record.Type{{Kind: record.Float64}, {Kind: record.Decimal, Precision: 21, Scale: 2}} {
		s := record.MustSchema(record.Field{Name: "id", Type: wider})
		run(t, mask, row(t, s, `{"id":100}`)).gives(t, fmt.Sprintf(`{"id":%q}`, digest("100")))
	}
}
