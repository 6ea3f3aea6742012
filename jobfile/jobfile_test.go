package jobfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/writer"
)

type probe struct {
	Text     string        `key:"probe.text" doc:"Any text."`
	Size     int64         `key:"probe.size" unit:"bytes" doc:"A size."`
	Wait     time.Duration `key:"probe.wait.seconds" doc:"A duration."`
	Mode     string        `key:"probe.mode" enum:"fast,slow" doc:"A choice."`
	List     []string      `key:"probe.list" doc:"A list."`
	Password string        `key:"probe.password" secret:"true" doc:"A secret."`
}

const head = "job.name=j\nsource.class=none\n"

func registry() *jobfile.Registry {
	r := new(jobfile.Registry)
	jobfile.AddSection[probe](r, "Probe", "Keys for tests.")
	jobfile.AddSource(r, "none", "Reads nothing.", func(*jobfile.Env, struct{}) (source.Source, error) { return source.Func(nil), nil })
	jobfile.AddSink(r, "files", "Prints.", func(env *jobfile.Env, _ struct{}) (jobfile.Sink, error) {
		return jobfile.Sink{Writer: writer.Spool(), Publisher: publisher.Console(env.Options.Stdout)}, nil
	})
	r.AddAlias(jobfile.Alias{Key: "source.class", Values: []string{"old.Source"}, Means: "none", Presets: map[string]string{"probe.mode": "slow"}})
	r.AddKeyAlias("old.text", "probe.text")
	r.AddIgnored("jvm.", "there is no JVM")
	return r
}

// tree writes files, given as name and content in turn, and returns their folder.
func tree(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(files[i+1]), 0o600))
	}
	return dir
}

func load(t *testing.T, text string) (*jobfile.Job, error) {
	return registry().Load(filepath.Join(tree(t, "j.pull", text), "j.pull"), jobfile.Options{})
}

func TestValuesAreWhatTheWriterMeant(t *testing.T) {
	t.Setenv("WHO", "me")
	for line, want := range map[string]probe{
		`probe.text=\d+\.csv`:                    {Text: `\d+\.csv`},
		`probe.text=\\d+`:                        {Text: `\d+`},
		`probe.text=C:\temp\new`:                 {Text: `C:\temp\new`},
		"probe.text = x \t":                      {Text: "x"},
		"PROBE.Text: x":                          {Text: "x"},
		"probe.text=a,\\\r\n   b\r\n":            {Text: "a,b"},
		`probe.text=\u00e9`:                      {Text: "é"},
		"probe.text=${job.name}-${env:WHO}":      {Text: "j-me"},
		"probe.text=${env:NOBODY_SETS_THIS:-no}": {Text: "no"},
		"probe.text=$${x}":                       {Text: "${x}"},
		"old.text=x":                             {Text: "x"},
		"probe.size=1.5 MiB":                     {Size: 3 << 19},
		"probe.wait.seconds=90":                  {Wait: 90 * time.Second},
		"probe.wait.seconds=2d":                  {Wait: 48 * time.Hour},
		"probe.mode=FAST":                        {Mode: "fast"},
		`probe.list=a, "b,c",,d`:                 {List: []string{"a", "b,c", "d"}},
	} {
		job, err := load(t, head+line)
		require.NoError(t, err, line)
		assert.Equal(t, want, jobfile.Section[probe](job), line)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	text := head + "probe.text=é\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	require.NoError(t, err)
	for _, saved := range []string{"\ufeff" + text, utf16, strings.ReplaceAll(text, "\n", "\r"), "\n\n" + strings.ReplaceAll(text, "=", "\u00a0= ")} {
		job, err := load(t, saved)
		require.NoError(t, err)
		assert.Equal(t, "é", jobfile.Section[probe](job).Text)
	}
	_, err = load(t, head+"probe.text=\xe9\n")
	assert.ErrorContains(t, err, "UTF-8")
}

func TestAllProblemsAreListedAtOnce(t *testing.T) {
	_, err := load(t, "job.name=j\nsource.class=nane\nprobe.txet=x\nprobe.size=1,5MB\nprobe.mode=quick\nprobe.list=${env:NOBODY_SETS_THIS}\nprobe.password=${probe.password}")
	var problems jobfile.Problems
	require.ErrorAs(t, err, &problems)
	require.Len(t, problems, 6)
	for i, want := range []string{"did you mean none", "did you mean probe.text", "not a size", "fast, slow", "NOBODY_SETS_THIS is not set", "refers to itself"} {
		assert.Equal(t, i+2, problems[i].Line)
		assert.Contains(t, problems[i].Message, want)
	}
}

func TestDoubtsAreWarnings(t *testing.T) {
	for lines, want := range map[string]string{
		"probe.text=a\nprobe.text=b": "also given on line 3", "probe.text=a # why": "comment", "jvm.heap=1g": "there is no JVM", `probe.text=a\table`: "control character",
	} {
		job, err := load(t, head+lines)
		require.NoError(t, err)
		require.Len(t, job.Warnings, 1)
		assert.Contains(t, job.Warnings[0].Message, want)
	}
}

func TestInnerValuesWin(t *testing.T) {
	dir := tree(t,
		"all.properties", "probe.text=root\nprobe.mode=fast\nprobe.size=1",
		"base.template", "source.class=none\nprobe.size=9\nprobe.list=template",
		"team/team.properties", "probe.text=team\nprobe.size=2",
		"team/a.pull", "job.name=a\njob.template=../base.template\nprobe.size=3",
		"team/b.job", "job.name=b\nsource.class=nothing",
		"team/c.pull", "job.name=a\nsource.class=none")
	jobs, err := registry().LoadTree(dir, jobfile.Options{Set: []string{"probe.mode=slow"}})
	require.Len(t, jobs, 3)
	assert.Equal(t, probe{Text: "team", Size: 3, Mode: "slow", List: []string{"template"}}, jobfile.Section[probe](jobs[0]))
	assert.NotNil(t, jobs[0].Builder)
	assert.Nil(t, jobs[1].Builder)
	assert.ErrorContains(t, err, "has the name a too")

	t.Setenv("GOBBLIN_JOB_CONFIG_DIR", dir)
	job, err := registry().Load(filepath.Join(dir, "team", "a.pull"), jobfile.Options{})
	require.NoError(t, err)
	assert.Equal(t, "fast", jobfile.Section[probe](job).Mode)
}

func TestAnAliasPresetsKeys(t *testing.T) {
	job, err := load(t, "job.name=j\nsource.class=old.Source")
	require.NoError(t, err)
	assert.Equal(t, "slow", jobfile.Section[probe](job).Mode)
	assert.Contains(t, fmt.Sprint(job.Settings), "preset by old.Source")
}

func TestSecretsAreNeverShown(t *testing.T) {
	dir := tree(t, "key.txt", "from-a-file\n", "j.pull", head+"probe.password=hunter22\nprobe.text=postgres://u:in-a-url@h/db\nprobe.list=${file:key.txt}")
	job, err := registry().Load(filepath.Join(dir, "j.pull"), jobfile.Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"from-a-file"}, jobfile.Section[probe](job).List)
	for _, secret := range []string{"hunter22", "in-a-url", "from-a-file"} {
		assert.NotContains(t, fmt.Sprint(job.Settings), secret)
		assert.NotContains(t, job.Mask("failed with "+secret), secret)
	}
}

func TestJavasEscapesRoundTrip(t *testing.T) {
	path := filepath.Join(t.TempDir(), "j.pull")
	rapid.Check(t, func(t *rapid.T) {
		want := "x" + rapid.StringOf(rapid.RuneFrom([]rune("ab \\=:#!\t\né€"))).Draw(t, "text") + "x"
		spelled := strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "=", `\=`, ":", `\:`, "€", `\u20ac`).Replace(want)
		require.NoError(t, os.WriteFile(path, []byte(head+"probe.text="+spelled), 0o600))
		job, err := registry().Load(path, jobfile.Options{})
		require.NoError(t, err)
		require.Equal(t, want, jobfile.Section[probe](job).Text)
	})
}

func FuzzLoad(f *testing.F) {
	f.Add(head + "probe.text=${a}\\\n  b\na=${env:X:-1}")
	f.Add("fork.branches=2\nconverter.classes.1=x:y\n\\u12")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "file:") || strings.Contains(strings.ToLower(text), "template") {
			t.Skip("it would read other files")
		}
		job, err := load(t, text)
		assert.Equal(t, err == nil, job.Builder != nil)
	})
}
