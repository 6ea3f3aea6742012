// Package warehouse joins Iceberg's absolute locations to the names of a storage.FS.
package warehouse

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/weir-ingest/weir/storage"
)

const parallelFiles = 8

// Warehouse is a place, and the URL under which other engines know its root.
type Warehouse struct {
	storage.FS
	url string
}

// New returns the warehouse at a URL or a local path.
func New(place storage.FS, location string) (Warehouse, error) {
	if !strings.Contains(location, "://") && !strings.HasPrefix(location, "file:") {
		abs, err := filepath.Abs(location)
		if err != nil {
			return Warehouse{}, err
		}
		location = "file:///" + strings.TrimPrefix(filepath.ToSlash(abs), "/")
	}
	if strings.ContainsAny(location, "?#") {
		return Warehouse{}, errors.New("iceberg.warehouse cannot hold ? or #, at which other engines cut a location")
	}
	return Warehouse{place, strings.TrimSuffix(location, "/")}, nil
}

// canonical evens out the spellings that engines have for one place.
func canonical(location string) string {
	scheme, rest, _ := strings.Cut(location, ":")
	switch {
	case strings.HasPrefix(location, "/"):
		scheme, rest = "file", location
	case scheme == "s3a", scheme == "s3n":
		scheme = "s3"
	}
	return scheme + ":" + path.Clean("/"+rest)
}

// LocalDir returns the root's path, if it is on this machine.
func (w Warehouse) LocalDir() (string, bool) { return strings.CutPrefix(canonical(w.url), "file:") }

// Location returns the URL of a name.
func (w Warehouse) Location(name string) string { return w.url + "/" + name }

// Name is the inverse of Location.
func (w Warehouse) Name(location string) (string, error) {
	name, ok := strings.CutPrefix(canonical(location), strings.TrimSuffix(canonical(w.url), "/")+"/")
	if !ok {
		return "", fmt.Errorf("%s is outside the warehouse %s; set iceberg.warehouse to a place that holds all of the table", location, w.url)
	}
	return name, nil
}

// OpenLocation opens the file at a URL.
func (w Warehouse) OpenLocation(ctx context.Context, location string) (storage.File, error) {
	name, err := w.Name(location)
	if err != nil {
		return nil, err
	}
	return w.Open(ctx, name)
}

// Get returns the content of the file at a URL.
func (w Warehouse) Get(ctx context.Context, location string) ([]byte, error) {
	f, err := w.OpenLocation(ctx, location)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, f.Size())
	_, err = io.ReadFull(io.NewSectionReader(f, 0, f.Size()), data)
	return data, err
}

// Put writes a new file at a URL, whole and durably.
func (w Warehouse) Put(ctx context.Context, location string, data []byte) error {
	name, err := w.Name(location)
	if err != nil {
		return err
	}
	upload, err := w.Stage(ctx, name)
	if err != nil {
		return err
	}
	var staged storage.Staged
	if _, err = upload.Write(data); err == nil {
		staged, err = upload.Commit()
	}
	if err := errors.Join(err, upload.Close()); err != nil {
		return err
	}
	return w.Show(ctx, staged)
}

// Show reveals files, and makes sure that they are there: Reveal cannot tell a file
// that was revealed before from one that was discarded.
func (w Warehouse) Show(ctx context.Context, files ...storage.Staged) error {
	return inParallel(files, func(file storage.Staged) error {
		if err := w.Reveal(ctx, file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		f, err := w.Open(ctx, file.Name)
		if err != nil {
			return fmt.Errorf("revealing a staged file: %w", err)
		}
		return f.Close()
	})
}

// Delete removes the files at URLs.
func (w Warehouse) Delete(ctx context.Context, locations ...string) error {
	return inParallel(locations, func(location string) error {
		name, err := w.Name(location)
		if err != nil {
			return err
		}
		return w.Remove(ctx, name)
	})
}

// Below lists the files at any depth of a folder, which need not exist.
func (w Warehouse) Below(ctx context.Context, dir string) ([]storage.Info, error) {
	var files []storage.Info
	err := w.List(ctx, dir, true, func(info storage.Info) error {
		files = append(files, info)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) && len(files) == 0 {
		err = nil
	}
	return files, err
}

func inParallel[T any](items []T, do func(T) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelFiles)
	for i := 0; i < len(items) && failed.Err() == nil; i++ {
		group.Go(func() error { return do(items[i]) })
	}
	return group.Wait()
}

// Tag marks the files that one author makes for one table while it commits, so that
// they can be found after a crash. It is the first half of a UUID.
type Tag string

// NewTag returns the tag of an author and a table.
func NewTag(author, table string) Tag {
	sum := sha256.Sum256([]byte(author + "\x00" + table))
	h := hex.EncodeToString(sum[:8])
	return Tag(h[:8] + "-" + h[8:12] + "-4" + h[13:])
}

// Unique returns a new UUID that begins with the tag.
func (t Tag) Unique() string { return string(t) + uuid.NewString()[len(t):] }

// Marks reports whether a file's name has the tag.
func (t Tag) Marks(name string) bool { return strings.Contains(path.Base(name), string(t)) }

// Sweep discards the staged files that have the tag. Should one still be wanted,
// its Show fails.
func (w Warehouse) Sweep(ctx context.Context, tag Tag) error {
	staged, err := w.ListStaged(ctx)
	for _, file := range staged {
		if err == nil && tag.Marks(file.Name) {
			err = w.Discard(ctx, file)
		}
	}
	return err
}
