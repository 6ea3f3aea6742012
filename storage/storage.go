// Package storage is the file system that Weir needs: files that are staged and
// then revealed, small objects that change by compare-and-swap, and locks. It
// has the local and the in-memory implementation.
//
// Every file system has a root. Names are relative to it, separated by slashes,
// and valid by fs.ValidPath; any other name is an error. Folders need not be
// made. A missing file gives an error that wraps fs.ErrNotExist. All methods are
// safe for concurrent use, and what a method has changed is durable when it
// returns. An error does not prove that nothing was changed.
package storage

import (
	"context"
	"errors"
	"io"
	"time"
)

// Private is the folder under a root that holds Weir's markers and staged files.
const Private = "_weir"

var (
	// ErrConflict says that a compare-and-swap found another version.
	ErrConflict = errors.New("it was changed by someone else")
	// ErrLocked says that a lock has a living holder.
	ErrLocked = errors.New("another run holds the lock")
)

// FS is a place that Weir can write to, and keep state in.
type FS interface {
	Reader
	Stager
	Remover
	Swapper
	Locker
}

// Reader is a place that Weir can read files from.
type Reader interface {
	// List calls visit, in any order and one call at a time, for each file in the
	// folder dir ("." is the root) and, if recursive, below it. It leaves out the
	// root's Private folder. A missing folder is fs.ErrNotExist where the place
	// has folders, and is empty elsewhere. An error from visit ends the listing.
	List(ctx context.Context, dir string, recursive bool, visit func(Info) error) error
	// Open opens a file. The context governs reads until Close.
	Open(ctx context.Context, name string) (File, error)
	// String names the root for people, without any secret.
	String() string
}

// Info describes a file.
type Info struct {
	Name    string // relative to the root
	Size    int64
	ModTime time.Time
}

// File is an open file. Reads that follow one another must be about as cheap as
// reading a stream.
type File interface {
	io.ReaderAt
	io.Closer
	// Size is the file's size when it was opened.
	Size() int64
}

// Stager writes files that nobody sees until they are revealed.
type Stager interface {
	// Stage begins a file that is to have the given name, which the caller never
	// uses twice. The context governs the upload until Close.
	Stage(ctx context.Context, name string) (Upload, error)
	// Reveal makes a staged file appear, whole and at once, under its name; any
	// process may call it. If the file is no longer staged, Reveal either succeeds
	// or returns fs.ErrNotExist, and changes nothing.
	Reveal(ctx context.Context, file Staged) error
	// ListStaged returns every file that was begun and is neither revealed nor
	// discarded. Token is as Commit gave it; of Name, the last element is.
	ListStaged(ctx context.Context) ([]Staged, error)
}

// Upload is a file that is being staged. It is used by one goroutine.
type Upload interface {
	io.Writer
	// Commit makes the content durable, but not yet visible.
	Commit() (Staged, error)
	// Close discards the file unless Commit succeeded. Always call it.
	Close() error
}

// Staged identifies a staged file. It is plain data, and is kept in a job's state.
type Staged struct {
	Name  string `json:"name"`
	Token string `json:"token"` // the file system's own, and unique within it
	Size  int64  `json:"size,omitempty"`
	// Proof is whatever else the file system needs to reveal the file.
	Proof string `json:"proof,omitempty"`
}

// Remover deletes files. Deleting what is not there succeeds.
type Remover interface {
	// Remove deletes a revealed file.
	Remove(ctx context.Context, name string) error
	// Discard deletes a staged file, and never a revealed one.
	Discard(ctx context.Context, file Staged) error
}

// Swapper keeps small objects that change by compare-and-swap. Such an object is
// used through Load and Swap alone; what List shows of it is not defined.
type Swapper interface {
	// Load returns an object's content and version. Both are empty, without an
	// error, if there is no such object.
	Load(ctx context.Context, name string) (data []byte, version string, err error)
	// Swap replaces the object if its version is old (empty: if it does not exist),
	// and returns the new version. Otherwise it returns ErrConflict. Two different
	// contents never have the same version, even if the object was deleted between.
	Swap(ctx context.Context, name, old string, data []byte) (version string, err error)
}

// Locker keeps runs from getting in each other's way. Exactly-once does not rest
// on it, but on compare-and-swap.
type Locker interface {
	// Lock takes the named lock, or returns ErrLocked without waiting for its
	// holder to finish. The lock is held until Close, or its holder's death.
	Lock(ctx context.Context, name string) (io.Closer, error)
}
