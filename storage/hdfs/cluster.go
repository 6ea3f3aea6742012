package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/user"
	"path"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/remote"
	"github.com/weir-ingest/weir/storage"
)

// cluster is what this package asks of HDFS, by full paths.
type cluster interface {
	readDir(dir string) ([]remote.Entry, error)
	open(name string) (_ remote.Handle, size int64, _ error)
	// create fails with fs.ErrExist if there is such a file. The file shows at once, empty.
	create(name string) (newFile, error)
	MkdirAll(dir string, perm fs.FileMode) error
	// Rename is atomic, and overwrites.
	Rename(from, to string) error
	Remove(name string) error
	Close() error
}

// newFile is a file that is being written. Close makes it durable.
type newFile interface {
	io.WriteCloser
	// Abandon frees what an unwanted file holds.
	Abandon() error
}

const folderMode = 0o755

type client struct {
	*hdfs.Client
	timeout time.Duration
}

func dial(u *url.URL, c Config) (_ cluster, err error) {
	var conf hadoopconf.HadoopConf
	if dir := cmp.Or(c.ConfDir, os.Getenv("HADOOP_CONF_DIR")); dir != "" {
		if conf, err = hadoopconf.Load(dir); err != nil {
			return nil, fmt.Errorf("reading Hadoop's configuration: %s", err.Error())
		}
	}
	options := hdfs.ClientOptionsFromConf(conf)
	if options.KerberosClient != nil {
		return nil, errors.New("the cluster's configuration asks for Kerberos, which Weir does not support")
	}
	if u.Host != "" {
		if options.Addresses = conf.NamenodesForNameservice(u.Host); len(options.Addresses) == 0 {
			options.Addresses = []string{remote.Address(u, "8020")}
		}
	} else if len(options.Addresses) == 0 {
		return nil, errors.New("no namenode is known; name one in the URL, or set fs.hdfs.conf.dir")
	}
	if options.User = cmp.Or(c.User, u.User.Username(), os.Getenv("HADOOP_USER_NAME")); options.User == "" {
		current, err := user.Current()
		if err != nil {
			return nil, fmt.Errorf("%s; set fs.hdfs.user", err.Error())
		}
		options.User = current.Username
	}
	dialer := remote.NewDialer(c.Timeout)
	options.NamenodeDialFunc, options.DatanodeDialFunc = dialer.DialContext, dialer.DialContext
	connected, err := hdfs.NewClient(options)
	if err != nil {
		return nil, err
	}
	// The client caches these without a lock, so fetch them before it is shared.
	if _, err := connected.ServerDefaults(); err != nil {
		return nil, errors.Join(err, connected.Close())
	}
	return client{connected, time.Duration(dialer)}, nil
}

func (c client) readDir(dir string) ([]remote.Entry, error) {
	infos, err := c.ReadDir(dir)
	entries := make([]remote.Entry, len(infos))
	for i, info := range infos {
		entries[i] = remote.Entry{Info: storage.Info{Name: info.Name(), Size: info.Size(), ModTime: info.ModTime()}, Folder: info.IsDir()}
	}
	return entries, err
}

func (c client) open(name string) (remote.Handle, int64, error) {
	r, err := c.Open(name)
	if err != nil {
		return nil, 0, err
	}
	// The first read fetches the blocks by name; do it now, while the name is this file's.
	if _, err := r.Read(nil); err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, classify(err)
	}
	return reader{r}, r.Stat().Size(), nil
}

type reader struct{ *hdfs.FileReader }

// ReadAt's failures are a datanode's, and another attempt may find a replica.
func (r reader) ReadAt(p []byte, off int64) (int, error) {
	n, err := r.FileReader.ReadAt(p, off)
	return n, fault.Transient(err)
}

func (c client) create(name string) (newFile, error) {
	w, err := c.Create(name)
	if errors.Is(err, fs.ErrNotExist) {
		if err = c.MkdirAll(path.Dir(name), folderMode); err == nil {
			w, err = c.Create(name)
		}
	}
	if err != nil {
		return nil, err
	}
	return &writer{FileWriter: w, timeout: c.timeout}, nil
}

type writer struct {
	*hdfs.FileWriter
	timeout time.Duration
	written bool
}

func (w *writer) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil // the client would begin a block
	}
	w.written = true
	return w.FileWriter.Write(p)
}

// Close syncs the datanodes' disks, and waits until the namenode has heard from them.
func (w *writer) Close() error {
	if w.written {
		if err := w.Sync(); err != nil {
			return err
		}
	}
	end := time.Now().Add(w.timeout)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if err := w.FileWriter.Close(); !hdfs.IsErrReplicating(err) || time.Now().After(end) {
			return err
		}
		time.Sleep(pause)
	}
}

// classify gives the client's errors the meaning that package storage asks for.
func classify(err error) error {
	if java, ok := errors.AsType[javaError](err); ok {
		// The message is followed by a stack trace.
		message, _, _ := strings.Cut(java.Message(), "\n")
		exception := strings.TrimPrefix(path.Ext(java.Exception()), ".")
		err = fmt.Errorf("%s: %s", exception, message)
		switch exception {
		case "FileNotFoundException":
			return fs.ErrNotExist
		case "SafeModeException", "RetriableException", "StandbyException", "NotReplicatedYetException":
			return fault.Transient(err)
		}
		return err
	}
	// The client passes on a failure to connect as text alone.
	if err != nil && (errors.Is(err, hdfs.ErrReplicating) || hdfs.IsErrWritePipelineFailed(err) || strings.Contains(err.Error(), "no available namenodes")) {
		return fault.Transient(err)
	}
	return err
}

type javaError interface {
	error
	hdfs.Error
}
