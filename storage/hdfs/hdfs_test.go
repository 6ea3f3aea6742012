package hdfs_test

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/placetest"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/storage/hdfs"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	lake, err := hdfs.New("hdfs://namenode:8020/data/raw", hdfs.Config{User: "etl"})
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()
	fmt.Println(lake) // for a source, a publisher, rejects or state.Files
	// Output: hdfs://namenode:8020/data/raw
}

func fake(t *testing.T, n *hdfs.Namespace, step func() error) *hdfs.FS {
	place, err := n.Open("hdfs://fake/root", hdfs.Config{}, step)
	require.NoError(t, err)
	return place
}

func TestConformsInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.NoError(t, weirtest.CheckStorage(t.Context(), fake(t, new(hdfs.Namespace), nil)))
		assert.NoError(t, weirtest.CheckStore(t.Context(), state.Files(fake(t, new(hdfs.Namespace), nil))))
	})
}

func TestAJobInMemory(t *testing.T) {
	fresh := func() storage.FS { return fake(t, new(hdfs.Namespace), nil) }
	placetest.RunJob(t, fresh)
	placetest.CrashJob(t, fresh, weirtest.CrashConfig{})
}

// Writers append their names to one list, while a seeded scheduler orders their
// requests, holds some back for long and lets some writers die.
func TestSwapsUnderAnySchedule(t *testing.T) {
	for seed := range uint64(400) {
		synctest.Test(t, func(t *testing.T) { appendUnderSchedule(t, seed) })
	}
}

func appendUnderSchedule(t *testing.T, seed uint64) {
	const writers, swaps = 3, 3
	random, namespace, dead := rand.New(rand.NewPCG(seed, 0)), new(hdfs.Namespace), errors.New("dead")
	var turns [writers]chan error
	var outcomes [writers][]error // of writer w's swap i, which appends the byte w*swaps+i
	for w := range turns {
		turns[w] = make(chan error)
		var fate error
		place := fake(t, namespace, func() error {
			if fate == nil {
				fate = <-turns[w]
			}
			return fate
		})
		go func() {
			defer close(turns[w])
			for i := range swaps {
				list, version, err := place.Load(t.Context(), "list")
				if err == nil {
					_, err = place.Swap(t.Context(), "list", version, append(slices.Clone(list), byte(w*swaps+i)))
				}
				outcomes[w] = append(outcomes[w], err)
			}
		}()
	}
	for running := []int{0, 1, 2}; len(running) > 0; {
		w := running[random.IntN(len(running))]
		for range 1 + random.IntN(1<<random.IntN(6)) {
			var fate error
			if random.IntN(150) == 0 {
				fate = dead
			}
			if synctest.Wait(); len(outcomes[w]) == swaps {
				running = slices.DeleteFunc(running, func(other int) bool { return other == w })
				break
			}
			turns[w] <- fate
		}
	}

	place := fake(t, namespace, nil)
	list, version, err := place.Load(t.Context(), "list")
	require.NoError(t, err)
	for w := range outcomes {
		for i, err := range outcomes[w] {
			if !errors.Is(err, dead) {
				require.True(t, err == nil || errors.Is(err, storage.ErrConflict), "seed %d: %v", seed, err)
				require.Equal(t, err == nil, slices.Contains(list, byte(w*swaps+i)), "seed %d: swap %d of writer %d gave %v; the list is %v", seed, i, w, err, list)
			}
		}
	}
	_, err = place.Swap(t.Context(), "list", version, nil)
	require.NoError(t, err, "seed %d: the dead hold nobody up", seed)
	require.LessOrEqual(t, len(namespace.Files()), 1+writers, "seed %d: one file is left, and the last drafts of the dead", seed)
}

func TestVersionsOutliveDeletion(t *testing.T) {
	namespace := new(hdfs.Namespace)
	place := fake(t, namespace, nil)
	lost, err := place.Swap(t.Context(), "object", "", []byte("one"))
	require.NoError(t, err)
	clear(namespace.Files())
	_, err = place.Swap(t.Context(), "object", "", []byte("two"))
	require.NoError(t, err)
	_, err = place.Swap(t.Context(), "object", lost, []byte("stale"))
	assert.ErrorIs(t, err, storage.ErrConflict)
}

func TestADamagedObjectIsAnError(t *testing.T) {
	namespace := new(hdfs.Namespace)
	place := fake(t, namespace, nil)
	_, err := place.Swap(t.Context(), "object", "", []byte("content"))
	require.NoError(t, err)
	for _, data := range namespace.Files() {
		*data = (*data)[:len(*data)-1]
	}
	_, _, err = place.Load(t.Context(), "object")
	assert.ErrorContains(t, err, "/root/object/00000000000000000001 is damaged")
}

// confDir writes a Hadoop configuration from names and values.
func confDir(t *testing.T, settings map[string]string) string {
	text, dir := "", t.TempDir()
	for name, value := range settings {
		text += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>", name, value)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "hdfs-site.xml"), []byte("<configuration>"+text+"</configuration>"), 0o666))
	return dir
}

func TestFailuresToConnect(t *testing.T) {
	address := placetest.Serve(t, func(net.Conn) {})
	for _, test := range []struct {
		location, want string
		conf           map[string]string
		transient      bool
	}{
		{"hdfs://" + address + "/a", address + "/a/object", nil, true},
		{"hdfs:///a", "fs.hdfs.conf.dir", nil, false},
		{"hdfs://" + address + "/a", "Kerberos", map[string]string{"hadoop.security.authentication": "kerberos"}, false},
	} {
		place, err := hdfs.New(test.location, hdfs.Config{User: "weir", ConfDir: confDir(t, test.conf)})
		require.NoError(t, err)
		_, _, err = place.Load(t.Context(), "object")
		assert.ErrorContains(t, err, test.want)
		assert.Equal(t, test.transient, fault.IsTransient(err), err)
	}
}
