package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/datafile"
	"github.com/weir-ingest/weir/connector/iceberg/internal/layout"
	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/storage"
)

// share is one table's part of a commit.
type share struct {
	table    catalog.Name
	datasets []string
	batches  []*batch
	replace  bool
}

func (sh *share) isUpsert() bool { return len(sh.batches) > 0 && sh.batches[0].Key != nil }

// stagedFiles lists the data files that are to be revealed.
func (sh *share) stagedFiles() (files []storage.Staged) {
	for _, b := range sh.batches {
		for _, file := range b.files {
			if b.Key == nil {
				files = append(files, file.File)
			}
		}
	}
	return files
}

// shares splits a commit by table.
func (s *Sink) shares(commit publisher.Commit) (shares []*share, err error) {
	of := func(name catalog.Name, dataset string) *share {
		i := slices.IndexFunc(shares, func(sh *share) bool { return sh.table == name })
		if i < 0 {
			i, shares = len(shares), append(shares, &share{table: name})
		}
		if !slices.Contains(shares[i].datasets, dataset) {
			shares[i].datasets = append(shares[i].datasets, dataset)
		}
		return shares[i]
	}
	var current *batch
	for _, staged := range commit.Staged {
		var n note
		file := stagedFile{Staged: staged}
		if err = json.Unmarshal(staged.Extra, &n); err == nil && n.Stats != nil {
			err = json.Unmarshal(n.Stats, &file.stats)
		}
		if err != nil || n.Version != noteVersion || n.Batch == nil && current == nil {
			return nil, fmt.Errorf("%s was staged for another sink, or by a later Weir", staged.File.Name)
		}
		if n.Batch != nil {
			current = n.Batch
			sh := of(current.Table, staged.Dataset)
			sh.batches = append(sh.batches, current)
		}
		current.files = append(current.files, file)
	}
	for _, dataset := range commit.Replace {
		of(s.tableOf(dataset), dataset).replace = true
	}
	return shares, nil
}

// Prepare implements publisher.Preparer: it refuses rows that a table cannot come to hold.
func (s *Sink) Prepare(ctx context.Context, commit *publisher.Commit) error {
	shares, err := s.shares(*commit)
	if err != nil {
		return err
	}
	for _, sh := range shares {
		if len(sh.datasets) > 1 && (sh.replace || !s.hasOneTable() || s.config.Mode != Append) {
			return fmt.Errorf("the datasets %q would share the table %s; give each its own, as with iceberg.table=lake.%s", sh.datasets, sh.table, datasetPlaceholder)
		}
		if slices.ContainsFunc(sh.batches, func(b *batch) bool { return !slices.Equal(b.Key, sh.batches[0].Key) }) {
			return fmt.Errorf("the key of the table %s changed within one commit; set extract.primary.key.fields", sh.table)
		}
		t, err := s.lake.find(ctx, sh.table)
		if err == nil && len(sh.batches) > 0 {
			_, err = s.fit(t, sh)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Publish implements publisher.DataPublisher.
func (s *Sink) Publish(ctx context.Context, commit publisher.Commit) error {
	shares, err := s.shares(commit)
	if err != nil {
		return err
	}
	l, err := s.open(ctx, commit, shares)
	if errors.Is(err, storage.ErrConflict) {
		l, err = s.open(ctx, commit, shares)
	}
	if err != nil {
		return err
	}
	for _, sh := range shares {
		before, changed := l.Before[sh.table]
		if !changed {
			continue
		}
		if resumed := l.stored != ""; resumed { // an earlier try may have left files staged
			if err := s.lake.w.Sweep(ctx, warehouse.NewTag(commit.Sink, string(sh.table))); err != nil {
				return err
			}
		}
		one := commit
		one.Previous = before
		// The marker is looked for before each try, since an answer may be wrong or lost.
		if err := untilWon(ctx, func() error { return s.publish(ctx, one, sh) }); err != nil {
			return fmt.Errorf("the table %s: %w", sh.table, err)
		}
	}
	s.keepUp(ctx, l)
	return nil
}

// publish tries once to give a table its share. commit.Previous is the table's own.
func (s *Sink) publish(ctx context.Context, commit publisher.Commit, sh *share) error {
	s.lake.commits.RLock()
	defer s.lake.commits.RUnlock()
	t, err := s.lake.find(ctx, sh.table)
	if err != nil {
		return err
	}
	tag := warehouse.NewTag(commit.Sink, string(sh.table))
	if done, err := commit.Check(markerOf(t, commit.Sink)); done || err != nil {
		return err
	}
	if len(sh.batches) > 0 {
		if t, err = s.alter(ctx, t, sh, commit.Sink, tag); err != nil {
			return err
		}
		if done, err := commit.Check(markerOf(t, commit.Sink)); done || err != nil {
			return err
		}
	} else if t == nil {
		return fmt.Errorf("it is to be emptied, and is gone: %w", publisher.ErrMarker)
	}
	e, err := s.lake.newEdit(t, tag, s.filesConfig())
	if err != nil {
		return err
	}
	e.change.Summary = map[string]string{"weir.sink": commit.Sink, "weir.commit": commit.ID}
	if err = s.apply(ctx, e, commit, sh); err == nil {
		err = e.commit(ctx, table.NewSetPropertiesUpdate(iceberg.Properties{markerProperty + commit.Sink: commit.ID}))
	} else {
		e.discard(ctx)
	}
	if errors.Is(err, fs.ErrNotExist) { // as when what was read has expired since
		if now, _ := s.lake.find(ctx, sh.table); now != nil && now.File != t.File {
			return fmt.Errorf("%w: %w", catalog.ErrConflict, err)
		}
	}
	if err == nil {
		_ = s.lake.w.Delete(ctx, e.recoded...) // else they are orphans
	}
	return err
}

// apply turns a share into an edit.
func (s *Sink) apply(ctx context.Context, e *edit, commit publisher.Commit, sh *share) error {
	replace := sh.replace || s.config.Mode == Overwrite
	if replace {
		if err := e.removeAll(ctx); err != nil {
			return err
		}
	}
	if sh.isUpsert() {
		return upsert(ctx, e, changes{commit.Staging, sh.batches, e.design}, s.config.MergeOnRead)
	}
	if err := s.lake.w.Show(ctx, sh.stagedFiles()...); err != nil {
		return err
	}
	for _, b := range sh.batches {
		if err := e.addBatch(ctx, b); err != nil {
			return err
		}
	}
	if s.config.Mode == OverwritePartitions && !replace {
		return e.removePartitions(ctx)
	}
	return nil
}

// addBatch adds staged files. If another commit has given their columns other ids
// or types meanwhile, or the table other partitions, their rows are written again.
func (e *edit) addBatch(ctx context.Context, b *batch) error {
	if e.Reads(b.Shape) && slices.Equal(b.Terms, layout.TermsOf(e.spec, e.schema)) {
		for _, file := range b.files {
			if err := e.add(file); err != nil {
				return err
			}
		}
		return nil
	}
	return e.write(ctx, func(add func(record.Record) error) error {
		for _, file := range b.files {
			location := e.lake.w.Location(file.File.Name)
			if err := e.reader.Read(ctx, datafile.File{Location: location, ByName: true}, add); err != nil {
				return err
			}
			e.recoded = append(e.recoded, location)
		}
		return nil
	})
}
