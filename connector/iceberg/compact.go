package iceberg

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/datafile"
	"github.com/weir-ingest/weir/connector/iceberg/internal/manifest"
	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/internal/partition"
	"github.com/weir-ingest/weir/record"
)

const defaultFileBytes = 512 << 20

// CompactConfig configures Compact. The zero value is ready.
type CompactConfig struct {
	Parquet parquet.Encoder
	// FileBytes is the size to aim at: 512 MiB if zero. A file of three quarters of it is left alone.
	FileBytes int64
	// Lazy leaves out a file that is larger than all smaller ones together, unless a tenth
	// of its rows are deleted. So frequent compactions rewrite a row only a few times.
	Lazy bool
}

// Compact rewrites each partition's small files, and those with deletes, into few large
// ones. The rows stay the same, and jobs may go on writing. It deletes no file.
func (l *Lake) Compact(ctx context.Context, table string, config CompactConfig) (done Tidied, err error) {
	config.FileBytes = cmp.Or(config.FileBytes, defaultFileBytes)
	err = l.tend(ctx, catalog.Name(table), func(t *catalog.Table, tag warehouse.Tag) error {
		outrun, err := l.compact(ctx, t, tag, config, &done)
		if err != nil || !outrun {
			return err
		}
		l.commits.Lock()
		defer l.commits.Unlock()
		if t, err = l.load(ctx, t.Name); err == nil {
			_, err = l.compact(ctx, t, tag, config, &done)
		}
		return err
	})
	return done, err
}

// rewrite is some files of one partition, and those that are to take their place.
type rewrite struct {
	from    []*manifest.Entry
	to      []iceberg.DataFile
	written []string
}

// compact reports whether other commits made some of its work useless.
func (l *Lake) compact(ctx context.Context, t *catalog.Table, tag warehouse.Tag, config CompactConfig, done *Tidied) (outrun bool, err error) {
	e, err := l.newEdit(t, tag, datafile.Config{Encoder: config.Parquet, Files: partition.Config{FileBytes: config.FileBytes}})
	if err != nil {
		return false, err
	}
	if _, err := e.remaining(ctx); err != nil {
		return false, err
	}
	rewrites := config.choose(e.files)
	if len(rewrites) == 0 && len(e.files.Dead(nil)) == 0 {
		return false, nil
	}
	for i := range rewrites {
		r, rows := &rewrites[i], doomed{}
		for _, file := range r.from {
			rows[file] = nil
		}
		added, written := len(e.change.Add), len(e.written)
		if err := e.write(ctx, func(add func(record.Record) error) error { return e.copyWithout(ctx, rows, add) }); err != nil {
			e.discard(ctx)
			return false, err
		}
		r.to, r.written = e.change.Add[added:], e.written[written:]
	}
	var sum Tidied
	unsure := false
	err = untilWon(ctx, func() error {
		now, err := l.load(ctx, t.Name)
		if err != nil {
			return err
		}
		next := &edit{lake: l, table: now, tag: tag, change: manifest.Change{Compacted: t.CurrentSnapshot(), Remove: map[string]bool{}}}
		if _, err := next.remaining(ctx); err != nil {
			return err
		}
		current := map[string]*manifest.Entry{}
		for _, file := range next.files.Data {
			current[file.FilePath()] = file
		}
		rewrites = slices.DeleteFunc(rewrites, func(r rewrite) bool {
			stale := r.isStale(e.files, next.files, current)
			if outrun = outrun || stale; stale && !unsure { // else it may be our own commit that came between
				_ = l.w.Delete(ctx, r.written...) // else they are orphans
			}
			return stale
		})
		for _, r := range rewrites {
			next.change.Add = append(next.change.Add, r.to...)
			for _, file := range r.from {
				next.remove(file)
			}
		}
		sum = Tidied{Removed: len(next.change.Remove) + len(next.files.Dead(next.change.Remove)), Added: len(next.change.Add)}
		if sum.Removed == 0 {
			return nil
		}
		err = next.commit(ctx)
		unsure = unsure || !errors.Is(err, catalog.ErrLost)
		return err
	})
	if err == nil {
		done.Removed, done.Added = done.Removed+sum.Removed, done.Added+sum.Added
	}
	return outrun, err
}

// isStale reports whether a file that was read has since been removed, or has lost rows by position.
func (r rewrite) isStale(then, now *manifest.Files, current map[string]*manifest.Entry) bool {
	return slices.ContainsFunc(r.from, func(file *manifest.Entry) bool {
		if current[file.FilePath()] == nil {
			return true
		}
		known := then.DeletesOf(file)
		return slices.ContainsFunc(now.DeletesOf(current[file.FilePath()]), func(d *manifest.Entry) bool {
			return d.ContentType() == iceberg.EntryContentPosDeletes &&
				!slices.ContainsFunc(known, func(k *manifest.Entry) bool { return k.FilePath() == d.FilePath() })
		})
	})
}

// choose returns the files that are worth rewriting, by partition.
func (c CompactConfig) choose(files *manifest.Files) (rewrites []rewrite) {
	groups := map[manifest.Group][]*manifest.Entry{}
	for _, file := range files.Data {
		groups[file.Group] = append(groups[file.Group], file)
	}
	for _, group := range groups {
		var small, worn []*manifest.Entry
		var smallBytes int64
		slices.SortFunc(group, func(a, b *manifest.Entry) int { return cmp.Compare(a.FileSizeBytes(), b.FileSizeBytes()) })
		merged := 0 // how many of small are worth it
		for _, file := range group {
			var deleted int64
			for _, d := range files.DeletesOf(file) {
				deleted += d.Count()
			}
			switch size := file.FileSizeBytes(); {
			case deleted > 0 && (!c.Lazy || deleted*10 >= file.Count()):
				worn = append(worn, file)
			case size < c.FileBytes/4*3:
				const alwaysCheap = 1 << 20
				if small = append(small, file); !c.Lazy || size <= max(smallBytes, alwaysCheap) {
					merged = len(small)
				}
				smallBytes += size
			}
		}
		if chosen := append(worn, small[:merged]...); len(chosen) > 1 || len(worn) > 0 {
			rewrites = append(rewrites, rewrite{from: chosen})
		}
	}
	return rewrites
}
