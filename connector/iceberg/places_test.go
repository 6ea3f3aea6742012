package iceberg_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/storage/s3"
)

func unique() string { return "t" + strings.ToLower(rand.Text()[:12]) }

// exercise takes a new table through all that a catalog and a place are asked to do.
func (w *world) exercise() (table string) {
	table = unique() + ".events"
	wider := record.MustSchema(append(zoned.Fields(), record.Col("n", record.Int64))...)
	w.write(iceberg.SinkConfig{Table: table}, row(1, "a"), row(2, "a"))
	w.write(iceberg.SinkConfig{Table: table, PartitionBy: "zone"}, parse(w.T, wider, `{"id":3,"zone":"b","n":7}`))
	w.write(iceberg.SinkConfig{Table: table, Mode: iceberg.Upsert, Key: []string{"id"}, MergeOnRead: true}, row(1, "b"))
	lake := w.lake()
	compacted, err := lake.Compact(w.Context(), table, iceberg.CompactConfig{})
	require.NoError(w, err)
	expired, err := lake.Expire(w.Context(), table, 1, 0)
	require.NoError(w, err)
	_, err = lake.Clean(w.Context(), table, 0)
	require.NoError(w, err)
	assert.Equal(w, []int{4, 3}, []int{compacted.Removed, expired.Snapshots})
	assert.Zero(w, w.write(iceberg.SinkConfig{Table: table}).Commits)
	rows, err := w.read(table)
	require.NoError(w, err)
	assert.Equal(w, []string{`{"id":1,"zone":"b","n":null}`, `{"id":2,"zone":"a","n":null}`, `{"id":3,"zone":"b","n":7}`}, rows)
	return table
}

func onS3(t *testing.T) *world {
	w := newWorld(t)
	w.config.Warehouse = "s3://weir/" + unique()
	place, err := s3.New(w.config.Warehouse, s3.Config{Endpoint: testenv.Var(t, "S3"), AccessKey: testenv.Var(t, "S3_KEY"), SecretKey: testenv.Var(t, "S3_SECRET")})
	require.NoError(t, err)
	w.place = place
	return w
}

func TestAPostgresCatalogOnS3(t *testing.T) {
	w := onS3(t)
	w.config.CatalogURI = testenv.Var(t, "POSTGRES")
	table := w.exercise()
	assert.Equal(t, "[1, 2, 3]", testenv.Python(t, `
import sys
from pyiceberg.catalog.sql import SqlCatalog
uri, endpoint, key, secret, table = sys.argv[1:]
lake = SqlCatalog("lake", uri=uri.replace("postgres:", "postgresql+psycopg2:"),
    **{"s3.endpoint": endpoint, "s3.access-key-id": key, "s3.secret-access-key": secret, "s3.region": "us-east-1"})
print(sorted(lake.load_table(table).scan().to_arrow()["id"].to_pylist()))`,
		w.config.CatalogURI, testenv.Var(t, "S3"), testenv.Var(t, "S3_KEY"), testenv.Var(t, "S3_SECRET"), table))
}

func TestSeaweedsRESTCatalog(t *testing.T) {
	w := onS3(t)
	w.config.CatalogURI, w.config.AccessKey, w.config.SecretKey = testenv.Var(t, "ICEBERG_REST"), testenv.Var(t, "S3_KEY"), testenv.Var(t, "S3_SECRET")
	w.exercise()
}
