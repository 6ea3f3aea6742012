package s3

import (
	"bufio"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/weir-ingest/weir/storage"
)

const (
	minPartSize     = 5 << 20
	maxPartSize     = 5 << 30
	defaultPartSize = 16 << 20
	maxParts        = 10_000

	// abortTimeout bounds Close, which also runs after its context has ended. An upload
	// that it leaves behind shows in ListStaged.
	abortTimeout = 5 * time.Second
)

// Stage implements storage.Stager. An upload holds 64 KiB in memory, and up to
// Config.PartSize in a local file.
func (f *FS) Stage(ctx context.Context, name string) (storage.Upload, error) {
	client, key, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(f.config.BufferDir, "weir-s3-")
	if err != nil {
		return nil, f.fail("stage", name, fmt.Errorf("%s; set fs.s3a.buffer.dir to a folder that can be written to", err.Error()))
	}
	u := &upload{ctx: ctx, fs: f, client: client, key: key, file: file, sum: md5.New()}
	u.unlinked = os.Remove(file.Name()) == nil // so that a crash leaves nothing, where the system allows it
	u.part = bufio.NewWriterSize(io.MultiWriter(file, u.sum), 64<<10)
	begun, err := client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: f.bucket, Key: key})
	if err != nil {
		u.release()
		return nil, f.fail("stage", name, err)
	}
	u.staged = storage.Staged{Name: name, Token: aws.ToString(begun.UploadId)}
	return u, nil
}

type upload struct {
	ctx    context.Context
	fs     *FS
	client *s3.Client
	key    *string
	staged storage.Staged
	etags  []string
	err    error // the first failure, or fs.ErrClosed
	done   bool  // committed or discarded

	// The current part.
	part     *bufio.Writer
	file     *os.File
	unlinked bool
	sum      hash.Hash
	size     int64
}

func (u *upload) Write(p []byte) (written int, _ error) {
	for u.err == nil && written < len(p) {
		room := u.fs.config.PartSize - u.size
		if room == 0 {
			u.err = u.send()
			continue
		}
		var n int
		n, u.err = u.part.Write(p[written:][:min(int64(len(p)-written), room)])
		written += n
		u.size += int64(n)
	}
	return written, u.fs.fail("write", u.staged.Name, u.err)
}

// send uploads the current part, and begins the next.
func (u *upload) send() error {
	if len(u.etags) == maxParts {
		return fmt.Errorf("the file needs more than %d parts; raise fs.s3a.multipart.size", maxParts)
	}
	if err := u.part.Flush(); err != nil {
		return err
	}
	sent, err := u.client.UploadPart(u.ctx, &s3.UploadPartInput{
		Bucket: u.fs.bucket, Key: u.key, UploadId: &u.staged.Token, PartNumber: aws.Int32(int32(len(u.etags) + 1)),
		Body: io.NewSectionReader(u.file, 0, u.size), ContentMD5: contentMD5(u.sum.Sum(nil)),
	})
	if err != nil {
		return err
	}
	u.etags = append(u.etags, strings.Trim(aws.ToString(sent.ETag), `"`))
	u.staged.Size += u.size
	u.size = 0
	u.sum.Reset()
	_, err = u.file.Seek(0, io.SeekStart)
	return err
}

func (u *upload) Commit() (storage.Staged, error) {
	if u.err == nil {
		u.err = u.send() // an empty file has one empty part
	}
	if u.err != nil {
		return storage.Staged{}, u.fs.fail("write", u.staged.Name, u.err)
	}
	u.release()
	u.staged.Proof = strings.Join(u.etags, " ")
	return u.staged, nil
}

func (u *upload) release() {
	u.err, u.done = fs.ErrClosed, true
	_ = u.file.Close() // its content is sent, or not wanted
	if !u.unlinked {
		_ = os.Remove(u.file.Name())
	}
}

func (u *upload) Close() error {
	if u.done {
		return nil
	}
	u.release()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
	defer cancel()
	return u.fs.Discard(ctx, u.staged)
}

// Reveal implements storage.Stager. It needs the file as Commit gave it.
func (f *FS) Reveal(ctx context.Context, file storage.Staged) error {
	client, key, err := f.resolve(file.Name)
	if err != nil {
		return err
	}
	var parts []types.CompletedPart
	for i, etag := range strings.Fields(file.Proof) {
		parts = append(parts, types.CompletedPart{PartNumber: aws.Int32(int32(i + 1)), ETag: aws.String(`"` + etag + `"`)})
	}
	if parts == nil {
		return f.fail("reveal", file.Name, errors.New("the upload was not committed"))
	}
	_, err = client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: f.bucket, Key: key, UploadId: &file.Token, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	return f.fail("reveal", file.Name, err)
}

// ListStaged implements storage.Stager. S3 cannot tell whose an upload is, so it
// returns all that are unfinished under the root, with a Size of 0.
func (f *FS) ListStaged(ctx context.Context) ([]storage.Staged, error) {
	client, _, err := f.resolve(".")
	if err != nil {
		return nil, err
	}
	var staged []storage.Staged
	for pages := s3.NewListMultipartUploadsPaginator(client, &s3.ListMultipartUploadsInput{Bucket: f.bucket, Prefix: &f.prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, f.fail("list uploads", ".", err)
		}
		for _, upload := range page.Uploads {
			if name, ok := strings.CutPrefix(aws.ToString(upload.Key), f.prefix); ok {
				staged = append(staged, storage.Staged{Name: name, Token: aws.ToString(upload.UploadId)})
			}
		}
	}
	return staged, nil
}

// Discard implements storage.Remover.
func (f *FS) Discard(ctx context.Context, file storage.Staged) error {
	client, key, err := f.resolve(file.Name)
	if err != nil {
		return err
	}
	_, err = client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: f.bucket, Key: key, UploadId: &file.Token})
	if errorCode(err) == "NoSuchUpload" {
		return nil
	}
	return f.fail("discard", file.Name, err)
}
