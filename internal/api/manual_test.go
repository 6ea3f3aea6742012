package api_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/manual"
)

// given is what the manual's fragments take for granted.
const given = `
var (
	store                            state.Store
	builder                          *runtime.Builder
	berlin                           *time.Location
	keyFile, secret, shop, warehouse string
)`

func TestTheManualsGoCompiles(t *testing.T) {
	imports, public := load(t)
	head := `package p; import ("context"; "net/http"; "strings"; "time")`
	for _, pkg := range public {
		head += fmt.Sprintf("; import %q", pkg.Path())
	}
	var examples string
	paths, _ := filepath.Glob("../../examples/*/*.go")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		examples += string(text)
	}
	for _, page := range manual.Pages(t, "../..") {
		for _, block := range page.Blocks("go") {
			if strings.HasPrefix(block, "package ") || strings.HasPrefix(block, "func ") {
				assert.True(t, strings.Contains(examples, block), "%s has a program that is not an example's:\n%s", page.Path, block)
				continue
			}
			set := token.NewFileSet()
			file, err := parser.ParseFile(set, page.Path, head+given+"\nfunc _() {\n"+block+"}", 0)
			require.NoError(t, err)
			config := types.Config{Importer: imports, Error: func(err error) {
				if !strings.Contains(err.Error(), "not used") {
					t.Error(err)
				}
			}}
			_, _ = config.Check("p", set, []*ast.File{file}, nil) // Error hears of all
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, page := range manual.Pages(t, "../..") {
		for _, link := range regexp.MustCompile(`\]\(([\w-]*[A-Z./][\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(page.Text, -1) {
			target := filepath.Join(filepath.Dir(page.Path), link[1])
			_, err := os.Stat(target)
			assert.NoError(t, err, page.Path)
			if text, _ := os.ReadFile(target); link[2] != "" {
				assert.True(t, regexp.MustCompile(`(?im)^#+ `+strings.ReplaceAll(link[2], "-", "[ -]")+`$`).Match(text), "%s: %s", page.Path, link[0])
			}
		}
	}
}
