package jobfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Alias lets a key take a value from another tool, such as a Java class name.
type Alias struct {
	// Key is where the alias applies, such as source.class, with or without a
	// branch's number. It need not be a key of any component.
	Key string
	// Values are the spellings of the alias, as the key's value or an item of its list.
	Values []string
	// Means takes their place. If it is empty, nothing does.
	Means string
	// Presets are values for keys that the job does not set. They may hold
	// references, and get the branch's number if Key has one.
	Presets map[string]string
	// Refusal, if set, makes the alias an error with this message.
	Refusal string
	// Foreign, if set, names the other tool. A job that uses the alias may then have
	// that tool's keys: one that is unknown, and no slip of a known one, only warns.
	Foreign string
}

// AddAlias adds an alias. Where two preset one key, the one added first holds.
func (r *Registry) AddAlias(alias Alias) { r.aliases = append(r.aliases, alias) }

// AddKeyAlias makes alias another name for a key.
func (r *Registry) AddKeyAlias(alias, key string) {
	if r.keyAliases == nil {
		r.keyAliases = map[string]string{}
	}
	r.keyAliases[fold(alias)] = key
}

// AddIgnored makes a key that no component reads a warning, with the reason, and
// not an error. A key that ends in a dot stands for all that begin with it.
func (r *Registry) AddIgnored(key, reason string) {
	if r.ignored == nil {
		r.ignored = map[string]string{}
	}
	r.ignored[fold(key)] = reason
}

func (r *Registry) whyIgnored(key string) (reason string, ok bool) {
	reason, _, ok = lookupStem(r.ignored, key)
	for end := len(key); !ok && end > 0; end-- {
		if key[end-1] == '.' {
			reason, ok = r.ignored[fold(key[:end])]
		}
	}
	return reason, ok
}

// applyAliases replaces the aliases in the settings, and adds their presets.
func (l *loader) applyAliases() {
	byKey := map[string][]*setting{}
	for _, s := range l.sorted() {
		stem, _ := cutBranch(fold(s.key))
		byKey[stem] = append(byKey[stem], s)
	}
	for _, alias := range l.registry.aliases {
		for _, s := range byKey[fold(alias.Key)] {
			l.applyAlias(alias, s)
		}
	}
	for _, alias := range l.registry.aliases {
		for _, s := range byKey[fold(alias.Key)] {
			if s.value != "" && len(l.declarations(s.key)) == 0 {
				l.fail(s, "%q is not known here; use %s", s.value, strings.Join(l.registry.aliasValues(alias.Key), ", "))
			}
		}
	}
}

func (r *Registry) aliasValues(key string) (values []string) {
	for _, alias := range r.aliases {
		if strings.EqualFold(alias.Key, key) && alias.Refusal == "" && len(alias.Values) > 0 {
			values = append(values, alias.Values[0])
		}
	}
	return values
}

func (l *loader) applyAlias(alias Alias, s *setting) {
	value, _ := l.read(s)
	items := splitList(value)
	for i, item := range items {
		if !slices.ContainsFunc(alias.Values, func(v string) bool { return strings.EqualFold(v, item) }) {
			continue
		}
		items[i] = alias.Means
		s.value, s.via = strings.Join(splitList(strings.Join(items, ",")), ","), "for "+s.raw
		if alias.Refusal != "" {
			l.fail(s, "%s: %s", item, alias.Refusal)
		}
		l.foreign = cmp.Or(l.foreign, alias.Foreign)
		_, suffix := cutBranch(s.key)
		for _, key := range slices.Sorted(maps.Keys(alias.Presets)) {
			if l.settings[fold(key+suffix)] == nil && (l.settings[fold(key)] == nil || l.settings[fold(key)].preset) {
				l.set(&setting{origin: origin{s.file, s.line, "preset by " + item}, key: key + suffix, raw: alias.Presets[key], shared: true, preset: true})
			}
		}
	}
}
