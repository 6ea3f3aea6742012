package fork_test

import (
	"fmt"
	"log"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/record"
)

type order struct{ Total int }

func ExampleByStruct() {
	operator := fork.ByStruct(map[string]func(order) bool{
		"review": func(o order) bool { return o.Total > 1000 },
	})

	// A job does the rest.
	schema := record.MustSchema(record.Col("total", record.Int64))
	route, err := operator.Bind(schema, []string{"lake", "review"})
	if err != nil {
		log.Fatal(err)
	}
	branches, err := route(record.New(schema, record.Int64Value(20)))
	fmt.Println(branches.Has(0), branches.Has(1), err)
	// Output: true false <nil>
}

func TestAll(t *testing.T) {
	for n, want := range map[int]fork.Set{1: 1, 3: 0b111, fork.MaxBranches: math.MaxUint64} {
		route, err := fork.All().Bind(nil, make([]string, n))
		require.NoError(t, err)
		got, err := route(record.Record{})
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := fork.All().Bind(nil, make([]string, fork.MaxBranches+1))
	assert.ErrorContains(t, err, "65 branches")
}

func TestPredicates(t *testing.T) {
	s, err := record.MustSchema(record.Col("id", record.Int64), record.Col("total", record.Int64)).WithKey([]string{"id"}, "")
	require.NoError(t, err)
	byStruct, err := fork.ByStruct(map[string]func(order) bool{
		"big": func(o order) bool { return o.Total > 10 }, "odd": func(o order) bool { return o.Total%2 == 1 },
	}).Bind(s, []string{"odd", "big"})
	require.NoError(t, err)
	for total, want := range map[int64]fork.Set{2: 0, 3: 0b01, 12: 0b10, 13: 0b11} {
		got, err := byStruct(record.New(s, record.Int64Value(1), record.Int64Value(total)))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}

	bare := record.New(s, record.Int64Value(1), record.Value{})
	_, err = byStruct(bare)
	assert.ErrorContains(t, err, `column "total"`)
	bare.Change = record.Delete
	got, err := byStruct(bare)
	require.NoError(t, err)
	assert.Equal(t, fork.Set(0b11), got, "the row may be in any branch")

	byRecord, err := fork.ByRecord(map[string]func(record.Record) bool{
		"log": func(r record.Record) bool { return r.Change != record.Delete },
	}).Bind(s, []string{"log", "table"})
	require.NoError(t, err)
	got, err = byRecord(bare)
	require.NoError(t, err)
	assert.Equal(t, fork.Set(0b10), got)
}

func TestBindRefuses(t *testing.T) {
	for why, operator := range map[string]fork.ForkOperator{
		`no branch "lkae"; the branches are ["lake"]`: fork.ByRecord(map[string]func(record.Record) bool{"lkae": nil}),
		`branch "lake": the function is nil`:          fork.ByStruct(map[string]func(order) bool{"lake": nil}),
		"not a struct":                                fork.ByStruct[int](nil),
	} {
		_, err := operator.Bind(nil, []string{"lake"})
		assert.ErrorContains(t, err, why)
	}
}
