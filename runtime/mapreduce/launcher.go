// Package mapreduce runs a job's tasks as a map-only Hadoop Streaming job on YARN.
//
// The mapper is a program that builds the same job and calls Map. Hadoop keeps the
// output of one attempt of each map task, so repeated and speculative ones do no harm.
package mapreduce

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/runtime/internal/handover"
	"github.com/weir-ingest/weir/storage"
)

// Config configures a Launcher. Root is required.
type Config struct {
	Root    string `key:"mr.job.root.dir" required:"true" doc:"The folder on HDFS, as a URL or a path under fs.uri, through which tasks and their reports pass."`
	Mappers int    `key:"mr.job.max.mappers" doc:"The most map tasks. The default is 100."`

	Hadoop     []string          `key:"mr.hadoop.command" doc:"The command, with commas between its words, that runs a Java class of Hadoop's. The default is hadoop."`
	Jar        string            `key:"mr.streaming.jar" doc:"Hadoop Streaming's jar. The default is the one under HADOOP_HOME."`
	Properties map[string]string `key:"mr.conf." doc:"Properties of the Hadoop job, such as mapreduce.job.queuename."`

	// Program is shipped to the nodes as the mapper: this process's own if empty. It
	// gets Args, which hold no spaces, and finds what Files returns in its working folder.
	Program string `key:"mr.mapper.binary" doc:"The weir command for the cluster's nodes. The default is this one."`
	Args    []string
	Files   func() map[string][]byte
}

// Launcher is a runtime.Launcher. Segments reach the run when the Hadoop job has ended.
type Launcher struct {
	root   storage.FS
	config Config
}

// NewLauncher returns a launcher. root must be the place that config.Root names. It does no I/O.
func NewLauncher(root storage.FS, config Config) (*Launcher, error) {
	if u, err := url.Parse(config.Root); err != nil || u.Scheme == "" {
		return nil, errors.New("mr.job.root.dir must be a URL such as hdfs://namenode:8020/weir, or a path under fs.uri")
	} else if config.Mappers < 0 {
		return nil, errors.New("mr.job.max.mappers must not be negative")
	}
	if config.Mappers = cmp.Or(config.Mappers, 100); len(config.Hadoop) == 0 {
		config.Hadoop = []string{"hadoop"}
	}
	return &Launcher{root, config}, nil
}

// Slots implements runtime.Sized.
func (l *Launcher) Slots(context.Context, *runtime.Job) int { return l.config.Mappers }

// Close closes the root, if that is an io.Closer.
func (l *Launcher) Close() error {
	if root, ok := l.root.(io.Closer); ok {
		return root.Close()
	}
	return nil
}

// Launch implements runtime.Launcher.
func (l *Launcher) Launch(ctx context.Context, batch runtime.Batch) error {
	lot, err := handover.Begin(ctx, batch)
	if err != nil {
		return err
	}
	home := path.Base(path.Dir(batch.Scratch)) // the job's own, so what is there is an earlier run's
	dir := home + "/" + path.Base(batch.Scratch)
	defer l.empty(context.WithoutCancel(ctx), home)
	if err := l.writeInput(ctx, dir+"/tasks", lot, spread(batch.Tasks, l.config.Mappers)); err != nil {
		return err
	}
	local, err := os.MkdirTemp("", "weir-mapreduce")
	if err != nil {
		return err
	}
	defer os.RemoveAll(local)
	args, err := l.arguments(batch, local, strings.TrimSuffix(l.config.Root, "/")+"/"+dir)
	if err == nil {
		err = l.submit(ctx, batch.Stop, args)
	}
	if errors.Is(err, errStopped) {
		return nil
	} else if err != nil {
		return err
	}
	return l.root.List(ctx, dir+"/reports", false, func(info storage.Info) error {
		if !strings.HasPrefix(path.Base(info.Name), "part-") {
			return nil
		}
		return l.collect(ctx, info.Name, batch.Report)
	})
}

// spread packs tasks into at most n lots of about one size.
func spread(tasks runtime.Tasks, n int) []runtime.Tasks {
	lots, sizes := make([]runtime.Tasks, min(n, len(tasks))), make([]int64, min(n, len(tasks)))
	for _, task := range slices.SortedStableFunc(slices.Values(tasks), func(a, b runtime.Task) int { return cmp.Compare(b.Size(), a.Size()) }) {
		i := slices.Index(sizes, slices.Min(sizes))
		lots[i], sizes[i] = append(lots[i], task), sizes[i]+task.Size()+1
	}
	return lots
}

// writeInput writes a line, which becomes a map task, for each lot.
func (l *Launcher) writeInput(ctx context.Context, name string, lot handover.Lot, lots []runtime.Tasks) error {
	upload, err := l.root.Stage(ctx, name)
	if err != nil {
		return err
	}
	defer upload.Close()
	for _, lot.Tasks = range lots {
		if err := json.NewEncoder(upload).Encode(lot); err != nil {
			return err
		}
	}
	staged, err := upload.Commit()
	if err != nil {
		return err
	}
	return l.root.Reveal(ctx, staged)
}

// arguments returns Hadoop Streaming's, and puts the files to ship into a local folder.
func (l *Launcher) arguments(batch runtime.Batch, local, dir string) (args []string, err error) {
	c := l.config
	if c.Jar == "" {
		jars, _ := filepath.Glob(filepath.Join(os.Getenv("HADOOP_HOME"), "share", "hadoop", "tools", "lib", "hadoop-streaming-*.jar"))
		if len(jars) == 0 {
			return nil, errors.New("there is no Hadoop Streaming under HADOOP_HOME; set that, or mr.streaming.jar")
		}
		c.Jar = jars[0]
	}
	if c.Program == "" {
		c.Program, err = os.Executable()
	} else {
		c.Program, err = filepath.Abs(c.Program)
	}
	shipped := []string{(&url.URL{Scheme: "file", Path: c.Program, Fragment: "mapper"}).String()}
	if c.Files != nil {
		for name, content := range c.Files() {
			err = errors.Join(err, os.WriteFile(filepath.Join(local, name), content, 0o600))
			shipped = append(shipped, (&url.URL{Scheme: "file", Path: filepath.Join(local, name)}).String())
		}
	}
	args = []string{"org.apache.hadoop.util.RunJar", c.Jar, "-D", "mapreduce.job.name=weir " + batch.Job.Name() + " " + batch.Run}
	for name, value := range c.Properties {
		args = append(args, "-D", name+"="+value)
	}
	return append(args,
		// With version 2 a failed attempt can leave part of its output.
		"-D", "mapreduce.fileoutputcommitter.algorithm.version=1", "-D", "mapreduce.output.fileoutputformat.compress=false",
		"-D", "mapreduce.input.lineinputformat.linespermap=1", "-D", "mapreduce.job.reduces=0",
		"-files", strings.Join(shipped, ","), "-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat",
		"-input", dir+"/tasks", "-output", dir+"/reports", "-mapper", strings.Join(append([]string{"./mapper"}, c.Args...), " ")), err
}

func (l *Launcher) collect(ctx context.Context, name string, report func(runtime.Report)) error {
	file, err := l.root.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := json.NewDecoder(bufio.NewReader(io.NewSectionReader(file, 0, file.Size()))); lines.More(); {
		var l line
		if err := lines.Decode(&l); err != nil {
			return fmt.Errorf("reading what a mapper printed in %s: %w", name, err)
		} else if l.Refusal != "" {
			return errors.New(l.Refusal)
		}
		report(l.Report)
	}
	return nil
}

// empty removes the files below a folder. What stays goes after the next run.
func (l *Launcher) empty(ctx context.Context, dir string) {
	var files []string
	_ = l.root.List(ctx, dir, true, func(info storage.Info) error { files = append(files, info.Name); return nil })
	for _, name := range append(files, names.Folders(files, dir)...) {
		_ = l.root.Remove(ctx, name)
	}
}
