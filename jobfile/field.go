package jobfile

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A field is a tagged field of a config struct.
type field struct {
	key, doc, unit   string
	enum             []string
	required, secret bool
	index            []int
	typ              reflect.Type
	// form describes the values, and parse reads one.
	form  string
	parse func(text string) (any, error)
}

func (f field) isPrefix() bool { return f.typ.Kind() == reflect.Map }

// fieldsOf lists the tagged fields of a struct and of the structs within it.
func fieldsOf(t reflect.Type) (fields []field) {
	for i := range t.NumField() {
		sf := t.Field(i)
		key, tagged := sf.Tag.Lookup("key")
		if !tagged {
			if sf.Type.Kind() == reflect.Struct && (sf.IsExported() || sf.Anonymous) {
				for _, f := range fieldsOf(sf.Type) {
					f.index = append([]int{i}, f.index...)
					fields = append(fields, f)
				}
			}
			continue
		}
		f := field{
			key: key, doc: sf.Tag.Get("doc"), unit: sf.Tag.Get("unit"), enum: splitList(sf.Tag.Get("enum")),
			required: sf.Tag.Get("required") == "true", secret: sf.Tag.Get("secret") == "true",
			index: []int{i}, typ: sf.Type,
		}
		f.form, f.parse = f.syntax(sf.Type)
		if f.parse == nil || !sf.IsExported() || f.isPrefix() != strings.HasSuffix(key, ".") {
			panic(fmt.Sprintf("jobfile: the key %q cannot fill %s.%s", key, t, sf.Name))
		}
		fields = append(fields, f)
	}
	return fields
}

// syntax returns a nil parser for a type that no key can fill. Parsers return
// values that convert to t.
func (f field) syntax(t reflect.Type) (form string, parse func(string) (any, error)) {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return "duration", func(s string) (any, error) { return parseDuration(s, f.key+" "+f.unit) }
	case t == reflect.TypeFor[*time.Location]():
		return "time zone", parseZone
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return f.textForm(), func(s string) (any, error) {
			s, err := f.choose(s)
			v := reflect.New(t)
			if err == nil {
				err = v.Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(s))
			}
			return v.Elem().Interface(), err
		}
	}
	switch t.Kind() {
	case reflect.String:
		return f.textForm(), func(s string) (any, error) { return f.choose(s) }
	case reflect.Bool:
		return "true or false", parseBool
	case reflect.Int, reflect.Int64:
		if f.unit == "bytes" {
			return "size", parseSize
		}
		return "integer", parseInt
	case reflect.Float64:
		if f.unit == "bytes" {
			return "size", parseSize
		}
		return "number", parseFloat
	case reflect.Map:
		if t == reflect.TypeFor[map[string]string]() {
			return "text", func(s string) (any, error) { return s, nil }
		}
	case reflect.Pointer:
		if form, parse := f.syntax(t.Elem()); parse != nil {
			return form, func(s string) (any, error) {
				p := reflect.New(t.Elem())
				return p.Interface(), store(p.Elem(), parse, s)
			}
		}
	case reflect.Slice:
		if form, parse := f.syntax(t.Elem()); parse != nil {
			return "list of " + form, func(s string) (any, error) { return parseList(t, parse, s) }
		}
	}
	return "", nil
}

func store(dst reflect.Value, parse func(string) (any, error), text string) error {
	v, err := parse(text)
	if err == nil {
		dst.Set(reflect.ValueOf(v).Convert(dst.Type()))
	}
	return err
}

func (f field) textForm() string {
	if len(f.enum) > 0 {
		return strings.Join(f.enum, ", ")
	}
	return "text"
}

// choose returns the field's own spelling of an enum's value.
func (f field) choose(text string) (string, error) {
	for _, value := range f.enum {
		if strings.EqualFold(value, text) {
			return value, nil
		}
	}
	if len(f.enum) > 0 {
		return "", fmt.Errorf("%q is not one of %s", text, f.textForm())
	}
	return text, nil
}

var listItem = regexp.MustCompile(`\s*(?:"((?:[^"]|"")*)"\s*(?:,|$)|([^,]*)(?:,|$))`)

// splitList splits at commas, trims, and leaves out what is empty. An item in
// double quotes is taken whole.
func splitList(text string) (items []string) {
	for _, m := range listItem.FindAllStringSubmatch(text, -1) {
		if item := strings.ReplaceAll(m[1], `""`, `"`) + strings.TrimSpace(m[2]); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func parseList(t reflect.Type, parse func(string) (any, error), text string) (any, error) {
	items := splitList(text)
	list := reflect.MakeSlice(t, len(items), len(items))
	for i, item := range items {
		if err := store(list.Index(i), parse, item); err != nil {
			return nil, err
		}
	}
	return list.Interface(), nil
}

func parseBool(text string) (any, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return nil, fmt.Errorf("%q is neither true nor false", text)
}

func parseInt(text string) (any, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%q is not an integer, such as 1000", text)
	}
	return n, nil
}

func parseFloat(text string) (any, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return nil, fmt.Errorf("%q is not a number, such as 0.25", text)
	}
	return x, nil
}

func parseSize(text string) (any, error) {
	n, err := humanize.ParseBytes(text)
	// The library drops commas, and so would read 1,5MB as 15MB.
	if err != nil || n > math.MaxInt64 || strings.Contains(text, ",") {
		return nil, fmt.Errorf("%q is not a size, such as 64MiB or 1.5GB", text)
	}
	return int64(n), nil
}

func parseZone(text string) (any, error) {
	if strings.EqualFold(text, "utc") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil {
		return nil, fmt.Errorf("%q is not a time zone, such as UTC or Europe/Berlin", text)
	}
	return zone, nil
}

var (
	bareNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	namedUnit  = regexp.MustCompile(`(?:(millis(?:econds)?|[. ]ms)|(sec(?:ond)?s?)|(min(?:ute)?s)|(hours))\s*$`)
)

// parseDuration also takes whole days, and a bare number if the key's name or
// unit tag, given as hint, ends in its unit.
func parseDuration(text, hint string) (time.Duration, error) {
	spelled := strings.ReplaceAll(strings.ToLower(text), " ", "")
	if bareNumber.MatchString(spelled) {
		for i, unit := range namedUnit.FindStringSubmatch(strings.ToLower(hint)) {
			if i > 0 && unit != "" {
				spelled += []string{"ms", "s", "m", "h"}[i-1]
			}
		}
	}
	if days, err := strconv.ParseInt(strings.TrimSuffix(spelled, "d"), 10, 32); err == nil && strings.HasSuffix(spelled, "d") {
		spelled = strconv.FormatInt(days*24, 10) + "h"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil {
		return 0, errors.New(strconv.Quote(text) + " is not a duration with a unit, such as 500ms, 30s, 5m, 2h or 7d")
	}
	return d, nil
}
