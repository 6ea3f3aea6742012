// Package api_test holds the exported names to their baseline, and the manual's Go to them.
package api_test

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/weir-ingest/weir"

var write = flag.Bool("write", false, "add new names to api.txt")

// load returns an importer, and the packages that users can import.
func load(t *testing.T) (types.Importer, []*types.Package) {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", `{{if ne .Name "main"}}{{.ImportPath}} {{.Export}}{{end}}`, module+"/...")
	list.Stderr = t.Output()
	lines, err := list.Output()
	require.NoError(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(lines)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var public []*types.Package
	for _, path := range slices.Sorted(maps.Keys(compiled)) {
		if strings.HasPrefix(path, module) && !strings.Contains(path, "/internal/") && !strings.Contains(path, "/examples/") {
			pkg, err := imports.Import(path)
			require.NoError(t, err)
			public = append(public, pkg)
		}
	}
	return imports, public
}

// features returns a line for each thing that a program can rely on. All of an
// interface's methods are one, since adding a method breaks those who implement it.
func features(pkg *types.Package) (lines []string) {
	short := func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		return strings.TrimPrefix(other.Path(), module+"/")
	}
	spell := func(t types.Type) string { return types.TypeString(t, short) }
	add := func(format string, args ...any) {
		lines = append(lines, strings.TrimPrefix(pkg.Path(), module+"/")+": "+fmt.Sprintf(format, args...))
	}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			add("const %s %s = %s", name, spell(object.Type()), object.Val().ExactString())
		case *types.TypeName:
			if fields, ok := object.Type().Underlying().(*types.Struct); ok {
				add("type %s struct", spell(object.Type()))
				for field := range fields.Fields() {
					if field.Exported() {
						add("%s.%s %s", name, field.Name(), spell(field.Type()))
					}
				}
			} else {
				add("type %s %s", spell(object.Type()), spell(object.Type().Underlying()))
			}
			for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
				if method.Obj().Exported() {
					add("%s.%s%s", name, method.Obj().Name(), strings.TrimPrefix(spell(method.Type()), "func"))
				}
			}
		default:
			add("%s %s", name, spell(object.Type()))
		}
	}
	return lines
}

func TestTheBaselineHolds(t *testing.T) {
	_, public := load(t)
	var now []string
	for _, pkg := range public {
		now = append(now, features(pkg)...)
	}
	text, err := os.ReadFile("api.txt")
	require.NoError(t, err)
	baseline := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	without := func(all, some []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(some, line) })
	}
	require.Empty(t, without(baseline, now), "these were released, and are gone or changed")
	if *write {
		require.NoError(t, os.WriteFile("api.txt", []byte(strings.Join(now, "\n")+"\n"), 0o600))
		return
	}
	assert.Empty(t, without(now, baseline), "these are new; if users need them, run: go test ./internal/api -write")
}

func TestEveryPackageHasAnExample(t *testing.T) {
	_, public := load(t)
	for _, pkg := range public {
		tests, _ := filepath.Glob("../.." + strings.TrimPrefix(pkg.Path(), module) + "/*_test.go")
		assert.True(t, slices.ContainsFunc(tests, func(path string) bool {
			text, _ := os.ReadFile(path)
			return strings.Contains(string(text), "\nfunc Example")
		}), pkg.Path())
	}
}
