package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendJSON appends the record as a JSON object on one line.
func (r Record) AppendJSON(dst []byte) []byte {
	t := r.Schema.Type()
	return t.AppendJSON(dst, StructValue(r.Values...))
}

// AppendJSON appends a value of the type as JSON on one line. Numbers keep every
// digit. NaN and the infinities, which JSON lacks, become the strings "NaN",
// "+Inf" and "-Inf". A map becomes an object. Other kinds that JSON lacks become
// strings in their standard spelling.
func (t *Type) AppendJSON(dst []byte, v Value) []byte {
	switch v.kind {
	case Null:
		return append(dst, "null"...)
	case Bool, Int32, Int64, Decimal:
		return v.appendText(dst)
	case Float32, Float64:
		if f := v.Float(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return v.appendText(dst)
		}
	case String:
		return appendQuoted(dst, v.Bytes())
	case JSON:
		buf := bytes.NewBuffer(dst)
		if json.Compact(buf, v.Bytes()) != nil {
			return appendQuoted(dst, v.Bytes())
		}
		return buf.Bytes()
	case List, Map, Struct:
		return t.appendNested(dst, v)
	}
	return append(v.appendText(append(dst, '"')), '"')
}

func (t *Type) appendNested(dst []byte, v Value) []byte {
	vs := v.Values()
	if t.Kind != v.kind || v.kind == Struct && len(vs) != len(t.Fields) || v.kind == Map && len(vs)%2 != 0 {
		// A value that does not match its type is still shown, in the reject that says so.
		t, v = &Type{Kind: List, Elem: &Type{}}, ListValue(vs...)
	}
	brackets := "{}"
	if v.kind == List {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for i := 0; i < len(vs); i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		elem := t.Elem
		switch v.kind {
		case Struct:
			dst, elem = append(appendQuoted(dst, StringValue(t.Fields[i].Name).Bytes()), ':'), &t.Fields[i].Type
		case Map:
			start := len(dst)
			if dst = t.Key.AppendJSON(dst, vs[i]); dst[start] != '"' {
				dst = appendQuoted(dst[:start], slices.Clone(dst[start:]))
			}
			dst = append(dst, ':')
			i++
		}
		dst = elem.AppendJSON(dst, vs[i])
	}
	return append(dst, brackets[1])
}

func appendQuoted(dst, text []byte) []byte {
	for _, c := range text {
		if c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
			buf := bytes.NewBuffer(dst)
			enc := json.NewEncoder(buf)
			enc.SetEscapeHTML(false)
			_ = enc.Encode(string(text)) // a string always encodes
			return buf.Bytes()[:buf.Len()-1]
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}

// ParseJSON is the inverse of Type.AppendJSON. It is for a value now and then;
// streams of JSON are read by package format/json.
func ParseJSON(t *Type, data []byte) (Value, error) {
	data = bytes.TrimSpace(data)
	switch {
	case string(data) == "null":
		return Value{}, nil
	case t.Kind.Nested():
		return parseNestedJSON(t, data)
	case t.Kind != JSON && bytes.HasPrefix(data, []byte(`"`)):
		var s string
		if err := json.Unmarshal(data, &s); err != nil {
			return Value{}, err
		}
		if strings.ContainsRune(s, utf8.RuneError) && !validText(data) {
			return Value{}, fmt.Errorf("%s is not Unicode text", quoteShort(data))
		}
		data = []byte(s)
	}
	return Parse(t, data)
}

// validText reports whether valid JSON is free of what package json would replace
// with U+FFFD: bytes that are not UTF-8, and half of a surrogate pair.
func validText(data []byte) bool {
	escaped := func(i int) rune {
		if !bytes.HasPrefix(data[i:], []byte(`\u`)) {
			return 0
		}
		n, _ := strconv.ParseUint(string(data[i+2:i+6]), 16, 16)
		return rune(n)
	}
	for i := 0; i < len(data); i++ {
		if data[i] != '\\' {
			continue
		}
		if r := escaped(i); utf16.IsSurrogate(r) {
			if i += 6; utf16.DecodeRune(r, escaped(i)) == utf8.RuneError {
				return false
			}
		}
		i++
	}
	return utf8.Valid(data)
}

func parseNestedJSON(t *Type, data []byte) (Value, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	open, err := dec.Token()
	if err != nil || (open == json.Delim('[')) != (t.Kind == List) || !json.Valid(data) || data[0] != '[' && data[0] != '{' {
		return Value{}, fmt.Errorf("%s is not %s", quoteShort(data), t.noun())
	}
	if !validText(data) {
		return Value{}, fmt.Errorf("%s is not Unicode text", quoteShort(data))
	}
	vs, seen := make([]Value, len(t.Fields)), make([]bool, len(t.Fields))
	for dec.More() {
		var name string
		if t.Kind != List {
			token, _ := dec.Token() // the text is valid
			name, _ = token.(string)
		}
		var raw json.RawMessage
		if err := dec.Decode(&raw); err != nil {
			return Value{}, err
		}
		if t.Kind == Struct {
			i := findField(t.Fields, name)
			if i < 0 {
				return Value{}, InField(name, fmt.Errorf("is not in %v", t))
			}
			if seen[i] {
				return Value{}, InField(name, errors.New("is given twice"))
			}
			seen[i] = true
			if vs[i], err = ParseJSON(&t.Fields[i].Type, raw); err != nil {
				return Value{}, InField(name, err)
			}
			continue
		}
		if t.Kind == Map {
			parseKey := Parse
			if t.Key.Kind.Nested() {
				parseKey = ParseJSON
			}
			key, err := parseKey(t.Key, []byte(name))
			if err != nil {
				return Value{}, err
			}
			vs = append(vs, key)
		}
		elem, err := ParseJSON(t.Elem, raw)
		if err != nil {
			return Value{}, err
		}
		vs = append(vs, elem)
	}
	v := nested(t.Kind, vs)
	if !t.holds(&v) {
		return Convert(v, t, t) // which says where a NULL is not allowed
	}
	return v, nil
}
