package jobfile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// Registry holds the components that job files can name. The zero Registry is
// empty and ready. Once nothing more is added, it is safe for concurrent use.
//
// The Add functions panic on a name that is taken or a config struct whose tags
// are wrong, since those are mistakes in the program.
type Registry struct {
	components []*component
	aliases    []Alias
	keyAliases map[string]string // from a folded key to the one that it stands for
	ignored    map[string]string // from a folded key or prefix to the reason
}

// A kind is a sort of component, as messages and the reference call it.
type kind string

const (
	kindSection     kind = "section"
	kindSource      kind = "source"
	kindDecoder     kind = "input format"
	kindConverter   kind = "converter"
	kindRowPolicy   kind = "row policy"
	kindTaskPolicy  kind = "task policy"
	kindFork        kind = "fork operator"
	kindSink        kind = "sink"
	kindEncoder     kind = "output format"
	kindCompression kind = "compression"
	kindPlace       kind = "place"
	kindStore       kind = "state store"
	kindLauncher    kind = "launcher"
)

type component struct {
	kind       kind
	names      []string
	doc        string
	extensions []string
	config     reflect.Type
	fields     []field
	// build takes a pointer to the config. Only places and stores have a location.
	build func(env *Env, location string, config any) (any, error)
}

// Sink is a writer and the publisher that goes with it.
type Sink struct {
	Writer    writer.DataWriterBuilder
	Publisher publisher.DataPublisher
}

// AddSource adds a value of source.class.
func AddSource[C any](r *Registry, name, doc string, build func(*Env, C) (source.Source, error)) {
	add(r, kindSource, name, doc, anywhere(build))
}

// AddSink adds a value of writer.builder.class. The one named "files" is the default.
func AddSink[C any](r *Registry, name, doc string, build func(*Env, C) (Sink, error)) {
	add(r, kindSink, name, doc, anywhere(build))
}

// AddConverter adds an item of converter.classes.
func AddConverter[C any](r *Registry, name, doc string, build func(*Env, C) (converter.Converter, error)) {
	add(r, kindConverter, name, doc, anywhere(build))
}

// AddRowPolicy adds an item of qualitychecker.row.policies.
func AddRowPolicy[C any](r *Registry, name, doc string, build func(*Env, C) (qualitycheck.RowPolicy, error)) {
	add(r, kindRowPolicy, name, doc, anywhere(build))
}

// AddTaskPolicy adds an item of qualitychecker.task.policies and qualitychecker.run.policies.
func AddTaskPolicy[C any](r *Registry, name, doc string, build func(*Env, C) (qualitycheck.TaskPolicy, error)) {
	add(r, kindTaskPolicy, name, doc, anywhere(build))
}

// AddFork adds a value of fork.operator.class.
func AddFork[C any](r *Registry, name, doc string, build func(*Env, C) (fork.ForkOperator, error)) {
	add(r, kindFork, name, doc, anywhere(build))
}

// AddDecoder adds a value of source.format, which also reads the files that have
// one of the extensions, such as ".csv".
func AddDecoder[C any](r *Registry, name, doc string, extensions []string, build func(*Env, C) (format.Decoder, error)) {
	add(r, kindDecoder, name, doc, anywhere(build)).extensions = extensions
}

// AddEncoder adds a value of writer.output.format. The one named "parquet" is the default.
func AddEncoder[C any](r *Registry, name, doc string, build func(*Env, C) (format.Encoder, error)) {
	add(r, kindEncoder, name, doc, anywhere(build))
}

// AddCompression adds a way to compress whole files, and a value of writer.codec.type.
func AddCompression[C any](r *Registry, name, doc string, build func(*Env, C) (format.Compression, error)) {
	add(r, kindCompression, name, doc, anywhere(build))
}

// AddPlace adds a URL scheme. A job can write there if the result is a storage.FS.
func AddPlace[C any](r *Registry, scheme, doc string, build func(env *Env, url string, config C) (storage.Reader, error)) {
	add(r, kindPlace, scheme, doc, build)
}

// AddStore adds a URL scheme for state.store.dir, besides those of places.
func AddStore[C any](r *Registry, scheme, doc string, build func(env *Env, url string, config C) (state.Store, error)) {
	add(r, kindStore, scheme, doc, build)
}

// AddLauncher adds a value of launcher.type.
func AddLauncher[C any](r *Registry, name, doc string, build func(*Env, C) (runtime.Launcher, error)) {
	add(r, kindLauncher, name, doc, anywhere(build))
}

// AddSection adds keys that every job may have, and that no component reads.
// Section returns them from a loaded job. The title heads them in the reference.
func AddSection[C any](r *Registry, title, doc string) {
	add(r, kindSection, title, doc, func(_ *Env, _ string, config C) (C, error) { return config, nil })
}

func anywhere[C, T any](build func(*Env, C) (T, error)) func(*Env, string, C) (T, error) {
	return func(env *Env, _ string, config C) (T, error) { return build(env, config) }
}

func add[C, T any](r *Registry, k kind, names, doc string, build func(*Env, string, C) (T, error)) *component {
	c := &component{kind: k, names: splitList(names), doc: doc, config: reflect.TypeFor[C]()}
	if len(c.names) == 0 || slices.ContainsFunc(c.names, func(name string) bool { return r.find(k, name) != nil }) {
		panic(fmt.Sprintf("jobfile: the name %q of a %s is empty or taken", names, k))
	}
	c.fields = fieldsOf(c.config)
	c.build = func(env *Env, location string, config any) (any, error) { return build(env, location, *config.(*C)) }
	r.components = append(r.components, c)
	return c
}

func (r *Registry) all(k kind) []*component {
	return slices.DeleteFunc(slices.Clone(r.components), func(c *component) bool { return c.kind != k })
}

func (r *Registry) find(k kind, name string) *component {
	for _, c := range r.components {
		if c.kind == k && slices.ContainsFunc(c.names, func(n string) bool { return strings.EqualFold(n, name) }) {
			return c
		}
	}
	return nil
}

func (r *Registry) names(k kind) (names []string) {
	for _, c := range r.all(k) {
		names = append(names, c.names...)
	}
	slices.Sort(names)
	return names
}
