package source

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// filter tells from their names which files are input, and which are ready.
type filter struct {
	include, exclude     []glob
	temporary            []string // suffixes, in lower case
	doneSuffix, doneFile string
}

func newFilter(cfg FilesConfig) (filter, error) {
	f := filter{doneSuffix: cfg.DoneSuffix, doneFile: cfg.DoneFile}
	f.temporary = []string{".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".inprogress", "._copying_", "~", ".done"}
	for _, suffix := range cfg.TempSuffixes {
		if suffix != "" {
			f.temporary = append(f.temporary, strings.ToLower(suffix))
		}
	}
	var includeErr, excludeErr error
	f.include, includeErr = parseGlobs("source.filebased.include", cfg.Include)
	f.exclude, excludeErr = parseGlobs("source.filebased.exclude", cfg.Exclude)
	return f, errors.Join(includeErr, excludeErr)
}

func (f *filter) wants(name string) bool {
	name = strings.ToLower(name)
	parts := strings.Split(name, "/")
	folders, base := parts[:len(parts)-1], parts[len(parts)-1]
	if hiddenFile(base) || slices.ContainsFunc(folders, hiddenFolder) ||
		slices.ContainsFunc(f.temporary, func(suffix string) bool { return strings.HasSuffix(base, suffix) }) {
		return false
	}
	matches := func(g glob) bool { return g.matches(parts) }
	return (len(f.include) == 0 || slices.ContainsFunc(f.include, matches)) && !slices.ContainsFunc(f.exclude, matches)
}

// hiddenFile knows markers such as _SUCCESS, and what Windows and Office leave in folders.
func hiddenFile(lower string) bool {
	return strings.HasPrefix(lower, ".") || strings.HasPrefix(lower, "_") && !strings.Contains(lower, ".") ||
		strings.HasPrefix(lower, "~$") || lower == "thumbs.db" || lower == "desktop.ini"
}

// hiddenFolder knows folders such as _temporary, and tells partitions from them.
func hiddenFolder(lower string) bool {
	partition := strings.Contains(lower, "=") || lower == "__hive_default_partition__"
	return strings.HasPrefix(lower, ".") || strings.HasPrefix(lower, "_") && !partition
}

func (f *filter) isDoneMarker(name string) bool {
	return f.doneSuffix != "" && strings.HasSuffix(name, f.doneSuffix) || f.doneFile != "" && path.Base(name) == f.doneFile
}

// isDone reports whether a file has the markers that it must wait for.
func (f *filter) isDone(name string, markers map[string]bool) bool {
	if f.doneSuffix != "" && !markers[name+f.doneSuffix] && !markers[strings.TrimSuffix(name, path.Ext(name))+f.doneSuffix] {
		return false
	}
	for dir := name; f.doneFile != "" && dir != "."; {
		if dir = path.Dir(dir); markers[path.Join(dir, f.doneFile)] {
			return true
		}
	}
	return f.doneFile == ""
}

// glob is a pattern for each element of a path, in lower case.
type glob []string

func parseGlobs(key string, patterns []string) ([]glob, error) {
	var globs []glob
	for _, pattern := range patterns {
		text := strings.TrimSuffix(strings.ToLower(pattern), "/")
		if text == "" {
			continue
		}
		if !strings.Contains(text, "/") {
			text = "**/" + text
		}
		g := glob(strings.Split(strings.TrimPrefix(path.Clean(text), "/"), "/"))
		for _, part := range g {
			if _, err := path.Match(part, ""); err != nil || strings.ContainsAny(part, "{}") {
				return nil, fmt.Errorf("%s: %q is not a glob; use *, **, ? and [a-z], and list alternatives one by one", key, pattern)
			}
		}
		globs = append(globs, g)
	}
	return globs, nil
}

// matches reports whether the glob matches the path, or a folder that it is in.
func (g glob) matches(parts []string) bool {
	switch {
	case len(g) == 0:
		return true
	case len(parts) == 0:
		return false
	case g[0] == "**":
		return g[1:].matches(parts) || g.matches(parts[1:])
	}
	ok, _ := path.Match(g[0], parts[0]) // parseGlobs has checked it
	return ok && g[1:].matches(parts[1:])
}
