package iceberg

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/layout"
	"github.com/weir-ingest/weir/connector/iceberg/internal/shape"
	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
	"github.com/weir-ingest/weir/record"
)

// design is what a table has, or would have once it can take some rows. Writers
// stage for a design without changing the table, since they may never be published.
type design struct {
	schema *iceberg.Schema
	spec   iceberg.PartitionSpec
	shape.Shape
}

func designOf(t *catalog.Table) (d design, err error) {
	d.schema, d.spec = t.CurrentSchema(), t.PartitionSpec()
	d.Shape, err = shape.Of(d.schema)
	return d, err
}

// renamed returns the table's schema after the configured renames, or an empty one.
func (s *Sink) renamed(t *catalog.Table) (*iceberg.Schema, error) {
	if t == nil {
		return iceberg.NewSchema(0), nil
	}
	return shape.Rename(t.CurrentSchema(), s.config.Rename)
}

// named returns the type of records under the table's names.
func (s *Sink) named(t *catalog.Table, rows *record.Schema) (record.Type, error) {
	schema, err := s.renamed(t)
	if err != nil {
		return record.Type{}, err
	}
	now, err := shape.Of(schema)
	return now.ByName(rows.Type(), s.config.Rename), err
}

// designFor returns the design that holds rows, which have the table's names. t is nil
// for a new table, which then has the key.
func (s *Sink) designFor(t *catalog.Table, rows record.Type, key []string) (d design, err error) {
	if t == nil {
		if d.schema, err = shape.Create(rows, key); err == nil {
			d.spec, err = layout.Spec(s.terms, d.schema, nil, 0)
		}
	} else if d.schema, err = s.renamed(t); err == nil {
		d.spec = t.PartitionSpec()
		if d.schema, err = shape.Evolve(d.schema, t.LastColumnID(), rows); err == nil && s.terms != nil {
			lastField := 0
			if id := t.LastPartitionSpecID(); id != nil {
				lastField = *id
			}
			d.spec, err = layout.Spec(s.terms, d.schema, t.PartitionSpecs(), lastField)
		}
	}
	if err == nil {
		d.Shape, err = shape.Of(d.schema)
	}
	return d, err
}

// fit returns the design that holds all of a share, or says why there is none.
func (s *Sink) fit(t *catalog.Table, sh *share) (design, error) {
	rows, key := record.Type{Kind: record.Struct}, []string(nil)
	for _, b := range sh.batches {
		rows, _ = record.Widen(rows, b.Held) // Covers names what does not merge
		key = b.Key
	}
	d, err := s.designFor(t, rows, key)
	for _, b := range sh.batches {
		if err == nil {
			err = d.Covers(b.Held)
		}
	}
	if err != nil {
		return d, fmt.Errorf("the table %s: %w", sh.table, err)
	}
	return d, nil
}

// alter makes the table, or gives it the design for a share, and names the sink as its writer.
func (s *Sink) alter(ctx context.Context, t *catalog.Table, sh *share, sink string, tag warehouse.Tag) (*catalog.Table, error) {
	d, err := s.fit(t, sh)
	if err != nil {
		return nil, err
	}
	if t == nil {
		properties := iceberg.Properties{
			table.MetadataDeleteAfterCommitEnabledKey: "true", table.MetadataPreviousVersionsMaxKey: "10", writerProperty + sink: "true",
		}
		maps.Copy(properties, s.config.Properties)
		return s.lake.catalog.Create(ctx, sh.table, catalog.Design{Schema: d.schema, Spec: d.spec, Location: s.lake.w.Location(home(sh.table)), Properties: properties}, tag)
	}
	const lastAdded = -1
	var updates []table.Update
	if !d.schema.Equals(t.CurrentSchema()) {
		id := slices.MaxFunc(t.Schemas(), func(a, b *iceberg.Schema) int { return a.ID - b.ID }).ID + 1
		schema := iceberg.NewSchemaWithIdentifiers(id, d.schema.IdentifierFieldIDs, d.schema.Fields()...)
		updates = append(updates, table.NewAddSchemaUpdate(schema), table.NewSetCurrentSchemaUpdate(lastAdded))
	}
	if t.PartitionSpecByID(d.spec.ID()) == nil {
		updates = append(updates, table.NewAddPartitionSpecUpdate(&d.spec, false), table.NewSetDefaultSpecUpdate(lastAdded))
	} else if d.spec.ID() != t.DefaultPartitionSpec() {
		updates = append(updates, table.NewSetDefaultSpecUpdate(d.spec.ID()))
	}
	if t.Properties()[writerProperty+sink] == "" {
		updates = append(updates, table.NewSetPropertiesUpdate(iceberg.Properties{writerProperty + sink: "true"}))
	}
	if len(updates) == 0 {
		return t, nil
	}
	return s.lake.catalog.Commit(ctx, t, updates, tag)
}
