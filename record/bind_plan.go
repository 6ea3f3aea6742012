package record

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// shape is how a Go type lies in memory, as far as binding cares.
type shape uint8

const (
	shapeBool shape = iota
	shapeInt
	shapeUint
	shapeFloat32
	shapeFloat64
	shapeString
	shapeBytes
	shapeUUID
	shapeTime
	shapeClock // a time.Duration since midnight
	shapeText
	shapePointer
	shapeSlice
	shapeMap
	shapeStruct
)

// node is the plan for one Go type at one place in a bound struct.
type node struct {
	shape     shape
	goType    reflect.Type
	size      uintptr
	leaf      Type   // what a Go value that has no parts is, before any decimal option
	decimal   *Type  // from the decimal option
	bit       uint64 // stands for this node in a set of those that need nanoseconds
	key, elem *node
	members   []member
	copies    copies // of a struct
}

type member struct {
	*node
	name   string
	offset uintptr
	depth  int // of embedding
	isKey  bool
}

// direct returns the kind of a node that needs no conversion and no check: a plain
// bool, string, int64 or float64. For any other it returns Null.
func (n *node) direct() Kind {
	if n.decimal == nil && (n.shape == shapeBool || n.shape == shapeString || n.shape == shapeFloat64 || n.shape == shapeInt && n.size == 8) {
		return n.leaf.Kind
	}
	return Null
}

// options are what a tag says. They reach through pointers, slices and maps.
type options struct {
	key     bool
	clock   string // "date", "local" or "time"
	decimal *Type
}

var errNotStruct = errors.New("it is not a struct with fields of its own")

type planner struct {
	open   []reflect.Type // the types being planned, outermost first
	clocks int
}

func (p *planner) plan(t reflect.Type, opt options) (*node, error) {
	n := &node{goType: t, size: t.Size()}
	if n.classify(opt) {
		if n.shape == shapeTime || n.shape == shapeClock {
			n.bit = 1 << min(p.clocks, 63)
			p.clocks++
		}
		return n, n.accept(opt)
	}
	if slices.Contains(p.open, t) {
		return nil, fmt.Errorf("%v contains itself, which no schema can; use json.RawMessage", t)
	}
	p.open = append(p.open, t)
	defer func() { p.open = p.open[:len(p.open)-1] }()

	var err error
	switch t.Kind() {
	case reflect.Struct:
		n.shape = shapeStruct
		if n.members, err = p.members(t); err == nil && len(n.members) == 0 {
			err = fmt.Errorf("%v has no exported fields", t)
		}
		for i, m := range n.members {
			n.copies.add(i, m.direct(), m.offset, i)
		}
		return n, cmp.Or(err, n.accept(opt))
	case reflect.Pointer:
		n.shape = shapePointer
	case reflect.Slice:
		n.shape = shapeSlice
	case reflect.Map:
		n.shape = shapeMap
		if n.key, err = p.plan(t.Key(), options{}); err != nil {
			return nil, err
		}
		if n.key.shape >= shapePointer {
			return nil, fmt.Errorf("%v cannot be the key of a map column", t.Key())
		}
	default:
		return nil, fmt.Errorf(`no column type holds %v; use a concrete type, a slice or json.RawMessage, or tag the field weir:"-"`, t)
	}
	n.elem, err = p.plan(t.Elem(), opt)
	return n, err
}

// classify fills in a node whose type has no parts, and reports whether it is one.
func (n *node) classify(opt options) bool {
	t, kind := n.goType, n.goType.Kind()
	is := func(s shape, k Kind) { n.shape, n.leaf.Kind = s, k }
	switch pointer := reflect.PointerTo(t); {
	case kind == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		if is(shapeTime, Timestamp); opt.clock == "date" {
			is(shapeTime, Date)
		}
		n.leaf.Zoned = opt.clock == ""
	case t == reflect.TypeFor[time.Duration]() && opt.clock == "time":
		is(shapeClock, Time)
	case t == reflect.TypeFor[json.RawMessage]():
		is(shapeBytes, JSON)
	case kind == reflect.Array && t.Len() == 16 && t.Elem().Kind() == reflect.Uint8:
		is(shapeUUID, UUID)
	case pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) && pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		is(shapeText, String)
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		is(shapeBytes, Bytes)
	case kind == reflect.Bool:
		is(shapeBool, Bool)
	case kind >= reflect.Int8 && kind <= reflect.Int32:
		is(shapeInt, Int32)
	case kind == reflect.Int || kind == reflect.Int64:
		is(shapeInt, Int64)
	case kind == reflect.Uint8 || kind == reflect.Uint16:
		is(shapeUint, Int32)
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		is(shapeUint, Int64)
	case kind == reflect.Float32:
		is(shapeFloat32, Float32)
	case kind == reflect.Float64:
		is(shapeFloat64, Float64)
	case kind == reflect.String:
		is(shapeString, String)
	}
	return n.leaf.Kind != Null
}

// accept takes the options, or refuses those that mean nothing for the node.
func (n *node) accept(opt options) error {
	if opt.clock != "" && n.shape != shapeClock && (n.shape != shapeTime || opt.clock == "time") {
		return fmt.Errorf(`the option %q is not for %v: "date" and "local" are for time.Time, and "time" is for time.Duration`, opt.clock, n.goType)
	}
	if n.decimal = opt.decimal; n.decimal != nil && !n.leaf.Kind.numeric() && n.leaf.Kind != String {
		return fmt.Errorf(`the option "decimal" is for strings, numbers and text marshalers, not for %v`, n.goType)
	}
	return nil
}

// members plans a struct's fields. As in Go, a field hides those of its name that
// are embedded more deeply.
func (p *planner) members(t reflect.Type) ([]member, error) {
	var all []member
	for f := range t.Fields() {
		ms, err := p.field(f)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		all = append(all, ms...)
	}
	return slices.DeleteFunc(slices.Clone(all), func(m member) bool {
		return slices.ContainsFunc(all, func(o member) bool { return o.name == m.name && o.depth < m.depth })
	}), nil
}

func (p *planner) field(f reflect.StructField) ([]member, error) {
	tag, tagged := f.Tag.Lookup("weir")
	jsonTag := f.Tag.Get("json")
	if tag == "-" || !tagged && jsonTag == "-" {
		return nil, nil
	}
	name, rest, _ := strings.Cut(tag, ",")
	if name == "" && jsonTag != "-" {
		name, _, _ = strings.Cut(jsonTag, ",")
	}
	isStruct := func(t reflect.Type) bool {
		return t.Kind() == reflect.Struct && !(&node{goType: t}).classify(options{})
	}
	switch embedded := f.Anonymous && name == "" && rest == ""; {
	case embedded && isStruct(f.Type):
		ms, err := p.members(f.Type)
		for i := range ms {
			ms[i].offset += f.Offset
			ms[i].depth++
		}
		return ms, err
	case embedded && f.Type.Kind() == reflect.Pointer && isStruct(f.Type.Elem()):
		return nil, errors.New("an embedded pointer has no columns while it is nil; embed the struct itself, or name the field in a tag")
	case !f.IsExported() && !f.Anonymous && tagged:
		return nil, errors.New("it has a weir tag but is not exported")
	case !f.IsExported() && (!f.Anonymous || embedded):
		return nil, nil
	}
	opt, err := parseOptions(rest)
	if err != nil {
		return nil, err
	}
	if opt.key && len(p.open) > 1 {
		return nil, errors.New("a member of a nested struct cannot be a key")
	}
	n, err := p.plan(f.Type, opt)
	if err != nil {
		return nil, err
	}
	return []member{{node: n, name: cmp.Or(name, f.Name), offset: f.Offset, isKey: opt.key}}, nil
}

func parseOptions(list string) (opt options, err error) {
	for word := range strings.SplitSeq(list, ",") {
		word = strings.TrimSpace(word)
		digits, isDecimal := strings.CutPrefix(word, "decimal=")
		switch {
		case word == "":
		case word == "key":
			opt.key = true
		case word == "date" || word == "local" || word == "time":
			if opt.clock != "" {
				return opt, fmt.Errorf("the options %q and %q exclude each other", opt.clock, word)
			}
			opt.clock = word
		case isDecimal:
			before, after, _ := strings.Cut(digits, ".")
			precision, errPrecision := strconv.Atoi(before)
			scale, errScale := strconv.Atoi(cmp.Or(after, "0"))
			if errPrecision != nil || errScale != nil {
				return opt, fmt.Errorf("%q is not decimal=PRECISION.SCALE, such as decimal=10.2", word)
			}
			opt.decimal = &Type{Kind: Decimal, Precision: precision, Scale: scale}
		default:
			return opt, fmt.Errorf("unknown option %q; use key, date, local, time or decimal=10.2", word)
		}
	}
	return opt, nil
}

// nullable reports whether the Go type has a nil.
func (n *node) nullable() bool {
	return n.shape == shapeBytes || n.shape >= shapePointer && n.shape != shapeStruct
}

// columnType returns the node's type, with Nanos for the nodes in that set.
func (n *node) columnType(nanos uint64) Type {
	t := n.leaf
	switch n.shape {
	case shapePointer:
		t = n.elem.columnType(nanos)
	case shapeSlice:
		t = Type{Kind: List, Elem: new(n.elem.columnType(nanos))}
	case shapeMap:
		t = Type{Kind: Map, Key: new(n.key.columnType(nanos)), Elem: new(n.elem.columnType(nanos))}
	case shapeStruct:
		t.Kind = Struct
		for _, m := range n.members {
			t.Fields = append(t.Fields, Field{Name: m.name, Type: m.columnType(nanos)})
		}
	default:
		if t.Nanos = nanos&n.bit != 0 && t.Kind != Date; n.decimal != nil {
			t = *n.decimal
		}
	}
	t.Nullable = n.nullable()
	return t
}

func (n *node) schema(nanos uint64) (*Schema, error) {
	spec := schemaSpec{Fields: n.columnType(nanos).Fields}
	for _, m := range n.members {
		if m.isKey {
			spec.Key = append(spec.Key, m.name)
		}
	}
	return newSchema(spec)
}
