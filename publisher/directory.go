package publisher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/storage"
)

// Directory returns an exactly-once publisher of files under a root. Pair it with
// writer.Files.
//
// Files appear one by one, each whole. Replacing a dataset reveals the new files
// first, and then deletes the files named part-* that were under its folder.
func Directory(root storage.FS) DataPublisher { return directory{root} }

type directory struct{ fs storage.FS }

const (
	markerVersion = 1
	parallelFiles = 8
)

type markerFile struct {
	Version int    `json:"version"`
	Commit  string `json:"commit"`
}

func markerName(sink string) string {
	return storage.Private + "/" + names.Folder(sink) + ".marker"
}

func (d directory) String() string { return d.fs.String() }

func (d directory) Staging() storage.FS { return d.fs }

func (d directory) Close() error {
	if root, ok := d.fs.(io.Closer); ok {
		return root.Close()
	}
	return nil
}

func (d directory) Marker(ctx context.Context, sink string) (string, error) {
	marker, _, err := d.load(ctx, sink)
	return marker, err
}

func (d directory) load(ctx context.Context, sink string) (marker, version string, err error) {
	data, version, err := d.fs.Load(ctx, markerName(sink))
	if err != nil || version == "" {
		return "", "", err
	}
	var m markerFile
	if err := json.Unmarshal(data, &m); err != nil || m.Version != markerVersion {
		return "", "", fmt.Errorf("%v/%s is damaged, or was written by a later Weir", d.fs, markerName(sink))
	}
	return m.Commit, version, nil
}

func (d directory) Prepare(ctx context.Context, commit *Commit) error {
	for _, dataset := range commit.Replace {
		err := d.fs.List(ctx, names.Folder(dataset), true, func(info storage.Info) error {
			if strings.HasPrefix(path.Base(info.Name), "part-") {
				commit.Remove = append(commit.Remove, info.Name)
			}
			return nil
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return d.checkStaged(ctx, *commit)
}

func (d directory) Publish(ctx context.Context, commit Commit) error {
	marker, version, err := d.load(ctx, commit.Sink)
	if err != nil {
		return err
	}
	moved, err := commit.Check(marker)
	if err != nil {
		return err
	}
	if !moved {
		// Once the marker has moved, a missing file counts as revealed.
		if err := d.checkStaged(ctx, commit); err != nil {
			return err
		}
		data, _ := json.Marshal(markerFile{markerVersion, commit.ID}) // cannot fail
		if _, err := d.fs.Swap(ctx, markerName(commit.Sink), version, data); err != nil {
			return err
		}
	}
	err = inParallel(len(commit.Staged), func(i int) error {
		if err := d.fs.Reveal(ctx, commit.Staged[i].File); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	return inParallel(len(commit.Remove), func(i int) error { return d.fs.Remove(ctx, commit.Remove[i]) })
}

func (d directory) checkStaged(ctx context.Context, commit Commit) error {
	listed, err := d.fs.ListStaged(ctx)
	if err != nil {
		return err
	}
	there := make(map[string]bool, len(listed))
	for _, file := range listed {
		there[file.Token] = true
	}
	for _, staged := range commit.Staged {
		if !there[staged.File.Token] {
			return fmt.Errorf("%v: the staged file for %q is gone", d.fs, staged.File.Name)
		}
	}
	return nil
}

func inParallel(n int, do func(i int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelFiles)
	for i := 0; i < n && failed.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
