package format

import (
	"compress/gzip"
	"io"
)

// Gzip is the gzip Compression. It reads files of several members as one.
type Gzip struct{}

// Extension returns ".gz".
func (Gzip) Extension() string { return ".gz" }

// NewReader implements Compression.
func (Gzip) NewReader(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }

// NewWriter implements Compression.
func (Gzip) NewWriter(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }
