// Package zstd compresses whole files with Zstandard.
package zstd

import (
	"bufio"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
)

const (
	// readWindow is the most that the zstd command accepts unless told otherwise.
	readWindow = 128 << 20
	// writeWindow is small because a partitioned job keeps many files open.
	writeWindow = 1 << 20
)

// Compression is the Zstandard format.Compression. It reads files of several
// frames as one, and refuses a frame that asks for a window above 128 MiB.
type Compression struct{}

// Extension returns ".zst".
func (Compression) Extension() string { return ".zst" }

// NewReader implements format.Compression.
func (Compression) NewReader(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReader(r)
	if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF // even empty content has a frame
	} else if err != nil {
		return nil, err
	}
	dec, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(readWindow))
	if err != nil {
		return nil, err
	}
	return reader{dec.IOReadCloser()}, nil
}

type reader struct{ io.ReadCloser }

func (r reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = errors.New("zstd: the file needs a window above the limit of 128 MiB; compress it with --long=27 or less")
	}
	return n, err
}

// NewWriter implements format.Compression.
func (Compression) NewWriter(w io.Writer) (io.WriteCloser, error) {
	return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(writeWindow),
		zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
}
