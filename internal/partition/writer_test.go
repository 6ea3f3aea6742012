package partition_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/partition"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// byFirst partitions by the first column, and reports a file's number of flushes.
type byFirst struct{}

func (byFirst) AppendKey(dst []byte, rec record.Record) ([]byte, error) {
	return rec.Values[0].AppendText(dst)
}

func (byFirst) Partition(rec record.Record) (partition.Partition, error) {
	folder := rec.Values[0].String()
	return partition.Partition{
		Name:  func(n int) string { return fmt.Sprintf("%s/%d", folder, n) },
		Extra: func(w format.Writer) ([]byte, error) { return []byte(strconv.Itoa(w.(*holder).flushes)), nil },
	}, nil
}

// world is a format that holds rows back and a storage that can fail. It records
// the most memory and open files that they ever had.
type world struct {
	storage.Memory
	overhead int64 // memory that no flush frees
	panics   bool

	mu                             sync.Mutex
	held, mostHeld, open, mostOpen int
	failIn                         int // the storage operation that fails, from 1
}

var errDisk = errors.New("the disk failed")

func (w *world) change(held, open int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held, w.open = w.held+held, w.open+open
	w.mostHeld, w.mostOpen = max(w.mostHeld, w.held), max(w.mostOpen, w.open)
}

func (w *world) step() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failIn--; w.failIn == 0 {
		return errDisk
	}
	return nil
}

func (*world) Extension() string { return "" }

func (w *world) NewWriter(dst io.Writer, _ *record.Schema) (format.Writer, error) {
	return &holder{world: w, dst: dst}, nil
}

type holder struct {
	world   *world
	dst     io.Writer
	rows    []byte
	flushes int
}

func (h *holder) Write(rec record.Record) error {
	if h.dst != io.Discard {
		h.rows = append(h.rows, rec.Values[1].Bytes()...)
		h.world.change(len(rec.Values[1].Bytes()), 0)
	}
	return nil
}

func (h *holder) Buffered() int64 { return int64(len(h.rows)) + h.world.overhead }

func (h *holder) Flush() error {
	_, err := h.dst.Write(h.rows)
	h.world.change(-len(h.rows), 0)
	h.rows, h.flushes = nil, h.flushes+1
	return err
}

func (h *holder) Close() error {
	if h.world.panics {
		panic("a broken format")
	}
	return h.Flush()
}

func (w *world) Stage(ctx context.Context, name string) (storage.Upload, error) {
	if err := w.step(); err != nil {
		return nil, err
	}
	w.change(0, 1)
	u, err := w.Memory.Stage(ctx, name)
	return upload{u, w}, err
}

type upload struct {
	storage.Upload
	world *world
}

func (u upload) Write(p []byte) (int, error) {
	if err := u.world.step(); err != nil {
		return 0, err
	}
	return u.Upload.Write(p)
}

func (u upload) Commit() (storage.Staged, error) {
	if err := u.world.step(); err != nil {
		return storage.Staged{}, err
	}
	return u.Upload.Commit()
}

func (u upload) Close() error {
	u.world.change(0, -1)
	return u.Upload.Close()
}

// write writes a numbered row to each of the partitions in turn. It returns the
// text that each partition should then hold.
func (w *world) write(ctx context.Context, cfg partition.Config, keys []int) (staged []state.Staged, want map[string]string, err error) {
	cfg.Schema = record.MustSchema(record.Col("key", record.Int64), record.Col("text", record.String))
	cfg.Scheme, cfg.Encoder, cfg.Staging = byFirst{}, w, w
	writer, err := partition.NewWriter(ctx, cfg)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, writer.Close()) }()
	want = map[string]string{}
	for i, key := range keys {
		text := fmt.Sprintf("%09d,", i)
		want[strconv.Itoa(key)] += text
		if err := writer.Write(ctx, []record.Record{record.New(cfg.Schema, record.Int64Value(int64(key)), record.StringValue(text))}); err != nil {
			return nil, nil, err
		}
	}
	staged, err = writer.Commit(ctx)
	return staged, want, err
}

const rowBytes = 10

func TestAnySettingsKeepEveryRowInOrderAndWithinBounds(t *testing.T) {
	spillDir := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		cfg := partition.Config{
			SpillDir:    spillDir,
			OpenFiles:   rapid.IntRange(2, 12).Draw(rt, "open"),
			MemoryBytes: rapid.Int64Range(1, 4000).Draw(rt, "memory"),
			FileBytes:   rapid.SampledFrom([]int64{0, 1, 35, 200}).Draw(rt, "file"),
		}
		keys := rapid.SliceOfN(rapid.IntRange(0, 25), rapid.IntRange(0, 300).Draw(rt, "least"), 400).Draw(rt, "keys")
		var w world
		staged, want, err := w.write(t.Context(), cfg, keys)
		require.NoError(rt, err)
		for _, s := range staged {
			require.NoError(rt, w.Reveal(t.Context(), s.File))
		}
		got, files := map[string]string{}, w.Files()
		for _, s := range staged {
			got[path.Dir(s.File.Name)] += string(files[s.File.Name])
			require.Equal(rt, s.Records*rowBytes, s.File.Size)
			require.True(rt, cfg.FileBytes == 0 || s.File.Size < cfg.FileBytes+rowBytes)
		}
		require.Equal(rt, want, got)
		require.True(rt, cfg.FileBytes != 0 || len(staged) == len(want), "one file a partition")
		require.LessOrEqual(rt, w.mostOpen, cfg.OpenFiles)
		require.LessOrEqual(rt, int64(w.mostHeld), cfg.MemoryBytes+rowBytes)
		require.Zero(rt, w.open)
	})
}

func TestTheLargestFileIsFlushed(t *testing.T) {
	// A format's own overhead must not cause a flush for every row.
	for _, overhead := range []int64{0, 1000} {
		w := world{overhead: overhead}
		keys := append([]int{1}, make([]int, 100)...)
		staged, _, err := w.write(t.Context(), partition.Config{MemoryBytes: 30 * rowBytes}, keys)
		require.NoError(t, err)
		flushes := []string{string(staged[0].Extra), string(staged[1].Extra)} // with that of Close
		assert.Equal(t, map[int64][]string{0: {"1", "4"}, 1000: {"2", "5"}}[overhead], flushes)
	}
}

func TestAFailureAtAnyStepLeavesNothingStaged(t *testing.T) {
	keys := []int{0, 1, 2, 3, 0, 0, 0, 3, 3, 3, 3, 4}
	for step := 1; ; step++ {
		w := world{failIn: step}
		_, _, err := w.write(t.Context(), partition.Config{OpenFiles: 3, FileBytes: 3 * rowBytes}, keys)
		if w.failIn > 0 {
			require.NoError(t, err)
			require.Equal(t, 7*3+1, step, "seven files are begun, written and committed")
			return
		}
		require.ErrorIs(t, err, errDisk)
		require.True(t, strings.HasPrefix(err.Error(), "writing "), err)
		left, err := w.ListStaged(t.Context())
		require.NoError(t, err)
		require.Empty(t, left)
		require.Zero(t, w.open)
	}
}

func TestAPanicWhileEndingAFileIsAnError(t *testing.T) {
	_, _, err := (&world{panics: true}).write(t.Context(), partition.Config{}, []int{0, 1})
	assert.ErrorContains(t, err, "a broken format")
}

func TestAMissingSpillFolderNamesItsKey(t *testing.T) {
	cfg := partition.Config{OpenFiles: 1, MemoryBytes: 8, SpillDir: filepath.Join(t.TempDir(), "missing")}
	_, _, err := new(world).write(t.Context(), cfg, []int{0, 1})
	assert.ErrorContains(t, err, "writer.spill.dir")
}
