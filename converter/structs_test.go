package converter_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/record"
)

type order struct {
	ID   int64  `weir:"id"`
	Rev  *int64 `weir:"rev"`
	Name string `weir:"name"`
}

func TestFilter(t *testing.T) {
	s := orders(t)
	named := converter.Filter(func(r struct{ Name string }) bool { return r.Name == "a" })
	out := run(t, named,
		row(t, s, `{"id":1,"rev":5,"name":"a"}`), row(t, s, `{"id":2,"name":"b"}`),
		deletion(t, s, `{"id":3}`), deletion(t, s, `{"id":4,"name":"b"}`),
	).gives(t, `{"id":1,"rev":5,"name":"a"}`, `{"id":3,"rev":null,"name":null}`)
	assert.Same(t, s, out)
	assert.ErrorContains(t, run(t, named, row(t, s, `{"id":1}`)).err, `column "name": a Go string cannot hold NULL`)

	odd := converter.Filter(func(r struct{ ID int }) bool { return r.ID%2 == 1 })
	run(t, odd, deletion(t, s, `{"id":1}`), deletion(t, s, `{"id":2}`)).gives(t, `{"id":1,"rev":null,"name":null}`)
}

func TestMap(t *testing.T) {
	type priced struct {
		order
		Price string `weir:"price,decimal=4.2"`
		Size  int    `weir:"size"`
	}
	errFree := errors.New("it is free")
	price := converter.Map(func(o order) (priced, error) {
		if o.Name == "0" {
			return priced{}, errFree
		}
		return priced{o, o.Name, len(o.Name) + 1}, nil
	})
	s := orders(t)
	out := run(t, price, row(t, s, `{"id":1,"name":"2.5"}`), deletion(t, s, `{"id":0,"rev":9}`), deletion(t, s, `{"id":2,"name":"1"}`)).gives(t,
		`{"id":1,"rev":null,"name":"2.5","price":2.50,"size":4}`,
		`{"id":0,"rev":9,"name":null,"price":null,"size":null}`,
		`{"id":2,"rev":null,"name":"1","price":1.00,"size":2}`)
	assert.Equal(t, "[id]rev", fmt.Sprint(out.Key(), out.VersionField()))
	assert.ErrorIs(t, run(t, price, row(t, s, `{"id":1,"name":"0"}`)).err, errFree)
	assert.ErrorContains(t, run(t, price, row(t, s, `{"id":1,"name":"2.555"}`)).err, `column "price"`)
}

func TestMapDeletesOnlyAKeyThatFollowsFromTheInputs(t *testing.T) {
	type rekeyed struct {
		Ref string `weir:"ref,key"`
	}
	in := deletion(t, orders(t), `{"id":7}`)
	run(t, converter.Map(func(o order) (rekeyed, error) { return rekeyed{fmt.Sprint("o", o.ID)}, nil }), in).gives(t, `{"ref":"o7"}`)
	for _, c := range []converter.Converter{
		converter.Map(func(o order) (rekeyed, error) { return rekeyed{o.Name}, nil }),
		converter.Map(func(o order) (struct{ N int64 }, error) { return struct{ N int64 }{o.ID}, nil }),
		converter.FlatMap(func(order) ([]rekeyed, error) { return nil, nil }),
	} {
		r := run(t, c, in)
		assert.ErrorContains(t, r.err, `holds only its key ["id"]`)
		assert.Empty(t, r.rows)
	}
}

func TestMapKeepsNanoseconds(t *testing.T) {
	type stamped struct {
		ID int64
		At time.Time
	}
	stamp := converter.Map(func(o order) (stamped, error) { return stamped{o.ID, time.Unix(0, o.ID)}, nil })
	s := orders(t)
	out := run(t, stamp, row(t, s, `{"id":1,"name":""}`), row(t, s, `{"id":1000,"name":""}`)).gives(t,
		`{"ID":1,"At":"1970-01-01T00:00:00.000000001Z"}`, `{"ID":1000,"At":"1970-01-01T00:00:00.000001Z"}`)
	assert.Equal(t, []string{"ID"}, out.Key())
}

func TestFlatMap(t *testing.T) {
	type word struct {
		ID   int32  `weir:"id"`
		Word string `weir:"word"`
	}
	split := converter.FlatMap(func(o order) (words []word, err error) {
		for w := range strings.FieldsSeq(o.Name) {
			words = append(words, word{int32(o.ID), w})
		}
		return words, nil
	})
	s := orders(t)
	out := run(t, split, row(t, s, `{"id":1,"name":"a b"}`), row(t, s, `{"id":2,"name":""}`), deletion(t, s, `{"id":3}`)).
		gives(t, `{"id":1,"word":"a"}`, `{"id":1,"word":"b"}`, `{"id":3,"word":null}`)
	assert.Empty(t, out.Key(), "an upsert would keep one word of each order")
}

// click has the twelve columns of a typical event.
type click struct {
	ID                                int64
	TS                                time.Time
	User                              int64
	Session, URL, Referrer, Agent, CC string
	Status, Bytes                     int
	Millis                            float64
	Bot                               bool
}

func benchmark(b *testing.B, c converter.Converter) {
	clicks, err := record.Bind[click]()
	require.NoError(b, err)
	in, err := clicks.Record(&click{
		ID: 1, TS: time.Unix(1767225600, 5000), User: 2, Session: "0f1e2d3c4b5a6978", URL: "/catalogue/fasteners/bolts?page=2",
		Referrer: "https://example.com/search?q=bolts", Agent: "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101", CC: "NO",
	}, nil)
	require.NoError(b, err)
	step, err := c.Bind(b.Context(), in.Schema)
	require.NoError(b, err)
	emitted := 0
	emit := func(record.Record) { emitted++ }
	b.ReportAllocs()
	for b.Loop() {
		err = step.Convert(in, emit)
	}
	require.NoError(b, err)
	require.Equal(b, b.N, emitted)
}

func BenchmarkMap(b *testing.B) {
	benchmark(b, converter.Map(func(c click) (click, error) { return c, nil }))
}

func BenchmarkFilter(b *testing.B) {
	benchmark(b, converter.Filter(func(c click) bool { return !c.Bot }))
}
