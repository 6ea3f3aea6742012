package cli_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/cli"
	"github.com/weir-ingest/weir/runtime"
)

// asWeir makes the test binary the weir command, so that tests can kill it.
const asWeir = "WEIR_TEST_AS_WEIR"

func TestMain(m *testing.M) {
	if os.Getenv(asWeir) != "" {
		cli.Main(cli.NewRegistry())
	}
	os.Exit(m.Run())
}

// site is a folder with the places that the shared job files name.
type site struct {
	*testing.T
	dir, in, out, rejects, work string
}

func newSite(t *testing.T) *site {
	dir := t.TempDir()
	s := &site{t, dir, filepath.Join(dir, "in"), filepath.Join(dir, "out"), filepath.Join(dir, "rejects"), filepath.Join(dir, "work")}
	require.NoError(t, os.Mkdir(s.in, 0o700))
	for name, value := range map[string]string{"IN": s.in, "OUT": s.out, "REJECTS": s.rejects, "WEIR_WORK_DIR": s.work} {
		t.Setenv(name, value)
	}
	return s
}

// write makes a file under the site, and returns its path.
func (s *site) write(name, content string) string {
	path := filepath.Join(s.dir, name)
	require.NoError(s, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (s *site) copyIn(path string) {
	data, err := os.ReadFile(path)
	require.NoError(s, err)
	s.write("in/"+filepath.Base(path), string(data))
}

// job writes a job from the files in IN to JSON Lines in OUT, with further lines.
func (s *site) job(lines ...string) string {
	return s.write("job.pull", strings.Join(append([]string{
		"job.name=j", "source.class=files", "source.filebased.data.directory=${env:IN}",
		"writer.output.format=json", "data.publisher.final.dir=${env:OUT}",
	}, lines...), "\n"))
}

func (s *site) weir(args ...string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	status = cli.Run(s.Context(), cli.NewRegistry(), args, &out, &errs)
	return status, out.String(), errs.String()
}

// ok runs a command that must succeed, and returns its standard output.
func (s *site) ok(args ...string) string {
	s.Helper()
	status, stdout, stderr := s.weir(args...)
	require.Zero(s, status, stderr)
	return stdout
}

// run runs a job that must succeed, with keys overridden.
func (s *site) run(job string, set ...string) (receipt runtime.Receipt) {
	s.Helper()
	args := []string{"run", job, "--json"}
	for _, pair := range set {
		args = append(args, "--set", pair)
	}
	require.NoError(s, json.Unmarshal([]byte(s.ok(args...)), &receipt))
	return receipt
}

// command is weir as a process, which is killed when the test ends.
func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), os.Args[0], args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), asWeir+"=1"), s.Output()
	s.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

func (s *site) start(args ...string) *exec.Cmd {
	cmd := s.command(args...)
	require.NoError(s, cmd.Start())
	return cmd
}

// files lists the files below a folder whose paths end in the suffix.
func files(dir, suffix string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// lines returns the lines of the JSON Lines files below a folder.
func (s *site) lines(dir string) (all []string) {
	for _, path := range files(dir, ".jsonl") {
		data, err := os.ReadFile(path)
		require.NoError(s, err)
		all = append(all, strings.Split(strings.TrimSuffix(string(data), "\n"), "\n")...)
	}
	return all
}
