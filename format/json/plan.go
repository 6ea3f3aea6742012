package json

import (
	"slices"

	"github.com/weir-ingest/weir/record"
)

// node is a type, compiled for binding. It learns the order of keys as it is used,
// and so belongs to one reader.
type node struct {
	record.Type
	declared bool

	elem *node // of a list or map

	members  []member // of a struct
	index    map[string]int
	required []int
	first    lead   // what came first last time
	visit    uint64 // counts the objects that were read
}

type member struct {
	node
	name string
	next lead   // what followed last time
	seen uint64 // the last visit to the struct that had this member
}

func compileSchema(s, declared *record.Schema) *node {
	d := declared.Type()
	root := compile(s.Type(), &d)
	return &root
}

// compile takes the declared type that stands in t's place, or nil.
func compile(t record.Type, declared *record.Type) node {
	n := node{Type: t, declared: declared != nil}
	switch t.Kind {
	case record.List, record.Map:
		elem := compile(*t.Elem, declaredElem(declared))
		n.elem = &elem
	case record.Struct:
		n.members, n.index = make([]member, len(t.Fields)), make(map[string]int, len(t.Fields))
		for i, f := range t.Fields {
			n.members[i] = member{node: compile(f.Type, declaredMember(declared, f.Name, i)), name: f.Name}
			n.index[f.Name] = i
			if !f.Holds(record.Value{}) {
				n.required = append(n.required, i)
			}
		}
	}
	return n
}

func declaredElem(declared *record.Type) *record.Type {
	if declared == nil {
		return nil
	}
	return declared.Elem
}

func declaredMember(declared *record.Type, name string, likely int) *record.Type {
	if declared == nil {
		return nil
	}
	if i := fieldIndex(declared.Fields, name, likely); i >= 0 {
		return &declared.Fields[i].Type
	}
	return nil
}

func fieldIndex(fields []record.Field, name string, likely int) int {
	if likely < len(fields) && fields[likely].Name == name {
		return likely
	}
	return slices.IndexFunc(fields, func(f record.Field) bool { return f.Name == name })
}

// columnName returns the name of a key's column. A column cannot have an empty one.
func columnName(key []byte) []byte {
	if len(key) == 0 {
		return []byte("_")
	}
	return key
}
