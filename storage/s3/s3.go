// Package s3 is a storage.FS on Amazon S3, or on a service that follows it in
// conditional writes and in listing multipart uploads by prefix.
//
// A staged file is an unfinished multipart upload to its final key, so revealing it
// copies nothing. Compare-and-swap is a conditional PUT, and a lock is a lease.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/remote"
	"github.com/weir-ingest/weir/storage"
)

// Config has the settings of a place on S3. With the zero Config the region, the
// endpoint and the credentials come from where the AWS tools find them. With an
// AccessKey they come from the Config alone.
type Config struct {
	Endpoint     string        `key:"fs.s3a.endpoint" doc:"URL of a service other than Amazon's, such as https://s3.example.com; buckets are then named in the path."`
	Region       string        `key:"fs.s3a.endpoint.region" doc:"The bucket's region; by default that of the AWS environment if no access key is set, else us-east-1."`
	AccessKey    string        `key:"fs.s3a.access.key" secret:"true" doc:"Access key id; by default credentials come from the AWS environment, profile or role."`
	SecretKey    string        `key:"fs.s3a.secret.key" secret:"true" doc:"Secret of the access key."`
	SessionToken string        `key:"fs.s3a.session.token" secret:"true" doc:"Token of a temporary access key."`
	PartSize     int64         `key:"fs.s3a.multipart.size" unit:"bytes" doc:"Size of an upload's parts, from 5 MiB to 5 GiB; a file has at most 10,000. The default is 16 MiB."`
	BufferDir    string        `key:"fs.s3a.buffer.dir" doc:"Local folder where each open upload keeps its current part; by default the system's temporary folder."`
	Attempts     int           `key:"fs.s3a.attempts.maximum" doc:"How often a request is tried; 3 by default."`
	Timeout      time.Duration `key:"fs.s3a.connection.timeout" doc:"How long a connection may stall; 2 minutes by default."`
	Lease        time.Duration `key:"fs.s3a.lock.lease" doc:"How long the lock of a dead run delays the next; 15 seconds by default."`
}

// FS is the objects under one prefix of a bucket.
type FS struct {
	label  string
	bucket *string
	prefix string // empty, or ends in a slash
	config Config
	client func() (*s3.Client, error)
}

// New returns the place at a URL such as s3://bucket/folder. Hadoop's scheme s3a
// means the same. New does no I/O.
func New(location string, c Config) (*FS, error) {
	u, err := remote.ParseURL(location, "s3", "s3a")
	if err != nil {
		return nil, err
	}
	c.PartSize = cmp.Or(c.PartSize, defaultPartSize)
	if c.Endpoint != "" && !strings.Contains(c.Endpoint, "://") {
		c.Endpoint = "https://" + c.Endpoint
	}
	endpoint, err := url.Parse(c.Endpoint)
	switch {
	case u.Host == "" || u.User != nil || u.Port() != "":
		return nil, errors.New("an S3 URL is s3://bucket/folder; the server goes in fs.s3a.endpoint, and credentials in fs.s3a.access.key and fs.s3a.secret.key")
	case err != nil || c.Endpoint != "" && (endpoint.Host == "" || endpoint.User != nil):
		return nil, errors.New("fs.s3a.endpoint must be a URL without credentials, such as https://s3.example.com")
	case (c.AccessKey == "") != (c.SecretKey == ""):
		return nil, errors.New("set both fs.s3a.access.key and fs.s3a.secret.key, or neither")
	case c.PartSize < minPartSize || c.PartSize > maxPartSize:
		return nil, fmt.Errorf("fs.s3a.multipart.size is %d bytes; S3 takes parts from 5 MiB to 5 GiB", c.PartSize)
	}
	return &FS{
		label:  remote.Label(u),
		bucket: &u.Host,
		prefix: strings.TrimLeft(u.Path+"/", "/"),
		config: c,
		client: sync.OnceValues(c.newClient),
	}, nil
}

func (c Config) newClient() (_ *s3.Client, err error) {
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.DialContext = remote.NewDialer(c.Timeout).DialContext
		t.MaxIdleConnsPerHost = 64
		t.DisableCompression = true // an object is read as it is stored
	})
	shared := aws.Config{HTTPClient: client, Credentials: credentials.NewStaticCredentialsProvider(c.AccessKey, c.SecretKey, c.SessionToken)}
	if c.AccessKey == "" {
		// This reads files alone; credentials are fetched under each request's context.
		if shared, err = config.LoadDefaultConfig(context.Background(), config.WithHTTPClient(client), config.WithRegion(c.Region)); err != nil {
			return nil, err
		}
	}
	return s3.NewFromConfig(shared, func(o *s3.Options) {
		o.Region = cmp.Or(c.Region, o.Region, "us-east-1")
		if c.Endpoint != "" {
			o.BaseEndpoint = &c.Endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
		o.RetryMaxAttempts = cmp.Or(c.Attempts, o.RetryMaxAttempts)
		o.Logger = logging.Nop{}
		// Writes carry Content-MD5, which more services know than the newer checksums.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	}), nil
}

func (f *FS) String() string { return f.label }

// resolve returns what a request about a name needs.
func (f *FS) resolve(name string) (client *s3.Client, key *string, err error) {
	if err := storage.CheckName(name); err != nil {
		return nil, nil, err
	}
	client, err = f.client()
	return client, aws.String(f.prefix + name), f.fail("connect", ".", err)
}

func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// fail says where an error happened, and of what kind it is. A missing bucket is not
// fs.ErrNotExist, which would pass for a job without state or a revealed file.
func (f *FS) fail(op, name string, err error) error {
	code := errorCode(err)
	switch {
	case err == nil:
	case code == "NoSuchKey" || code == "NoSuchUpload":
		err = fs.ErrNotExist
	case code == "PermanentRedirect" || code == "AuthorizationHeaderMalformed":
		err = fmt.Errorf("%w; check fs.s3a.endpoint.region", err)
	case code == codeRace || retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool():
		err = fault.Transient(err)
	}
	return remote.Error(op, f, name, err)
}

// List implements storage.Reader.
func (f *FS) List(ctx context.Context, dir string, recursive bool, visit func(storage.Info) error) error {
	client, key, err := f.resolve(dir)
	if err != nil {
		return err
	}
	in := &s3.ListObjectsV2Input{Bucket: f.bucket, Prefix: aws.String(*key + "/")}
	if dir == "." {
		in.Prefix = &f.prefix
	}
	if !recursive {
		in.Delimiter = aws.String("/")
	}
	for pages := s3.NewListObjectsV2Paginator(client, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return f.fail("list", dir, err)
		}
		for _, object := range page.Contents {
			name := strings.TrimPrefix(aws.ToString(object.Key), f.prefix)
			// Consoles make a folder as an object whose key ends in a slash.
			if _, base := path.Split(name); base == "" || dir == "." && strings.HasPrefix(name, storage.Private+"/") {
				continue
			}
			if err := visit(storage.Info{Name: name, Size: aws.ToInt64(object.Size), ModTime: aws.ToTime(object.LastModified)}); err != nil {
				return err
			}
		}
	}
	return nil
}

// streamsPerFile lets a columnar reader keep its place in several columns.
const streamsPerFile = 16

// Open implements storage.Reader. Reading a file in order takes one request. If the
// object is replaced meanwhile, a read fails rather than mix two contents.
func (f *FS) Open(ctx context.Context, name string) (storage.File, error) {
	client, key, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	first, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: f.bucket, Key: key})
	if err != nil {
		return nil, f.fail("open", name, err)
	}
	if first.ContentLength == nil {
		return nil, errors.Join(f.fail("open", name, errors.New("the server did not state the object's size")), first.Body.Close())
	}
	file := &remote.Streamed{
		Context: ctx,
		Length:  *first.ContentLength,
		Limit:   streamsPerFile,
		Wrap:    func(err error) error { return f.fail("read", name, err) },
		Open: func(off int64) (io.ReadCloser, error) {
			rest, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: f.bucket, Key: key, IfMatch: first.ETag, Range: aws.String(fmt.Sprintf("bytes=%d-", off))})
			if err == nil && aws.ToString(rest.ETag) == aws.ToString(first.ETag) {
				return rest.Body, nil
			} else if err == nil {
				_ = rest.Body.Close() // from a server that ignores the condition
			} else if errorCode(err) != codeChanged {
				return nil, err
			}
			return nil, fault.Transient(errors.New("the object was replaced while it was being read"))
		},
	}
	file.Adopt(first.Body)
	return file, nil
}

// Remove implements storage.Remover.
func (f *FS) Remove(ctx context.Context, name string) error {
	client, key, err := f.resolve(name)
	if err != nil {
		return err
	}
	if _, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: f.bucket, Key: key}); errorCode(err) == "NoSuchKey" {
		return nil
	}
	return f.fail("remove", name, err)
}
