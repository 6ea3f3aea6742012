//go:build unix

package cli_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (s *site) eventually(what string, done func() bool) {
	s.Helper()
	require.Eventually(s, done, time.Minute, time.Millisecond, what)
}

// staged lists the files that wait to be revealed.
func (s *site) staged() (paths []string) {
	for _, path := range files(s.dir, "") {
		if strings.Contains(path, "/_weir/") && strings.Contains(filepath.Base(path), "part-") {
			paths = append(paths, path)
		}
	}
	return paths
}

// ids counts the ids in the JSON Lines below a folder. A torn line fails the test.
func (s *site) ids(dir string) map[int]int {
	counts := map[int]int{}
	for _, line := range s.lines(dir) {
		var row struct {
			ID     int
			Record struct{ ID int }
		}
		require.NoError(s, json.Unmarshal([]byte(line), &row))
		counts[row.ID+row.Record.ID]++
	}
	return counts
}

func TestKillAtAnyMoment(t *testing.T) {
	s, copies := newSite(t), t.TempDir()
	job := s.job("job.commit.policy=partial", "task.segment.size=32KiB", "fork.branches=2", "data.publisher.final.dir.1="+copies,
		"writer.partition.columns=zone", "qualitychecker.row.policies=not-null", "qualitychecker.row.not-null.fields=zone",
		"qualitychecker.row.policy.types=ERR_FILE", "qualitychecker.row.err.file=${env:REJECTS}")
	good, bad, id := map[int]int{}, map[int]int{}, 0
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 8 {
		for file := range 4 {
			var text strings.Builder
			for range 500 {
				if id++; id%50 == 0 {
					bad[id]++
					fmt.Fprintf(&text, "{\"id\":%d}\n", id)
				} else {
					good[id]++
					fmt.Fprintf(&text, "{\"id\":%d,\"zone\":\"z%d\"}\n", id, id%7)
				}
			}
			s.write(fmt.Sprintf("in/%d-%d.jsonl", round, file), text.String())
		}
		// Odd rounds die while files appear, and even ones while they are staged.
		before := len(files(s.out, ".jsonl"))
		weir := s.start("run", job)
		s.eventually("the run began", func() bool {
			return len(files(s.out, ".jsonl")) > before || round%2 == 0 && len(s.staged()) > 0
		})
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		_ = weir.Process.Kill()
		_ = weir.Wait()
		for id, n := range s.ids(s.out) {
			require.Equal(t, 1, n, "id %d", id)
		}
	}
	s.run(job)
	assert.Equal(t, good, s.ids(s.out))
	assert.Equal(t, good, s.ids(copies))
	assert.Equal(t, bad, s.ids(s.rejects))
	assert.Empty(t, s.staged())
}

func TestASecondRunExitsWith3AndSIGTERMCommits(t *testing.T) {
	s := newSite(t)
	job := s.job("task.executionMode=STREAMING", "streaming.watermark.commitIntervalMillis=50")
	s.write("in/a.csv", "id\n1\n")
	weir := s.start("run", job)
	s.eventually("the first file is published", func() bool { return len(files(s.out, ".jsonl")) == 1 })

	status, _, stderr := s.weir("run", job)
	assert.Equal(t, 3, status, stderr)

	require.NoError(t, os.Rename(s.write("b.csv", "id\n2\n"), filepath.Join(s.in, "b.csv")))
	s.eventually("the new file is published", func() bool { return len(files(s.out, ".jsonl")) == 2 })
	require.NoError(t, weir.Process.Signal(syscall.SIGTERM))
	require.NoError(t, weir.Wait())
	assert.Equal(t, map[int]int{1: 1, 2: 1}, s.ids(s.out))
}
