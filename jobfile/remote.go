package jobfile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/runtime"
)

// define has workers refuse a copy of the job that would read, change or write records
// otherwise. Secrets, and what may suit each host, are left out.
func (l *loader) define(b *runtime.Builder) {
	b.Define("source.schema", l.schema)
	for _, s := range l.shaping {
		key := fold(s.key)
		ownToHost := strings.HasPrefix(key, "source.schema") || strings.HasPrefix(key, "fs.") || slices.ContainsFunc([]string{".spill.dir", ".memory.size", ".key", ".hosts", ".ca.file", ".cert.file", ".key.file"},
			func(end string) bool { return strings.HasSuffix(key, end) })
		if !ownToHost && !slices.ContainsFunc(l.declarations(key), func(f field) bool { return f.secret }) {
			b.Define(key, l.secrets.mask(s.value))
		}
	}
}

// Standalone is for a launcher that ships the job. Once that is loaded, the function gives
// a job file that needs no other and no environment, and so holds the job's secrets.
func (e *Env) Standalone() func() []byte {
	l := e.loader
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`, " ", `\u0020`, "${", "$${", "=", `\=`, ":", `\:`)
	return func() (text []byte) {
		state, _ := filepath.Abs(filepath.Join(l.info.WorkDir, "state")) // else the worker says that it cannot see it
		values := map[string]string{"state.store.dir": "file://" + filepath.ToSlash(state)}
		for _, s := range l.sorted() {
			switch key := fold(s.key); {
			case !s.used, len(l.declarations(key)) == 0, key == "job.template", key == "launcher.type":
			case key == "state.store.dir":
				values[key] = s.value
			case key == "source.schema.file":
				values["source.schema"] = l.schema
			default:
				values[s.key] = s.value
			}
		}
		for key, value := range values {
			text = fmt.Appendf(text, "%s=%s\n", escape.Replace(key), escape.Replace(value))
		}
		return text
	}
}
