package warehouse

import (
	"bytes"
	"context"
	"errors"

	iceio "github.com/apache/iceberg-go/io"
)

// IO returns the warehouse as iceberg-go needs it for metadata files, which it
// reads and writes whole.
func (w Warehouse) IO(ctx context.Context) iceio.IO { return wholeFiles{ctx, w} }

type wholeFiles struct {
	ctx context.Context
	w   Warehouse
}

func (f wholeFiles) Open(string) (iceio.File, error) { return nil, errors.ErrUnsupported }

func (f wholeFiles) ReadFile(location string) ([]byte, error) { return f.w.Get(f.ctx, location) }

func (f wholeFiles) WriteFile(location string, p []byte) error { return f.w.Put(f.ctx, location, p) }

func (f wholeFiles) Remove(location string) error { return f.w.Delete(f.ctx, location) }

func (f wholeFiles) Create(location string) (iceio.FileWriter, error) {
	return &newFile{files: f, location: location}, nil
}

type newFile struct {
	bytes.Buffer
	files    wholeFiles
	location string
}

func (f *newFile) Close() error { return f.files.WriteFile(f.location, f.Bytes()) }
