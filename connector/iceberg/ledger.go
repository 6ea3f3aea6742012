package iceberg

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/storage"
)

const (
	ledgerVersion = 1
	// markerProperty, with a sink's name, holds the last commit that the table has from
	// it. It moves in the same step as the data, and outlives every snapshot.
	markerProperty = "weir.marker."
	// writerProperty, with a sink's name, is set before that sink reveals a file for
	// the table, so that Clean knows whose ledgers to read.
	writerProperty = "weir.writer."
)

// ledger joins the markers of a branch's tables into one, since no catalog commits
// to several at once. It moves first, and the tables follow.
type ledger struct {
	Version  int    `json:"version"`
	Commit   string `json:"commit"`
	Previous string `json:"previous,omitempty"`
	Count    int64  `json:"count"` // of all commits
	// Tables has each table's marker once the commit is published, and Before what it
	// was in those that the commit changes.
	Tables map[catalog.Name]string `json:"tables"`
	Before map[catalog.Name]string `json:"before"`
	Files  []string                `json:"files,omitempty"` // that the commit reveals

	stored string // the version that was loaded; empty in one that was just written
}

func ledgerName(sink string) string { return storage.Private + "/" + names.Folder(sink) + ".iceberg" }

func (l *Lake) loadLedger(ctx context.Context, sink string) (ledger, error) {
	data, version, err := l.w.Load(ctx, ledgerName(sink))
	found := ledger{Version: ledgerVersion, Tables: map[catalog.Name]string{}, stored: version}
	if err == nil && version != "" && (json.Unmarshal(data, &found) != nil || found.Version != ledgerVersion) {
		err = fmt.Errorf("%v/%s is damaged, or was written by a later Weir", l.w, ledgerName(sink))
	}
	return found, err
}

// loadLedger also lists a table of a fixed name, whose marker may be all that is left.
func (s *Sink) loadLedger(ctx context.Context, sink string) (ledger, error) {
	l, err := s.lake.loadLedger(ctx, sink)
	if name := s.tableOf(""); err == nil && s.hasOneTable() {
		marker, listed := l.Tables[name]
		if !listed {
			marker = l.Commit // none, unless the job wrote to another table before
		}
		l.Tables = map[catalog.Name]string{name: marker}
	}
	return l, err
}

func markerOf(t *catalog.Table, sink string) string {
	if t == nil {
		return ""
	}
	return t.Properties()[markerProperty+sink]
}

// markers returns what each of the ledger's tables really has.
func (s *Sink) markers(ctx context.Context, l ledger, sink string) (map[catalog.Name]string, error) {
	found := map[catalog.Name]string{}
	for name := range l.Tables {
		t, err := s.lake.find(ctx, name)
		if err != nil {
			return nil, err
		}
		found[name] = markerOf(t, sink)
	}
	return found, nil
}

// marker is the commit that the tables have. If they have none as a whole, because one
// was dropped or restored, it is a text that says so and is no commit's id.
func (l ledger) marker(found map[catalog.Name]string) string {
	before := maps.Clone(l.Tables)
	maps.Copy(before, l.Before)
	marker := l.Commit
	if !maps.Equal(found, l.Tables) && maps.Equal(found, before) {
		return l.Previous
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if found[name] != l.Tables[name] {
			marker += fmt.Sprintf(" (the table %s has %q)", name, found[name])
		}
	}
	return marker
}

// Marker implements publisher.Marked.
func (s *Sink) Marker(ctx context.Context, sink string) (string, error) {
	l, err := s.loadLedger(ctx, sink)
	if err != nil {
		return "", err
	}
	found, err := s.markers(ctx, l, sink)
	return l.marker(found), err
}

// open moves the ledger to the commit, unless it is there.
func (s *Sink) open(ctx context.Context, commit publisher.Commit, shares []*share) (ledger, error) {
	l, err := s.loadLedger(ctx, commit.Sink)
	if err != nil || l.Commit == commit.ID {
		return l, err
	}
	found, err := s.markers(ctx, l, commit.Sink)
	if err != nil {
		return l, err
	}
	if _, err := commit.Check(l.marker(found)); err != nil {
		if now, loadErr := s.loadLedger(ctx, commit.Sink); loadErr == nil && now.Commit == commit.ID {
			return now, nil // another process is publishing it too
		}
		return l, err
	}
	next := ledger{Version: ledgerVersion, Commit: commit.ID, Previous: commit.Previous, Count: l.Count + 1, Tables: found, Before: map[catalog.Name]string{}}
	for _, sh := range shares {
		t, err := s.lake.find(ctx, sh.table)
		if err != nil {
			return l, err
		}
		if t == nil && len(sh.batches) == 0 {
			continue // there is nothing to empty, and no schema to make a table of
		}
		next.Before[sh.table], next.Tables[sh.table] = markerOf(t, commit.Sink), commit.ID
		for _, file := range sh.stagedFiles() {
			next.Files = append(next.Files, file.Name)
		}
	}
	data, err := json.Marshal(next)
	if err != nil {
		return l, err
	}
	_, err = s.lake.w.Swap(ctx, ledgerName(commit.Sink), l.stored, data)
	return next, err
}
