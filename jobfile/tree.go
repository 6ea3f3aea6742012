package jobfile

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
)

// Find lists the .pull and .job files below a folder, in lexical order. It leaves
// out files and folders whose names begin with a dot.
func Find(root string) (paths []string, err error) {
	// The separator makes the walk follow a root that is a link.
	top := root + string(filepath.Separator)
	err = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != top && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case hasExtension(entry, ".pull", ".job"):
			paths = append(paths, path)
		}
		return nil
	})
	return paths, err
}

// LoadTree loads every job below a folder, which is their Root unless the options
// or the environment name one above it. It returns all jobs, the broken ones
// without a Builder, and their Problems. Of two enabled jobs with one name, the
// later is broken, since they would share state or markers.
func (r *Registry) LoadTree(dir string, options Options) ([]*Job, error) {
	paths, err := Find(dir)
	if err != nil {
		return nil, Problems{{File: dir, Message: cause(err).Error()}}
	}
	options = options.ForTree(dir)
	var jobs []*Job
	var all Problems
	named := map[string]string{}
	for _, path := range paths {
		job, err := r.Load(path, options)
		if problems, ok := errors.AsType[Problems](err); ok {
			all = append(all, problems...)
		} else if other, taken := named[job.Name]; taken && !job.Disabled {
			job.Builder = nil
			all = append(all, Problem{File: path, Key: "job.name", Message: other + " has the name " + job.Name + " too"})
		} else if !job.Disabled {
			named[job.Name] = path
		}
		jobs = append(jobs, job)
	}
	if len(all) > 0 {
		return jobs, all
	}
	return jobs, nil
}

// ForTree returns the options with which LoadTree loads the jobs below a folder.
func (o Options) ForTree(dir string) Options {
	if _, below := relative(o.DefaultRoot(), dir); !below && o.Root == "" {
		o.Root = dir
	}
	return o
}

// relative returns the way from a root to a folder, and whether that is at or below it.
func relative(root, dir string) (way string, below bool) {
	from, errFrom := filepath.Abs(root)
	to, errTo := filepath.Abs(dir)
	way, err := filepath.Rel(from, to)
	return way, root != "" && errors.Join(errFrom, errTo, err) == nil && filepath.IsLocal(way)
}
