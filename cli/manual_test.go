//go:build unix

package cli_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/manual"
	"github.com/weir-ingest/weir/internal/testenv"
)

// Each page's job files are validated, and its shell blocks are run in a folder with them.
// Blocks for a clone are left to .ci/run.
func TestTheManual(t *testing.T) {
	named, forAClone := regexp.MustCompile(`^# (\S+\.(pull|properties))\n`), regexp.MustCompile(`(?m)^(go |\.ci/)`)
	for _, page := range manual.Pages(t, "..") {
		t.Run(filepath.Base(page.Path), func(t *testing.T) {
			s := newSite(t)
			t.Chdir(t.TempDir())
			for name, value := range map[string]string{"BROKERS": "b:9092", "TOKEN": "t", "SHOP": "sqlite:shop.db", "WAREHOUSE": "sqlite:dw.db"} {
				t.Setenv(name, value)
			}
			if strings.Contains(page.Text, "$TEMPORAL_ADDRESS") {
				t.Setenv("TEMPORAL_ADDRESS", testenv.Var(t, "TEMPORAL"))
			}
			for _, block := range page.Blocks("properties") {
				if name := named.FindStringSubmatch(block); name != nil {
					require.NoError(t, os.MkdirAll(filepath.Dir(name[1]), 0o700))
					require.NoError(t, os.WriteFile(name[1], []byte(block), 0o600))
					continue
				}
				// A fragment gets what it leaves out.
				if !strings.Contains(block, "job.name=") {
					block += "job.name=j\n"
				}
				if !strings.Contains(block, "source.class=") {
					block += "source.class=files\nsource.filebased.data.directory=in\n"
				}
				if !strings.Contains(block, "writer.builder.class=") && !strings.Contains(block, "data.publisher.final.dir=") {
					block += "data.publisher.final.dir=out\n"
				}
				s.ok("validate", s.write("fragment.pull", block))
			}
			s.shell(strings.Join(slices.DeleteFunc(page.Blocks("sh"), forAClone.MatchString), ""))
		})
	}
}

// shell runs a script with weir on the path, and then ends what it left in the background.
func (s *site) shell(script string) {
	bin := s.TempDir()
	require.NoError(s, os.Symlink(os.Args[0], filepath.Join(bin, "weir")))
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	defer cancel()
	script = strings.ReplaceAll(script, "weir monitor &", "weir monitor --listen 127.0.0.1:8040 &")
	script = regexp.MustCompile(`weir job \w+ \w+`).ReplaceAllString(script, "$0 --daemon 127.0.0.1:8040")
	script = strings.ReplaceAll(script, "127.0.0.1:8040", freeAddress(s.T))
	cmd := exec.CommandContext(ctx, "bash", "-eux", "-c", script+"\nfor pid in $(jobs -p); do sleep 1; kill $pid; wait $pid || [ $? = 143 ]; done")
	cmd.Env = append(os.Environ(), asWeir+"=1", "PATH="+bin+":"+os.Getenv("PATH"))
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = s.Output(), s.Output(), &syscall.SysProcAttr{Setpgid: true}, time.Second
	err := cmd.Run()
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // nothing is left unless the script failed
	}
	require.NoError(s, err)
}
