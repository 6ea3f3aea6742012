package iceberg_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"

	"github.com/weir-ingest/weir/connector/iceberg"
)

// restCatalog serves one table. It applies each commit, and then answers with the next of its lies.
type restCatalog struct {
	sync.Mutex
	location string
	metadata table.Metadata
	lies     []int
}

func (c *restCatalog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.Lock()
	defer c.Unlock()
	status, err := c.handle(r)
	w.WriteHeader(status)
	if status >= http.StatusBadRequest {
		fmt.Fprintf(w, `{"error":{"message":%q,"type":"NoSuchTableException","code":%d}}`, fmt.Sprint(err), status)
	} else if r.Method != http.MethodHead {
		_ = json.NewEncoder(w).Encode(map[string]any{"metadata-location": c.location + "/metadata/v1.metadata.json", "metadata": c.metadata})
	}
}

func (c *restCatalog) handle(r *http.Request) (status int, err error) {
	var body struct {
		Schema       *ice.Schema
		Spec         *ice.PartitionSpec `json:"partition-spec"`
		Properties   ice.Properties
		Requirements table.Requirements
		Updates      table.Updates
	}
	if r.Method == http.MethodPost {
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			return http.StatusBadRequest, err
		}
	}
	switch r.Method + " " + r.URL.Path {
	case "HEAD /v1/namespaces/demo":
		return http.StatusNoContent, nil
	case "GET /v1/namespaces/demo/tables/events":
		if c.metadata == nil {
			return http.StatusNotFound, nil
		}
	case "POST /v1/namespaces/demo/tables":
		c.metadata, err = table.NewMetadata(body.Schema, body.Spec, table.UnsortedSortOrder, c.location, body.Properties)
	case "POST /v1/namespaces/demo/tables/events":
		for _, requirement := range body.Requirements {
			if err := requirement.Validate(c.metadata); err != nil {
				return http.StatusConflict, err
			}
		}
		if c.metadata, err = table.UpdateTableMetadata(c.metadata, body.Updates, ""); len(c.lies) > 0 {
			status, c.lies = c.lies[0], c.lies[1:]
			return status, err
		}
	}
	if err != nil {
		return http.StatusBadRequest, err
	}
	return http.StatusOK, nil
}

func TestACatalogThatCommitsAndSaysItDidNot(t *testing.T) {
	eachUpsert(t, func(w *world, upsert iceberg.SinkConfig) {
		catalog := &restCatalog{location: "file://" + w.dir + "/placed", lies: []int{504, 409, 500, 409, 409}}
		server := httptest.NewServer(catalog)
		defer server.Close()
		w.config.CatalogURI = server.URL
		w.write(iceberg.SinkConfig{}, row(1, "a"))
		w.write(iceberg.SinkConfig{}, row(2, "a"), row(3, "a"))
		w.write(upsert, row(2, "b"))
		w.write(upsert, row(1, "b"))
		assert.Len(w, w.snapshots(), 4)
		_, err := w.lake().Compact(t.Context(), events, iceberg.CompactConfig{})
		assert.NoError(w, err)
		assert.Empty(w, catalog.lies)
		assert.Equal(w, []string{line(1, "b"), line(2, "b"), line(3, "a")}, w.rows())
	})
}
