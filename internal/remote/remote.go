// Package remote has what the places across a network share: their URLs,
// connections that time out, walking folders, and files that are cheap to read in order.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/storage"
)

// ParseURL parses the URL of a place, which has one of the schemes. Its errors do
// not quote the URL, which may hold a password.
func ParseURL(text string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	// A slash in a password can make its start pass for a port, and its rest for the path.
	case err != nil || strings.ContainsAny(text, "?#") || u.User == nil && strings.Contains(u.Host, ":") && strings.Contains(text, "@"):
		return nil, fmt.Errorf(`the %s URL is not valid; within a name or a password write %% as %%25, ? as %%3F, # as %%23, @ as %%40 and / as %%2F`, schemes[0])
	case !slices.Contains(schemes, u.Scheme) || u.Opaque != "":
		return nil, fmt.Errorf("the URL must begin with %s://", strings.Join(schemes, ":// or "))
	}
	u.Path, u.RawPath = path.Clean("/"+u.Path), ""
	return u, nil
}

// Label names a place for people, without its password.
func Label(u *url.URL) string {
	user := ""
	if name := u.User.Username(); name != "" {
		user = name + "@"
	}
	return u.Scheme + "://" + user + u.Host + strings.TrimSuffix(u.Path, "/")
}

// Address returns the URL's host and port, or the given port if it has none.
func Address(u *url.URL, port string) string {
	if u.Port() != "" {
		port = u.Port()
	}
	return net.JoinHostPort(u.Hostname(), port)
}

// Path returns the path of a name under the URL. It is relative if the URL's path
// begins with /~, which stands for the folder that a login starts in.
func Path(u *url.URL, name string) string {
	if rest, ok := strings.CutPrefix(u.Path+"/", "/~/"); ok {
		return path.Join(rest, name)
	}
	return path.Join(u.Path, name)
}

// Error says where err happened, and marks it as transient if it tells of a lost
// connection. The result never matches io.EOF or io.ErrUnexpectedEOF, which a
// decoder would take for the end of its file. Error of nil is nil.
func Error(op string, place fmt.Stringer, name string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fault.Transient(errors.New("the connection was lost: " + err.Error()))
	}
	if inner, ok := err.(*fs.PathError); ok { //nolint:errorlint // only an outermost path is said twice
		err = inner.Err
	}
	err = &fs.PathError{Op: op, Path: strings.TrimSuffix(place.String()+"/"+name, "/."), Err: err}
	if fault.IsTransient(err) {
		return fault.Transient(err)
	}
	return err
}

// Await makes a call that takes no context. If ctx ends first, Await returns and
// the call runs on, so it must touch nothing of its caller's.
func Await[T any](ctx context.Context, call func() (T, error)) (zero T, _ error) {
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// Dialer makes connections that fail when a read or a write has waited this long
// while nothing moved.
type Dialer time.Duration

// NewDialer returns a Dialer. A timeout that is not positive means two minutes.
func NewDialer(timeout time.Duration) Dialer {
	if timeout <= 0 {
		timeout = 2 * time.Minute
	}
	return Dialer(timeout)
}

// DialContext is net.Dialer's.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: time.Duration(d)}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return timedConn{conn, time.Duration(d)}, nil
}

type timedConn struct {
	net.Conn
	timeout time.Duration
}

func (c timedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // Read reports a closed connection
	return c.Conn.Read(p)
}

func (c timedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // as does Write
	return c.Conn.Write(p)
}

// Entry is a file or a folder within a folder. Its Name is one element.
type Entry struct {
	storage.Info
	Folder bool
}

// Walk implements storage.Reader's List with a function that reads one folder.
func Walk(dir string, recursive bool, read func(dir string) ([]Entry, error), visit func(storage.Info) error) error {
	for queue := []string{dir}; len(queue) > 0; queue = queue[1:] {
		entries, err := read(queue[0])
		if err != nil && (queue[0] == dir || !errors.Is(err, fs.ErrNotExist) || !gone(queue[0], read)) {
			return err
		}
		for _, entry := range entries {
			if entry.Name == "" || entry.Name == "." || entry.Name == ".." || strings.Contains(entry.Name, "/") {
				continue
			}
			entry.Name = path.Join(queue[0], entry.Name)
			if !entry.Folder {
				if err := visit(entry.Info); err != nil {
					return err
				}
			} else if recursive && entry.Name != storage.Private {
				queue = append(queue, entry.Name)
			}
		}
	}
	return nil
}

// gone reports whether a folder was deleted since it was listed. FTP has one answer
// for a folder that is missing and for one that is forbidden.
func gone(dir string, read func(dir string) ([]Entry, error)) bool {
	entries, err := read(path.Dir(dir))
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return !slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == path.Base(dir) })
}
