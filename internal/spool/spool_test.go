package spool_test

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/internal/recordgen"
	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/storage"
)

func decode(data []byte, schema *record.Schema) (recs []record.Record, err error) {
	err = new(spool.Decoder).Each(data, schema, func(rec record.Record) error {
		recs = append(recs, rec.Clone())
		return nil
	})
	return recs, err
}

func same(a, b record.Record) bool {
	return a.Origin == b.Origin && a.Change == b.Change && slices.EqualFunc(a.Values, b.Values, record.Value.Equal)
}

func TestRecordsSurviveTheCodec(t *testing.T) {
	recordgen.Check(t, func(t *rapid.T) {
		schema := recordgen.Schema(t)
		var want []record.Record
		var data []byte
		for change := range record.Delete + 1 {
			rec := recordgen.Record(t, schema)
			rec.Change, rec.Origin = change, rapid.Make[record.Origin]().Draw(t, "origin")
			want, data = append(want, rec), spool.Append(data, rec)
		}
		got, err := decode(data, schema)
		require.NoError(t, err)
		require.True(t, slices.EqualFunc(want, got, same), "%v became %v", want, got)
		for i := range got {
			require.Equal(t, want[i].String(), got[i].String()) // a decimal's scale too
		}
		_, err = decode(data[:len(data)-1], schema)
		require.ErrorContains(t, err, "damaged")
	})
}

func TestAFarTimestampKeepsItsNanoseconds(t *testing.T) {
	schema := record.MustSchema(record.Col("t", record.Timestamp))
	rec := record.New(schema, record.TimestampValue(time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC)))
	got, err := decode(spool.Append(nil, rec), schema)
	require.NoError(t, err)
	assert.Equal(t, `{"t":"9999-12-31T23:59:59.999999999Z"}`, got[0].String())
}

func TestDamagedCountsAllocateLittle(t *testing.T) {
	data := []byte{0, 0, 0, 2}
	for range 1000 { // lists within lists, each of which claims most of what is left
		data = binary.AppendVarint(append(data, byte(record.List)), 10_000)
	}
	data = append(data, make([]byte, 10_000)...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := decode(data, record.MustSchema(record.Col("a", record.Null)))
	runtime.ReadMemStats(&after)
	assert.ErrorContains(t, err, "damaged")
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(10<<20))
}

func FuzzDecoder(f *testing.F) {
	schema, recs := formattest.AllTypes()
	for _, rec := range recs {
		f.Add(spool.Append(nil, rec))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, _ := decode(data, schema) // what came before any damage counts too
		for _, rec := range first {
			again, err := decode(spool.Append(nil, rec), schema)
			require.NoError(t, err)
			require.True(t, slices.EqualFunc([]record.Record{rec}, again, same))
		}
	})
}

var texts = record.MustSchema(record.Col("s", record.String)).WithDataset("d")

func write(t *testing.T, fsys storage.FS, values ...string) storage.Staged {
	t.Helper()
	w, err := spool.Create(t.Context(), fsys, "a", texts)
	require.NoError(t, err)
	defer w.Close()
	for _, s := range values {
		require.NoError(t, w.Write(record.New(texts, record.StringValue(s))))
	}
	staged, err := w.Commit()
	require.NoError(t, err)
	return staged
}

func read(ctx context.Context, fsys storage.FS, name string) (values []string, err error) {
	for rec, err := range spool.Read(ctx, fsys, name) {
		if err != nil {
			return values, err
		}
		values = append(values, rec.Schema.Dataset()+":"+rec.Values[0].String())
	}
	return values, nil
}

func TestAFileReadsBack(t *testing.T) {
	fsys, long := new(storage.Memory), strings.Repeat("x", 300<<10)
	names, err := spool.List(t.Context(), fsys)
	require.NoError(t, err)
	assert.Empty(t, names)

	name := write(t, fsys, "", long, "z").Name
	got, err := read(t.Context(), fsys, name)
	require.NoError(t, err)
	assert.Equal(t, []string{"d:", "d:" + long, "d:z"}, got)
	names, err = spool.List(t.Context(), fsys)
	require.NoError(t, err)
	assert.Equal(t, []string{name}, names)

	for _, err := range spool.Read(t.Context(), fsys, name) {
		require.NoError(t, err)
		break // yielding again would panic
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = read(ctx, fsys, name)
	assert.ErrorIs(t, err, context.Canceled)
}

func readBytes(t *testing.T, data []byte) ([]string, error) {
	t.Helper()
	fsys := new(storage.Memory)
	upload, err := fsys.Stage(t.Context(), "f")
	require.NoError(t, err)
	defer upload.Close()
	_, err = upload.Write(data)
	require.NoError(t, err)
	staged, err := upload.Commit()
	require.NoError(t, err)
	require.NoError(t, fsys.Reveal(t.Context(), staged))
	return read(t.Context(), fsys, "f")
}

func frames(bodies ...string) (data []byte) {
	for _, body := range bodies {
		data = binary.LittleEndian.AppendUint32(data, uint32(len(body)))
		data = append(binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE([]byte(body))), body...)
	}
	return data
}

func TestOnlyAWholeFileOfThisVersionIsRead(t *testing.T) {
	const head = `{"weir_spool":1,"schema":{"fields":[{"name":"s","type":"string"}],"dataset":"d"}}`
	whole := frames(head, "\x00\x00\x00\x02\x07\x04hi", "")
	got, err := readBytes(t, whole)
	require.NoError(t, err)
	assert.Equal(t, []string{"d:hi"}, got)

	for i := range whole {
		_, err := readBytes(t, whole[:i])
		require.Error(t, err, "cut at %d", i)
		assert.NotErrorIs(t, err, io.EOF, "callers take that for a proper end")

		changed := slices.Clone(whole)
		changed[i] ^= 1
		_, err = readBytes(t, changed)
		require.Error(t, err, "changed at %d", i)
	}
	zeroed := slices.Clone(whole)
	clear(zeroed[len(frames(head)):])
	_, err = readBytes(t, zeroed)
	assert.ErrorContains(t, err, "damaged", "zeros look like the last frame")

	_, err = readBytes(t, frames(`{"weir_spool":2,"schema":[]}`, ""))
	assert.ErrorContains(t, err, "format version 2")
}

// flaky is a file system whose upload fails at its second write alone.
type flaky struct {
	storage.FS
	storage.Upload
	writes int
}

var errFull = errors.New("the disk is full")

func (f *flaky) Stage(ctx context.Context, name string) (_ storage.Upload, err error) {
	f.Upload, err = f.FS.Stage(ctx, name)
	return f, err
}

func (f *flaky) Write(p []byte) (int, error) {
	if f.writes++; f.writes == 2 {
		return 0, errFull
	}
	return f.Upload.Write(p)
}

func TestAFileThatLostAFrameCannotBeCommitted(t *testing.T) {
	fsys := &flaky{FS: new(storage.Memory)}
	w, err := spool.Create(t.Context(), fsys, "a", texts)
	require.NoError(t, err)
	require.ErrorIs(t, w.Write(record.New(texts, record.StringValue(strings.Repeat("x", 300<<10)))), errFull)
	_, err = w.Commit()
	assert.ErrorIs(t, err, errFull)
	require.NoError(t, w.Close())
	staged, err := fsys.ListStaged(t.Context())
	require.NoError(t, err)
	assert.Empty(t, staged)
}
