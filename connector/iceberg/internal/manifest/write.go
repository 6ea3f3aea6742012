package manifest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/layout"
	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
)

const (
	formatVersion = 2
	// Manifests are merged when there are tierSize of about one size. So their number,
	// and how often an entry is written, grow with the logarithm of the table's files.
	tierBits    = 3
	tierSize    = 1 << tierBits
	fullEntries = 4096 // a manifest of half as many is left alone
)

// Change is the difference between a snapshot and the next.
type Change struct {
	Add []iceberg.DataFile
	// Remove has locations. Delete files that then apply to nothing go as well.
	Remove map[string]bool
	// Compacted is the snapshot that was read, if the change leaves the rows as they are.
	Compacted *table.Snapshot
	Summary   map[string]string
}

// Draft is a snapshot that is written and not yet committed.
type Draft struct {
	ID      int64
	Updates []table.Update
	Written []string // the locations of its manifests and their list
}

// kind is what the files of one manifest have in common.
type kind struct {
	spec    int32
	content iceberg.ManifestContent
}

type draft struct {
	Draft
	*Store
	table   *catalog.Table
	tag     warehouse.Tag
	list    []iceberg.ManifestFile
	entries map[kind][]iceberg.ManifestEntry // for the new manifests
	counts  map[string]int64
}

// Write writes the snapshot that follows the table's current one.
func (s *Store) Write(ctx context.Context, t *catalog.Table, c Change, tag warehouse.Tag) (Draft, error) {
	d := &draft{Draft: Draft{ID: rand.Int64N(1<<63-1) + 1}, Store: s, table: t, tag: tag, entries: map[kind][]iceberg.ManifestEntry{}, counts: map[string]int64{}}
	var sequence *int64
	if c.Compacted != nil { // equality deletes that came meanwhile must apply to the new files
		sequence = &c.Compacted.SequenceNumber
	}
	for _, file := range c.Add {
		k := kind{file.SpecID(), iceberg.ManifestContentDeletes}
		if file.ContentType() == iceberg.EntryContentData {
			k.content = iceberg.ManifestContentData
		}
		d.entries[k] = append(d.entries[k], iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &d.ID, sequence, nil, file))
		d.count(file, "added")
	}
	remove, err := s.withDeadDeletes(ctx, t, c.Remove)
	if err == nil {
		err = d.carryOver(ctx, remove)
	}
	if err != nil {
		return d.Draft, err
	}
	kinds := slices.SortedFunc(maps.Keys(d.entries), func(a, b kind) int { return cmp.Or(cmp.Compare(a.content, b.content), cmp.Compare(a.spec, b.spec)) })
	for _, k := range kinds {
		for entries := range slices.Chunk(d.entries[k], fullEntries) {
			if err := d.writeManifest(ctx, k, entries); err != nil {
				return d.Draft, err
			}
		}
	}
	err = d.writeSnapshot(ctx, c)
	return d.Draft, err
}

func (s *Store) withDeadDeletes(ctx context.Context, t *catalog.Table, remove map[string]bool) (map[string]bool, error) {
	if remove == nil {
		return nil, nil
	}
	files, err := s.Current(ctx, t)
	if err != nil {
		return nil, err
	}
	remove = maps.Clone(remove)
	for _, d := range files.Dead(remove) {
		remove[d.FilePath()] = true
	}
	return remove, nil
}

// Dead returns the delete files that apply to no data file but the removed ones.
func (f *Files) Dead(removed map[string]bool) []*Entry {
	needed := map[*Entry]bool{}
	for _, data := range f.Data {
		if !removed[data.FilePath()] {
			for _, d := range f.DeletesOf(data) {
				needed[d] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(f.Deletes), func(d *Entry) bool { return needed[d] })
}

// carryOver keeps the parent's manifests, or takes their entries if they lose a
// file or are due to be merged.
func (d *draft) carryOver(ctx context.Context, remove map[string]bool) error {
	parent, err := d.List(ctx, d.table.CurrentSnapshot())
	if err != nil {
		return err
	}
	type tier struct {
		kind
		size int
	}
	filesOf := func(m iceberg.ManifestFile) int32 { return m.AddedDataFiles() + m.ExistingDataFiles() }
	tierOf := func(m iceberg.ManifestFile) tier {
		return tier{kind{m.PartitionSpecID(), m.ManifestContent()}, (bits.Len32(uint32(filesOf(m))) - 1) / tierBits}
	}
	crowd := map[tier]int{}
	for _, m := range parent {
		crowd[tierOf(m)]++
	}
	for _, m := range parent {
		if !m.HasAddedFiles() && !m.HasExistingFiles() {
			continue
		}
		var entries []*Entry
		merge := crowd[tierOf(m)] >= tierSize && filesOf(m) < fullEntries/2
		if merge || len(remove) > 0 {
			if entries, err = d.Entries(ctx, d.table, m); err != nil {
				return err
			}
		}
		if !merge && !slices.ContainsFunc(entries, func(e *Entry) bool { return remove[e.FilePath()] }) {
			d.list = append(d.list, m)
			continue
		}
		for _, e := range entries {
			status := iceberg.EntryStatusEXISTING
			if remove[e.FilePath()] {
				status = iceberg.EntryStatusDELETED
				d.count(e.DataFile, "removed")
			}
			k := tierOf(m).kind
			d.entries[k] = append(d.entries[k], iceberg.NewManifestEntry(status, new(e.entry.SnapshotID()), new(e.entry.SequenceNum()), e.entry.FileSequenceNum(), e.DataFile))
		}
	}
	return nil
}

// writableSpec returns a spec whose names Avro allows. Readers go by the ids.
func (d *draft) writableSpec(id int32) iceberg.PartitionSpec {
	var fields []iceberg.PartitionField
	for _, f := range d.table.PartitionSpecByID(int(id)).Fields() {
		f.Name = layout.AvroName(f.Name)
		fields = append(fields, f)
	}
	return iceberg.NewPartitionSpecID(int(id), fields...)
}

func (d *draft) writeManifest(ctx context.Context, k kind, entries []iceberg.ManifestEntry) error {
	var buf bytes.Buffer
	w, err := iceberg.NewManifestWriter(formatVersion, &buf, d.writableSpec(k.spec), d.table.CurrentSchema(), d.ID, iceberg.WithManifestWriterContent(k.content))
	if err != nil {
		return err
	}
	write := map[iceberg.ManifestEntryStatus]func(iceberg.ManifestEntry) error{
		iceberg.EntryStatusADDED: w.Add, iceberg.EntryStatusEXISTING: w.Existing, iceberg.EntryStatusDELETED: w.Delete,
	}
	for _, e := range entries {
		if err := write[e.Status()](e); err != nil {
			return fmt.Errorf("describing %s: %w", e.DataFile().FilePath(), err)
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	location := fmt.Sprintf("%s/%s-m%d.avro", d.table.Folder("metadata"), d.tag.Unique(), len(d.Written))
	m, err := w.ToManifestFile(location, int64(buf.Len()))
	if err != nil {
		return err
	}
	d.list, d.Written = append(d.list, m), append(d.Written, location)
	return d.w.Put(ctx, location, buf.Bytes())
}

func (d *draft) writeSnapshot(ctx context.Context, c Change) error {
	t := d.table
	snapshot := &table.Snapshot{
		SnapshotID: d.ID, ParentSnapshotID: t.Head(), SequenceNumber: t.LastSequenceNumber() + 1, SchemaID: new(t.CurrentSchema().ID),
		// Another writer's clock may be ahead.
		TimestampMs:  max(time.Now().UnixMilli(), t.LastUpdatedMillis()),
		ManifestList: fmt.Sprintf("%s/snap-%d-0-%s.avro", t.Folder("metadata"), d.ID, d.tag.Unique()),
		Summary:      d.summary(c),
	}
	var buf bytes.Buffer
	if err := iceberg.WriteManifestList(formatVersion, &buf, d.ID, snapshot.ParentSnapshotID, &snapshot.SequenceNumber, 0, d.list); err != nil {
		return err
	}
	var main table.SnapshotRef // whose retention stays as it is
	for name, ref := range t.Refs() {
		if name == table.MainBranch {
			main = ref
		}
	}
	d.Written = append(d.Written, snapshot.ManifestList)
	d.Updates = []table.Update{table.NewAddSnapshotUpdate(snapshot), table.NewSetSnapshotRefUpdate(table.MainBranch, d.ID, table.BranchRef,
		*cmp.Or(main.MaxRefAgeMs, new(int64)), *cmp.Or(main.MaxSnapshotAgeMs, new(int64)), *cmp.Or(main.MinSnapshotsToKeep, new(int)))}
	return d.w.Put(ctx, snapshot.ManifestList, buf.Bytes())
}

// count adds a file to the summary. how is "added" or "removed".
func (d *draft) count(file iceberg.DataFile, how string) {
	files, rows := "data-files", "records"
	switch file.ContentType() {
	case iceberg.EntryContentPosDeletes:
		files, rows = "delete-files", "position-deletes"
	case iceberg.EntryContentEqDeletes:
		files, rows = "delete-files", "equality-deletes"
	}
	d.counts[how+"-"+files]++
	d.counts[how+"-"+rows] += file.Count()
	d.counts[how+"-files-size"] += file.FileSizeBytes()
}

func (d *draft) summary(c Change) *table.Summary {
	s := &table.Summary{Operation: table.OpAppend, Properties: iceberg.Properties{}}
	switch {
	case c.Compacted != nil:
		s.Operation = table.OpReplace
	case d.counts["removed-data-files"]+d.counts["added-delete-files"]+d.counts["removed-delete-files"] == 0:
	case d.counts["added-data-files"] == 0:
		s.Operation = table.OpDelete
	default:
		s.Operation = table.OpOverwrite
	}
	maps.Copy(s.Properties, c.Summary)
	parent := d.table.CurrentSnapshot()
	for what, less := range map[string]string{
		"data-files": "deleted", "records": "deleted", "files-size": "removed",
		"delete-files": "removed", "position-deletes": "removed", "equality-deletes": "removed",
	} {
		added, removed := d.counts["added-"+what], d.counts["removed-"+what]
		if added > 0 {
			s.Properties["added-"+what] = strconv.FormatInt(added, 10)
		}
		if removed > 0 {
			s.Properties[less+"-"+what] = strconv.FormatInt(removed, 10)
		}
		if before, known := Count(parent, "total-"+what); known || parent == nil {
			s.Properties["total-"+what] = strconv.FormatInt(before+added-removed, 10)
		}
	}
	return s
}

// Count returns a number from a snapshot's summary.
func Count(snapshot *table.Snapshot, key string) (n int64, known bool) {
	if snapshot == nil || snapshot.Summary == nil {
		return 0, false
	}
	n, err := strconv.ParseInt(snapshot.Summary.Properties[key], 10, 64)
	return n, err == nil
}
