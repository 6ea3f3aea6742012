package scheduler

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir-ingest/weir/jobfile"
)

// retryBroken is how often a broken job is loaded again although its files are as they
// were: a secret or a schema that it names may have appeared.
const retryBroken = time.Minute

// tree keeps the scheduler's entries in step with the files. It is for one goroutine.
type tree struct {
	*Scheduler
	known map[string]loaded // by path
}

// loaded is a job as its files gave it.
type loaded struct {
	entry
	files []string
	stamp string // of those, and of its folders' properties
	at    time.Time
}

func (t *tree) reload() error {
	paths, err := jobfile.Find(t.dir)
	if err != nil {
		return err
	}
	stamps, known := stamps{}, make(map[string]loaded, len(paths))
	for _, path := range paths {
		l, seen := t.known[path]
		if !seen || l.stamp != stamps.of(t.dir, path, l.files) || l.problem != "" && time.Since(l.at) > retryBroken {
			l = t.load(path, stamps, l)
		}
		known[path] = l
	}
	t.known = known
	t.apply(paths)
	return nil
}

func (t *tree) load(path string, stamps stamps, old loaded) loaded {
	stamps.of(t.dir, path, append(old.files, path)) // first, so that an edit during the load shows next time
	job, err := t.registry.Load(path, t.config.Options)
	l := loaded{entry: entry{Info: job.Info, timing: jobfile.Section[timing](job)}, files: job.Files, at: time.Now()}
	l.Name, l.stamp = cmp.Or(job.Name, old.Name, path), stamps.of(t.dir, path, job.Files)
	if err == nil {
		l.schedule, err = l.timing.parse()
	}
	if err != nil {
		l.problem = err.Error()
	}
	sum := sha256.New()
	for _, file := range job.Files {
		text, _ := os.ReadFile(file) // Load has reported one that cannot be read
		fmt.Fprintf(sum, "%q", text)
	}
	if l.digest = fmt.Sprintf("%x", sum.Sum(nil)[:12]); l.digest != old.digest {
		for _, w := range job.Warnings {
			t.config.Logger.Warn(w.String())
		}
	}
	return l
}

// apply replaces the entries that have changed.
func (t *tree) apply(paths []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	owners, entries, now := map[string]string{}, make(map[string]*entry, len(paths)), time.Now().Round(0)
	for path, e := range t.entries { // a job keeps its name against a newcomer
		if l, there := t.known[path]; there && e.runnable() && l.runnable() && l.Name == e.Name {
			owners[e.Name] = path
		}
	}
	for _, path := range paths {
		e, old := t.known[path].entry, t.entries[path]
		if e.runnable() {
			if owners[e.Name] = cmp.Or(owners[e.Name], path); owners[e.Name] != path {
				e.Name, e.problem = path, owners[e.Name]+" has the name "+e.Name+" too"
			}
		}
		if old != nil && old.digest == e.digest && old.problem == e.problem {
			entries[path] = old
			continue
		}
		t.admit(&e, old, now)
		entries[path] = &e
	}
	t.entries = entries
	for name, r := range t.busy {
		if e := entries[owners[name]]; r.info.Continuous && (e == nil || e.digest != r.digest) {
			r.stop()
		}
	}
}

// admit plans a new or changed job.
func (t *tree) admit(e, old *entry, now time.Time) {
	var m memory
	if e.runnable() {
		var err error
		if m, err = remember(e.Info, func(*memory) {}); err != nil {
			e.problem = err.Error()
		}
	}
	if e.problem != "" && (old == nil || old.problem != e.problem) {
		t.config.Logger.Error("a job is broken, and does not run", "job", e.Name, "error", e.problem)
	}
	if old != nil && old.Schedule != e.Schedule {
		m.Served = now // the new schedule has missed nothing
	}
	if e.plan(m, now); old != nil && e.runnable() {
		e.due = old.due
	}
}

// stamps has the sizes and times of files, and the properties files of folders, as of one look.
type stamps map[string]string

func (s stamps) of(root, job string, files []string) (all string) {
	for dir := filepath.Dir(job); ; dir = filepath.Dir(dir) {
		if _, seen := s[dir]; !seen {
			entries, _ := os.ReadDir(dir) // Load reports a folder that cannot be read
			s[dir] = fmt.Sprint(slices.DeleteFunc(entries, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) != ".properties" }))
		}
		if all += s[dir]; dir == filepath.Clean(root) || dir == filepath.Dir(dir) {
			break
		}
	}
	for _, file := range files {
		if _, seen := s[file]; !seen {
			s[file] = "gone"
			if info, err := os.Stat(file); err == nil {
				s[file] = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
			}
		}
		all += s[file]
	}
	return all
}
