// Package ftp is a storage.Reader on an FTP server, plain or over TLS, in passive mode.
package ftp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/textproto"
	"net/url"
	"sync"
	"time"

	"github.com/jlaffaye/ftp"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/remote"
	"github.com/weir-ingest/weir/storage"
)

// Config has the settings of an FTP server. The zero Config logs in as the URL says,
// or else anonymously.
type Config struct {
	User        string        `key:"source.conn.username" doc:"The user to log in as; by default the URL's."`
	Password    string        `key:"source.conn.password" secret:"true" doc:"The user's password; by default the URL's."`
	ImplicitTLS bool          `key:"source.conn.tls.implicit" doc:"Begin FTPS with TLS instead of asking for it with AUTH TLS; by default only on port 990."`
	CAFile      string        `key:"source.conn.tls.ca.file" doc:"PEM file with the certificates that an FTPS server is verified against; by default the system's."`
	Insecure    bool          `key:"source.conn.insecure" doc:"Accept any host key or certificate, which lets others pose as the server; false by default."`
	Timeout     time.Duration `key:"source.conn.timeout" doc:"How long a connection may stall; 2 minutes by default."`
}

// Reader is the files under one folder of a server. Each listing and each file that
// is being read has a connection of its own, which is kept for the next.
type Reader struct {
	url    *url.URL
	config Config

	mu   sync.Mutex
	idle []*session
}

// New returns the place at a URL such as ftps://user@host/folder. The scheme ftp sends
// everything in the clear. A path that begins with /~/ is under the folder that a
// login starts in. New does no I/O.
func New(location string, c Config) (*Reader, error) {
	u, err := remote.ParseURL(location, "ftp", "ftps")
	switch {
	case err != nil:
		return nil, err
	case u.Hostname() == "":
		return nil, errors.New("an FTP URL is ftp://user@host/folder")
	case u.Scheme == "ftp" && (c.ImplicitTLS || c.CAFile != ""):
		return nil, errors.New("the source.conn.tls keys need a URL that begins with ftps://")
	}
	password, _ := u.User.Password()
	c.User, c.Password = cmp.Or(c.User, u.User.Username()), cmp.Or(c.Password, password)
	if c.User == "" {
		c.User, c.Password = "anonymous", cmp.Or(c.Password, "anonymous")
	}
	c.ImplicitTLS = c.ImplicitTLS || u.Scheme == "ftps" && u.Port() == implicitPort
	return &Reader{url: u, config: c}, nil
}

func (r *Reader) String() string { return remote.Label(r.url) }

// Close ends the connections that are not in use. A later call makes new ones.
func (r *Reader) Close() error {
	for s := r.takeIdle(); s != nil; s = r.takeIdle() {
		_ = s.Quit() // the server may have hung up already
	}
	return nil
}

func (r *Reader) takeIdle() (s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.idle); n > 0 {
		s, r.idle = r.idle[n-1], r.idle[:n-1]
	}
	return s
}

// borrow returns a session that ends with ctx, until it is given to release.
func (r *Reader) borrow(ctx context.Context) (*session, error) {
	for ctx.Err() == nil {
		s := r.takeIdle()
		if s == nil {
			return dial(ctx, r.url, r.config)
		}
		if s.bind(ctx); s.NoOp() == nil {
			return s, nil
		}
		s.end() // servers drop idle connections
	}
	return nil, ctx.Err()
}

// release keeps a session unless its last error may have left it out of step.
func (r *Reader) release(s *session, err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) || !s.unbind() {
		s.end()
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = append(r.idle, s)
}

func (r *Reader) do(ctx context.Context, op, name string, fn func(s *session, full string) error) error {
	if err := storage.CheckName(name); err != nil {
		return err
	}
	s, err := r.borrow(ctx)
	if err == nil {
		err = fn(s, s.path(r.url, name))
		r.release(s, err)
	}
	if err != nil {
		return r.fail(op, name, cmp.Or(ctx.Err(), err))
	}
	return nil
}

func (r *Reader) fail(op, name string, err error) error {
	if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code/100 == 4 { // "transient" in RFC 959
		err = fault.Transient(err)
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		err = fmt.Errorf("%w; to trust the server, set source.conn.tls.ca.file", err)
	}
	return remote.Error(op, r, name, err)
}

// missing reads the reply 550, which is for what is missing or forbidden, as fs.ErrNotExist.
func missing(err error) error {
	if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code == ftp.StatusFileUnavailable {
		return fmt.Errorf("%w, or is forbidden: %w", fs.ErrNotExist, err)
	}
	return err
}

// List implements storage.Reader. It follows links to files, and not links to folders.
func (r *Reader) List(ctx context.Context, dir string, recursive bool, visit func(storage.Info) error) error {
	return remote.Walk(dir, recursive, func(dir string) (entries []remote.Entry, err error) {
		err = r.do(ctx, "list", dir, func(s *session, full string) error {
			entries, err = s.readDir(full)
			return err
		})
		return entries, err
	}, visit)
}

func (s *session) readDir(dir string) (entries []remote.Entry, _ error) {
	// LIST would take a path for a pattern, and a missing folder for an empty one.
	if err := s.ChangeDir(dir); err != nil {
		return nil, missing(err)
	}
	listed, err := s.List("")
	if err != nil {
		return nil, err
	}
	for _, e := range listed {
		entry := remote.Entry{Info: storage.Info{Name: e.Name, Size: int64(e.Size), ModTime: e.Time}, Folder: e.Type == ftp.EntryTypeFolder}
		if e.Type == ftp.EntryTypeLink {
			if entry.Size, err = s.FileSize(e.Name); errors.Is(missing(err), fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		// LIST gives the minute or the day, in a zone that it does not name.
		if !entry.Folder && !s.IsTimePreciseInList() && s.IsGetTimeSupported() {
			if exact, err := s.GetTime(e.Name); err == nil {
				entry.ModTime = exact
			} else if !errors.Is(missing(err), fs.ErrNotExist) {
				return nil, err
			}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// Open implements storage.Reader. Reading a file in order is one transfer; reading it
// out of order needs a server with the command REST.
func (r *Reader) Open(ctx context.Context, name string) (storage.File, error) {
	file := &remote.Streamed{Context: ctx, Limit: 1, Wrap: func(err error) error { return r.fail("read", name, err) }}
	err := r.do(ctx, "open", name, func(s *session, full string) (err error) {
		file.Length, err = s.FileSize(full)
		return missing(err)
	})
	if err != nil {
		return nil, err
	}
	file.Open = func(off int64) (io.ReadCloser, error) {
		s, err := r.borrow(ctx)
		if err != nil {
			return nil, err
		}
		response, err := s.RetrFrom(s.path(r.url, name), uint64(off))
		if err != nil {
			r.release(s, err)
			return nil, err
		}
		return &transfer{io.LimitedReader{R: response, N: file.Length - off}, response, s, r}, nil
	}
	return file, nil
}

type transfer struct {
	io.LimitedReader
	response *ftp.Response
	session  *session
	reader   *Reader
}

// Close keeps the session only after a whole transfer: servers differ in what they
// reply to one that is cut off.
func (t *transfer) Close() error {
	if t.N == 0 {
		if n, err := t.response.Read(make([]byte, 1)); n == 0 && errors.Is(err, io.EOF) {
			t.reader.release(t.session, t.response.Close())
			return nil
		}
	}
	t.session.end()
	return nil
}
