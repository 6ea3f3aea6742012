// Package sftp is a storage.Reader on an SFTP server, whose host key it verifies.
package sftp

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"sync"
	"time"

	"github.com/pkg/sftp"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/remote"
	"github.com/weir-ingest/weir/storage"
)

// Config has the settings of an SFTP server. It needs a password or a private key.
type Config struct {
	User       string        `key:"source.conn.username" doc:"The user to log in as; by default the URL's."`
	Password   string        `key:"source.conn.password" secret:"true" doc:"The user's password; by default the URL's."`
	PrivateKey string        `key:"source.conn.private.key" doc:"File with the user's private key, for SFTP."`
	Passphrase string        `key:"source.conn.private.key.passphrase" secret:"true" doc:"Passphrase of the private key."`
	KnownHosts string        `key:"source.conn.known.hosts" doc:"File with the SFTP server's host key, in OpenSSH's format; ~/.ssh/known_hosts by default."`
	Insecure   bool          `key:"source.conn.insecure" doc:"Accept any host key or certificate, which lets others pose as the server; false by default."`
	Timeout    time.Duration `key:"source.conn.timeout" doc:"How long a connection may stall; 2 minutes by default."`
}

// Reader is the files under one folder of a server. All its calls share one
// connection, which is made again after it is lost.
type Reader struct {
	url    *url.URL
	config Config

	mu      sync.Mutex
	session *session // nil until it is needed
}

// New returns the place at a URL such as sftp://user@host/folder. A path that begins
// with /~/ is under the user's home. New does no I/O.
func New(location string, c Config) (*Reader, error) {
	u, err := remote.ParseURL(location, "sftp")
	if err != nil {
		return nil, err
	}
	password, _ := u.User.Password()
	c.User, c.Password = cmp.Or(c.User, u.User.Username()), cmp.Or(c.Password, password)
	switch {
	case u.Hostname() == "" || c.User == "":
		return nil, errors.New("an SFTP URL is sftp://user@host/folder; the user may also be in source.conn.username")
	case c.Password == "" && c.PrivateKey == "":
		return nil, errors.New("SFTP needs source.conn.password or source.conn.private.key")
	}
	return &Reader{url: u, config: c}, nil
}

func (r *Reader) String() string { return remote.Label(r.url) }

// Close ends the connection. A later call makes a new one.
func (r *Reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session != nil {
		r.session.close()
	}
	return nil
}

func (r *Reader) connect(ctx context.Context) (_ *session, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session == nil || r.session.lost() {
		r.session, err = dial(ctx, remote.Address(r.url, "22"), r.config)
	}
	return r.session, err
}

// call runs fn on the full path of a name. The client takes no context, so fn runs
// on after a cancellation, as remote.Await says.
func call[T any](ctx context.Context, r *Reader, op, name string, fn func(s *session, full string) (T, error)) (result T, err error) {
	if err := storage.CheckName(name); err != nil {
		return result, err
	}
	result, err = remote.Await(ctx, func() (zero T, _ error) {
		s, err := r.connect(ctx)
		if err != nil {
			return zero, cmp.Or(ctx.Err(), err)
		}
		result, err := fn(s, remote.Path(r.url, name))
		return result, s.check(err)
	})
	return result, remote.Error(op, r, name, err)
}

// check marks an error that is not the server's answer as transient, and gives up the
// connection.
func (s *session) check(err error) error {
	_, answer := errors.AsType[*sftp.StatusError](err)
	for _, known := range []error{nil, fs.ErrNotExist, fs.ErrPermission, fs.ErrInvalid, fs.ErrClosed, context.Canceled, context.DeadlineExceeded} {
		answer = answer || errors.Is(err, known)
	}
	if answer {
		return err
	}
	s.close()
	return fault.Transient(err)
}

// List implements storage.Reader. It follows links to files, and not links to folders.
func (r *Reader) List(ctx context.Context, dir string, recursive bool, visit func(storage.Info) error) error {
	return remote.Walk(dir, recursive, func(dir string) ([]remote.Entry, error) {
		return call(ctx, r, "list", dir, (*session).readDir)
	}, visit)
}

func (s *session) readDir(dir string) (entries []remote.Entry, _ error) {
	infos, err := s.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, info := range infos {
		name, folder := info.Name(), info.IsDir()
		if info.Mode()&fs.ModeSymlink != 0 {
			if info, err = s.Stat(path.Join(dir, name)); errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		if folder || info.Mode().IsRegular() {
			entries = append(entries, remote.Entry{Info: storage.Info{Name: name, Size: info.Size(), ModTime: info.ModTime()}, Folder: folder})
		}
	}
	return entries, nil
}

// Open implements storage.Reader.
func (r *Reader) Open(ctx context.Context, name string) (storage.File, error) {
	return call(ctx, r, "open", name, func(s *session, full string) (storage.File, error) {
		file, err := s.Open(full)
		if err != nil {
			return nil, err
		}
		info, err := file.Stat()
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		return &remote.Buffered{Context: ctx, Length: info.Size(), Handle: file, Wrap: func(err error) error {
			if !fault.IsTransient(err) { // as is a file that has shrunk
				err = s.check(err)
			}
			return remote.Error("read", r, name, err)
		}}, nil
	})
}
