package csv

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/weir-ingest/weir/record"
)

// distinctNames gives the second "a" the name "a_2", and a third column without a
// name "column_3". Names that are written out keep their place.
func distinctNames(header []string) []string {
	taken := make(map[string]bool, len(header))
	names := make([]string, len(header))
	for i, name := range header {
		if name != "" && !taken[name] {
			names[i], taken[name] = name, true
		}
	}
	suffix := map[string]int{}
	for i, name := range header {
		if names[i] != "" {
			continue
		}
		if name == "" {
			name = fmt.Sprintf("column_%d", i+1)
		}
		for names[i] = name; taken[names[i]]; suffix[name]++ {
			names[i] = fmt.Sprintf("%s_%d", name, suffix[name]+2)
		}
		taken[names[i]] = true
	}
	return names
}

// fold removes what people do not see as a difference between names.
func fold(name string) string {
	return strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(name))), " ")
}

// foldWords also makes "Unit Price" the same as "unit_price", since a declared
// schema cannot spell every header.
func foldWords(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsPunct(r) || unicode.IsSymbol(r) {
			return -1
		}
		return r
	}, fold(name))
}

// matchNames returns for each name its field in the schema, or -1. Exact matches go
// first, and a looser one counts only if no other name or field could take part in it.
func matchNames(names []string, schema, declared *record.Schema) []int {
	fields, taken := make([]int, len(names)), make([]bool, schema.Len())
	for i, name := range names {
		if fields[i] = schema.Index(name); fields[i] >= 0 {
			taken[fields[i]] = true
		}
	}
	match := func(key func(string) string, among *record.Schema) {
		free, wanted := map[string][]int{}, map[string][]int{}
		for j, f := range schema.Fields() {
			if !taken[j] && among.Index(f.Name) >= 0 {
				free[key(f.Name)] = append(free[key(f.Name)], j)
			}
		}
		for i, name := range names {
			if fields[i] < 0 && len(free) > 0 {
				wanted[key(name)] = append(wanted[key(name)], i)
			}
		}
		for k, is := range wanted {
			if js := free[k]; len(is) == 1 && len(js) == 1 && k != "" {
				fields[is[0]], taken[js[0]] = js[0], true
			}
		}
	}
	match(fold, schema)
	match(foldWords, declared)
	return fields
}

// listed reports whether a person meant the name by one in the list.
func listed(list []string, name string) bool {
	for _, item := range list {
		if fold(item) == fold(name) {
			return true
		}
	}
	return false
}
