package source_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/format/zstd"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

func compress(t *testing.T, c format.Compression, text string) []byte {
	var buf bytes.Buffer
	w, err := c.NewWriter(&buf)
	require.NoError(t, err)
	_, err = io.WriteString(w, text)
	require.NoError(t, errors.Join(err, w.Close()))
	return buf.Bytes()
}

// numbers returns the numbers below n, as texts.
func numbers(n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprint(i)
	}
	return texts
}

func encode(t *testing.T, enc format.Encoder, texts []string) []byte {
	schema := record.MustSchema(record.Col("v", record.String))
	var records []record.Record
	for _, text := range texts {
		records = append(records, record.New(schema, record.StringValue(text)))
	}
	data, err := formattest.Encode(enc, schema, records)
	require.NoError(t, err)
	return data
}

func TestCompressionGoesByExtensionInAnyCase(t *testing.T) {
	var j job
	j.WriteFile("a.TXT.GZ", compress(t, format.Gzip{}, "a\n"))
	j.WriteFile("b.Csv.zst", compress(t, zstd.Compression{}, "v\nb\n"))
	j.WriteFile("c.csv.gz", compress(t, format.Gzip{}, ""))
	assert.Equal(t, []string{"a", "b"}, j.run(t).rows())
	assert.Empty(t, j.planned(t))
}

func TestAFileThatGrowsIsTouchedOrIsRewritten(t *testing.T) {
	var j job
	j.put("d/a.csv", "v\na\n")
	assert.Equal(t, []string{"a"}, j.run(t).rows())

	j.add("d/a.csv", "b\nc\n")
	grown := j.run(t)
	assert.Equal(t, []string{"b", "c"}, grown.rows())
	assert.EqualValues(t, 3, grown.Records[0].Origin.Position)

	j.add("d/a.csv", "")
	assert.Empty(t, j.run(t).rows())
	assert.Empty(t, j.planned(t), "a touched file is checked once")

	for _, content := range []string{"v\na\nb\nC\n", "v\na\n", "", "v\nA\nb\nc\nd\n"} {
		j.put("d/a.csv", content)
		var out output
		err := j.try(t.Context(), &out)
		assert.ErrorContains(t, err, "d/a.csv: it was rewritten")
		assert.ErrorContains(t, err, "source.filebased.reread")
		assert.Empty(t, out.Records)
	}
	j.cfg.Reread = true
	again := j.run(t)
	assert.Equal(t, []string{"A", "b", "c", "d"}, again.rows())
	assert.Len(t, again.warnings, 1)
	j.add("d/a.csv", "e\n")
	assert.Equal(t, []string{"e"}, j.run(t).rows())
}

func TestAFileWithoutRowsMayChangeFreely(t *testing.T) {
	var j job
	j.put("a.csv", "\n")
	assert.Empty(t, j.run(t).rows())
	j.put("a.csv", "v\na\n")
	assert.Equal(t, []string{"a"}, j.run(t).rows())
}

func TestBytesAddedToAFileThatIsOneRecordAreNotLost(t *testing.T) {
	var j job
	j.put("a.bin", "abc")
	j.run(t)
	j.add("a.bin", "def")
	assert.ErrorContains(t, j.failure(t), "a.bin: it was rewritten")
	j.cfg.Reread = true
	assert.Len(t, j.run(t).Records, 1)
}

func TestALastRowWithoutALineBreak(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().String(strings.Replace(text, "one", "\ufeffone", 1))
			require.NoError(t, err)
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"a.txt":    func(text string) string { return text },
		"a.txt.gz": func(text string) string { return string(compress(t, format.Gzip{}, text)) },
		"le.txt":   utf16(unicode.LittleEndian),
		"be.txt":   utf16(unicode.BigEndian),
	} {
		t.Run(name, func(t *testing.T) {
			var j job
			j.put(name, save("one\r\n"))
			assert.Empty(t, j.run(t).warnings)

			j.add(name, save("two"))
			out := j.run(t)
			assert.Equal(t, []string{"two"}, out.rows())
			assert.Len(t, out.warnings, 1)

			j.add(name, save("\r\nthr"))
			assert.Equal(t, []string{"thr"}, j.run(t).rows())

			j.add(name, "")
			j.run(t)
			j.add(name, save("ee\r\n"))
			assert.ErrorContains(t, j.failure(t), name+": its last row has grown")
		})
	}
}

func TestHalfARowThatWasRejectedIsReadWhenItIsWhole(t *testing.T) {
	var j job
	j.put("a.jsonl", `{"v":"a"}`+"\n"+`{"v":"b`)
	out := j.run(t)
	assert.Equal(t, []string{"a"}, out.rows())
	assert.Len(t, out.Rejects, 1)
	j.add("a.jsonl", `c"}`+"\n"+`{"v":"d"}`)
	out = j.run(t)
	assert.Equal(t, []string{"bc", "d"}, out.rows())
	assert.Empty(t, out.warnings)
}

func TestAnUploadThatPausesAnywhereGivesWholeRowsOnceOrSaysSo(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		want := rapid.SliceOfN(rapid.StringMatching(`[a-z]{1,6}`), 1, 8).Draw(rt, "rows")
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(rt, "end")
		rest := strings.Join(want, end) + end
		j := job{cfg: source.FilesConfig{WholeLines: rapid.Bool().Draw(rt, "whole lines")}}
		var out output
		for rest != "" {
			n := rapid.IntRange(0, len(rest)).Draw(rt, "bytes")
			j.add("a.txt", rest[:n])
			rest = rest[n:]
			if err := j.try(t.Context(), &out); err != nil {
				require.False(rt, j.cfg.WholeLines, err)
				require.ErrorContains(rt, err, "its last row has grown")
				require.NotEmpty(rt, out.warnings)
				require.NotEqual(rt, want[:len(out.Records)], out.rows(), "a false alarm")
				return
			}
		}
		require.Equal(rt, want, out.rows())
	})
}

func TestALineThatWaitsIsReadOnceTheOptionIsOff(t *testing.T) {
	j := job{cfg: source.FilesConfig{WholeLines: true}}
	long := strings.Repeat("x", 100_000)
	j.put("a.txt", "a\n"+long)
	assert.Equal(t, []string{"a"}, j.run(t).rows())
	assert.Empty(t, j.planned(t))
	j.cfg.WholeLines = false
	assert.Equal(t, []string{long}, j.run(t).rows())
}

func TestAFileThatChangesDuringARun(t *testing.T) {
	for _, cfg := range []source.FilesConfig{{}, {Snapshot: true}, {WholeLines: true}} {
		j := job{cfg: cfg}
		j.put("a.txt", "a\nb")
		plan, err := j.plan(t.Context())
		require.NoError(t, err)
		during := output{onEmit: func() error { j.add("a.txt", "c\n"); return nil }}
		err = j.extract(t.Context(), plan.Units[0], &during)
		if cfg.WholeLines {
			require.NoError(t, err)
			assert.Equal(t, []string{"a"}, during.rows())
			continue
		}
		assert.ErrorContains(t, err, "a.txt: it changed while it was read")
		assert.True(t, fault.IsTransient(err))
		assert.Empty(t, during.marks)

		for _, warning := range []string{"left for the next run", "gone"} {
			var retry output
			err = j.extract(t.Context(), plan.Units[0], &retry)
			assert.Empty(t, retry.Records)
			assert.Empty(t, retry.marks)
			if cfg.Snapshot {
				assert.Error(t, err, "the dataset must not be replaced without the file")
			} else if assert.NoError(t, err) {
				assert.Contains(t, retry.warnings[0], warning)
			}
			require.NoError(t, j.Remove(t.Context(), "a.txt"))
		}
	}
}

func TestAFileTruncatedWhileItIsReadIsAnError(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "a.txt")
	require.NoError(t, os.WriteFile(name, bytes.Repeat([]byte(strings.Repeat("x", 1023)+"\n"), 4000), 0o600))
	out := output{onEmit: func() error { return os.Truncate(name, 0) }}
	assert.ErrorContains(t, (&job{root: storage.Local(dir)}).try(t.Context(), &out), "a.txt: it changed while it was read")
}

// careless takes any error for the end of its input, or reads none of it.
type careless struct{ reads bool }

func (c careless) Decode(_ context.Context, in format.Input, _ format.Output) error {
	if c.reads {
		if r, _ := in.Open(); r != nil {
			_, _ = io.Copy(io.Discard, r)
		}
	}
	return nil
}

func TestAFileCutShortDoesNotCountAsRead(t *testing.T) {
	rows := numbers(50)
	text := strings.Join(rows, "\n") + "\n"
	for _, c := range []struct {
		name    string
		data    []byte
		decoder format.Decoder
	}{
		{"a.txt.gz", compress(t, format.Gzip{}, text), nil},
		{"a.txt.zst", compress(t, zstd.Compression{}, text), nil},
		{"a.gz", compress(t, format.Gzip{}, text), careless{reads: true}},
		{"a.gz", compress(t, format.Gzip{}, text), careless{}},
		{"a.parquet", encode(t, parquet.Encoder{}, rows), nil},
		{"a.avro", encode(t, avro.Encoder{}, rows), avro.Decoder{}},
	} {
		j := job{cfg: source.FilesConfig{Decoder: c.decoder}}
		for _, n := range []int{3, len(c.data) - 30, len(c.data) - 1} {
			j.WriteFile(c.name, c.data[:n])
			var out output
			assert.ErrorContains(t, j.try(t.Context(), &out), c.name+": ", "%d bytes", n)
			assert.Empty(t, out.marks)
		}
		j.WriteFile(c.name, c.data)
		assert.NoError(t, j.failure(t))
	}
}

func TestABombStopsAtTheRecordLimit(t *testing.T) {
	j := job{cfg: source.FilesConfig{MaxRecordBytes: 1 << 20}}
	member := compress(t, format.Gzip{}, strings.Repeat("x", 1<<20))
	j.WriteFile("a.txt.gz", bytes.Repeat(member, 4096)) // 4 GiB
	root := &metered{Reader: &j.Memory}
	j.root = root
	assert.ErrorContains(t, j.failure(t), "source.limits.record.bytes")
	assert.Less(t, root.bytes.Load(), int64(1<<20))
}

// metered counts the bytes that are read.
type metered struct {
	storage.Reader
	bytes atomic.Int64
}

func (m *metered) Open(ctx context.Context, name string) (storage.File, error) {
	file, err := m.Reader.Open(ctx, name)
	return meteredFile{file, m}, err
}

type meteredFile struct {
	storage.File
	meter *metered
}

func (f meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	f.meter.bytes.Add(int64(len(p)))
	return f.File.ReadAt(p, offset)
}

func TestTextIsSummedInTheSamePass(t *testing.T) {
	var j job
	content := strings.Repeat(strings.Repeat("x", 999)+"\n", 2000)
	j.put("a.txt", content)
	root := &metered{Reader: &j.Memory}
	j.root = root
	j.run(t)
	assert.EqualValues(t, len(content), root.bytes.Load())
}

func TestALargeFileResumesFromEachOfItsWatermarks(t *testing.T) {
	rows := numbers(9000)
	for name, save := range map[string]func([]string) []byte{
		"a.txt":     func(rows []string) []byte { return []byte(strings.Join(rows, "\n")) },
		"a.csv.gz":  func(rows []string) []byte { return compress(t, format.Gzip{}, "v\n"+strings.Join(rows, "\n")) },
		"a.parquet": func(rows []string) []byte { return encode(t, parquet.Encoder{}, rows) },
	} {
		t.Run(name, func(t *testing.T) {
			var j job
			j.WriteFile(name, save(rows))
			whole := j.run(t)
			require.Equal(t, []int{4096, 8192, 9000}, whole.marked)
			for i, mark := range whole.marks {
				j.marks = map[string]state.Watermark{name: {Value: mark}}
				assert.Equal(t, rows[whole.marked[i]:], append([]string{}, j.run(t).rows()...))
			}
			j.marks = map[string]state.Watermark{name: {Value: whole.marks[0]}}
			j.WriteFile(name, save(append([]string{"9"}, rows[1:]...)))
			assert.ErrorContains(t, j.failure(t), "it was rewritten")
		})
	}
}

func TestReadingStopsForTheOutputAndTheContext(t *testing.T) {
	var j job
	j.put("a.txt", strings.Repeat(strings.Repeat("x", 999)+"\n", 3000))
	full := errors.New("the sink is full")
	assert.Equal(t, full, j.try(t.Context(), &output{onEmit: func() error { return full }}))

	ctx, cancel := context.WithCancel(t.Context())
	out := output{onEmit: func() error { cancel(); return nil }}
	assert.ErrorIs(t, j.try(ctx, &out), context.Canceled)
	assert.Less(t, len(out.Records), 3000)
}

func TestTheStoredWatermark(t *testing.T) {
	// The CRCs are the published check values for "123456789"; the rest is, as
	// varints, size 9, time 0, 1 row, 0 bytes beyond the sum, and an open end at 9.
	stored := []byte{1, 1, 0x83, 0x92, 0x06, 0xe3, 0x26, 0x39, 0xf4, 0xcb, 18, 0, 2, 0, 18}
	var j job
	j.put("a.txt", "123456789\nnext\n")
	j.marks = map[string]state.Watermark{"a.txt": {Value: stored}}
	assert.Equal(t, []string{"next"}, j.run(t).rows())

	for _, bad := range [][]byte{{}, stored[:len(stored)-1], append([]byte{2}, stored[1:]...), append(stored, 0)} {
		j.marks = map[string]state.Watermark{"a.txt": {Value: bad}}
		assert.ErrorContains(t, j.failure(t), "a.txt: its watermark is damaged")
	}
}
