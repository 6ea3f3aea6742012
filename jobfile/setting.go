package jobfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Setting is a key's effective value, for people to read.
type Setting struct {
	Key    string `json:"key"`
	Value  string `json:"value"`  // expanded, with secrets masked
	Origin string `json:"origin"` // such as jobs/a.pull:3
	Used   bool   `json:"used"`   // whether the job reads it
}

type origin struct {
	file string
	line int
	via  string // the alias that set it
}

func (o origin) String() string {
	s := o.file
	if o.line > 0 {
		s += fmt.Sprintf(":%d", o.line)
	}
	if o.via != "" {
		s += ", " + o.via
	}
	return s
}

type setting struct {
	origin
	key, raw string
	// shared marks a setting that was not written for this job alone, and so need not apply to it.
	shared bool
	preset bool
	used   bool

	value               string
	err                 error
	expanded, expanding bool
}

func fold(key string) string { return strings.ToLower(key) }

// set gives a key its setting, in place of an earlier one.
func (l *loader) set(s *setting) {
	if to, suffix, ok := lookupStem(l.registry.keyAliases, s.key); ok {
		s.via, s.key = "as "+s.key, to+suffix
	}
	l.settings[fold(s.key)] = s
}

// lookupStem finds a key in a table by folded keys, with or without a branch's number.
func lookupStem(table map[string]string, key string) (value, suffix string, ok bool) {
	if value, ok = table[fold(key)]; ok {
		return value, "", true
	}
	stem, suffix := cutBranch(key)
	value, ok = table[fold(stem)]
	return value, suffix, ok
}

var branchSuffix = regexp.MustCompile(`\.\d+$`)

func cutBranch(key string) (stem, suffix string) {
	suffix = branchSuffix.FindString(key)
	return strings.TrimSuffix(key, suffix), suffix
}

// sorted returns the settings in the order of their keys.
func (l *loader) sorted() []*setting {
	all := make([]*setting, 0, len(l.settings))
	for _, s := range l.settings {
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b *setting) int { return strings.Compare(fold(a.key), fold(b.key)) })
	return all
}

// read returns a setting's value, or reports why it has none.
func (l *loader) read(s *setting) (value string, ok bool) {
	s.used = true
	value, err := l.expand(s)
	if err != nil {
		for _, e := range split(err) {
			l.fail(s, "%v", e)
		}
	}
	return value, err == nil
}

var reference = regexp.MustCompile(`\$\$\{|\$\{([^{}]*)\}|\$\{`)

// expand replaces the references in a value. It is done on demand, so that a
// shared file may name variables that only other jobs need.
func (l *loader) expand(s *setting) (string, error) {
	if s.expanded {
		return s.value, s.err
	}
	if s.expanding {
		return "", fmt.Errorf("${%s} refers to itself", s.key)
	}
	s.expanding = true
	var errs []error
	size := 0
	s.value = reference.ReplaceAllStringFunc(s.raw, func(ref string) string {
		text, err := l.resolve(s, ref)
		if size += len(text); size > maxFileBytes {
			text, err = "", errors.New("the value is larger than 16 MiB")
		}
		if err != nil && !slices.ContainsFunc(errs, func(e error) bool { return e.Error() == err.Error() }) {
			errs = append(errs, err)
		}
		return text
	})
	s.expanded, s.err = true, errors.Join(errs...)
	return s.value, s.err
}

func (l *loader) resolve(s *setting, ref string) (string, error) {
	switch ref {
	case "$${":
		return "${", nil
	case "${":
		return "", errors.New("a ${ is not closed; write $${ for the two characters themselves")
	}
	name, fallback, optional := strings.Cut(ref[2:len(ref)-1], ":-")
	name = strings.TrimSpace(name)
	switch scheme, rest, _ := strings.Cut(name, ":"); fold(scheme) {
	case "env":
		value, ok := l.options.LookupEnv(rest)
		if optional && value == "" {
			return fallback, nil
		} else if !ok {
			return "", fmt.Errorf("the environment variable %s is not set", rest)
		}
		return value, nil
	case "file":
		text, err := readText(l.beside(s, rest))
		if err != nil {
			return "", fmt.Errorf("%s: %w", ref, err)
		}
		text = strings.TrimRight(text, "\n")
		l.secrets.add(text)
		return text, nil
	case "job.dir":
		return filepath.Dir(l.absolute), nil
	case "work.dir":
		return l.info.WorkDir, nil
	}
	if to, suffix, ok := lookupStem(l.registry.keyAliases, name); ok {
		name = to + suffix
	}
	if other := l.settings[fold(name)]; other != nil {
		other.used = true
		return l.expand(other)
	} else if optional {
		return fallback, nil
	}
	return "", fmt.Errorf("%s is not a key of this job; for an environment variable write ${env:%s}", ref, name)
}

// beside resolves a path against the folder of the file that holds a setting.
func (l *loader) beside(s *setting, path string) string {
	if filepath.IsAbs(path) || s.line == 0 {
		return path
	}
	return filepath.Join(filepath.Dir(s.file), path)
}
