package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

func TestEachRejectKeepsItsOwnReasonAndPlace(t *testing.T) {
	reasonFor := func(id int64) string { return fmt.Sprintf(`group %d,"position":0`, id/3) }
	refuse := converter.Map(func(it item) (item, error) { return it, errors.New(reasonFor(it.ID)) })
	sink := new(weirtest.Sink)
	job := build(t, weirtest.NewJob(weirtest.NewSource(items(1, 9)...)).Convert(refuse).To(sink, sink).Rejects(new(storage.Memory)))
	succeed(t, job)
	rejects := rejectsOf(t, job)
	require.Len(t, rejects, 9)
	for i, r := range rejects {
		id := int64(i + 1)
		assert.Equal(t, reasonFor(id), r.Reason)
		assert.Equal(t, id, r.Position)
		assert.JSONEq(t, fmt.Sprintf(`{"id":%d}`, id), string(r.Record))
	}
}

func TestAMapThatMakesBadTextRejectsItsInput(t *testing.T) {
	type flat struct{ Text string }
	type nested struct{ Texts []string }
	textOf := func(it item) string { return "é"[:it.ID] }
	for _, c := range []converter.Converter{
		converter.Map(func(it item) (flat, error) { return flat{textOf(it)}, nil }),
		converter.Map(func(it item) (nested, error) { return nested{[]string{textOf(it)}}, nil }),
	} {
		sink := new(weirtest.Sink)
		job := build(t, weirtest.NewJob(weirtest.NewSource(items(1, 2)...)).Convert(c).To(sink, sink).Rejects(new(storage.Memory)))
		succeed(t, job)
		require.Len(t, sink.Records(), 1)
		rejects := rejectsOf(t, job)
		require.Len(t, rejects, 1)
		assert.Contains(t, rejects[0].Reason, "its output does not fit its schema")
		assert.JSONEq(t, `{"id":1}`, string(rejects[0].Record))
	}
}

func TestASlowSourceShowsEveryRowAsItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const quick = 1000
		src := &spans{units: []span{{"", 1, quick + 100, 0}}, before: func(_ context.Context, id int64) error {
			if id > quick {
				time.Sleep(time.Minute)
			}
			return nil
		}}
		shown, sink := map[int64]bool{}, new(weirtest.Sink)
		succeed(t, build(t, weirtest.NewJob(src).To(sink, sink).
			OnEvent(func(e runtime.Event) { shown[e.Total.Read] = true })))
		for read := int64(quick + 1); read < quick+100; read++ {
			assert.True(t, shown[read], read)
		}
	})
}
