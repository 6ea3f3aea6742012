package jobfile

import (
	"strings"
	"time"

	"github.com/weir-ingest/weir/runtime"
)

// Info describes a job.
type Info struct {
	Name        string `key:"job.name" required:"true" doc:"The name under which the job's state and markers are kept. A job with a new name starts from the beginning."`
	Group       string `key:"job.group" doc:"A label for the job, which changes nothing about its runs. The default is none."`
	Author      string `key:"job.author" doc:"Who looks after the job."`
	Description string `key:"job.description" doc:"What the job is for."`
	Schedule    string `key:"job.schedule" doc:"When a scheduler runs the job, in Quartz form or as five cron fields. The default is once."`
	Disabled    bool   `key:"job.disabled" doc:"Whether the job is not to run. The default is false."`
	Template    string `key:"job.template" doc:"A file, relative to the one that names it, whose keys apply where the job sets none. The default is none."`

	// Path is the job file as it was given, and Root the top of its tree.
	Path, Root string
	// WorkDir is where the job keeps what it remembers. It may not exist yet.
	WorkDir string
	// Continuous is whether the job runs until it is stopped.
	Continuous bool
}

type runKeys struct {
	Mode     string               `key:"task.executionMode" enum:"batch,streaming" doc:"Whether a run ends when all that is new is published, the default, or goes on until it is stopped."`
	Commit   runtime.CommitPolicy `key:"job.commit.policy" enum:"full,successful,partial" doc:"What a dataset with a failed task publishes: nothing (the default), the tasks that succeeded, or all that was sealed (always so when streaming)."`
	Interval time.Duration        `key:"streaming.watermark.commitIntervalMillis" doc:"How often a run commits under the partial policy. The default is 2s when streaming, else 1m."`
	Drift    runtime.DriftPolicy  `key:"source.schema.drift" enum:"evolve,reject,fail" doc:"What becomes of rows that the dataset's schema does not hold. The default is to evolve it where nothing is lost."`

	Parallelism int           `key:"taskexecutor.threadpool.size" doc:"How many tasks run at once. The default is the number of CPUs."`
	Retries     *int          `key:"task.maxretries" doc:"How often a transient failure is tried again; 0 is never. The default is 3."`
	Backoff     time.Duration `key:"task.retry.intervalinsec" doc:"The pause before the first retry, which then doubles. The default is 1s."`

	SegmentBytes   int64   `key:"task.segment.size" unit:"bytes" doc:"The size in memory of the records after which a task seals its output. The default is 1GiB."`
	PackBytes      int64   `key:"task.pack.size" unit:"bytes" doc:"The most that small work units are packed to in one task; 1 makes each a task. The default is 256MiB."`
	QueueBytes     int64   `key:"fork.record.queue.size" unit:"bytes" doc:"The size of the queue of each branch of each task. The default is 4MiB."`
	RowsPerSecond  float64 `key:"extract.limit.rateLimit" doc:"The most rows that are read in a second. The default is no limit."`
	BytesPerSecond float64 `key:"extract.limit.byteRateLimit" unit:"bytes" doc:"The most bytes that are read in a second. The default is no limit."`

	Launcher string `key:"launcher.type" doc:"What runs the tasks. The default is local: this process."`
	State    string `key:"state.store.dir" doc:"The folder or URL of the job's state. The default is state in the work directory."`
	StateOn  string `key:"state.store.fs.uri" doc:"The file system that state.store.dir is on, if that is a plain path. The default is fs.uri."`
	Spool    string `key:"job.spool.dir" doc:"The folder or URL where records wait for sinks that are not files. The default is the state's folder or, if that is a database, spool in the work directory."`
	Rejects  string `key:"qualitychecker.row.err.file" doc:"The folder or URL that keeps bad rows. By default a bad row fails its task."`
}

func (k runKeys) config() runtime.Config {
	c := runtime.Config{
		Commit: k.Commit, Drift: k.Drift, Continuous: k.Mode == "streaming", Interval: k.Interval,
		Parallelism: k.Parallelism, Backoff: k.Backoff, SegmentBytes: k.SegmentBytes, PackBytes: k.PackBytes,
		QueueBytes: k.QueueBytes, RowsPerSecond: k.RowsPerSecond, BytesPerSecond: k.BytesPerSecond,
	}
	if k.Retries != nil {
		if c.Retries = *k.Retries; c.Retries == 0 {
			c.Retries = -1
		}
	}
	return c
}

type placeKeys struct {
	Root string `key:"fs.uri" doc:"The file system, such as hdfs://namenode:8020, that plain absolute paths are on. The default is this machine's."`
}

type sourceKeys struct {
	Class string `key:"source.class" required:"true" doc:"The source."`
}

type formatKeys struct {
	Format string `key:"source.format" doc:"The input format. The default for files is by their extension."`
}

type schemaKeys struct {
	Schema string `key:"source.schema" doc:"An Avro schema that declares the types of some or all columns. Others are inferred."`
	File   string `key:"source.schema.file" doc:"A file that holds that schema, relative to the file that names it."`
}

// stageKeys apply before the fork and, with a branch's number, in that branch.
type stageKeys struct {
	Converters   []string `key:"converter.classes" doc:"The converters, in order. To use one twice, label it: the keys of cast:price end in .price."`
	RowPolicies  []string `key:"qualitychecker.row.policies" doc:"The row policies, in order. They take labels as converters do."`
	RowActions   []string `key:"qualitychecker.row.policy.types" enum:"FAIL,ERR_FILE,OPTIONAL" doc:"For each row policy, or for all, whether a row that breaks it fails the task (the default), is rejected, or passes with a warning."`
	RowPositions []int    `key:"qualitychecker.row.policy.positions" doc:"For each row policy, or for all, how many converters come before it. The default is all of them."`
	TaskPolicies []string `key:"qualitychecker.task.policies" doc:"The policies over the counts of each task."`
	TaskActions  []string `key:"qualitychecker.task.policy.types" enum:"FAIL,OPTIONAL" doc:"For each task policy, or for all, whether breaking it fails the task (the default) or warns."`
}

type runPolicyKeys struct {
	Policies []string `key:"qualitychecker.run.policies" doc:"Task policies that judge the counts of a whole run, before each commit."`
	Actions  []string `key:"qualitychecker.run.policy.types" enum:"FAIL,OPTIONAL" doc:"For each run policy, or for all, whether breaking it fails the run (the default) or warns."`
}

type forkKeys struct {
	Branches int    `key:"fork.branches" doc:"The number of branches. A key that ends in .0 is for the first alone, and so on. The default is no fork."`
	Operator string `key:"fork.operator.class" doc:"What chooses the branches of a record. The default is all of them."`
}

type branchKeys struct {
	Name string `key:"fork.branch.name" doc:"The name under which a branch's marker is kept. The default is fork_0 and so on, or main if there is only one."`
}

type sinkKeys struct {
	Class string `key:"writer.builder.class" doc:"The sink. The default is files."`
}

type encoderKeys struct {
	Format string `key:"writer.output.format" doc:"The output format. The default for files is parquet."`
}

type codecKeys struct {
	Codec string `key:"writer.codec.type" doc:"The compression of whole files, for formats that have none of their own. The default is none."`
}

// The keys that the loader reads itself, as the reference groups them.
type (
	inputKeys struct {
		sourceKeys
		formatKeys
		schemaKeys
	}
	pipelineKeys struct {
		stageKeys
		runPolicyKeys
		forkKeys
		branchKeys
	}
	outputKeys struct {
		sinkKeys
		encoderKeys
		codecKeys
	}
)

// withCore returns the registry's components after the loader's own sections.
func (r *Registry) withCore() []*component {
	var core Registry
	AddSection[Info](&core, "Job", "What a job is called, and when it runs.")
	AddSection[runKeys](&core, "Runs", "How a job runs, and where it keeps state and rejects.")
	AddSection[placeKeys](&core, "Paths", "Where paths lead.")
	AddSection[inputKeys](&core, "Input", "What a job reads.")
	AddSection[pipelineKeys](&core, "Stages", "What records pass through. Lists of converters, row policies and task policies apply before the fork or, with its number, in a branch.")
	AddSection[outputKeys](&core, "Output", "Where records go.")
	return append(core.components, r.components...)
}

// declarations returns the fields that a key could fill, in any component.
func (l *loader) declarations(key string) []field {
	stem, _ := cutBranch(fold(key))
	for label := range l.labels {
		if bare, ok := strings.CutSuffix(stem, label); ok && l.declared[stem] == nil && l.declared[bare] != nil {
			stem = bare
		}
	}
	fields := l.declared[stem]
	for end := len(stem) - 1; fields == nil && end > 0; end-- {
		if stem[end-1] == '.' {
			fields = l.declared[stem[:end]]
		}
	}
	return fields
}

// checkUnread reports the settings that nothing has read.
func (l *loader) checkUnread() {
	sound := len(l.problems) == 0 // else a component that would read a key may be missing
	referred := map[string]bool{}
	for _, s := range l.settings {
		for _, m := range reference.FindAllStringSubmatch(s.raw, -1) {
			name, _, _ := strings.Cut(m[1], ":-")
			referred[fold(strings.TrimSpace(name))] = true
		}
	}
	for _, s := range l.sorted() {
		if s.used || s.preset || referred[fold(s.key)] || strings.HasPrefix(fold(s.key), "var.") {
			continue
		}
		if reason, ok := l.registry.whyIgnored(s.key); ok {
			l.warn(s, "it has no effect: %s", reason)
		} else if len(l.declarations(s.key)) == 0 {
			l.unknown(s)
		} else if sound && !s.shared {
			l.warn(s, "it has no effect: no part of this job reads it")
		}
	}
}

func (l *loader) unknown(s *setting) {
	var keys []string
	for _, c := range l.components {
		for _, f := range c.fields {
			keys = append(keys, f.key)
		}
	}
	stem, suffix := cutBranch(s.key)
	best, slip := nearest(stem, keys)
	switch {
	case slip:
		l.fail(s, "unknown key; did you mean %s?", best+suffix)
	case l.foreign != "":
		l.warn(s, "it has no effect: Weir has no such key, whatever it means to %s", l.foreign)
	case s.shared:
		l.warn(s, "unknown key; if it is a variable for other jobs, begin its name with var.")
	default:
		l.fail(s, "unknown key; the nearest is %s", best+suffix)
	}
}
