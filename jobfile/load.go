// Package jobfile turns job files into builder calls.
//
// A job file is in Java's properties format, with Apache Gobblin's keys. The names
// in it stand for the components of a Registry, which starts empty; package cli has
// one with all that Weir brings.
//
// A component is added with a name, or several between commas, a sentence for the
// reference, and a constructor that takes a config struct. Tags say which keys fill
// the struct and the structs within it:
//
//	key:"a.b"        the key; for a map[string]string, a prefix that ends in a dot
//	doc:"…"          a sentence for the reference, with the default
//	required:"true"  the key must have a value
//	secret:"true"    the value is never shown
//	enum:"a,b"       the values that there are, matched in any letter case
//	unit:"bytes"     a size such as 64MiB; or what a duration's bare number counts: ms, seconds, minutes or hours
//
// A field is a string, bool, int, int64, float64, time.Duration, *time.Location or
// encoding.TextUnmarshaler, or a slice of or pointer to one. A config's method
// Validate() error is called if it has one.
//
// A constructor does no I/O. It is called even if some keys were wrong, with zero
// in their fields, and its result is then dropped. Each error that it joins with
// errors.Join is reported at the line of the first key that the error names.
package jobfile

import (
	"cmp"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/runtime"
)

// Options adjust how a job is loaded. The zero Options are the defaults.
type Options struct {
	// Set has key=value pairs that override the files. Backslashes are as typed.
	Set []string
	// Root is the top of the tree whose *.properties files apply. The default is
	// WEIR_JOB_CONFIG_DIR or GOBBLIN_JOB_CONFIG_DIR if the job is below it, and
	// otherwise the job's own folder.
	Root string
	// WorkDir is by default WEIR_WORK_DIR, else GOBBLIN_WORK_DIR, else .weir beside the job file.
	WorkDir string
	// LookupEnv is os.LookupEnv by default.
	LookupEnv func(name string) (value string, ok bool)
	// Stdout is where sinks print, os.Stdout by default.
	Stdout io.Writer
}

func (o Options) withDefaults() Options {
	if o.LookupEnv == nil {
		o.LookupEnv = os.LookupEnv
	}
	if o.Stdout == nil {
		o.Stdout = os.Stdout
	}
	return o
}

// variable returns WEIR_<name>, else GOBBLIN_<name>.
func (o Options) variable(name string) string {
	lookup := o.withDefaults().LookupEnv
	own, _ := lookup("WEIR_" + name)
	gobblin, _ := lookup("GOBBLIN_" + name)
	return cmp.Or(own, gobblin)
}

// DefaultRoot returns Root, else WEIR_JOB_CONFIG_DIR, else GOBBLIN_JOB_CONFIG_DIR, else "".
func (o Options) DefaultRoot() string { return cmp.Or(o.Root, o.variable("JOB_CONFIG_DIR")) }

// WorkDirFor returns the work directory of the jobs in a folder.
func (o Options) WorkDirFor(dir string) string {
	return cmp.Or(o.WorkDir, o.variable("WORK_DIR"), filepath.Join(dir, ".weir"))
}

// Job is a loaded job file.
type Job struct {
	Info
	// Builder is ready to Build, and takes listeners first. Build it once: the
	// jobs would share their components. It is nil if loading failed.
	Builder *runtime.Builder
	// Sinks has each branch's sink by the branch's name, for commands that look after one.
	Sinks map[string]Sink
	// Launcher is nil if tasks run in this process.
	Launcher runtime.Launcher
	// Files lists the job file, and the properties and templates that apply to it.
	Files    []string
	Settings []Setting
	Warnings []Problem

	sections map[reflect.Type]any
	secrets  secrets
}

// Section returns a job's values for a struct that was given to AddSection, and
// otherwise the zero C.
func Section[C any](job *Job) C {
	config, _ := job.sections[reflect.TypeFor[C]()].(C)
	return config
}

// Mask hides the job's secrets in a text.
func (j *Job) Mask(text string) string { return j.secrets.mask(text) }

// loader is the state of loading one job.
type loader struct {
	registry   *Registry
	components []*component
	declared   map[string][]field // by folded key
	options    Options
	info       Info
	absolute   string // the job file's path
	files      []string

	settings map[string]*setting // by folded key
	filled   []*setting          // in the order in which they were read
	shaping  []*setting          // those of them that the source, the stages and the sinks read
	schema   string              // the text that was declared
	labels   map[string]bool
	branches map[string]*Env
	times    []string
	written  []string // the places, as Env.whole spells them
	foreign  string   // see Alias

	problems, warnings []Problem
	secrets            secrets
}

// Load reads a job file. It reads nothing but that, the files that apply to it and
// those that it names for secrets and schemas, and it writes nothing.
//
// The error is Problems. The job is never nil: after an error it has what is known.
func (r *Registry) Load(path string, options Options) (*Job, error) {
	l := &loader{
		registry: r, components: r.withCore(), options: options.withDefaults(), info: Info{Path: path},
		declared: map[string][]field{}, settings: map[string]*setting{}, labels: map[string]bool{},
	}
	for _, c := range l.components {
		for _, f := range c.fields {
			l.declared[fold(f.key)] = append(l.declared[fold(f.key)], f)
		}
	}
	job := &Job{Info: l.info}
	if l.gather() {
		l.applyAliases()
		job = l.assemble()
		l.checkUnread()
	}
	job.Files, job.Settings = l.files, l.explain()
	job.Warnings, job.secrets = l.tidy(l.warnings), l.secrets
	if len(l.problems) > 0 {
		job.Builder = nil
		return job, Problems(l.tidy(l.problems))
	}
	l.define(job.Builder)
	return job, nil
}

// gather layers the settings: templates, properties from the root inward, the job
// file, and the overrides. It reports whether the job file could be read.
func (l *loader) gather() bool {
	text, err := readText(l.info.Path)
	if err == nil {
		l.absolute, err = filepath.Abs(l.info.Path)
	}
	if err != nil {
		l.fail(nil, "%v", err)
		return false
	}
	l.info.WorkDir = l.options.WorkDirFor(filepath.Dir(l.absolute))
	l.files = []string{l.info.Path}
	for _, dir := range l.folders() {
		l.inherit(dir)
	}
	for _, s := range l.parse(l.info.Path, text) {
		l.set(s)
	}
	for _, pair := range l.options.Set {
		key, value, ok := strings.Cut(pair, "=")
		s := &setting{origin: origin{file: "--set"}, key: strings.TrimSpace(key), raw: value}
		if !ok || s.key == "" {
			l.fail(s, "it is not key=value")
			continue
		}
		l.set(s)
	}
	l.applyTemplates()
	return true
}

// folders lists the folders from the root to the job's own.
func (l *loader) folders() []string {
	l.info.Root = filepath.Dir(l.info.Path)
	root := l.options.DefaultRoot()
	way, below := relative(root, l.info.Root)
	if !below {
		if l.options.Root != "" {
			l.fail(nil, "it is not below the root %s", root)
		}
		return []string{l.info.Root}
	}
	l.info.Root = root
	folders := []string{root}
	for part := range strings.SplitSeq(way, string(filepath.Separator)) {
		if part != "." {
			folders = append(folders, filepath.Join(folders[len(folders)-1], part))
		}
	}
	return folders
}

func (l *loader) inherit(dir string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		l.fail(&setting{origin: origin{file: dir}}, "%v", cause(err))
	}
	here := map[string]*setting{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !hasExtension(entry, ".properties") || path == filepath.Clean(l.info.Path) {
			continue
		}
		for _, s := range l.readShared(path, &setting{origin: origin{file: path}}) {
			if other := here[fold(s.key)]; other != nil && other.file != s.file && other.raw != s.raw {
				l.warn(s, "it is also given in %s; this value holds", other.origin)
			}
			here[fold(s.key)] = s
			l.set(s)
		}
	}
}

// readShared reads a file that several jobs may use. An error is reported at a setting.
func (l *loader) readShared(path string, at *setting) []*setting {
	text, err := readText(path)
	if err != nil {
		l.fail(at, "cannot read %s: %v", path, err)
	}
	l.files = append(l.files, path)
	settings := l.parse(path, text)
	for _, s := range settings {
		s.shared = true
	}
	return settings
}

// applyTemplates puts the keys of the template, and of its own in turn, under the job's.
func (l *loader) applyTemplates() {
	const key = "job.template"
	for naming := l.settings[key]; naming != nil; {
		name, ok := l.read(naming)
		if !ok || name == "" {
			return
		}
		if strings.HasPrefix(name, "resource:") {
			l.fail(naming, "%s is in one of Gobblin's jars; copy it out, and give its path", name)
			return
		}
		path := l.beside(naming, strings.TrimPrefix(name, "file://"))
		if slices.Contains(l.files, path) {
			l.fail(naming, "%s applies to the job already", path)
			return
		}
		over := l.settings
		l.settings = map[string]*setting{}
		for _, s := range l.readShared(path, naming) {
			l.set(s)
		}
		naming = l.settings[key]
		maps.Copy(l.settings, over)
	}
}

// hasExtension leaves out folders, and the hidden files that editors make.
func hasExtension(entry fs.DirEntry, extensions ...string) bool {
	return !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && slices.Contains(extensions, fold(filepath.Ext(entry.Name())))
}
