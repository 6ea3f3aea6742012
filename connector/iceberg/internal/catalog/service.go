package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go"
	icecatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/hive"
	"github.com/apache/iceberg-go/catalog/rest"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
	"github.com/weir-ingest/weir/fault"
)

// service is a catalog that iceberg-go speaks to.
type service struct {
	// with lends a client.
	with  func(ctx context.Context, use func(context.Context, icecatalog.Catalog) error) error
	close func()
	// files is set if the client, not the server, writes the tables' metadata.
	files *warehouse.Warehouse
}

func newREST(c Config) (Catalog, error) {
	if u, err := url.Parse(c.URI); err != nil || u.User != nil {
		return nil, errors.New("iceberg.catalog.uri must be a URL without a user; set iceberg.catalog.credential or iceberg.catalog.token")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: 2 * time.Minute, IdleConnTimeout: time.Minute}
	options := []rest.Option{
		rest.WithCustomTransport(transport), rest.WithOAuthToken(c.Token), rest.WithCredential(c.Credential), rest.WithWarehouseLocation(c.Warehouse),
	}
	if c.AccessKey != "" {
		options = append(options, rest.WithSigV4RegionSvc(cmp.Or(c.Region, "us-east-1"), cmp.Or(c.Service, "s3")),
			rest.WithAwsConfig(aws.Config{Credentials: credentials.NewStaticCredentialsProvider(c.AccessKey, c.SecretKey, "")}))
	}
	var mu sync.Mutex
	var client *rest.Catalog
	connect := func(ctx context.Context) (_ *rest.Catalog, err error) {
		mu.Lock()
		defer mu.Unlock()
		if client == nil {
			// The client renews its token under this context.
			client, err = rest.NewCatalog(context.WithoutCancel(ctx), c.Name, c.URI, options...)
		}
		return client, err
	}
	return &service{close: transport.CloseIdleConnections, with: func(ctx context.Context, use func(context.Context, icecatalog.Catalog) error) error {
		client, err := connect(ctx)
		if err == nil {
			err = use(ctx, client)
		}
		if errors.Is(err, rest.ErrCommitStateUnknown) || errors.Is(err, rest.ErrServiceUnavailable) || errors.Is(err, rest.ErrServerError) {
			return fault.Transient(err)
		}
		return err
	}}, nil
}

// newHive connects for each call, since a Thrift client serves one goroutine and
// does not reconnect.
func newHive(w warehouse.Warehouse, uri string) Catalog {
	return &service{files: &w, close: func() {}, with: func(ctx context.Context, use func(context.Context, icecatalog.Catalog) error) error {
		routeFiles.Do(registerSchemes)
		client, err := hive.NewCatalog(nil, hive.WithURI(uri), hive.WithWarehouse(w.Location("")))
		if err != nil {
			return err
		}
		defer client.Close()
		return use(context.WithValue(ctx, warehouseKey{}, w), client)
	}}
}

type warehouseKey struct{}

// iceberg-go's Hive client finds files through a registry of the whole process.
var routeFiles sync.Once

// registerSchemes sends calls that carry a warehouse to it. For other callers local
// files work as before, and a remote scheme that the program registered is left alone.
func registerSchemes() {
	iceio.Unregister("file")
	for _, scheme := range []string{"file", "s3", "s3a", "hdfs"} {
		if slices.Contains(iceio.GetRegisteredSchemes(), scheme) {
			continue
		}
		iceio.Register(scheme, func(ctx context.Context, _ *url.URL, _ map[string]string) (iceio.IO, error) {
			if w, ok := ctx.Value(warehouseKey{}).(warehouse.Warehouse); ok {
				return w.IO(ctx), nil
			}
			if scheme == "file" {
				return iceio.LocalFS{}, nil
			}
			return nil, fmt.Errorf("%w: %s", iceio.ErrIOSchemeNotFound, scheme)
		})
	}
}

func ioOf(w warehouse.Warehouse) table.FSysF {
	return func(ctx context.Context) (iceio.IO, error) { return w.IO(ctx), nil }
}

func (s *service) Close() error {
	s.close()
	return nil
}

func (s *service) Load(ctx context.Context, name Name) (loaded *Table, err error) {
	err = s.with(ctx, func(ctx context.Context, client icecatalog.Catalog) error {
		t, err := client.LoadTable(ctx, name.parts())
		if err == nil {
			loaded = &Table{t.Metadata(), name, t.MetadataLocation()}
		}
		return err
	})
	if errors.Is(err, icecatalog.ErrNoSuchTable) || errors.Is(err, icecatalog.ErrNoSuchNamespace) {
		return nil, nil
	}
	return loaded, err
}

func (s *service) Create(ctx context.Context, name Name, d Design, _ warehouse.Tag) (made *Table, err error) {
	options := []icecatalog.CreateTableOpt{icecatalog.WithPartitionSpec(&d.Spec), icecatalog.WithProperties(d.Properties), icecatalog.WithLocation(d.Location)}
	namespace := icecatalog.NamespaceFromIdent(name.parts())
	err = s.with(ctx, func(ctx context.Context, client icecatalog.Catalog) error {
		exists, err := client.CheckNamespaceExists(ctx, namespace)
		if err == nil && !exists {
			err = client.CreateNamespace(ctx, namespace, iceberg.Properties{})
		}
		if err != nil && !errors.Is(err, icecatalog.ErrNamespaceAlreadyExists) {
			return err
		}
		t, err := client.CreateTable(ctx, name.parts(), d.Schema, options...)
		if err == nil {
			made = &Table{t.Metadata(), name, t.MetadataLocation()}
		}
		return err
	})
	return made, conflictOf(err)
}

func (s *service) Commit(ctx context.Context, base *Table, updates []table.Update, _ warehouse.Tag) (*Table, error) {
	requirements := []table.Requirement{
		table.AssertTableUUID(base.TableUUID()), table.AssertRefSnapshotID(table.MainBranch, base.Head()),
		table.AssertCurrentSchemaID(base.CurrentSchema().ID), table.AssertLastAssignedFieldID(base.LastColumnID()),
		table.AssertDefaultSpecID(base.DefaultPartitionSpec()),
	}
	next := &Table{Name: base.Name}
	err := s.with(ctx, func(ctx context.Context, client icecatalog.Catalog) (err error) {
		next.Metadata, next.File, err = client.CommitTable(ctx, base.Name.parts(), requirements, updates)
		return err
	})
	if err != nil {
		return nil, conflictOf(err)
	}
	if s.files != nil {
		dropOldMetadata(ctx, *s.files, base, next)
	}
	return next, nil
}

// conflictOf marks a lost race. A requirement that the client itself finds broken
// is known by its text alone.
func conflictOf(err error) error {
	if errors.Is(err, table.ErrCommitFailed) || errors.Is(err, rest.ErrCommitFailed) || errors.Is(err, icecatalog.ErrTableAlreadyExists) ||
		err != nil && strings.Contains(strings.ToLower(err.Error()), "requirement failed") {
		return fmt.Errorf("%w: %w", ErrConflict, err)
	}
	return err
}
