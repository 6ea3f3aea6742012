package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/record"
)

// design matches the records of one schema with a table.
type design struct {
	store   store
	table   tableName
	schema  *record.Schema
	key     []string // without one, records are appended
	version string
	upsert  bool // if there is no key, take the table's

	// The rest is set by draft.
	layout    layout
	slots     []slot        // for each field, as they are after the changes
	types     []record.Type // for each field, what its values are cast to
	keyAt     []int
	versionAt int      // or -1
	primary   []string // the table's key, in an upsert
	partial   bool     // the records can change rows, but lack a column that a new row needs
}

// build makes or changes the table so that it takes the records.
func (d *design) build(ctx context.Context, c *sql.Conn) error {
	changes, err := d.draft(ctx, c)
	if lock := d.store.grammar().lockTables; err == nil && len(changes) > 0 && lock != nil {
		if err := execute(ctx, c, lock...); err != nil {
			return err
		}
		changes, err = d.draft(ctx, c)
	}
	if err != nil {
		return err
	}
	return execute(ctx, c, changes...)
}

// draft looks at the table, and returns the statements that it needs.
func (d *design) draft(ctx context.Context, c *sql.Conn) (changes []string, err error) {
	if err := d.checkName(d.table.Name); err != nil {
		return nil, err
	}
	if d.layout, err = d.store.layout(ctx, c, d.table); err != nil || d.schema == nil {
		return nil, err
	}
	if err := d.findKey(ctx, c); err != nil {
		return nil, err
	}
	d.slots, d.types = nil, nil
	var added []string
	for i, f := range d.schema.Fields() {
		s, change, err := d.place(ctx, c, i)
		if err != nil {
			return nil, record.InField(f.Name, err)
		}
		if s.name == "" {
			s.name, added = f.Name, append(added, d.store.quote(f.Name)+" "+s.native)
		}
		s.notNull = s.notNull || slices.Contains(d.keyAt, i)
		changes, d.slots, d.types = append(changes, change...), append(d.slots, s), append(d.types, s.typeFor(f.Type))
	}
	if err := d.checkSlots(); err != nil {
		return nil, err
	}
	table := d.table.in(d.store)
	if len(d.layout.slots) == 0 {
		if len(d.keyAt) > 0 {
			added = append(added, "PRIMARY KEY ("+joinEach(d.store, d.names(d.keyAt), "%s", ", ")+")")
		}
		return d.store.create(ctx, c, table, strings.Join(added, ", "))
	}
	for _, definition := range added {
		changes = append(changes, "ALTER TABLE "+table+" ADD COLUMN "+definition)
	}
	return changes, nil
}

func (d *design) checkName(name string) error {
	if most := d.store.grammar().maxNameBytes; most > 0 && len(name) > most {
		return fmt.Errorf("the name is longer than the %d bytes that the database keeps; rename it", most)
	}
	return nil
}

func (d *design) findKey(ctx context.Context, c *sql.Conn) (err error) {
	if d.keyAt, d.versionAt = nil, -1; !d.upsert && len(d.key) == 0 {
		return nil
	}
	if d.primary, err = d.store.primaryKey(ctx, c, d.table); err != nil {
		return err
	}
	if len(d.key) == 0 {
		if d.key = d.primary; len(d.key) == 0 {
			return errors.New("an upsert needs a key, and there is no primary key; set extract.primary.key.fields")
		}
	}
	for _, name := range d.key {
		i, err := d.schema.Find(name)
		if err != nil {
			return fmt.Errorf("extract.primary.key.fields: %w", err)
		}
		d.keyAt = append(d.keyAt, i)
	}
	if d.version != "" {
		if d.versionAt, err = d.schema.Find(d.version); err != nil {
			return fmt.Errorf("jdbc.publisher.version.field: %w", err)
		}
	}
	return nil
}

// names returns the table's names for some of the fields.
func (d *design) names(fields []int) []string {
	names := make([]string, len(fields))
	for n, i := range fields {
		names[n] = d.slots[i].name
	}
	return names
}

// place returns the slot for field i, which has no name if it is to be added, and
// the statements that widen it.
func (d *design) place(ctx context.Context, c *sql.Conn, i int) (slot, []string, error) {
	f, keyColumns := d.schema.Fields()[i], 0
	if slices.Contains(d.keyAt, i) {
		keyColumns = len(d.keyAt)
	}
	at := slices.IndexFunc(d.layout.slots, func(s slot) bool { return s.name == f.Name })
	if at < 0 {
		at = slices.IndexFunc(d.layout.slots, func(s slot) bool {
			return strings.EqualFold(s.name, f.Name) && (!d.store.grammar().caseMatters || !d.layout.owned && d.schema.Index(s.name) < 0)
		})
	}
	if at < 0 {
		return d.store.slot(d.store.nativeType(f.Type, keyColumns)), nil, d.checkName(f.Name)
	}
	old := d.layout.slots[at]
	if !d.layout.owned {
		return old, nil, nil
	}
	wider, ok, err := d.widen(ctx, c, old, f.Type)
	if !ok || err != nil {
		return old, nil, err
	}
	s := d.store.slot(d.store.nativeType(wider, keyColumns))
	s.name, s.notNull, s.hasDefault = old.name, old.notNull, old.hasDefault
	return s, d.store.retype(d.table.in(d.store), d.store.quote(old.name), old, s), nil
}

// widen returns the type that a column should change to, if there is one that
// keeps its values and holds those of t.
func (d *design) widen(ctx context.Context, c *sql.Conn, s slot, t record.Type) (record.Type, bool, error) {
	same := func(u record.Type) bool {
		native := d.store.nativeType(u, 0)
		return strings.EqualFold(native, s.native) || native == d.store.nativeType(s.typ, 0)
	}
	if t.Kind == record.Null || s.unchecked || same(t) {
		return t, false, nil
	}
	none := func(condition string) (bool, error) {
		rows, err := listOf[int](ctx, c, "SELECT 1 FROM "+d.table.in(d.store)+" WHERE "+d.store.quote(s.name)+condition+" LIMIT 1")
		return len(rows) == 0, err
	}
	old := s.typ
	if old.Kind == record.Int64 && (t.Kind == record.Float32 || t.Kind == record.Float64) {
		var err error
		if old.Small, err = none(fmt.Sprintf(" NOT BETWEEN %d AND %d", -1<<53, 1<<53)); err != nil {
			return t, false, err
		}
	}
	if wider, ok := record.Widen(old, t); ok {
		return wider, !same(wider), nil
	}
	empty, err := none(" IS NOT NULL")
	return t, empty, err
}

func (d *design) checkSlots() error {
	fields, seen := d.schema.Fields(), map[string]string{}
	fold := strings.ToLower
	if d.store.grammar().caseMatters {
		fold = func(name string) string { return name }
	}
	for i, s := range d.slots {
		if other, ok := seen[fold(s.name)]; ok {
			return fmt.Errorf("the columns %q and %q would be one in the table; rename one of them", other, fields[i].Name)
		}
		seen[fold(s.name)] = fields[i].Name
	}
	for _, s := range d.layout.slots {
		if _, ok := seen[fold(s.name)]; !ok && s.notNull && !s.hasDefault {
			if d.partial = true; len(d.keyAt) == 0 {
				return record.InField(s.name, errors.New("it needs a value, and the records lack it; add it to them, or give it a default"))
			}
		}
	}
	return nil
}

// fit fills values with the record as the table will hold it.
func (d *design) fit(rec record.Record, values []record.Value) error {
	if rec.Change == record.Delete && len(d.keyAt) == 0 {
		return errors.New("a table that is appended to cannot take a delete; set jdbc.publisher.write.mode=upsert")
	}
	fields, size := d.schema.Fields(), 0
	for i, v := range rec.Values {
		if rec.Change == record.Delete && !slices.Contains(d.keyAt, i) && (i != d.versionAt || v.IsNull()) {
			values[i] = record.Value{}
			continue
		}
		var err error
		if values[i], err = d.slots[i].fit(v, &fields[i].Type, &d.types[i]); err != nil {
			return record.InField(fields[i].Name, err)
		}
		size += len(values[i].Bytes())
	}
	if most := d.layout.maxRowBytes; most > 0 && size > most {
		return fmt.Errorf("the row has %d bytes, and the database takes %d; in MySQL, raise max_allowed_packet", size, most)
	}
	size = 0
	for _, i := range d.keyAt {
		size += len(values[i].Bytes())
	}
	if most := d.store.grammar().maxKeyBytes; most > 0 && size > most {
		return fmt.Errorf("the key %q has %d bytes, and an index takes %d", d.key, size, most)
	}
	return nil
}
