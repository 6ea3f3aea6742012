package zstd_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/zstd"
	"github.com/weir-ingest/weir/internal/testenv"
)

func Example() {
	var compression format.Compression = zstd.Compression{}
	var file bytes.Buffer
	w, err := compression.NewWriter(&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintln(w, "id,name")
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	r, err := compression.NewReader(&file)
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	if _, err := io.Copy(os.Stdout, r); err != nil {
		log.Fatal(err)
	}
	// Output: id,name
}

func compress(t *testing.T, text string) []byte {
	var file bytes.Buffer
	w, err := zstd.Compression{}.NewWriter(&file)
	require.NoError(t, err)
	_, err = io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return file.Bytes()
}

func decompress(file []byte) (string, error) {
	r, err := zstd.Compression{}.NewReader(bytes.NewReader(file))
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, err := io.ReadAll(r)
	return string(text), err
}

func TestFramesAreReadAsOne(t *testing.T) {
	got, err := decompress(slices.Concat(compress(t, "a\n"), compress(t, ""), compress(t, "b\n")))
	require.NoError(t, err)
	assert.Equal(t, "a\nb\n", got)
}

func TestEveryCutIsAnError(t *testing.T) {
	for _, text := range []string{"", "one, two, three, one, two, three"} {
		file := compress(t, text)
		require.NotEmpty(t, file)
		for n := range file {
			_, err := decompress(file[:n])
			assert.Error(t, err, "%d of %d bytes", n, len(file))
		}
	}
}

func TestTheWindowIsBounded(t *testing.T) {
	// RFC 8878: the magic number, no flags, a window of 2^(10+exponent), and a last raw block of one byte.
	frame := func(exponent byte) []byte { return []byte{0x28, 0xb5, 0x2f, 0xfd, 0, exponent << 3, 9, 0, 0, 'x'} }
	got, err := decompress(frame(17))
	require.NoError(t, err)
	assert.Equal(t, "x", got)
	_, err = decompress(frame(18))
	assert.ErrorContains(t, err, "limit of 128 MiB")
}

func TestArrowReadsAndWritesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f"+zstd.Compression{}.Extension())
	require.NoError(t, os.WriteFile(path, compress(t, "from Go"), 0o600))
	assert.Equal(t, "from Go", testenv.Python(t, `
import sys, pyarrow
print(pyarrow.input_stream(sys.argv[1]).read().decode())
with pyarrow.output_stream(sys.argv[1]) as f:
    f.write(b'from Arrow')
`, path))
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	got, err := decompress(file)
	require.NoError(t, err)
	assert.Equal(t, "from Arrow", got)
}
