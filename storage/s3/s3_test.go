package s3_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/storage/s3"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	lake, err := s3.New("s3://lake/raw", s3.Config{Region: "eu-west-1"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(lake) // for a source, a publisher, rejects or state.Files
	// Output: s3://lake/raw
}

// intercept stands between the client and the in-process server.
type intercept func(w http.ResponseWriter, r *http.Request, server http.Handler)

func fake(t *testing.T, between intercept) s3.Config {
	backend := s3mem.New()
	require.NoError(t, backend.CreateBucket("weir"))
	server := gofakes3.New(backend).Server()
	// Unlike S3, gofakes3 cannot list uploads before the first, and refuses an empty part.
	server.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/weir/first?uploads", nil))
	server.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodDelete, "/weir/first?uploadId=1", nil))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("partNumber") && r.ContentLength == 0 {
			r.Header.Set("Content-Length", "1")
		}
		if between != nil {
			between(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	return s3.Config{Endpoint: front.URL, AccessKey: "key", SecretKey: "the-secret"}
}

func seaweed(t *testing.T) s3.Config {
	return s3.Config{Endpoint: testenv.Var(t, "S3"), AccessKey: testenv.Var(t, "S3_KEY"), SecretKey: testenv.Var(t, "S3_SECRET")}
}

func onEachServer(t *testing.T, test func(t *testing.T, c s3.Config)) {
	t.Run("in process", func(t *testing.T) { test(t, fake(t, nil)) })
	t.Run("SeaweedFS", func(t *testing.T) { test(t, seaweed(t)) })
}

func open(t *testing.T, location string, c s3.Config) *s3.FS {
	c.Lease = 10 * time.Second
	place, err := s3.New(location, c)
	require.NoError(t, err)
	return place
}

func fresh(t *testing.T, c s3.Config) *s3.FS { return open(t, "s3://weir/"+rand.Text(), c) }

func stage(t *testing.T, place storage.FS, name string, data []byte) storage.Staged {
	upload, err := place.Stage(t.Context(), name)
	require.NoError(t, err)
	defer upload.Close()
	_, err = upload.Write(data)
	require.NoError(t, err)
	staged, err := upload.Commit()
	require.NoError(t, err)
	return staged
}

func noise(n int) []byte {
	data := make([]byte, n)
	rand.Read(data)
	return data
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func TestStorageConforms(t *testing.T) {
	t.Parallel()
	onEachServer(t, func(t *testing.T, c s3.Config) { require.NoError(t, weirtest.CheckStorage(t.Context(), fresh(t, c))) })
}

func TestBucketRootConforms(t *testing.T) {
	t.Parallel()
	require.NoError(t, weirtest.CheckStorage(t.Context(), open(t, "s3a://weir/", fake(t, nil))))
}

func TestStoreConforms(t *testing.T) {
	t.Parallel()
	onEachServer(t, func(t *testing.T, c s3.Config) {
		require.NoError(t, weirtest.CheckStore(t.Context(), state.Files(fresh(t, c))))
	})
}

func TestAnotherProcessRevealsFilesOfSeveralParts(t *testing.T) {
	onEachServer(t, func(t *testing.T, c s3.Config) {
		c.PartSize = 5 << 20
		place := fresh(t, c)
		want := map[string][]byte{"exact": noise(5 << 20), "over": noise(10<<20 + 1)}
		for name, parts := range map[string]int{"exact": 1, "over": 3} {
			staged := stage(t, place, name, want[name])
			assert.Len(t, strings.Fields(staged.Proof), parts)
			require.NoError(t, open(t, place.String(), c).Reveal(t.Context(), staged))
		}
		require.NoError(t, weirtest.CheckReader(t.Context(), place, want))
	})
}

func TestAbandonedUploadsPastOnePageAreListedAndAborted(t *testing.T) {
	const count = 1005
	onEachServer(t, func(t *testing.T, c s3.Config) {
		place := fresh(t, c)
		neighbour := open(t, place.String()+"2", c)
		kept := stage(t, neighbour, "kept", []byte("x"))
		var group errgroup.Group
		group.SetLimit(8)
		for i := range count {
			group.Go(func() error {
				upload, err := place.Stage(t.Context(), fmt.Sprint("part-", i))
				if err == nil {
					_, err = upload.Commit()
				}
				return err
			})
		}
		require.NoError(t, group.Wait())
		listed, err := place.ListStaged(t.Context())
		require.NoError(t, err)
		assert.Equal(t, count, len(listed))
		for _, file := range listed {
			group.Go(func() error { return place.Discard(t.Context(), file) })
		}
		require.NoError(t, group.Wait())
		listed, err = place.ListStaged(t.Context())
		require.NoError(t, err)
		assert.Empty(t, listed)
		assert.NoError(t, neighbour.Reveal(t.Context(), kept))
	})
}

func TestOpenUploadsHoldLittleMemory(t *testing.T) {
	c := fake(t, nil)
	c.BufferDir = t.TempDir()
	place, data := fresh(t, c), noise(2<<20)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	uploads := make([]storage.Upload, 64)
	for i := range uploads {
		var err error
		uploads[i], err = place.Stage(t.Context(), fmt.Sprint(i))
		require.NoError(t, err)
		_, err = uploads[i].Write(data)
		require.NoError(t, err)
	}
	grown := heap() - before
	runtime.KeepAlive(data)
	t.Logf("64 uploads of 2 MiB hold %d KiB", grown>>10)
	assert.Less(t, grown, int64(8<<20))
	for _, upload := range uploads {
		require.NoError(t, upload.Close())
	}
	left, err := os.ReadDir(c.BufferDir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestReadingInOrderIsOneRequest(t *testing.T) {
	var gets atomic.Int32
	place := fresh(t, fake(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodGet {
			gets.Add(1)
		}
		server.ServeHTTP(w, r)
	}))
	want := noise(4 << 20)
	require.NoError(t, place.Reveal(t.Context(), stage(t, place, "file", want)))
	file, err := place.Open(t.Context(), "file")
	require.NoError(t, err)
	defer file.Close()
	got, err := io.ReadAll(io.NewSectionReader(file, 0, file.Size()))
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, got))
	assert.EqualValues(t, 1, gets.Load())
}

func TestAReplacedObjectIsNotMixedIn(t *testing.T) {
	onEachServer(t, func(t *testing.T, c s3.Config) {
		place := fresh(t, c)
		require.NoError(t, place.Reveal(t.Context(), stage(t, place, "file", noise(1<<20))))
		file, err := place.Open(t.Context(), "file")
		require.NoError(t, err)
		defer file.Close()
		require.NoError(t, place.Reveal(t.Context(), stage(t, place, "file", noise(1<<20))))
		_, err = file.ReadAt(make([]byte, 8), 1<<20-8)
		assert.ErrorContains(t, err, "replaced while it was being read")
	})
}

func TestFolderMarkersAreNotFiles(t *testing.T) {
	place := open(t, "s3://weir/in", fake(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fmt.Fprint(w, "<ListBucketResult><Contents><Key>in/</Key></Contents><Contents><Key>in/a/</Key></Contents><Contents><Key>in/a/b</Key></Contents></ListBucketResult>")
	}))
	var names []string
	require.NoError(t, place.List(t.Context(), ".", true, func(info storage.Info) error { names = append(names, info.Name); return nil }))
	assert.Equal(t, []string{"a/b"}, names)
}

func TestSwapWhoseFirstAttemptFails(t *testing.T) {
	t.Parallel()
	put := func(r *http.Request, server http.Handler, body string) {
		other := httptest.NewRequest(http.MethodPut, r.URL.Path, strings.NewReader(body))
		other.Header.Set("Content-Length", fmt.Sprint(len(body)))
		server.ServeHTTP(httptest.NewRecorder(), other)
	}
	for name, test := range map[string]struct {
		first         intercept
		stored, fails string
	}{
		"applied, and the reply is lost": {stored: "ours", first: func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			server.ServeHTTP(httptest.NewRecorder(), r)
			refuse(w, 500, "InternalError")
		}},
		"applied, lost and overtaken": {stored: "theirs", fails: "a reply was lost", first: func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			server.ServeHTTP(httptest.NewRecorder(), r)
			put(r, server, "theirs")
			refuse(w, 500, "InternalError")
		}},
		"beaten in a race": {stored: "theirs", fails: storage.ErrConflict.Error(), first: func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			put(r, server, "theirs")
			refuse(w, 409, "ConditionalRequestConflict")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			place := fresh(t, fake(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if requests.Add(1) == 1 {
					test.first(w, r, server)
				} else {
					server.ServeHTTP(w, r)
				}
			}))
			version, swapErr := place.Swap(t.Context(), "object", "", []byte("ours"))
			data, stored, err := place.Load(t.Context(), "object")
			require.NoError(t, err)
			assert.Equal(t, test.stored, string(data))
			if test.fails != "" {
				assert.ErrorContains(t, swapErr, test.fails)
			} else if assert.NoError(t, swapErr) {
				assert.Equal(t, stored, version)
			}
		})
	}
}

func TestKindsOfFailure(t *testing.T) {
	for _, test := range []struct {
		status    int
		code      string
		transient bool
	}{{503, "SlowDown", true}, {500, "InternalError", true}, {403, "AccessDenied", false}, {404, "NoSuchBucket", false}, {0, "", true}} {
		c := fake(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			if test.status == 0 {
				panic(http.ErrAbortHandler)
			}
			refuse(w, test.status, test.code)
		})
		c.Attempts = 1
		_, _, err := open(t, "s3://weir/state", c).Load(t.Context(), "object")
		require.ErrorContains(t, err, "s3://weir/state/object")
		assert.ErrorContains(t, err, test.code)
		assert.NotErrorIs(t, err, fs.ErrNotExist)
		assert.NotContains(t, err.Error(), c.SecretKey)
		assert.Equal(t, test.transient, fault.IsTransient(err), err)
	}
}

func TestCloseAbortsAfterCancellation(t *testing.T) {
	place := fresh(t, fake(t, nil))
	ctx, cancel := context.WithCancel(t.Context())
	upload, err := place.Stage(ctx, "file")
	require.NoError(t, err)
	cancel()
	_, err = upload.Commit()
	require.ErrorIs(t, err, context.Canceled)
	assert.False(t, fault.IsTransient(err))
	require.NoError(t, upload.Close())
	listed, err := place.ListStaged(t.Context())
	require.NoError(t, err)
	assert.Empty(t, listed)
}

func TestSettingsFromTheEnvironment(t *testing.T) {
	var signature atomic.Value
	c := fake(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		signature.Store(r.Header.Get("Authorization"))
		server.ServeHTTP(w, r)
	})
	none := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none, "AWS_PROFILE": "",
		"AWS_ACCESS_KEY_ID": "from-env", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_SESSION_TOKEN": "", "AWS_REGION": "eu-north-1",
	} {
		t.Setenv(name, value)
	}
	_, _, err := fresh(t, s3.Config{Endpoint: c.Endpoint}).Load(t.Context(), "object")
	require.NoError(t, err)
	assert.Regexp(t, `Credential=from-env/\d+/eu-north-1/`, signature.Load())
}

func TestNewRefuses(t *testing.T) {
	for _, test := range []struct {
		location string
		config   s3.Config
		want     string
	}{
		{"gs://bucket", s3.Config{}, "must begin with s3://"},
		{"s3:///folder", s3.Config{}, "s3://bucket/folder"},
		{"s3://key:hunter2@bucket", s3.Config{}, "fs.s3a.secret.key"},
		{"s3://bucket/a#b", s3.Config{}, "%23"},
		{"s3://bucket", s3.Config{Endpoint: "http://key:hunter2@host"}, "fs.s3a.endpoint"},
		{"s3://bucket", s3.Config{SecretKey: "hunter2"}, "fs.s3a.access.key"},
		{"s3://bucket", s3.Config{PartSize: 1 << 20}, "fs.s3a.multipart.size"},
	} {
		_, err := s3.New(test.location, test.config)
		require.ErrorContains(t, err, test.want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
