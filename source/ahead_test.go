package source_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/text"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
)

// longLines makes a file that is long enough to be read ahead.
func longLines() (lines []string) {
	for i := range 9000 {
		lines = append(lines, fmt.Sprintf("%0600d", i))
	}
	return lines
}

func TestALongFileIsReadWholeAndThenOnlyWhatItGains(t *testing.T) {
	lines := longLines()
	content := strings.Join(lines, "\n") + "\n"
	for name, pack := range map[string]func(string) string{
		"a.txt":    func(s string) string { return s },
		"a.txt.gz": func(s string) string { return string(compress(t, format.Gzip{}, s)) },
	} {
		var j job
		j.put(name, pack(content))
		require.Equal(t, lines, j.run(t).rows(), name)
		j.add(name, pack("more\n"))
		assert.Equal(t, []string{"more"}, j.run(t).rows(), name)
	}
}

func TestALongFileThatIsCutShortIsAnError(t *testing.T) {
	var j job
	packed := compress(t, format.Gzip{}, strings.Join(longLines(), "\n"))
	j.put("a.txt.gz", string(packed[:len(packed)-100]))
	assert.ErrorContains(t, j.try(t.Context(), new(output)), "cut short")
}

func TestReadingAheadEndsWithItsExtractor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
		var j job
		j.put("a.txt", strings.Join(longLines(), "\n"))
		full, out := errors.New("the sink is full"), new(output)
		out.onEmit = func() error {
			if len(out.Records) == 5000 {
				return full
			}
			return nil
		}
		assert.ErrorIs(t, j.try(t.Context(), out), full)
	})
}

// exploding is a compression that passes bytes on, and panics after some millions.
type exploding struct{ format.Gzip }

type fuse struct{}

func (fuse) Read([]byte) (int, error) { panic("oops") }

func (exploding) Extension() string { return ".boom" }
func (exploding) NewReader(r io.Reader) (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(io.LimitReader(r, 4<<20), fuse{})), nil
}

func TestAPanicWhileReadingAheadFailsTheFile(t *testing.T) {
	var j job
	j.put("a.txt.boom", strings.Join(longLines(), "\n"))
	src := source.Files(&j.Memory, source.FilesConfig{Decoders: map[string]format.Decoder{".txt": text.Decoder{}}, Compressions: []format.Compression{exploding{}}})
	plan, err := src.Plan(t.Context(), state.Snapshot{})
	require.NoError(t, err)
	e, err := src.Extractor(t.Context(), plan.Units[0])
	require.NoError(t, err)
	assert.ErrorContains(t, e.Extract(t.Context(), new(output)), "panic while reading: oops")
}
