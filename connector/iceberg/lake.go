// Package iceberg writes, reads and looks after Apache Iceberg tables of format
// version 2, without a JVM.
//
// A Lake is a catalog and the warehouse that holds its tables' files. It makes Sinks
// and Sources, and has the methods that keep a table in order.
package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path"
	"regexp"
	"sync"
	"time"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/manifest"
	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/storage"
)

// Config says where a Lake is. Only Warehouse is required.
type Config struct {
	Warehouse        string `key:"iceberg.warehouse" required:"true" doc:"The folder or URL under which all files of the tables are."`
	CatalogURI       string `key:"iceberg.catalog.uri" doc:"sqlite:PATH, postgres://..., a REST catalog's http(s) URL, or a Hive Metastore's thrift://HOST:PORT. The default is catalog.db in a local warehouse."`
	CatalogName      string `key:"iceberg.catalog.name" doc:"The name under which a SQL catalog lists the tables. The default is default."`
	CatalogWarehouse string `key:"iceberg.catalog.warehouse" doc:"The warehouse to ask a REST catalog for. The default is the server's."`
	Token            string `key:"iceberg.catalog.token" secret:"true" doc:"A bearer token for a REST catalog. The default is none."`
	Credential       string `key:"iceberg.catalog.credential" secret:"true" doc:"An OAuth2 client of a REST catalog, as ID:SECRET. The default is none."`

	AccessKey   string `key:"iceberg.catalog.access.key" secret:"true" doc:"The access key with which requests to a REST catalog are signed, by AWS Signature 4. The default is not to sign."`
	SecretKey   string `key:"iceberg.catalog.secret.key" secret:"true" doc:"The secret of that key."`
	Region      string `key:"iceberg.catalog.signing.region" doc:"The region to sign for. The default is us-east-1."`
	SigningName string `key:"iceberg.catalog.signing.name" doc:"The service to sign for. The default is s3."`
}

// Lake is a catalog and its warehouse. It is safe for concurrent use.
type Lake struct {
	w         warehouse.Warehouse
	catalog   catalog.Catalog
	manifests *manifest.Store
	// commits lets a compaction that has lost a race go before this process's sinks.
	commits sync.RWMutex
}

// NewLake returns the lake whose files are in place, which must be the root that
// config.Warehouse names. It does no I/O.
func NewLake(place storage.FS, config Config) (*Lake, error) {
	if place == nil || config.Warehouse == "" {
		return nil, errors.New("a lake needs iceberg.warehouse, and the place that it names")
	}
	w, err := warehouse.New(place, config.Warehouse)
	if err != nil {
		return nil, err
	}
	c, err := catalog.New(w, catalog.Config{
		Name: cmp.Or(config.CatalogName, "default"), URI: config.CatalogURI,
		Token: config.Token, Credential: config.Credential, Warehouse: config.CatalogWarehouse,
		AccessKey: config.AccessKey, SecretKey: config.SecretKey, Region: config.Region, Service: config.SigningName,
	})
	if err != nil {
		return nil, err
	}
	return &Lake{w: w, catalog: c, manifests: manifest.NewStore(w)}, nil
}

// Close ends the connections. A later call makes new ones. Closing a Sink or a
// Source closes its Lake.
func (l *Lake) Close() error {
	err := l.catalog.Close()
	if place, ok := l.w.FS.(io.Closer); ok {
		err = errors.Join(err, place.Close())
	}
	return err
}

// find returns a table, or nil if there is none.
func (l *Lake) find(ctx context.Context, name catalog.Name) (*catalog.Table, error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("loading the table %s: %w", name, err)
	}
	if t != nil && t.Version() != 2 {
		return nil, fmt.Errorf("the table %s has the format version %d, and Weir knows version 2", name, t.Version())
	}
	return t, nil
}

// load returns a table that must exist.
func (l *Lake) load(ctx context.Context, name catalog.Name) (*catalog.Table, error) {
	if err := name.Check(); err != nil {
		return nil, err
	}
	t, err := l.find(ctx, name)
	if err == nil && t == nil {
		err = fmt.Errorf("the catalog has no table %s; check iceberg.table and iceberg.catalog.name", name)
	}
	return t, err
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// home is the name of the folder for a table that Weir makes.
func home(name catalog.Name) string {
	namespace, base := name.Split()
	return path.Join(unsafeInName.ReplaceAllString(namespace, "_"), unsafeInName.ReplaceAllString(base, "_"))
}

// dataFolder names the folder for a table's new data files. t is nil if it is yet to be made.
func (l *Lake) dataFolder(name catalog.Name, t *catalog.Table) (string, error) {
	if t == nil {
		return home(name) + "/data", nil
	}
	return l.w.Name(t.Folder("data"))
}

const maxRaces = 30

// untilWon repeats a change while others get theirs in first.
func untilWon(ctx context.Context, try func() error) error {
	for race := 1; ; race++ {
		err := try()
		if !errors.Is(err, catalog.ErrConflict) {
			return err
		} else if race == maxRaces {
			return fault.Transient(err)
		}
		select {
		case <-time.After(rand.N(time.Duration(race*race) * 2 * time.Millisecond)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
