package iceberg

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/weir-ingest/weir/connector/iceberg/internal/manifest"
	"github.com/weir-ingest/weir/connector/iceberg/internal/shape"
	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/storage"
)

// keysInMemory is how many changes are matched with the table in one pass.
const keysInMemory = 1 << 20

// changes are the spooled records of an upsert.
type changes struct {
	staging storage.FS
	batches []*batch
	table   design
}

func (c changes) count() (n int64) {
	for _, b := range c.batches {
		n += b.files[0].Records
	}
	return n
}

// each calls use with each change, in order and in the table's shape. A delete has
// only its key and version.
func (c changes) each(ctx context.Context, use func(n int64, rec record.Record) error) error {
	var arena record.Arena
	var n int64
	for _, b := range c.batches {
		mapping := shape.FromRecords(b.Shape.Schema.Type(), c.table.Schema.Type())
		for rec, err := range spool.Read(ctx, c.staging, b.files[0].File.Name) {
			if err != nil {
				return err
			}
			arena.Reset()
			var values []record.Value
			if rec.Change == record.Delete {
				values = arena.Values(c.table.Schema.Len())
				for i := range values {
					values[i], _ = mapping.Column(i, rec.Values, &arena) // the writer has checked those that matter
				}
			} else if values, err = mapping.Row(rec.Values, &arena); err != nil {
				return err
			}
			if err := use(n, rec.With(c.table.Schema, values)); err != nil {
				return err
			}
			n++
		}
	}
	return nil
}

// winner is the last change to a key.
type winner struct {
	n       int64
	version record.Value
	stale   bool // the table has a later version
}

// precedes reports whether two versions are known, and the first is the earlier.
func precedes(a, b record.Value) bool {
	order, ok := record.Compare(a, b)
	return ok && order < 0
}

// matcher finds the changes that count, and the table's rows that they supersede.
type matcher struct {
	*edit
	key     []shape.Leaf
	version shape.Leaf // the zero Leaf if there is none
	scratch []byte

	wins []bool
	rows doomed
}

// upsert applies changes by key.
func upsert(ctx context.Context, e *edit, c changes, mergeOnRead bool) error {
	m := &matcher{edit: e, wins: make([]bool, c.count()), rows: doomed{}}
	leaves := e.Leaves()
	leafOf := func(name string) shape.Leaf {
		id, _ := e.ID([]string{name})
		return leaves[int(id)]
	}
	for _, name := range c.batches[0].Key {
		m.key = append(m.key, leafOf(name))
	}
	m.version = leafOf(c.batches[0].VersionField)

	passes, seed := uint64(len(m.wins)/keysInMemory+1), maphash.MakeSeed()
	for pass := range passes {
		if err := m.match(ctx, c, func(key []byte) bool { return passes == 1 || maphash.Bytes(seed, key)%passes == pass }); err != nil {
			return err
		}
	}
	if mergeOnRead {
		if err := e.markDeleted(ctx, m.rows); err != nil {
			return err
		}
		clear(m.rows)
	}
	return e.write(ctx, func(add func(record.Record) error) error {
		if err := e.copyWithout(ctx, m.rows, add); err != nil {
			return err
		}
		return c.each(ctx, func(n int64, rec record.Record) error {
			if !m.wins[n] || rec.Change == record.Delete {
				return nil
			}
			return add(rec)
		})
	})
}

// keyOf returns a row's key, which is lent until the next call.
func (m *matcher) keyOf(row []record.Value) []byte {
	m.scratch = m.scratch[:0]
	for i := range m.key {
		m.scratch = shape.AppendKey(m.scratch, m.key[i].In(row))
	}
	return m.scratch
}

// match handles the keys that wanted chooses.
func (m *matcher) match(ctx context.Context, c changes, wanted func(key []byte) bool) error {
	files, err := m.remaining(ctx)
	if err != nil {
		return err
	}
	winners, values := map[string]winner{}, make([]shape.Set, len(m.key))
	err = c.each(ctx, func(n int64, rec record.Record) error {
		key := m.keyOf(rec.Values)
		if !wanted(key) {
			return nil
		}
		version := m.version.In(rec.Values)
		last, seen := winners[string(key)]
		if !precedes(version, last.version) {
			winners[string(key)] = winner{n: n, version: shape.Keep(version)}
		}
		for i := 0; i < len(m.key) && !seen && len(files) > 0; i++ {
			values[i] = append(values[i], shape.Keep(m.key[i].In(rec.Values)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, set := range values {
		set.Sort()
	}
	for _, entry := range files {
		if m.mayHold(entry, values) {
			if err := m.scan(ctx, entry, winners); err != nil {
				return err
			}
		}
	}
	for _, w := range winners {
		m.wins[w.n] = !w.stale
	}
	return nil
}

// mayHold reports whether a file's bounds admit a changed value in each column of the key.
func (m *matcher) mayHold(entry *manifest.Entry, values []shape.Set) bool {
	lower, upper := entry.LowerBoundValues(), entry.UpperBoundValues()
	for i, leaf := range m.key {
		float := leaf.Type.Kind == record.Float32 || leaf.Type.Kind == record.Float64 // NaN is outside all bounds
		if !float && !values[i].Within(shape.ParseBinary(leaf.Type, lower[leaf.ID]), shape.ParseBinary(leaf.Type, upper[leaf.ID])) {
			return false
		}
	}
	return true
}

func (m *matcher) scan(ctx context.Context, entry *manifest.Entry, winners map[string]winner) error {
	file, err := m.files.Open(entry)
	if err != nil {
		return err
	}
	return m.reader.ReadSome(ctx, file, append(slices.Clip(m.key), m.version), func(rec record.Record) error {
		key := m.keyOf(rec.Values)
		if w, changed := winners[string(key)]; changed && precedes(w.version, m.version.In(rec.Values)) {
			w.stale = true
			winners[string(key)] = w
		} else if changed {
			m.rows[entry] = append(m.rows[entry], rec.Origin.Position-1)
		}
		return nil
	})
}
