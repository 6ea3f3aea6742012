package hdfs

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/weir-ingest/weir/storage"
)

const (
	stagingDir   = storage.Private + "/staging"
	stagedSuffix = ".staged"

	// discardTimeout bounds Close, which also runs after its context has ended. A file
	// that it leaves behind shows in ListStaged.
	discardTimeout = 5 * time.Second
)

func stagedName(file storage.Staged) string { return stagingDir + "/" + file.Token }

// Stage implements storage.Stager.
func (f *FS) Stage(ctx context.Context, name string) (storage.Upload, error) {
	if err := storage.CheckName(name); err != nil {
		return nil, err
	}
	staged := storage.Staged{Name: name, Token: rand.Text()[:16] + "-" + path.Base(name) + stagedSuffix}
	file, err := call(ctx, f, "stage", stagedName(staged), cluster.create)
	if err != nil {
		return nil, err
	}
	return &upload{ctx: ctx, fs: f, file: file, buffer: bufio.NewWriterSize(file, 64<<10), staged: staged}, nil
}

type upload struct {
	ctx    context.Context
	fs     *FS
	file   newFile
	buffer *bufio.Writer
	staged storage.Staged
	done   bool // committed or discarded
}

func (u *upload) Write(p []byte) (n int, err error) {
	if err = u.ctx.Err(); err == nil {
		n, err = u.buffer.Write(p)
	}
	u.staged.Size += int64(n)
	return n, u.fs.fail("write", u.staged.Name, err)
}

func (u *upload) Commit() (storage.Staged, error) {
	err := u.ctx.Err()
	if err == nil {
		err = u.buffer.Flush()
	}
	if err == nil {
		err = u.file.Close()
	}
	u.done = err == nil
	return u.staged, u.fs.fail("write", u.staged.Name, err)
}

func (u *upload) Close() error {
	if u.done {
		return nil
	}
	u.done = true
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), discardTimeout)
	defer cancel()
	return ignoreMissing(u.fs.do(ctx, "discard", stagedName(u.staged), func(c cluster, full string) error {
		_ = u.file.Abandon() // which fails if no block was begun
		return c.Remove(full)
	}))
}

// Reveal implements storage.Stager.
func (f *FS) Reveal(ctx context.Context, file storage.Staged) error {
	if err := storage.CheckName(stagedName(file)); err != nil {
		return err
	}
	return f.do(ctx, "reveal", file.Name, func(c cluster, full string) error {
		if err := c.MkdirAll(path.Dir(full), folderMode); err != nil {
			return err
		}
		return c.Rename(path.Join(f.url.Path, stagedName(file)), full)
	})
}

// ListStaged implements storage.Stager.
func (f *FS) ListStaged(ctx context.Context) ([]storage.Staged, error) {
	var staged []storage.Staged
	err := f.List(ctx, stagingDir, false, func(info storage.Info) error {
		token := path.Base(info.Name)
		if _, base, ok := strings.Cut(token, "-"); ok && strings.HasSuffix(base, stagedSuffix) {
			staged = append(staged, storage.Staged{Name: strings.TrimSuffix(base, stagedSuffix), Token: token, Size: info.Size})
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return staged, err
}

// Discard implements storage.Remover.
func (f *FS) Discard(ctx context.Context, file storage.Staged) error {
	return f.Remove(ctx, stagedName(file))
}
