package json

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-faster/jx"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

var (
	errUnknownKey   = errors.New("is not in the schema")
	errDuplicateKey = errors.New("the key is given twice")
	errTooMany      = errors.New("the row holds more values than its size limit allows; raise source.limits.record.bytes")
	errNull         = errors.New("is null or missing, but is declared as not null")
)

// binder turns the text of a row into values. Its methods take the offset at which
// a value starts and return the one at which it ends. It accepts valid JSON only,
// but its errors are exact only for text that is known to be valid.
type binder struct {
	values []record.Value // the last row; they point into text and the arena

	text    []byte
	room    int  // how much deeper values may nest
	spare   int  // how many more values the row may hold
	oneLine bool // the last row is known to have no line break
	bloated bool // a row made the buffers large
	arena   record.Arena
	stack   []record.Value // the elements of the lists and maps that are open
	elem    record.Value   // on its way there
	scratch []byte
	jx      jx.Decoder
}

// bind reads the object that text starts with, and returns its length.
func (b *binder) bind(root *node, text []byte, limits *format.Limits) (int, error) {
	// Short text can ask for much memory, as in a list of {} whose type has many members.
	most := limits.RecordBytes/8 + limits.Columns
	b.text, b.room, b.spare, b.stack = text, limits.Depth-1, most, b.stack[:0]
	if b.at(0) != '{' {
		return 0, errSyntax
	}
	b.oneLine = true
	b.arena.Reset()
	b.values = b.arena.Values(len(root.members))
	n, err := b.object(root, 0, b.values)
	b.bloated = b.bloated || most-b.spare > windowSize
	return n, err
}

// at returns a byte of the text, or past its end one that is valid nowhere.
func (b *binder) at(i int) byte {
	if uint(i) < uint(len(b.text)) {
		return b.text[i]
	}
	return 0
}

// token passes over white space.
func (b *binder) token(i int) (byte, int) {
	for ; ; i++ {
		if c := b.at(i); c > ' ' || !isSpace(c) {
			return c, i
		}
		b.oneLine = false
	}
}

func (b *binder) has(i int, literal string) bool {
	return len(b.text)-i >= len(literal) && string(b.text[i:i+len(literal)]) == literal
}

// inField spares the allocation for a row that merely crosses the window's end.
func inField(name string, err error) error {
	if malformed(err) {
		return err
	}
	return record.InField(name, err)
}

// key reads a key and its colon.
func (b *binder) key(i int) ([]byte, int, error) {
	if b.at(i) != '"' {
		return nil, i, errSyntax
	}
	key, i, err := b.str(i)
	if err != nil {
		return nil, i, err
	}
	c, i := b.token(i)
	if c != ':' {
		return nil, i, errSyntax
	}
	return key, i + 1, nil
}

// any reads a value of the node's type into v, which it sets after all that the value holds.
func (b *binder) any(n *node, i int, v *record.Value) (int, error) {
	c, i := b.token(i)
	switch {
	case c == 'n' && b.has(i, "null"):
		if *v = (record.Value{}); !n.Nullable && n.Kind != record.Null {
			return i, errNull
		}
		return i + len("null"), nil
	case n.Kind == record.JSON:
		return b.verbatim(n, i, v)
	case c == '"':
		text, end, err := b.str(i)
		if err == nil && n.Kind == record.String {
			*v = record.TextValue(text)
		} else if err == nil {
			*v, err = fromString(&n.Type, n.declared, text)
		}
		return end, err
	case c == '-' || c-'0' <= 9:
		return b.number(n, i, v)
	case c == 't' && b.has(i, "true"):
		return b.boolean(n, i, i+len("true"), v)
	case c == 'f' && b.has(i, "false"):
		return b.boolean(n, i, i+len("false"), v)
	case c != '{' && c != '[':
		return i, errSyntax
	case n.Kind == record.String && n.declared:
		return b.verbatim(n, i, v)
	}
	return b.nested(n, i, v)
}

func (b *binder) nested(n *node, i int, v *record.Value) (end int, err error) {
	if b.room--; b.room < 0 {
		return i, errTooDeep
	}
	switch c := b.text[i]; {
	case c == '{' && n.Kind == record.Struct:
		if b.spare -= len(n.members); b.spare < 0 {
			return i, errTooMany
		}
		members := b.arena.Values(len(n.members))
		end, err = b.object(n, i, members)
		*v = record.StructValue(members...)
	case c == '{' && n.Kind == record.Map, c == '[' && n.Kind == record.List:
		end, err = b.collection(n, i, v)
	default:
		err = mismatch(noun(c), &n.Type)
	}
	b.room++
	return end, err
}

// collection reads a list or a map.
func (b *binder) collection(n *node, i int, v *record.Value) (int, error) {
	base, closer, wrap := len(b.stack), byte(']'), record.ListValue
	if n.Kind == record.Map {
		closer, wrap = '}', record.MapValue
	}
	c, i := b.token(i + 1)
	for more := c != closer; more; {
		var err error
		if n.Kind == record.Map {
			if i, err = b.mapKey(n, i); err != nil {
				return i, err
			}
		}
		if b.spare--; b.spare < 0 {
			return i, errTooMany
		}
		if i, err = b.any(n.elem, i, &b.elem); err != nil {
			return i, err
		}
		b.stack = append(b.stack, b.elem)
		if c, i = b.token(i); c == ',' {
			_, i = b.token(i + 1)
		} else if more = false; c != closer {
			return i, errSyntax
		}
	}
	items := b.arena.Values(len(b.stack) - base)
	copy(items, b.stack[base:])
	*v, b.stack = wrap(items...), b.stack[:base]
	if n.Kind == record.Map {
		return i + 1, distinctKeys(items)
	}
	return i + 1, nil
}

func (b *binder) mapKey(n *node, i int) (int, error) {
	text, i, err := b.key(i)
	if err != nil {
		return i, err
	}
	key, err := record.Parse(n.Key, text)
	b.stack = append(b.stack, key)
	return i, err
}

func distinctKeys(pairs []record.Value) error {
	const few = 32 // below which comparing all pairs is cheaper than a set
	var seen map[string]bool
	if len(pairs) > few {
		seen = make(map[string]bool, len(pairs)/2)
	}
	for i := 0; i < len(pairs); i += 2 {
		twice := false
		if seen != nil {
			key := pairs[i].String()
			twice, seen[key] = seen[key], true
		}
		for j := 0; seen == nil && j < i; j += 2 {
			twice = twice || pairs[i].Equal(pairs[j])
		}
		if twice {
			return record.InField(pairs[i].String(), errDuplicateKey)
		}
	}
	return nil
}

// verbatim keeps a value as its JSON text, without the white space between tokens.
func (b *binder) verbatim(n *node, i int, v *record.Value) (int, error) {
	f := frame{room: b.room}
	b.oneLine = false
	size, err := f.finish(b.text[i:], &b.jx)
	if err != nil {
		return i, err
	}
	text := b.text[i : i+size]
	if (text[0] == '{' || text[0] == '[') && bytes.ContainsAny(text, space) {
		compact := bytes.NewBuffer(b.scratch[:0])
		if err := json.Compact(compact, text); err != nil {
			return i, err
		}
		b.scratch = compact.Bytes()
		text = b.arena.Bytes(b.scratch)
	}
	if *v = record.JSONValue(text); n.Kind == record.String {
		*v = record.TextValue(text)
	}
	return i + size, validUTF8(text)
}

func mismatch(what string, t *record.Type) error {
	u := *t
	u.Nullable = true
	return fmt.Errorf("%s does not fit the type %v", what, u)
}
