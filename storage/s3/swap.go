package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/lease"
	"github.com/weir-ingest/weir/storage"
)

const (
	codeChanged = "PreconditionFailed"
	codeRace    = "ConditionalRequestConflict" // with a write under way; it asks for a retry
)

// Load implements storage.Swapper. A version is the object's ETag.
func (f *FS) Load(ctx context.Context, name string) ([]byte, string, error) {
	client, key, err := f.resolve(name)
	if err != nil {
		return nil, "", err
	}
	object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: f.bucket, Key: key})
	if errorCode(err) == "NoSuchKey" {
		return nil, "", nil
	} else if err != nil {
		return nil, "", f.fail("load", name, err)
	}
	defer object.Body.Close()
	data, err := io.ReadAll(object.Body)
	if err != nil {
		return nil, "", f.fail("load", name, err)
	}
	version, err := f.version(name, object.ETag)
	return data, version, err
}

func (f *FS) version(name string, etag *string) (string, error) {
	if aws.ToString(etag) == "" {
		return "", f.fail("use", name, errors.New("the server sent no ETag, without which Weir cannot keep state or markers there"))
	}
	return *etag, nil
}

// doubter notes whether a request is sent again after an attempt that may have been applied.
type doubter struct {
	aws.Retryer
	doubt *bool
}

func (d doubter) RetryDelay(attempt int, err error) (time.Duration, error) {
	*d.doubt = *d.doubt || errorCode(err) != codeRace
	return d.Retryer.RetryDelay(attempt, err)
}

// Swap implements storage.Swapper.
func (f *FS) Swap(ctx context.Context, name, old string, data []byte) (string, error) {
	client, key, err := f.resolve(name)
	if err != nil {
		return "", err
	}
	sum := md5.Sum(data)
	in := &s3.PutObjectInput{Bucket: f.bucket, Key: key, Body: bytes.NewReader(data), ContentMD5: contentMD5(sum[:]), IfMatch: &old}
	if old == "" {
		in.IfMatch, in.IfNoneMatch = nil, aws.String("*")
	}
	var doubt bool
	out, err := client.PutObject(ctx, in, func(o *s3.Options) {
		o.Retryer = doubter{retry.AddWithErrorCodes(o.Retryer, codeRace), &doubt}
	})
	switch code := errorCode(err); {
	case err == nil:
		return f.version(name, out.ETag)
	case code != codeChanged && code != "NoSuchKey":
		return "", f.fail("swap", name, err)
	case !doubt:
		return "", f.fail("swap", name, storage.ErrConflict)
	}
	// The retry may have collided with its own first attempt.
	now, version, err := f.Load(ctx, name)
	if err != nil || version != "" && bytes.Equal(now, data) {
		return version, err
	}
	return "", f.fail("swap", name, fault.Transient(errors.New("a reply was lost, and the object has changed since")))
}

func contentMD5(sum []byte) *string { return aws.String(base64.StdEncoding.EncodeToString(sum)) }

// Lock implements storage.Locker. It waits a fifth of Config.Lease at most to see
// that a holder lives, and all of it to see that one is dead.
func (f *FS) Lock(ctx context.Context, name string) (io.Closer, error) {
	return lease.Take(ctx, f, name, f.config.Lease)
}
