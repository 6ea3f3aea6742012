package names

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// Folders lists the folders below top that hold some files, inner ones first.
func Folders(files []string, top string) []string {
	found := map[string]bool{}
	for _, name := range files {
		for dir := path.Dir(name); strings.HasPrefix(dir, top+"/"); dir = path.Dir(dir) {
			found[dir] = true
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b string) int { return strings.Compare(b, a) })
}
