package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/storage"
)

// FileStore keeps each job's state in a folder of its own.
//
// The file state.json changes by compare-and-swap. It holds the head, the latest
// changes to watermarks, and the names of immutable pages with the earlier ones.
// A new page takes in those that are not much larger, so a job has a logarithmic
// number of pages and a commit seldom rewrites a large one.
type FileStore struct{ fs storage.FS }

// Files returns a store under the root of a file system.
func Files(root storage.FS) *FileStore { return &FileStore{root} }

// Memory returns an empty store in memory, for tests.
func Memory() *FileStore { return Files(new(storage.Memory)) }

// FS returns the store's file system, where a job also keeps its spool unless it
// is given another place.
func (s *FileStore) FS() storage.FS { return s.fs }

// Close closes the file system, if that is an io.Closer.
func (s *FileStore) Close() error {
	if root, ok := s.fs.(io.Closer); ok {
		return root.Close()
	}
	return nil
}

const (
	manifestVersion = 1
	maxRecent       = 256 // watermarks in the manifest
)

type manifest struct {
	Version int                  `json:"version"`
	Nonce   string               `json:"nonce"` // makes every content, and so every version, new
	Head    json.RawMessage      `json:"head"`
	Pages   []page               `json:"pages,omitempty"` // oldest first
	Recent  map[string]Watermark `json:"recent,omitempty"`
}

func manifestName(job string) string { return names.Folder(job) + "/state.json" }

// Lock implements Store.
func (s *FileStore) Lock(ctx context.Context, job string) (io.Closer, error) {
	return s.fs.Lock(ctx, names.Folder(job)+"/lock")
}

func (s *FileStore) manifest(ctx context.Context, job string) (m manifest, version string, err error) {
	data, version, err := s.fs.Load(ctx, manifestName(job))
	if err != nil || version == "" {
		return m, "", err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, "", fmt.Errorf("%v/%s is damaged: %w; restore it, or delete its folder", s.fs, manifestName(job), err)
	}
	if m.Version != manifestVersion {
		return m, "", fmt.Errorf("%v/%s has format version %d, and this Weir reads %d; upgrade Weir", s.fs, manifestName(job), m.Version, manifestVersion)
	}
	return m, version, nil
}

// Load implements Store.
func (s *FileStore) Load(ctx context.Context, job string) (Saved, error) {
	var failed error
	for last := ""; ; {
		m, version, err := s.manifest(ctx, job)
		if err != nil || version == "" {
			return Saved{}, err
		}
		if version == last {
			return Saved{}, failed
		}
		marks, err := s.merge(ctx, job, m.Pages, m.Recent)
		if !errors.Is(err, fs.ErrNotExist) {
			maps.DeleteFunc(marks, deleted)
			return Saved{Version: version, Head: m.Head, Watermarks: marks}, err
		}
		last, failed = version, err // a writer may have merged the page away
	}
}

func deleted(_ string, w Watermark) bool { return w.Value == nil }

// merge returns the pages' changes with recent laid over them, deletions included.
func (s *FileStore) merge(ctx context.Context, job string, pages []page, recent map[string]Watermark) (map[string]Watermark, error) {
	n := len(recent)
	for _, p := range pages {
		n += p.Entries
	}
	marks := make(map[string]Watermark, n)
	for _, p := range pages {
		if err := p.read(ctx, s.fs, names.Folder(job), marks); err != nil {
			return nil, err
		}
	}
	maps.Copy(marks, recent)
	return marks, nil
}

// Swap implements Store.
func (s *FileStore) Swap(ctx context.Context, job string, change Saved) (string, error) {
	m, version, err := s.manifest(ctx, job)
	if err != nil {
		return "", err
	}
	conflict := fmt.Errorf("%v/%s: %w", s.fs, manifestName(job), storage.ErrConflict)
	if version != change.Version {
		return "", conflict
	}
	m.Version, m.Nonce, m.Head = manifestVersion, rand.Text(), change.Head
	if m.Recent == nil {
		m.Recent = map[string]Watermark{}
	}
	maps.Copy(m.Recent, change.Watermarks)
	tidy := func() {}
	if len(m.Recent) > maxRecent || !fitsJSON(change.Watermarks) {
		if tidy, err = s.turnPage(ctx, job, &m); err != nil {
			// A writer who came first tidies away the pages that this one reads and writes.
			if _, now, loadErr := s.manifest(ctx, job); loadErr == nil && now != version {
				return "", conflict
			}
			return "", err
		}
	}
	data, err := json.Marshal(m)
	if err != nil {
		return "", err
	}
	if version, err = s.fs.Swap(ctx, manifestName(job), version, data); err == nil {
		tidy()
	}
	return version, err
}

// fitsJSON reports whether JSON keeps every key and dataset as it is. A key may be
// the name of a file, which need not be UTF-8.
func fitsJSON(marks map[string]Watermark) bool {
	for key, w := range marks {
		if !utf8.ValidString(key) || !utf8.ValidString(w.Dataset) {
			return false
		}
	}
	return true
}

// turnPage moves m's recent changes to a new page. Call tidy once m is stored: it
// deletes the pages that were there before and that m does not name, which no
// later manifest can name either.
func (s *FileStore) turnPage(ctx context.Context, job string, m *manifest) (tidy func(), err error) {
	keep, entries := len(m.Pages), len(m.Recent)
	for keep > 0 && m.Pages[keep-1].Entries <= 2*entries {
		keep--
		entries += m.Pages[keep].Entries
	}
	marks, err := s.merge(ctx, job, m.Pages[keep:], m.Recent)
	if err != nil {
		return nil, err
	}
	if keep == 0 {
		maps.DeleteFunc(marks, deleted)
	}
	p, err := writePage(ctx, s.fs, names.Folder(job), marks)
	if err != nil {
		return nil, err
	}
	m.Pages, m.Recent = append(m.Pages[:keep], p), nil

	// Failing to tidy leaves files that the next new page tidies.
	var unused []string
	prefix := pagePrefix(names.Folder(job))
	_ = s.fs.List(ctx, names.Folder(job), false, func(info storage.Info) error {
		base := path.Base(info.Name)
		if strings.HasPrefix(base, prefix) && !slices.ContainsFunc(m.Pages, func(p page) bool { return p.Name == base }) {
			unused = append(unused, info.Name)
		}
		return nil
	})
	staged, _ := s.fs.ListStaged(ctx)
	return func() {
		for _, name := range unused {
			_ = s.fs.Remove(ctx, name)
		}
		for _, file := range staged {
			if strings.HasPrefix(path.Base(file.Name), prefix) {
				_ = s.fs.Discard(ctx, file)
			}
		}
	}, nil
}
