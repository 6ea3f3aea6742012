// Package manual reads the README and the docs, for the tests that hold them to the code.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Page is a Markdown file.
type Page struct {
	Path, Text string
}

// Pages returns the manual of the module at root.
func Pages(t testing.TB, root string) (pages []Page) {
	top, _ := filepath.Glob(filepath.Join(root, "*.md")) // the patterns are well formed
	docs, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if len(top) == 0 || len(docs) == 0 {
		t.Fatalf("there is no manual in %s", root)
	}
	for _, path := range append(top, docs...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, Page{path, string(text)})
	}
	return pages
}

// Blocks returns the page's fenced blocks in a language.
func (p Page) Blocks(language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(p.Text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}
