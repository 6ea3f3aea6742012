package runtime

import "github.com/weir-ingest/weir/record"

// bySchema remembers what was bound to each schema of each dataset.
type bySchema[T any] struct {
	entries []schemaEntry[T]
	last    int
}

type schemaEntry[T any] struct {
	schema  *record.Schema
	dataset string
	value   T
}

func (c *bySchema[T]) get(schema *record.Schema, dataset string) (value T, ok bool) {
	if c.last < len(c.entries) {
		if e := &c.entries[c.last]; e.schema == schema && e.dataset == dataset {
			return e.value, true
		}
	}
	for i := range c.entries {
		if e := &c.entries[i]; e.dataset == dataset && e.schema.Equal(schema) {
			e.schema, c.last = schema, i
			return e.value, true
		}
	}
	return value, false
}

func (c *bySchema[T]) put(schema *record.Schema, dataset string, value T) {
	c.entries, c.last = append(c.entries, schemaEntry[T]{schema, dataset, value}), len(c.entries)
}
