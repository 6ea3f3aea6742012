// Package registry is a client of Confluent-style schema registries, and knows the
// framing of their messages.
package registry

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/weir-ingest/weir/fault"
)

// Config says where a registry is. The zero Config is no registry.
type Config struct {
	URL      string `key:"kafka.schema.registry.url" doc:"A Confluent-style registry that holds the schemas of Avro messages. The default is none."`
	Username string `key:"kafka.schema.registry.username" doc:"The user for the registry's basic authentication. The default is none."`
	Password string `key:"kafka.schema.registry.password" secret:"true" doc:"That user's password."`
	// Client makes the requests. The default is http.DefaultClient.
	Client *http.Client
}

// Client is safe for concurrent use.
type Client struct {
	config Config
	base   *url.URL
	ids    sync.Map // [2]string{subject, schema} to uint32
}

// New returns a client, or nil if the config names no registry.
func New(config Config) (*Client, error) {
	if config.URL == "" {
		return nil, nil
	}
	base, err := url.Parse(config.URL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("kafka.schema.registry.url must be a URL such as https://registry:8081")
	}
	if config.Client == nil {
		config.Client = http.DefaultClient
	}
	return &Client{config: config, base: base}, nil
}

// ErrNoSchema says that the registry works, and has no Avro schema with an id.
var ErrNoSchema = errors.New("the registry has no Avro schema with this id")

// Schema returns the text of a schema, with the types that it refers to written out.
func (c *Client) Schema(ctx context.Context, id uint32) (string, error) {
	u := c.base.JoinPath("schemas", "ids", fmt.Sprint(id))
	u.RawQuery = "format=resolved"
	a, err := c.call(ctx, http.MethodGet, u, nil)
	const schemaNotFound = 40403
	if a.ErrorCode == schemaNotFound || err == nil && a.SchemaType != "" && a.SchemaType != "AVRO" {
		return "", ErrNoSchema
	}
	return a.Schema, err
}

// Register returns the id of a schema under a subject, and adds it there if it is new.
func (c *Client) Register(ctx context.Context, subject, schema string) (uint32, error) {
	key := [2]string{subject, schema}
	if id, ok := c.ids.Load(key); ok {
		return id.(uint32), nil
	}
	body, err := json.Marshal(map[string]string{"schema": schema})
	if err != nil {
		return 0, err
	}
	a, err := c.call(ctx, http.MethodPost, c.base.JoinPath("subjects", subject, "versions"), body)
	if err != nil {
		return 0, err
	}
	c.ids.Store(key, a.ID)
	return a.ID, nil
}

type answer struct {
	ID         uint32 `json:"id"`
	Schema     string `json:"schema"`
	SchemaType string `json:"schemaType"`
	ErrorCode  int    `json:"error_code"`
}

func (c *Client) call(ctx context.Context, method string, u *url.URL, body []byte) (a answer, err error) {
	const timeout, largest = 30 * time.Second, 64 << 20
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return a, err
	}
	req.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	if c.config.Username != "" {
		req.SetBasicAuth(c.config.Username, c.config.Password)
	}
	resp, err := c.config.Client.Do(req)
	if err == nil {
		defer resp.Body.Close()
		body, err = io.ReadAll(io.LimitReader(resp.Body, largest))
	}
	if err != nil {
		return a, fault.Transient(fmt.Errorf("schema registry: %w", err))
	}
	if json.Unmarshal(body, &a) == nil && resp.StatusCode == http.StatusOK && (a.ID != 0 || a.Schema != "") {
		return a, nil
	}
	err = fmt.Errorf("schema registry: %s %s: %s: %.300q", method, u.Redacted(), resp.Status, body)
	if resp.StatusCode >= 500 || resp.StatusCode == http.StatusTooManyRequests {
		return a, fault.Transient(err)
	}
	return a, fault.Fatal(err)
}

// AppendFrame appends what stands before a row: a zero byte, and its schema's id.
func AppendFrame(dst []byte, id uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), id)
}

// CutFrame is the inverse of AppendFrame.
func CutFrame(message []byte) (id uint32, row []byte, ok bool) {
	if len(message) < 5 || message[0] != 0 {
		return 0, nil, false
	}
	return binary.BigEndian.Uint32(message[1:]), message[5:], true
}
