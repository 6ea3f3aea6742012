// Package manifest reads the files of a snapshot, and writes the next snapshot.
package manifest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/datafile"
	"github.com/weir-ingest/weir/connector/iceberg/internal/layout"
	"github.com/weir-ingest/weir/connector/iceberg/internal/shape"
	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
)

const (
	cachedFiles   = 256
	cachedEntries = 256 // in one of them
)

// Store reads and writes manifests and their lists, and keeps recent small ones in
// memory. It is safe for concurrent use.
type Store struct {
	w       warehouse.Warehouse
	lists   *lru.Cache[string, []iceberg.ManifestFile]
	entries *lru.Cache[string, []*Entry]
}

// NewStore returns a Store.
func NewStore(w warehouse.Warehouse) *Store {
	s := &Store{w: w}
	s.lists, _ = lru.New[string, []iceberg.ManifestFile](cachedFiles) // fails only for a size below 1
	s.entries, _ = lru.New[string, []*Entry](cachedFiles)
	return s
}

// Entry is a data or delete file that a snapshot has.
type Entry struct {
	iceberg.DataFile
	entry iceberg.ManifestEntry
	// Group is equal for the files of one partition of one spec.
	Group Group
	// first and last bound the locations that a position delete names, if known.
	first, last string
}

// Group is a partition of a spec.
type Group struct {
	Spec int32
	Key  string // see layout.KeyOf
}

// AddedBy reports whether a snapshot added the file.
func (e *Entry) AddedBy(snapshot int64) bool {
	return e.entry.Status() == iceberg.EntryStatusADDED && e.entry.SnapshotID() == snapshot
}

// Target returns the one data file that a position delete names, or "".
func (e *Entry) Target() string {
	if e.first != e.last {
		return ""
	}
	return e.first
}

// List returns a snapshot's manifests, which are read-only. The snapshot may be nil.
func (s *Store) List(ctx context.Context, snapshot *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if snapshot == nil {
		return nil, nil
	}
	if list, ok := s.lists.Get(snapshot.ManifestList); ok {
		return list, nil
	}
	data, err := s.w.Get(ctx, snapshot.ManifestList)
	if err != nil {
		return nil, err
	}
	list, err := iceberg.ReadManifestList(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", snapshot.ManifestList, err)
	}
	if len(list) <= cachedEntries {
		s.lists.Add(snapshot.ManifestList, list)
	}
	return list, nil
}

// Entries returns the files that a manifest has, without those that it deletes.
func (s *Store) Entries(ctx context.Context, t *catalog.Table, m iceberg.ManifestFile) ([]*Entry, error) {
	if entries, ok := s.entries.Get(m.FilePath()); ok {
		return entries, nil
	}
	data, err := s.w.Get(ctx, m.FilePath())
	if err != nil {
		return nil, err
	}
	read, err := iceberg.ReadManifest(m, bytes.NewReader(data), true)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", m.FilePath(), err)
	}
	spec := t.PartitionSpecByID(int(m.PartitionSpecID()))
	if spec == nil {
		return nil, fmt.Errorf("%s has the partition spec %d, which the table lacks", m.FilePath(), m.PartitionSpecID())
	}
	entries := make([]*Entry, len(read))
	for i, entry := range read {
		e := &Entry{DataFile: entry.DataFile(), entry: entry}
		e.Group = Group{m.PartitionSpecID(), layout.KeyOf(e.DataFile, *spec)}
		if target := e.ReferencedDataFile(); target != nil {
			e.first, e.last = *target, *target
		} else if e.ContentType() == iceberg.EntryContentPosDeletes {
			e.first, e.last = string(e.LowerBoundValues()[datafile.PathFieldID]), string(e.UpperBoundValues()[datafile.PathFieldID])
		}
		entries[i] = e
	}
	if len(entries) <= cachedEntries {
		s.entries.Add(m.FilePath(), entries)
	}
	return entries, nil
}

// Files is the content of a snapshot.
type Files struct {
	Data, Deletes []*Entry

	table    *catalog.Table
	byTarget map[string][]*Entry
	byGroup  map[Group][]*Entry
	global   []*Entry // equality deletes without a partition
}

// Current returns the files of the table's current snapshot.
func (s *Store) Current(ctx context.Context, t *catalog.Table) (*Files, error) {
	list, err := s.List(ctx, t.CurrentSnapshot())
	if err != nil {
		return nil, err
	}
	f := &Files{table: t, byTarget: map[string][]*Entry{}, byGroup: map[Group][]*Entry{}}
	for _, m := range list {
		entries, err := s.Entries(ctx, t, m)
		if err != nil {
			return nil, err
		}
		if m.ManifestContent() == iceberg.ManifestContentData {
			f.Data = append(f.Data, entries...)
			continue
		}
		f.Deletes = append(f.Deletes, entries...)
		unpartitioned := t.PartitionSpecByID(int(m.PartitionSpecID())).IsUnpartitioned()
		for _, d := range entries {
			if target := d.Target(); target != "" {
				f.byTarget[target] = append(f.byTarget[target], d)
			} else if unpartitioned && d.ContentType() == iceberg.EntryContentEqDeletes {
				f.global = append(f.global, d)
			} else {
				f.byGroup[d.Group] = append(f.byGroup[d.Group], d)
			}
		}
	}
	return f, nil
}

// DeletesOf returns the delete files that may apply to a data file.
func (f *Files) DeletesOf(data *Entry) []*Entry {
	var deletes []*Entry
	location, sequence := data.FilePath(), data.entry.SequenceNum()
	for _, candidates := range [][]*Entry{f.byTarget[location], f.byGroup[data.Group], f.global} {
		for _, d := range candidates {
			applies := d.entry.SequenceNum() > sequence
			if d.ContentType() == iceberg.EntryContentPosDeletes {
				applies = d.entry.SequenceNum() >= sequence && d.first <= location && (d.last == "" || location <= d.last)
			}
			if applies {
				deletes = append(deletes, d)
			}
		}
	}
	return deletes
}

// Open describes a data file for a datafile.Reader.
func (f *Files) Open(data *Entry) (datafile.File, error) {
	return Describe(f.table, data, f.DeletesOf(data))
}

// Describe describes a data file and its deletes for a datafile.Reader.
func Describe(t *catalog.Table, data *Entry, deletes []*Entry) (datafile.File, error) {
	file := datafile.File{Location: data.FilePath(), Identity: map[int][]byte{}}
	for _, e := range append([]*Entry{data}, deletes...) {
		if e.FileFormat() != iceberg.ParquetFile {
			return file, fmt.Errorf("%s is %s, and Weir reads only the Parquet files of a table", e.FilePath(), e.FileFormat())
		}
	}
	for _, d := range deletes {
		described := datafile.Delete{Location: d.FilePath()}
		if d.ContentType() == iceberg.EntryContentEqDeletes {
			described.Equality = d.EqualityFieldIDs()
		}
		file.Deletes = append(file.Deletes, described)
	}
	values := data.Partition()
	for _, field := range t.PartitionSpecByID(int(data.SpecID())).Fields() {
		if _, ok := field.Transform.(iceberg.IdentityTransform); ok && values[field.FieldID] != nil {
			file.Identity[field.SourceID()] = shape.AppendBinary([]byte{}, layout.ValueOf(values[field.FieldID]))
		}
	}
	return file, nil
}

// Reachable returns the names of the files that snapshots need.
func (s *Store) Reachable(ctx context.Context, t *catalog.Table, snapshots []table.Snapshot) (map[string]bool, error) {
	locations := map[string]bool{}
	for _, snapshot := range snapshots {
		locations[snapshot.ManifestList] = true
		list, err := s.List(ctx, &snapshot)
		if err != nil {
			return nil, err
		}
		for _, m := range list {
			if locations[m.FilePath()] {
				continue
			}
			locations[m.FilePath()] = true
			entries, err := s.Entries(ctx, t, m)
			if err != nil {
				return nil, err
			}
			for _, e := range entries {
				locations[e.FilePath()] = true
			}
		}
	}
	names := make(map[string]bool, len(locations))
	for location := range locations {
		// A file that is spelled in a way that cannot be placed might be taken for an orphan.
		name, err := s.w.Name(location)
		if err != nil {
			return nil, err
		}
		names[name] = true
	}
	return names, nil
}

// ByLocation orders entries by their files' locations.
func ByLocation(a, b *Entry) int { return strings.Compare(a.FilePath(), b.FilePath()) }

// ByAge orders files as they were committed.
func ByAge(a, b *Entry) int {
	return cmp.Or(cmp.Compare(a.entry.SequenceNum(), b.entry.SequenceNum()), ByLocation(a, b))
}
