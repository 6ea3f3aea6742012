package parquet

import (
	"fmt"

	"github.com/weir-ingest/weir/record"
)

// valueBytes is what a record.Value counts towards the limit on a record's size.
const valueBytes = 24

// assembler puts rows together from their columns. It is the inverse of field.shred.
type assembler struct {
	arena       record.Arena
	stack       []record.Value // the items of the nested values that are open
	size, limit int
	unfit       error // the first value of the row that its type does not hold
}

// next returns a row, which is valid until the next call.
func (a *assembler) next(root *node, limit int) ([]record.Value, error) {
	a.arena.Reset()
	a.stack, a.size, a.limit, a.unfit = a.stack[:0], 0, limit, nil
	err := a.pushAll(root.children, 0)
	return a.stack, err
}

func (a *assembler) pushAll(nodes []*node, rep int16) error {
	for _, n := range nodes {
		if err := a.push(n, rep); err != nil {
			return err
		}
		if a.size += valueBytes; a.size > a.limit {
			return fmt.Errorf("the row is larger than the limit of %d bytes on a record's size", a.limit)
		}
	}
	return nil
}

// push adds to the stack a value that begins at the repetition level rep.
func (a *assembler) push(n *node, rep int16) error {
	first := n.leaves[0]
	if !first.more() {
		return first.damage()
	}
	def := first.defs[first.at]
	switch {
	case def == n.def-1 && n.typ.Nullable:
		a.stack = append(a.stack, record.Value{})
		return n.pass(def, rep)
	case n.children == nil:
		return a.pushLeaf(first, rep)
	}

	start := len(a.stack)
	var err error
	switch {
	case n.typ.Kind == record.Struct:
		if err = a.pushAll(n.children, rep); len(n.typ.Fields) == 0 {
			a.stack = a.stack[:start]
		}
	case def == n.def:
		err = n.pass(def, rep)
	default:
		err = a.pushAll(n.children, rep)
		for err == nil && first.more() && first.reps[first.at] == n.rep {
			err = a.pushAll(n.children, n.rep)
		}
		if err == nil && first.err != nil {
			err = first.damage()
		}
	}
	items := a.arena.Values(len(a.stack) - start)
	copy(items, a.stack[start:])
	v := record.StructValue(items...)
	switch n.typ.Kind {
	case record.List:
		v = record.ListValue(items...)
	case record.Map:
		v = record.MapValue(items...)
	}
	a.stack = append(a.stack[:start], v)
	return err
}

func (a *assembler) pushLeaf(c *cursor, rep int16) error {
	if !c.take(c.def, rep) {
		return c.damage()
	}
	v := c.values[c.used]
	c.used++
	a.size += len(v.Bytes())
	if a.unfit == nil && !c.typ.Holds(v) {
		a.unfit = &record.FieldError{Field: c.name(), Err: fmt.Errorf("the file stores the %v %.80s, which is not a valid %v", v.Kind(), v.String(), c.typ.Kind)}
	}
	if c.rep > 0 {
		// The row may go on in the next page, which takes this one's memory.
		v = a.arena.CloneValues(c.values[c.used-1 : c.used])[0]
	}
	a.stack = append(a.stack, v)
	return nil
}

// pass takes from each column the one entry that says that n is NULL or empty.
func (n *node) pass(def, rep int16) error {
	for _, c := range n.leaves {
		if !c.take(def, rep) {
			return c.damage()
		}
	}
	return nil
}
