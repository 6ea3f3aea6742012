//go:build full

package hdfs_test

import (
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/placetest"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/storage/hdfs"
	"github.com/weir-ingest/weir/weirtest"
)

func open(t *testing.T, location string, c hdfs.Config) *hdfs.FS {
	place, err := hdfs.New(location, c)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, place.Close()) })
	return place
}

func fresh(t *testing.T) *hdfs.FS {
	return open(t, testenv.Var(t, "HDFS")+"/test/"+rand.Text(), hdfs.Config{})
}

func TestStorageConformsOnHadoop(t *testing.T) {
	require.NoError(t, weirtest.CheckStorage(t.Context(), fresh(t)))
}

func TestStoreConformsOnHadoop(t *testing.T) {
	require.NoError(t, weirtest.CheckStore(t.Context(), state.Files(fresh(t))))
}

func TestHadoopReadsFilesOfSeveralBlocks(t *testing.T) {
	const block = 4 << 20 // as the cluster is configured
	place := fresh(t)
	want := map[string][]byte{"exact": make([]byte, 2*block), "over": make([]byte, 2*block+1)}
	for name, data := range want {
		rand.Read(data)
		upload, err := place.Stage(t.Context(), name)
		require.NoError(t, err)
		_, err = upload.Write(data)
		require.NoError(t, err)
		staged, err := upload.Commit()
		require.NoError(t, err)
		require.NoError(t, open(t, place.String(), hdfs.Config{}).Reveal(t.Context(), staged))
	}
	require.NoError(t, weirtest.CheckReader(t.Context(), place, want))
	local := t.TempDir()
	out, err := exec.CommandContext(t.Context(), "java", "-cp", testenv.Var(t, "HADOOP_CLASSPATH"),
		"org.apache.hadoop.fs.FsShell", "-get", place.String()+"/exact", place.String()+"/over", local).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.NoError(t, weirtest.CheckReader(t.Context(), storage.Local(local), want))
}

func TestANameServiceFindsTheNamenode(t *testing.T) {
	direct := fresh(t)
	version, err := direct.Swap(t.Context(), "object", "", []byte("content"))
	require.NoError(t, err)
	address, folder, _ := strings.Cut(strings.TrimPrefix(direct.String(), "hdfs://"), "/")
	c := hdfs.Config{ConfDir: confDir(t, map[string]string{
		"fs.defaultFS": "hdfs://lake", "dfs.nameservices": "lake", "dfs.ha.namenodes.lake": "a", "dfs.namenode.rpc-address.lake.a": address,
	})}
	_, got, err := open(t, "hdfs:///"+folder, c).Load(t.Context(), "object")
	require.NoError(t, err)
	assert.Equal(t, version, got)
}

func TestAWholeJobOnHadoop(t *testing.T) { placetest.RunJob(t, func() storage.FS { return fresh(t) }) }

func TestAJobThatCrashesOnHadoop(t *testing.T) {
	placetest.CrashJob(t, func() storage.FS { return fresh(t) }, weirtest.CrashConfig{Stride: 11})
}
