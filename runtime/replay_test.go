package runtime_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

func replay(t *testing.T, job *runtime.Job) runtime.Receipt {
	t.Helper()
	receipt, err := job.Replay(t.Context())
	require.NoError(t, err)
	return receipt
}

func TestABadRowWithoutAPlaceFailsWithItsFacts(t *testing.T) {
	var f folder
	f.put("in/a.jsonl", "{\"a\":1}\n{\"a\":oops}\n")
	_, err := build(t, f.job().Rejects(nil)).Run(t.Context())
	for _, fact := range []string{"in/a.jsonl:2", `{"a":oops}`, "qualitychecker.row.err.file"} {
		assert.ErrorContains(t, err, fact)
	}
	assert.Empty(t, f.sink.Records())
}

func TestAReplayEntersWhereTheRowWasRefused(t *testing.T) {
	src, store, kept := weirtest.NewSource(items(1, 4)...), state.Memory(), new(storage.Memory)
	all, strict := new(weirtest.Sink), new(weirtest.Sink)
	times10 := converter.Map(func(row item) (item, error) { return item{10 * row.ID}, nil })
	allowing := func(inTrunk, inBranch int) *runtime.Job {
		return build(t, weirtest.NewJob(src).State(store).Rejects(kept).
			Convert(times10).CheckRows(qualitycheck.Range("id", 0, inTrunk), qualitycheck.Reject).
			Fork(fork.All(), runtime.NewBranch("all").To(all, all),
				runtime.NewBranch("strict").Convert(times10).CheckRows(qualitycheck.Range("id", 0, inBranch), qualitycheck.Reject).To(strict, strict)))
	}
	succeed(t, allowing(30, 100))
	require.Equal(t, []int64{10, 20, 30}, idsIn(all))
	require.Equal(t, []int64{100}, idsIn(strict))

	job := allowing(40, 300)
	receipt := replay(t, job)
	assert.Equal(t, []int64{3, 3, 1}, []int64{receipt.Read, receipt.Written, receipt.Rejected})
	assert.Equal(t, []int64{10, 20, 30, 40}, idsIn(all))
	assert.ElementsMatch(t, []int64{100, 200, 300}, idsIn(strict))
	still := rejectsOf(t, job)
	require.Len(t, still, 1)
	assert.Equal(t, []any{"strict", `{"id":400}`, int64(4)}, []any{still[0].Branch, string(still[0].Record), still[0].Position})

	gone := build(t, weirtest.NewJob(src).State(store).Rejects(kept).Fork(fork.All(), runtime.NewBranch("all").To(all, all)))
	assert.EqualValues(t, 1, replay(t, gone).Rejected, "a row of a branch that is gone stays kept")

	job = allowing(40, 400)
	replay(t, job)
	assert.Zero(t, replay(t, job).Read)
	assert.Zero(t, succeed(t, job).Read)
	assert.ElementsMatch(t, []int64{100, 200, 300, 400}, idsIn(strict))
	assert.Len(t, idsIn(all), 4)
}

func TestRawRowsAreDecodedAgain(t *testing.T) {
	var f folder
	store, kept := state.Memory(), new(storage.Memory)
	under := func(drift runtime.DriftPolicy) *runtime.Job {
		return build(t, f.job().State(store).Rejects(kept).Config(runtime.Config{Drift: drift}))
	}
	f.put("a.csv", "id;v\n1;2\n")
	succeed(t, under(runtime.DriftReject))
	f.put("b.csv", "id;v\n2;3\n3;4,5\n4;\xff;6\n")
	require.EqualValues(t, 2, succeed(t, under(runtime.DriftReject)).Rejected)

	job := under(runtime.DriftEvolve)
	replay(t, job)
	assert.Equal(t, []string{`{"id":1,"v":2}`, `{"id":2,"v":3}`, `{"id":3,"v":4.5}`}, f.sink.Lines())
	still := rejectsOf(t, job)
	require.Len(t, still, 1)
	assert.Equal(t, []any{"b.csv", int64(4)}, []any{still[0].Source, still[0].Position})
}

func TestEveryTypeSurvivesTheRejects(t *testing.T) {
	_, withJSON := formattest.AllTypes()
	for _, through := range []converter.Converter{converter.Drop("nothing"), converter.Drop("doc")} {
		direct, replayed, store, kept := new(weirtest.Sink), new(weirtest.Sink), state.Memory(), new(storage.Memory)
		job := func(verdict error) *runtime.Job {
			return build(t, weirtest.NewJob(weirtest.NewSource(withJSON...)).State(store).Rejects(kept).Convert(through).
				Fork(fork.All(), runtime.NewBranch("direct").To(direct, direct), runtime.NewBranch("late").To(replayed, replayed).
					CheckRows(qualitycheck.RowFunc(func(record.Record) error { return verdict }), qualitycheck.Reject)))
		}
		succeed(t, job(errBoom))
		replay(t, job(nil))
		require.Len(t, replayed.Records(), 3)
		for i, rec := range replayed.Records() {
			want := direct.Records()[i]
			assert.True(t, record.StructValue(want.Values...).Equal(record.StructValue(rec.Values...)), "%v\n%v", want, rec)
		}
	}
}

// TestAReplayIsExactlyOnce strikes each step of a replay, and then replays again.
func TestAReplayIsExactlyOnce(t *testing.T) {
	err := weirtest.CheckCrashes(t.Context(), func(ctx context.Context) (weirtest.Trial, error) {
		src, sink, kept, disk := weirtest.NewSource(items(1, 4)...), new(weirtest.Sink), new(storage.Memory), new(storage.Memory)
		allowing := func(most int) *runtime.Builder {
			return weirtest.NewJob(src).CheckRows(qualitycheck.Range("id", 0, most), qualitycheck.Reject).To(sink, sink)
		}
		_, err := build(t, allowing(1).State(state.Files(disk)).Rejects(kept)).Run(ctx)
		return weirtest.Trial{
			Job:       func(p *weirtest.Process) *runtime.Builder { return allowing(3).Rejects(p.FS(kept)) },
			Run:       (*runtime.Job).Replay,
			State:     disk,
			Published: func(context.Context) ([]string, error) { return sink.Lines(), nil },
			Want:      []string{`{"id":1}`, `{"id":2}`, `{"id":3}`},
		}, err
	}, weirtest.CrashConfig{})
	require.NoError(t, err)
}

func TestAReplayedLineKeepsItsOrigin(t *testing.T) {
	var f folder
	f.put("in/a.jsonl", "{\"a\":1}\n{\"a\":2}\n{\"a\":3,\"c\":{\"d\":[1]}}\n")
	store, kept := state.Memory(), new(storage.Memory)
	reading := func(depth int) *runtime.Job {
		f.config.MaxDepth = depth
		return build(t, f.job().State(store).Rejects(kept))
	}
	require.EqualValues(t, 1, succeed(t, reading(2)).Rejected)
	replay(t, reading(3))
	records := f.sink.Records()
	require.Len(t, records, 3)
	assert.Equal(t, record.Origin{Source: "in/a.jsonl", Position: 3}, records[2].Origin)
}
