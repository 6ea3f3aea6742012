package source

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/format"
)

// formats tells how to read a file from its name. Its keys are extensions in lower
// case, with their dot.
type formats struct {
	all          format.Decoder
	decoders     map[string]format.Decoder
	compressions map[string]format.Compression
}

func newFormats(cfg FilesConfig) formats {
	normal := func(ext string) string { return "." + strings.ToLower(strings.TrimPrefix(ext, ".")) }
	f := formats{cfg.Decoder, map[string]format.Decoder{}, map[string]format.Compression{".gz": format.Gzip{}}}
	for ext, dec := range cfg.Decoders {
		f.decoders[normal(ext)] = dec
	}
	for _, c := range cfg.Compressions {
		f.compressions[normal(c.Extension())] = c
	}
	return f
}

// of returns a file's decoder, or nil, and its compression, or nil.
func (f formats) of(name string) (format.Decoder, format.Compression) {
	name = strings.ToLower(name)
	compression := f.compressions[path.Ext(name)]
	if f.all != nil {
		return f.all, compression
	}
	if compression != nil {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return f.decoders[path.Ext(name)], compression
}

func (f formats) unknown(names ...string) error {
	const shown = 5
	list := strings.Join(names[:min(len(names), shown)], ", ")
	if len(names) > shown {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return fmt.Errorf("%s: the extension is not one of %s; name the format in source.format, or leave such files out with source.filebased.include or source.filebased.exclude",
		list, strings.Join(slices.Sorted(maps.Keys(f.decoders)), ", "))
}
