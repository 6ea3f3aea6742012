//go:build unix && full

package cli_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/testenv"
)

// onYARN has a mapper that first runs a shell command. The node shares this machine's files.
func (s *site) onYARN(first string) string {
	mapper := filepath.Join(s.TempDir(), "mapper.sh")
	require.NoError(s, os.WriteFile(mapper, []byte("#!/bin/sh\nexport "+asWeir+"=1\nweir='"+os.Args[0]+"'\n"+first+"\nexec \"$weir\" \"$@\"\n"), 0o700))
	return "launcher.type=MAPREDUCE\nmr.job.max.mappers=2\nmr.mapper.binary=" + mapper + "\nmr.hadoop.command=" + testenv.Var(s, "YARN_HADOOP") +
		"\nmr.streaming.jar=" + testenv.Var(s, "YARN_STREAMING") + "\nmr.job.root.dir=" + testenv.Var(s, "HDFS") + "/" + rand.Text()
}

// The first attempt of each map task does all its work, and then fails.
func TestFullTheMapReduceLauncher(t *testing.T) {
	s := newSite(t)
	launcherSuite(s, s.onYARN(`case $mapreduce_task_attempt_id in *_0) "$weir" "$@"; exit 1;; esac`), func(string) {})
}

func TestFullAMapperThatCannotSeeTheStateRefuses(t *testing.T) {
	s := newSite(t)
	s.numbered(1, 10)
	status, _, stderr := s.weir("run", s.remoteJob(s.onYARN("rm -r '"+s.work+"'/state/_weir/launch")))
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "does not see what the run wrote")
}

func TestFullStateAndOutputOnHDFSThroughYARN(t *testing.T) {
	s, cluster := newSite(t), testenv.Var(t, "HDFS")+"/"+rand.Text()
	good := s.numbered(3, 200)
	s.run(s.remoteJob(s.onYARN(""), "state.store.dir="+cluster+"/state", "data.publisher.final.dir="+cluster+"/out"))
	s.run(s.job("source.filebased.data.directory=" + cluster + "/out"))
	assert.Equal(t, good, s.ids(s.out))
}
