package hdfs

import (
	"bytes"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/weir-ingest/weir/internal/remote"
	"github.com/weir-ingest/weir/storage"
)

// Namespace is a cluster in memory with the traits of HDFS: creating is exclusive, a
// file is empty until it is closed, and a rename overwrites.
type Namespace struct {
	mu    sync.Mutex
	files map[string]*[]byte
}

// Open returns a place in the namespace. Before each request it calls step, whose
// error fails the request.
func (n *Namespace) Open(location string, c Config, step func() error) (*FS, error) {
	f, err := New(location, c)
	if err == nil {
		f.dial = func() (cluster, error) { return fakeClient{n, step}, nil }
	}
	return f, err
}

// Files returns every file's content by its path. A test may change both.
func (n *Namespace) Files() map[string]*[]byte { return n.files }

type fakeClient struct {
	*Namespace
	step func() error
}

func (c fakeClient) request(fn func() error) error {
	if c.step != nil {
		if err := c.step(); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files == nil {
		c.files = map[string]*[]byte{}
	}
	return fn()
}

// on makes a request about a file that must exist.
func (c fakeClient) on(name string, fn func(data *[]byte)) error {
	return c.request(func() error {
		if c.files[name] == nil {
			return fs.ErrNotExist
		}
		fn(c.files[name])
		return nil
	})
}

func (c fakeClient) readDir(dir string) (entries []remote.Entry, err error) {
	err = c.request(func() error {
		seen := map[string]bool{}
		for name, data := range c.files {
			rest, below := strings.CutPrefix(name, dir+"/")
			if first, _, folder := strings.Cut(rest, "/"); below && !seen[first] {
				seen[first] = true
				entries = append(entries, remote.Entry{Info: storage.Info{Name: first, Size: int64(len(*data)), ModTime: time.Now()}, Folder: folder})
			}
		}
		if entries == nil {
			return fs.ErrNotExist
		}
		return nil
	})
	return entries, err
}

type fakeReader struct{ *bytes.Reader }

func (fakeReader) Close() error { return nil }

func (c fakeClient) open(name string) (handle remote.Handle, size int64, err error) {
	err = c.on(name, func(data *[]byte) { handle, size = fakeReader{bytes.NewReader(*data)}, int64(len(*data)) })
	return handle, size, err
}

type fakeWriter struct {
	bytes.Buffer
	client fakeClient
	name   string
	data   *[]byte
}

func (w *fakeWriter) Abandon() error { return nil }

func (w *fakeWriter) Close() error { return w.client.on(w.name, func(*[]byte) { *w.data = w.Bytes() }) }

func (c fakeClient) create(name string) (newFile, error) {
	w := &fakeWriter{client: c, name: name, data: new([]byte)}
	return w, c.request(func() error {
		if c.files[name] != nil {
			return fs.ErrExist
		}
		c.files[path.Clean(name)] = w.data
		return nil
	})
}

func (c fakeClient) Rename(from, to string) error {
	return c.on(from, func(data *[]byte) { delete(c.files, from); c.files[to] = data })
}

func (c fakeClient) Remove(name string) error {
	return c.on(name, func(*[]byte) { delete(c.files, name) })
}

func (fakeClient) MkdirAll(string, fs.FileMode) error { return nil }

func (fakeClient) Close() error { return nil }
