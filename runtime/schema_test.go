package runtime_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

// folder is a file source in memory, and a sink.
type folder struct {
	in     storage.Memory
	sink   weirtest.Sink
	config source.FilesConfig
}

func (f *folder) put(name, text string) { f.in.WriteFile(name, []byte(text)) }

func (f *folder) job() *runtime.Builder {
	f.config.Decoders = map[string]format.Decoder{".jsonl": json.Decoder{}, ".csv": csv.Decoder{}}
	return weirtest.NewJob(source.Files(&f.in, f.config)).To(&f.sink, &f.sink)
}

// schemas lists the distinct schemas of what was published.
func (f *folder) schemas() (list []string) {
	for _, rec := range f.sink.Records() {
		if text := rec.Schema.String(); len(list) == 0 || list[len(list)-1] != text {
			list = append(list, text)
		}
	}
	return list
}

func TestAGuessIsCorrectedBeforeTheFirstCommit(t *testing.T) {
	var f folder
	f.put("a.csv", "v,w\n"+strings.Repeat("5,\n", 30_000)+"5.75,\n05,7\n")
	receipt := succeed(t, build(t, f.job()))
	assert.Equal(t, []string{"v string, w int64"}, f.schemas())
	assert.Equal(t, []string{`{"v":"5","w":null}`, `{"v":"5.75","w":null}`, `{"v":"05","w":7}`}, f.sink.Lines()[29_999:])
	assert.Equal(t, []int64{30_002, 30_002, 0}, []int64{receipt.Read, receipt.Written, receipt.Rejected})
	assert.Empty(t, receipt.Datasets[0].SchemaChanges)
}

func TestAConverterIsNotFailedForWhatTheSampleMissed(t *testing.T) {
	var f folder
	f.put("a.jsonl", strings.Repeat("{\"a\":1}\n", 5000)+`{"a":1,"late":2}`)
	needsLate := converter.Func(func(_ context.Context, in *record.Schema) (converter.Step, error) {
		_, err := in.Find("late")
		return converter.Step{Convert: func(rec record.Record, emit func(record.Record)) error { emit(rec); return nil }}, err
	})
	assert.EqualValues(t, 5001, succeed(t, build(t, f.job().Convert(needsLate))).Written)

	var g folder
	g.put("a.jsonl", strings.Repeat("{\"a\":1}\n", 5000))
	_, err := build(t, g.job().Convert(needsLate)).Run(t.Context())
	assert.ErrorContains(t, err, `no column "late"`)
}

func TestDriftPolicies(t *testing.T) {
	drifted := "{\"v\":6}\n{\"v\":5.75,\"tag\":\"x\"}\n{\"v\":\"05\"}\n"
	after := func(t *testing.T, policy runtime.DriftPolicy) (*folder, *runtime.Job) {
		f := new(folder)
		f.put("a.jsonl", "{\"v\":5}\n")
		job := build(t, f.job().Config(runtime.Config{Drift: policy}))
		succeed(t, job)
		f.put("b.jsonl", drifted)
		return f, job
	}
	t.Run("evolve", func(t *testing.T) {
		f, job := after(t, runtime.DriftEvolve)
		receipt := succeed(t, job)
		assert.Equal(t, []string{`{"v":5}`, `{"v":6}`, `{"v":5.75,"tag":"x"}`}, f.sink.Lines())
		assert.Equal(t, []string{`column "v" changes from int64 to float64`, `column "tag" (string) is new`}, receipt.Datasets[0].SchemaChanges)
		rejects := rejectsOf(t, job)
		require.Len(t, rejects, 1)
		assert.Equal(t, []any{"b.jsonl", int64(3), `{"v":"05"}`}, []any{rejects[0].Source, rejects[0].Position, *rejects[0].Raw})
	})
	t.Run("reject", func(t *testing.T) {
		f, job := after(t, runtime.DriftReject)
		assert.EqualValues(t, 2, succeed(t, job).Rejected)
		assert.Equal(t, []string{`{"v":5}`, `{"v":6}`}, f.sink.Lines())
	})
	t.Run("fail", func(t *testing.T) {
		f, job := after(t, runtime.DriftFail)
		_, err := job.Run(t.Context())
		require.ErrorContains(t, err, "b.jsonl:2")
		assert.ErrorContains(t, err, `column "v" changes from int64 to float64`)
		assert.Equal(t, []string{`{"v":5}`}, f.sink.Lines())
	})
}

func TestDeclaredTypesNeverWiden(t *testing.T) {
	f := folder{config: source.FilesConfig{Schema: record.MustSchema(record.Col("n", record.Int32))}}
	f.put("a.csv", "n,extra\n0042,x\n1.5,y\n")
	assert.EqualValues(t, 1, succeed(t, build(t, f.job())).Rejected)
	assert.Equal(t, []string{"n int32, extra string"}, f.schemas())
	assert.Equal(t, []string{`{"n":42,"extra":"x"}`}, f.sink.Lines())
}

func TestTypedRecordsWidenTheirDataset(t *testing.T) {
	a := record.MustSchema(record.Col("a", record.Int32))
	ab := record.MustSchema(record.Col("b", record.String), record.Col("a", record.Int64))
	clash := record.MustSchema(record.Col("a", record.Bool))
	src := weirtest.NewSource[record.Record]()
	for range 1000 {
		src.Add(record.New(a, record.Int32Value(1)), record.New(ab, record.StringValue("x"), record.Int64Value(2)))
	}
	src.Add(record.New(clash, record.BoolValue(true)))
	sink := new(weirtest.Sink)
	receipt := succeed(t, build(t, weirtest.NewJob(src).To(sink, sink)))
	assert.Equal(t, []int64{2, 2000, 1}, []int64{int64(receipt.Files), receipt.Written, receipt.Rejected})
	assert.Equal(t, []string{`{"a":1}`, `{"a":2,"b":"x"}`, `{"a":1,"b":null}`}, sink.Lines()[:3])
}

func TestAReplacedDatasetStartsAfresh(t *testing.T) {
	f := folder{config: source.FilesConfig{Snapshot: true}}
	f.put("a.csv", "v,old\n1,2\nbroken\n")
	job := build(t, f.job())
	succeed(t, job)
	f.put("a.csv", "v,w\none,2\n")
	assert.Contains(t, succeed(t, job).Datasets[0].SchemaChanges, `column "old" is gone`)
	assert.Equal(t, []string{`{"v":"one","w":2}`}, f.sink.Lines())
	assert.Empty(t, rejectsOf(t, job), "the old rejects went with the old data")
}

func TestNoValidFileIsRefusedForAGuess(t *testing.T) {
	cells := []string{"1", "-7", "2.5", "9007199254740993", "0042", "true", "2026-01-02", "2026-01-02T03:04:05", "2026-01-02T03:04:05Z", "text"}
	rapid.Check(t, func(rt *rapid.T) {
		var f folder
		var want []string
		for i := range rapid.IntRange(1, 20).Draw(rt, "files") {
			text := "id,v\n"
			for _, cell := range rapid.SliceOfN(rapid.SampledFrom(cells[:rapid.IntRange(1, len(cells)).Draw(rt, "kinds")]), 1, 2).Draw(rt, "cells") {
				text += fmt.Sprintf("%d,%s\n", len(want), cell)
				want = append(want, cell)
			}
			f.put(fmt.Sprintf("%02d.csv", i), text)
		}
		job, err := f.job().Config(runtime.Config{PackBytes: rapid.SampledFrom([]int64{1, 50_000, 0}).Draw(rt, "pack")}).Build()
		require.NoError(rt, err)
		_, err = job.Run(t.Context())
		require.NoError(rt, err)
		require.Len(rt, f.schemas(), 1)
		records := f.sink.Records()
		require.Len(rt, records, len(want))
		for i, rec := range records {
			v, err := record.Parse(&rec.Schema.Fields()[1].Type, []byte(want[i]))
			require.NoError(rt, err)
			require.True(rt, v.Equal(rec.Get("v")), "%s became %v", want[i], rec)
		}
	})
}
