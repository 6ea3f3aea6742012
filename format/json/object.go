package json

import (
	"bytes"
	"encoding/binary"

	"github.com/weir-ingest/weir/record"
)

// lead is the text that came before a member's value last time, from the end of the
// value before it: a brace or a comma, the key and its colon, and any white space.
// It was checked then, so meeting it again takes a comparison or two.
type lead struct {
	words, masks [2]uint64 // its first 16 bytes
	text         []byte
	member       *member // nil before the first time
	index        int
	oneLine      bool
}

// mostLeadBytes bounds what white space can make a lead keep.
const mostLeadBytes = 256

func (l *lead) learn(text []byte, n *node, index int) {
	if len(text) > mostLeadBytes {
		return
	}
	var head, mask [16]byte
	for i := range copy(head[:], text) {
		mask[i] = 0xff
	}
	for i := range l.words {
		l.words[i], l.masks[i] = binary.LittleEndian.Uint64(head[8*i:]), binary.LittleEndian.Uint64(mask[8*i:])
	}
	l.text, l.member, l.index = append(l.text[:0], text...), &n.members[index], index
	l.oneLine = bytes.IndexByte(text, '\n') < 0
}

// object reads a struct. Rows tend to be spelled alike, so each member is first looked
// for where it stood last time.
func (b *binder) object(n *node, i int, values []record.Value) (_ int, err error) {
	n.visit++
	for expected := &n.first; ; {
		var index int
		if i, expected, index = b.usual(expected, i, n.visit, values); index < 0 {
			var ended bool
			if i, index, ended, err = b.find(n, i, expected); err != nil {
				return i, err
			} else if ended {
				break
			}
		}
		m := &n.members[index]
		if m.seen == n.visit {
			return i, record.InField(m.name, errDuplicateKey)
		}
		m.seen, expected = n.visit, &m.next
		if i, err = b.any(&m.node, i, &values[index]); err != nil {
			return i, inField(m.name, err)
		}
	}
	for _, k := range n.required {
		if values[k].IsNull() {
			return i, record.InField(n.members[k].name, errNull)
		}
	}
	return i, nil
}

var powersOfTen = [8]uint64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7}

// usual reads members for as long as they are the expected ones, and their values are
// plain strings, timestamps, short numbers and booleans. It returns where it stopped, and what was
// expected there: before a lead, with the index -1, or before the value of the member index.
func (b *binder) usual(l *lead, i int, visit uint64, values []record.Value) (end int, expected *lead, index int) {
	text := b.text
	for {
		m := l.member
		if !l.oneLine || len(text)-i < 16 {
			if b.oneLine = b.oneLine && (l.oneLine || m == nil); m != nil && bytes.HasPrefix(text[i:], l.text) {
				return i + len(l.text), l, l.index
			}
			return i, l, -1
		}
		head := (*[16]byte)(text[i:])
		if (binary.LittleEndian.Uint64(head[:])^l.words[0])&l.masks[0]|(binary.LittleEndian.Uint64(head[8:])^l.words[1])&l.masks[1] != 0 ||
			len(l.text) > 16 && !bytes.HasPrefix(text[i:], l.text) {
			return i, l, -1
		}
		if i += len(l.text); m.seen == visit || len(text)-i < 17 {
			return i, l, l.index
		}
		next, v := (*[17]byte)(text[i:]), &values[l.index]
		switch word := binary.LittleEndian.Uint64(next[:]); {
		case (m.Kind == record.String || m.Kind == record.Timestamp) && next[0] == '"':
			end := plainEnd(text, i+1)
			if end >= len(text) || text[end] != '"' {
				return i, l, l.index
			}
			var err error
			if m.Kind == record.String {
				*v = record.TextValue(text[i+1 : end])
			} else if *v, err = record.Parse(&m.Type, text[i+1:end]); err != nil {
				return i, l, l.index
			}
			i = end + 1
		case m.Kind == record.Int64 || m.Kind == record.Float64:
			n, count := leadingDigits(word)
			if count == 0 || count == 8 || count > 1 && next[0] == '0' {
				return i, l, l.index
			}
			scale := 0
			if next[count] == '.' && m.Kind == record.Float64 {
				var fraction uint64
				if fraction, scale = leadingDigits(binary.LittleEndian.Uint64(next[count+1:])); scale == 0 || scale == 8 {
					return i, l, l.index
				}
				n, count = n*powersOfTen[scale]+fraction, count+1+scale
			}
			if c := next[count]; c == '.' || c|0x20 == 'e' {
				return i, l, l.index
			}
			if i += count; m.Kind == record.Int64 {
				*v = record.Int64Value(int64(n))
			} else { // at most 14 digits, so the quotient is correctly rounded
				*v = record.Float64Value(float64(int64(n)) / float64(int64(powersOfTen[scale])))
			}
		case m.Kind == record.Bool && (string(next[:4]) == "true" || string(next[:5]) == "false"):
			truth := next[0] >> 4 & 1 // tells t from f without a branch
			*v, i = record.BoolValue(truth != 0), i+len("false")-int(truth)
		default:
			return i, l, l.index
		}
		m.seen, l = visit, &m.next
	}
}

// find reads a lead that is not the expected one, and expects it from now on; or it
// reads the object's end.
func (b *binder) find(n *node, start int, expected *lead) (end, index int, ended bool, err error) {
	c, i := b.token(start)
	first := expected == &n.first // then c is the opening brace
	if first {
		c, i = b.token(i + 1)
	}
	switch {
	case c == '}':
		return i + 1, 0, true, nil
	case first:
	case c == ',':
		_, i = b.token(i + 1)
	default:
		return i, 0, false, errSyntax
	}
	key, i, err := b.key(i)
	if err != nil {
		return i, 0, false, err
	}
	index, ok := n.index[string(columnName(key))]
	if !ok {
		return i, 0, false, record.InField(string(key), errUnknownKey)
	}
	_, i = b.token(i)
	expected.learn(b.text[start:i], n, index)
	return i, index, false, nil
}
