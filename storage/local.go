package storage

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Local returns the file system under a local folder, which is made when it is
// first written to. Staged files are kept in _weir/staging, and are revealed by a
// rename, so the whole folder must be on one device.
func Local(dir string) FS { return local{dir} }

type local struct{ root string }

const (
	stagingDir   = Private + "/staging"
	stagedSuffix = ".staged"
)

func (l local) String() string { return l.root }

// CheckName returns an error if name is not a valid name under a root.
func CheckName(name string) error {
	if !fs.ValidPath(strings.ToValidUTF8(name, "?")) {
		return &fs.PathError{Op: "resolve", Path: name, Err: fs.ErrInvalid}
	}
	return nil
}

func (l local) path(ctx context.Context, name string) (string, error) {
	if err := CheckName(name); err != nil {
		return "", err
	}
	return filepath.Join(l.root, filepath.FromSlash(name)), ctx.Err()
}

func (l local) List(ctx context.Context, dir string, recursive bool, visit func(Info) error) error {
	return l.list(ctx, dir, recursive, nil, visit)
}

// list follows symbolic links, but not into a folder that it is already inside.
func (l local) list(ctx context.Context, dir string, recursive bool, parents []fs.FileInfo, visit func(Info) error) error {
	full, err := l.path(ctx, dir)
	if err != nil {
		return err
	}
	self, err := os.Stat(full)
	if err != nil || slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, self) }) {
		return err
	}
	entries, err := os.ReadDir(full)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := os.Stat(filepath.Join(full, entry.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist): // deleted meanwhile, or a dangling link
			continue
		case err != nil:
		case info.Mode().IsRegular():
			err = visit(Info{Name: name, Size: info.Size(), ModTime: info.ModTime()})
		case info.IsDir() && recursive && name != Private:
			err = l.list(ctx, name, true, append(parents, self), visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type localFile struct {
	*os.File
	size int64
}

func (f localFile) Size() int64 { return f.size }

func (l local) Open(ctx context.Context, name string) (File, error) {
	full, err := l.path(ctx, name)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(full)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return localFile{f, info.Size()}, nil
}

func (l local) Stage(ctx context.Context, name string) (Upload, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	folder := sha256.Sum256([]byte(path.Dir(name)))
	staged := Staged{Name: name, Token: fmt.Sprintf("%x-%s%s", folder[:8], path.Base(name), stagedSuffix)}
	full, err := l.stagedPath(ctx, staged)
	if err != nil {
		return nil, err
	}
	if err := makeDirs(filepath.Dir(full)); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(full, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &localUpload{file: f, staged: staged}, nil
}

func (l local) stagedPath(ctx context.Context, file Staged) (string, error) {
	return l.path(ctx, stagingDir+"/"+file.Token)
}

type localUpload struct {
	file   *os.File
	staged Staged
	done   bool
}

func (u *localUpload) Write(p []byte) (int, error) {
	n, err := u.file.Write(p)
	u.staged.Size += int64(n)
	return n, err
}

func (u *localUpload) Commit() (Staged, error) {
	err := errors.Join(u.file.Sync(), u.file.Close(), syncDir(filepath.Dir(u.file.Name())))
	u.done = err == nil
	return u.staged, err
}

func (u *localUpload) Close() error {
	if u.done {
		return nil
	}
	u.done = true
	_ = u.file.Close() // the content is not wanted
	return ignoreMissing(os.Remove(u.file.Name()))
}

func (l local) Reveal(ctx context.Context, file Staged) error {
	from, err := l.stagedPath(ctx, file)
	if err != nil {
		return err
	}
	to, err := l.path(ctx, file.Name)
	if err != nil {
		return err
	}
	if _, err = os.Stat(from); err == nil {
		if err = makeDirs(filepath.Dir(to)); err == nil {
			err = os.Rename(from, to)
		}
	}
	// Sync even if the file is gone: whoever renamed it may have died before syncing.
	if syncErr := ignoreMissing(syncDir(filepath.Dir(to))); syncErr != nil {
		return syncErr
	}
	return err
}

func (l local) ListStaged(ctx context.Context) ([]Staged, error) {
	var staged []Staged
	err := l.List(ctx, stagingDir, false, func(info Info) error {
		token := path.Base(info.Name)
		if _, base, ok := strings.Cut(token, "-"); ok && strings.HasSuffix(base, stagedSuffix) {
			staged = append(staged, Staged{Name: strings.TrimSuffix(base, stagedSuffix), Token: token, Size: info.Size})
		}
		return nil
	})
	return staged, ignoreMissing(err)
}

func (l local) Discard(ctx context.Context, file Staged) error {
	full, err := l.stagedPath(ctx, file)
	if err != nil {
		return err
	}
	return ignoreMissing(os.Remove(full))
}

// Remove leaves emptied folders in place: taking one away could fail another
// job's Reveal, which would then count a file as published.
func (l local) Remove(ctx context.Context, name string) error {
	full, err := l.path(ctx, name)
	if err != nil {
		return err
	}
	if err := ignoreMissing(os.Remove(full)); err != nil {
		return err
	}
	return ignoreMissing(syncDir(filepath.Dir(full)))
}

// makeDirs is os.MkdirAll, and syncs the parent of each folder that it makes.
func makeDirs(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := makeDirs(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
