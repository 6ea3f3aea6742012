// Package inspect is how the built-in stages look at records: at columns that an
// inferred schema may lack so far, and through users' structs.
package inspect

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/weir-ingest/weir/record"
)

// Column is Schema.Find, but gives -1 and no error for a column that is absent.
func Column(s *record.Schema, name string) (int, error) {
	i, err := s.Find(name)
	if err != nil && slices.ContainsFunc(s.Fields(), func(f record.Field) bool { return strings.EqualFold(f.Name, name) }) {
		return -1, fmt.Errorf("%w; several differ from it in letter case alone, so spell one exactly", err)
	}
	return i, nil
}

// Columns is Column for a stage that does nothing about an absent column, where a
// slip would go unnoticed. It refuses an empty list, a column that is named twice,
// and an absent name that looks like a slip for a column that is not named.
func Columns(s *record.Schema, names ...string) ([]int, error) {
	if len(names) == 0 || slices.Contains(names, "") {
		return nil, fmt.Errorf("a column's name is needed; the schema is %v", s)
	}
	var found []int
	for _, name := range names {
		i, err := Column(s, name)
		if err != nil {
			return nil, err
		}
		if i >= 0 && slices.Contains(found, i) {
			return nil, fmt.Errorf("the column %q is named twice", name)
		}
		found = append(found, i)
	}
	for n, name := range names {
		for i, f := range s.Fields() {
			switch {
			case found[n] >= 0:
			case strings.HasPrefix(strings.ToLower(name), strings.ToLower(f.Name)+".") && (f.Kind.Nested() || f.Kind == record.JSON):
				return nil, fmt.Errorf("%q lies within the column %q; name the whole column, or flatten it first", name, f.Name)
			case !slices.Contains(found, i) && misspells(name, f.Name):
				return nil, fmt.Errorf("there is no column %q; did you mean %q? If they are two columns, declare the schema", name, f.Name)
			}
		}
	}
	return found, nil
}

// misspells reports whether two names differ only in case and punctuation, and
// perhaps in one letter that is left out or two that are swapped. One letter in
// place of another is not a slip: pos_x and pos_y are two columns.
func misspells(x, y string) bool {
	bare := func(s string) []rune {
		return slices.DeleteFunc([]rune(strings.ToLower(s)), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	a, b := bare(x), bare(y)
	if len(a) < len(b) {
		a, b = b, a
	}
	i := 0
	for i < len(b) && a[i] == b[i] {
		i++
	}
	switch {
	case i == len(a):
		return i > 0
	case len(a) < 4 || unicode.IsDigit(a[i]):
		return false
	case len(a) == len(b) && i+1 < len(a):
		a[i], a[i+1] = a[i+1], a[i]
		return slices.Equal(a, b)
	}
	return slices.Equal(a[i+1:], b[i:])
}

// IsKey reports whether the column at i, which may be -1, is part of the key.
func IsKey(s *record.Schema, i int) bool {
	return i >= 0 && slices.Contains(s.Key(), s.Fields()[i].Name)
}

// Name spells a built-in's short name, such as "not-null(ts)".
func Name(kind string, args ...string) string { return kind + "(" + strings.Join(args, ", ") + ")" }
