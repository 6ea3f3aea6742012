package record_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/internal/recordgen"
	"github.com/weir-ingest/weir/record"
)

func TestNewSchemaRefuses(t *testing.T) {
	for why, field := range map[string]record.Field{
		"has no name":       record.Col("", record.Bool),
		"used twice":        record.Col("a", record.Bool),
		"a list needs Elem": record.Col("b", record.List),
		"the precision":     record.Col("b", record.Decimal),
	} {
		_, err := record.NewSchema(record.Col("a", record.Bool), field)
		assert.ErrorContains(t, err, why)
	}
}

func TestKeyIsSpelledAsItsFields(t *testing.T) {
	plain := record.MustSchema(record.Col("id", record.Int64), record.Col("rev", record.Int64))
	s, err := plain.WithDataset("d").WithKey([]string{"ID"}, "Rev")
	require.NoError(t, err)
	assert.Equal(t, []string{"id"}, s.Key())
	assert.Equal(t, "rev", s.VersionField())

	wider, ok := s.Widen(record.MustSchema(record.Col("Id", record.Bool)))
	require.True(t, ok)
	assert.Equal(t, []string{"id"}, wider.Key())

	keyless, err := s.WithFields(record.Col("rev", record.Int64))
	require.NoError(t, err)
	assert.Empty(t, keyless.Key())
	assert.Equal(t, "d", keyless.Dataset())

	_, err = plain.WithKey([]string{"id", "ID"}, "")
	assert.ErrorContains(t, err, "twice")
	_, err = plain.WithKey([]string{"id"}, "nope")
	assert.ErrorContains(t, err, `version field: there is no column "nope"`)
}

func TestSchemasSurviveStorage(t *testing.T) {
	recordgen.Check(t, func(t *rapid.T) {
		s := recordgen.Schema(t)
		s, err := s.WithDataset("d").WithKey([]string{s.Fields()[0].Name}, s.Fields()[0].Name)
		require.NoError(t, err)
		data, err := json.Marshal(s)
		require.NoError(t, err)
		back := new(record.Schema)
		require.NoError(t, json.Unmarshal(data, back))
		require.True(t, s.Equal(back), "%s", data)
	})
}

func TestConform(t *testing.T) {
	from := record.MustSchema(record.Col("b", record.Int32), record.Col("a", record.String))
	to := record.MustSchema(record.Field{Name: "a", Type: stringType}, record.Col("b", record.Float64), record.Col("c", record.Bool))
	rec, err := record.Conform(record.New(from, record.Int32Value(5), record.StringValue("")), to, new(record.Arena))
	require.NoError(t, err)
	assert.Equal(t, `{"a":"","b":5.0,"c":null}`, rec.String())

	rec = record.New(from, record.Int32Value(5), record.Value{})
	_, err = record.Conform(rec, to, new(record.Arena))
	assert.EqualError(t, err, `column "a": NULL is not allowed`)
	rec.Change = record.Delete
	_, err = record.Conform(rec, to, new(record.Arena))
	assert.NoError(t, err)
	_, err = record.Conform(rec, record.MustSchema(record.Col("a", record.String)), new(record.Arena))
	assert.EqualError(t, err, `column "b": is not in the schema`)
}

func TestCloneKeepsLentMemory(t *testing.T) {
	lent := []byte("abc")
	elems := []record.Value{record.TextValue(lent)}
	schema := record.MustSchema(record.Field{Name: "l", Type: record.Type{Kind: record.List, Elem: &stringType}})
	kept := record.New(schema, record.ListValue(elems...)).Clone()
	clear(lent)
	clear(elems)
	assert.Equal(t, `{"l":["abc"]}`, kept.String())
}
