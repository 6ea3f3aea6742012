// Package catalog finds tables' metadata and swaps it, in a SQL database, behind
// Iceberg's REST protocol, or in a Hive Metastore.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
)

var (
	// ErrConflict says that the catalog refused a change because another came first.
	// A proxy that repeats a request can cause it for a change that was made.
	ErrConflict = errors.New("the table was changed by someone else")
	// ErrLost is an ErrConflict after which the change is certain not to be made.
	ErrLost = fmt.Errorf("%w", ErrConflict)
)

// Name is a table's namespace and name, joined by dots.
type Name string

// Check refuses a name that lacks a part.
func (n Name) Check() error {
	if parts := n.parts(); len(parts) < 2 || slices.Contains(parts, "") {
		return fmt.Errorf("%q is not a table's name, which is namespace.table", string(n))
	}
	return nil
}

func (n Name) parts() table.Identifier { return strings.Split(string(n), ".") }

// Split returns the namespace and the rest.
func (n Name) Split() (namespace, base string) {
	i := strings.LastIndexByte(string(n), '.')
	return string(n[:i]), string(n[i+1:])
}

// Table is a table at one moment. It is immutable.
type Table struct {
	table.Metadata
	Name Name
	File string // the location of the metadata
}

// Folder returns the location of the table's "data" or "metadata" folder.
func (t *Table) Folder(name string) string { return strings.TrimSuffix(t.Location(), "/") + "/" + name }

// Head returns the id of the current snapshot, or nil.
func (t *Table) Head() *int64 {
	if s := t.CurrentSnapshot(); s != nil {
		return &s.SnapshotID
	}
	return nil
}

// FileVersion returns the number with which a metadata file's name begins, or -1.
func FileVersion(location string) int {
	base := strings.TrimPrefix(path.Base(location), "v")
	n, err := strconv.Atoi(base[:max(strings.IndexAny(base, "-."), 0)])
	if err != nil || !IsMetadataFile(base) {
		return -1
	}
	return n
}

// IsMetadataFile reports whether a name is that of a table's metadata.
func IsMetadataFile(name string) bool { return strings.Contains(path.Base(name), ".metadata.json") }

// Design is a table that is to be made. The catalog may give it other ids.
type Design struct {
	Schema     *iceberg.Schema
	Spec       iceberg.PartitionSpec
	Location   string
	Properties iceberg.Properties
}

// Catalog is safe for concurrent use. It connects when it is first used, and again
// after Close. An error from Create or Commit does not prove that nothing changed.
type Catalog interface {
	// Load returns nil if there is no such table. It changes nothing.
	Load(ctx context.Context, name Name) (*Table, error)
	// Create makes a table, and its namespace if need be.
	Create(ctx context.Context, name Name, design Design, tag warehouse.Tag) (*Table, error)
	// Commit applies updates, unless the table's current snapshot, schema or
	// partition spec is no longer that of base.
	Commit(ctx context.Context, base *Table, updates []table.Update, tag warehouse.Tag) (*Table, error)
	Close() error
}

// Config says where a catalog is.
type Config struct {
	Name, URI string
	// These are for REST.
	Token, Credential, Warehouse          string
	AccessKey, SecretKey, Region, Service string
}

// New returns the catalog at a URI. It does no I/O.
func New(w warehouse.Warehouse, c Config) (Catalog, error) {
	uri := strings.TrimPrefix(c.URI, "jdbc:")
	switch scheme, rest, _ := strings.Cut(uri, ":"); scheme {
	case "":
		dir, local := w.LocalDir()
		if !local {
			return nil, errors.New("a warehouse that is not local needs iceberg.catalog.uri")
		}
		return newSQLite(w, c.Name, path.Join(dir, "catalog.db")), nil
	case "sqlite":
		return newSQLite(w, c.Name, path.Clean(rest)), nil
	case "postgres", "postgresql":
		return newPostgres(w, c.Name, uri)
	case "http", "https":
		return newREST(c)
	case "thrift":
		return newHive(w, uri), nil
	}
	return nil, errors.New("iceberg.catalog.uri must begin with sqlite:, postgres://, http://, https:// or thrift://")
}

// dropOldMetadata deletes the files that fell out of the metadata log, if the table
// asks for that. One that stays is an orphan.
func dropOldMetadata(ctx context.Context, w warehouse.Warehouse, base, next *Table) {
	if !next.Properties().GetBool(table.MetadataDeleteAfterCommitEnabledKey, false) {
		return
	}
	kept := map[string]bool{}
	for entry := range next.PreviousFiles() {
		kept[entry.MetadataFile] = true
	}
	for entry := range base.PreviousFiles() {
		if !kept[entry.MetadataFile] {
			_ = w.Delete(ctx, entry.MetadataFile)
		}
	}
}

// ReadMetadata parses a metadata file.
func ReadMetadata(ctx context.Context, w warehouse.Warehouse, location string) (table.Metadata, error) {
	t, err := table.NewFromLocation(ctx, nil, location, ioOf(w), nil)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", location, err)
	}
	return t.Metadata(), nil
}
