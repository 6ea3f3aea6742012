package jobfile

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-ingest/weir/format"
)

// Env is what a constructor may ask of the job. It is valid during the call.
//
// Its methods return no errors. They record what is wrong and return a stand-in,
// so that loading goes on and reports all problems at once.
type Env struct {
	Job Info
	// Options are those that the job is loaded with, defaults filled in.
	Options Options
	// Branch is the name of the component's branch, and empty outside a fork.
	Branch string

	loader *loader
	// label and branch are the ends of this component's own keys, such as ".price" and ".0".
	label, branch string
	// strict keeps a branch from taking the value of a key without its number.
	strict bool
	// converted is whether records are changed or chosen before they reach this branch's sink.
	converted bool
}

// Branches returns an Env for each branch of the fork, by the branch's name. It is for fork operators.
func (e *Env) Branches() map[string]*Env { return e.loader.branches }

// Read fills a further config struct, as seen from the Env's branch. Its keys are
// in the reference only if a registered config has them too.
func Read[C any](env *Env) (config C) {
	env.fill(reflect.ValueOf(&config).Elem(), fieldsOf(reflect.TypeFor[C]()), nil)
	return config
}

// Warn adds a warning about a key to the job.
func (e *Env) Warn(key, message string) { e.loader.warn(e.lookup(key), "%s", message) }

// NeedTime is for a sink that partitions by a column's time. Unless a converter or
// the fork could change what it gets, Times then names the column.
func (e *Env) NeedTime(column string) {
	if !e.converted && !slices.Contains(e.loader.times, column) {
		e.loader.times = append(e.loader.times, column)
	}
}

// Times returns, to a source, the columns that must hold times; see format.Input.
func (e *Env) Times() []string { return e.loader.times }

// Schema returns the Avro schema that source.schema or source.schema.file gives,
// or "" if there is none. It is text so that this package links no format.
func (e *Env) Schema() (text string) {
	defer func() { e.loader.schema = text }()
	keys := Read[schemaKeys](e)
	if keys.File == "" {
		return keys.Schema
	}
	s := e.lookup("source.schema.file")
	text, err := readText(e.loader.beside(s, keys.File))
	if err != nil {
		e.loader.fail(s, "%s: %v", keys.File, err)
	} else if keys.Schema != "" {
		e.loader.fail(s, "source.schema is set too; keep one")
	}
	return text
}

// Decoder returns the decoder that source.format names, else the one named
// fallback. It returns nil if neither is set.
func (e *Env) Decoder(fallback string) format.Decoder {
	name := cmp.Or(Read[formatKeys](e).Format, fallback)
	if name == "" {
		return nil
	}
	return choose[format.Decoder](e, kindDecoder, name, e.lookup("source.format"))
}

// Decoders returns a decoder for each file extension that has one.
func (e *Env) Decoders() map[string]format.Decoder {
	decoders := map[string]format.Decoder{}
	for _, c := range e.loader.registry.all(kindDecoder) {
		if len(c.extensions) > 0 {
			decoder := construct[format.Decoder](e, c, "", nil)
			for _, extension := range c.extensions {
				decoders[extension] = decoder
			}
		}
	}
	return decoders
}

// Compressions returns every way to compress whole files.
func (e *Env) Compressions() (all []format.Compression) {
	for _, c := range e.loader.registry.all(kindCompression) {
		all = append(all, construct[format.Compression](e, c, "", nil))
	}
	return all
}

// Encoder returns the encoder that writer.output.format names. If that does not read
// writer.codec.type itself, it also returns the compression that the key names, or nil.
func (e *Env) Encoder() (format.Encoder, format.Compression) {
	const codecKey = "writer.codec.type"
	name := cmp.Or(Read[encoderKeys](e).Format, "parquet")
	encoder := choose[format.Encoder](e, kindEncoder, name, e.lookup("writer.output.format"))
	c := e.loader.registry.find(kindEncoder, name)
	if c == nil || slices.ContainsFunc(c.fields, func(f field) bool { return f.key == codecKey }) {
		return encoder, nil
	}
	if codec := fold(Read[codecKeys](e).Codec); codec != "" && codec != "none" {
		return encoder, choose[format.Compression](e, kindCompression, codec, e.lookup(codecKey))
	}
	return encoder, nil
}

// holding returns the setting that was last read with this value, or nil.
func (l *loader) holding(value string) *setting {
	for _, s := range slices.Backward(l.filled) {
		if s.value == value {
			return s
		}
	}
	return nil
}

// lookup returns the most specific setting of a key, or nil.
func (e *Env) lookup(key string) *setting {
	suffixes := []string{e.label + e.branch, e.label, e.branch, ""}
	if e.strict {
		suffixes = suffixes[:1]
	}
	for _, suffix := range suffixes {
		if s := e.loader.settings[fold(key+suffix)]; s != nil {
			return s
		}
	}
	return nil
}

// fill sets a config's fields. A key that is missing is reported at the setting that chose the component.
func (e *Env) fill(config reflect.Value, fields []field, chooser *setting) {
	l := e.loader
	for _, f := range fields {
		dst := config.FieldByIndex(f.index)
		if f.isPrefix() {
			dst.Set(reflect.ValueOf(e.withPrefix(f.key)))
			continue
		}
		s := e.lookup(f.key)
		if s == nil {
			if f.required {
				l.fail(chooser, "the key %s is missing", f.key+e.label+e.branch)
			}
			continue
		}
		l.filled = append(l.filled, s)
		switch value, ok := l.read(s); {
		case !ok:
		case value != "":
			if err := store(dst, f.parse, value); err != nil {
				l.fail(s, "%v", err)
			}
		case f.required:
			l.fail(s, "it needs a value")
		case strings.Contains(s.raw, "${env:") && !strings.Contains(s.raw, ":-"):
			l.warn(s, "%s is empty, so the default holds", s.raw)
		}
	}
}

// withPrefix returns the values of the keys that have a prefix, by the rest of the key.
func (e *Env) withPrefix(prefix string) (values map[string]string) {
	for _, s := range e.loader.sorted() { // which puts a branch's own key after the common one
		if len(s.key) <= len(prefix) || !strings.EqualFold(s.key[:len(prefix)], prefix) {
			continue
		}
		name := s.key[len(prefix):]
		if stem, suffix := cutBranch(name); e.branch != "" && suffix != "" {
			if name = stem; suffix != e.branch {
				continue
			}
		}
		if values == nil {
			values = map[string]string{}
		}
		values[name], _ = e.loader.read(s)
		e.loader.filled = append(e.loader.filled, s)
	}
	return values
}

// choose builds the component that a setting names, with a label after a colon or without.
func choose[T any](e *Env, k kind, name string, chooser *setting) (built T) {
	name, label, labelled := strings.Cut(name, ":")
	scoped := *e
	if scoped.strict = false; labelled {
		scoped.label = "." + fold(strings.TrimSpace(label))
		e.loader.labels[scoped.label] = true
		if _, err := strconv.Atoi(scoped.label[1:]); err == nil {
			e.loader.fail(chooser, "the label of %s is a number, as those of branches are; use a word", name)
		}
	}
	if c := e.loader.registry.find(k, strings.TrimSpace(name)); c != nil {
		return construct[T](&scoped, c, "", chooser)
	}
	names := e.loader.registry.names(k)
	if best, slip := nearest(name, names); slip {
		e.loader.fail(chooser, "there is no %s %q; did you mean %s?", k, name, best)
	} else {
		e.loader.fail(chooser, "there is no %s %q; use one of: %s", k, name, strings.Join(names, ", "))
	}
	return built
}

// construct calls a constructor even if its keys were wrong, so that what it asks
// of the Env is checked too. Its own error would then only repeat theirs.
func construct[T any](e *Env, c *component, location string, chooser *setting) T {
	l := e.loader
	before, first := len(l.problems), len(l.filled)
	config := reflect.New(c.config)
	e.fill(config.Elem(), c.fields, chooser)
	built, err := c.build(e, location, config.Interface())
	if v, ok := config.Interface().(interface{ Validate() error }); ok && err == nil {
		err = v.Validate()
	}
	if err != nil && len(l.problems) == before {
		for _, one := range split(err) {
			l.fail(blame(one, l.filled[first:], chooser), "%v", one)
		}
	}
	result, _ := built.(T)
	return result
}

// blame returns the setting whose key an error names first, else the fallback.
func blame(err error, candidates []*setting, fallback *setting) *setting {
	for _, word := range strings.FieldsFunc(fold(err.Error()), func(r rune) bool { return strings.ContainsRune(" :;,=()", r) }) {
		for _, s := range candidates {
			if key := fold(s.key); strings.Contains(word, ".") && (key == word || strings.HasPrefix(key, word+".")) {
				return s
			}
		}
	}
	return fallback
}
