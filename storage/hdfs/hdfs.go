// Package hdfs is a storage.FS on the Hadoop file system, with simple authentication.
//
// A file is staged in _weir/staging and revealed by a rename. An object that changes
// by compare-and-swap is a folder of numbered, checksummed files, and a lock is a lease.
package hdfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"path"
	"sync"
	"time"

	"github.com/weir-ingest/weir/internal/lease"
	"github.com/weir-ingest/weir/internal/remote"
	"github.com/weir-ingest/weir/storage"
)

// Config has the settings of a place on HDFS.
type Config struct {
	User    string        `key:"fs.hdfs.user" doc:"The user to act as; by default the URL's, else HADOOP_USER_NAME, else the system's."`
	ConfDir string        `key:"fs.hdfs.conf.dir" doc:"Folder with core-site.xml and hdfs-site.xml, for name services and the default file system; by default HADOOP_CONF_DIR."`
	Timeout time.Duration `key:"fs.hdfs.timeout" doc:"How long a connection may stall; 2 minutes by default."`
	Lease   time.Duration `key:"fs.hdfs.lock.lease" doc:"How long the lock of a dead run delays the next; 15 seconds by default."`
}

// FS is the files under one folder of a cluster.
type FS struct {
	url   *url.URL
	lease time.Duration
	dial  func() (cluster, error)

	mu      sync.Mutex
	cluster cluster // nil until it is needed
}

// New returns the place at a URL such as hdfs://namenode:8020/folder. The host may
// be a name service, or empty for the default file system. New does no I/O.
func New(location string, c Config) (*FS, error) {
	u, err := remote.ParseURL(location, "hdfs")
	if err != nil {
		return nil, err
	}
	return &FS{url: u, lease: c.Lease, dial: func() (cluster, error) { return dial(u, c) }}, nil
}

func (f *FS) String() string { return remote.Label(f.url) }

// Close ends the connection. A later call makes a new one.
func (f *FS) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cluster == nil {
		return nil
	}
	c := f.cluster
	f.cluster = nil
	return c.Close()
}

func (f *FS) connect() (_ cluster, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cluster == nil {
		f.cluster, err = f.dial()
	}
	return f.cluster, err
}

// call runs fn on the full path of a name. The client takes no context, so fn runs
// on after a cancellation, as remote.Await says.
func call[T any](ctx context.Context, f *FS, op, name string, fn func(c cluster, full string) (T, error)) (result T, err error) {
	if err := storage.CheckName(name); err != nil {
		return result, err
	}
	result, err = remote.Await(ctx, func() (zero T, _ error) {
		c, err := f.connect()
		if err != nil {
			return zero, err
		}
		return fn(c, path.Join(f.url.Path, name))
	})
	return result, f.fail(op, name, err)
}

func (f *FS) do(ctx context.Context, op, name string, fn func(c cluster, full string) error) error {
	_, err := call(ctx, f, op, name, func(c cluster, full string) (struct{}, error) { return struct{}{}, fn(c, full) })
	return err
}

func (f *FS) fail(op, name string, err error) error { return remote.Error(op, f, name, classify(err)) }

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// List implements storage.Reader.
func (f *FS) List(ctx context.Context, dir string, recursive bool, visit func(storage.Info) error) error {
	return remote.Walk(dir, recursive, func(dir string) ([]remote.Entry, error) {
		return call(ctx, f, "list", dir, cluster.readDir)
	}, visit)
}

// Open implements storage.Reader.
func (f *FS) Open(ctx context.Context, name string) (storage.File, error) {
	return call(ctx, f, "open", name, func(c cluster, full string) (storage.File, error) {
		handle, size, err := c.open(full)
		if err != nil {
			return nil, err
		}
		return &remote.Buffered{Context: ctx, Length: size, Handle: handle, Wrap: func(err error) error { return f.fail("read", name, err) }}, nil
	})
}

// Remove implements storage.Remover. It leaves emptied folders in place: taking one
// away could fail another job's Reveal, which would then count a file as published.
func (f *FS) Remove(ctx context.Context, name string) error {
	return ignoreMissing(f.do(ctx, "remove", name, cluster.Remove))
}

// Lock implements storage.Locker. It waits a fifth of Config.Lease at most to see
// that a holder lives, and all of it to see that one is dead.
func (f *FS) Lock(ctx context.Context, name string) (io.Closer, error) {
	return lease.Take(ctx, f, name, f.lease)
}
