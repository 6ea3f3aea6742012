package storage_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	ctx, place := context.Background(), new(storage.Memory)
	upload, err := place.Stage(ctx, "orders/part-1.csv")
	if err != nil {
		log.Fatal(err)
	}
	defer upload.Close()
	fmt.Fprintln(upload, "id,qty")
	staged, err := upload.Commit()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("staged:", len(place.Files()), "visible")
	if err := place.Reveal(ctx, staged); err != nil {
		log.Fatal(err)
	}
	fmt.Println("revealed:", len(place.Files()), "visible")
	// Output:
	// staged: 0 visible
	// revealed: 1 visible
}

func TestMemoryConforms(t *testing.T) {
	require.NoError(t, weirtest.CheckStorage(t.Context(), new(storage.Memory)))
}

func TestLocalConforms(t *testing.T) {
	require.NoError(t, weirtest.CheckStorage(t.Context(), storage.Local(filepath.Join(t.TempDir(), "not", "yet"))))
}

func TestLocalFollowsLinksButNotLoops(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "a.csv"), []byte("a"), 0o666))
	for link, target := range map[string]string{"folder": outside, "file": filepath.Join(outside, "a.csv"), "loop": root, "dangling": "nowhere"} {
		require.NoError(t, os.Symlink(target, filepath.Join(root, link)))
	}
	want := map[string][]byte{"folder/a.csv": []byte("a"), "file": []byte("a")}
	require.NoError(t, weirtest.CheckReader(t.Context(), storage.Local(root), want))
}

func TestLocalHidesStagedFilesFromGlobs(t *testing.T) {
	root := t.TempDir()
	upload, err := storage.Local(root).Stage(t.Context(), "orders/part-1.csv")
	require.NoError(t, err)
	_, err = upload.Commit()
	require.NoError(t, err)
	var extensions []string
	require.NoError(t, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			extensions = append(extensions, filepath.Ext(name))
		}
		return err
	}))
	assert.Equal(t, []string{".staged"}, extensions)
}

func TestNamesStayUnderTheRoot(t *testing.T) {
	for _, name := range []string{"", "..", "../a", "/a", "a/", "a/../../b"} {
		assert.ErrorIs(t, storage.CheckName(name), fs.ErrInvalid, name)
	}
	for _, name := range []string{".", "a/..b", "caf\xe9.csv"} {
		assert.NoError(t, storage.CheckName(name), name)
	}
}

func TestLocalLockIsFreedByDeath(t *testing.T) {
	const variable = "WEIR_TEST_HOLD_LOCK"
	if root := os.Getenv(variable); root != "" {
		lock, err := storage.Local(root).Lock(t.Context(), "lock")
		require.NoError(t, err)
		defer lock.Close()
		fmt.Println("held")
		_, _ = io.Copy(io.Discard, os.Stdin) // until it is killed
		return
	}
	root := t.TempDir()
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), variable+"="+root)
	_, err := holder.StdinPipe()
	require.NoError(t, err)
	out, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	require.Equal(t, "held\n", line)

	_, err = storage.Local(root).Lock(t.Context(), "lock")
	require.ErrorIs(t, err, storage.ErrLocked)
	require.NoError(t, holder.Process.Kill())
	require.Error(t, holder.Wait())
	lock, err := storage.Local(root).Lock(t.Context(), "lock")
	require.NoError(t, err)
	require.NoError(t, lock.Close())
}
