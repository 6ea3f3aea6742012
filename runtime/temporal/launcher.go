package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/runtime/internal/handover"
	"github.com/weir-ingest/weir/storage"
)

// callTimeout bounds one call to the server.
const callTimeout = 10 * time.Second

// Launcher is a runtime.Launcher for one job.
type Launcher struct {
	config Config

	mu      sync.Mutex
	client  client.Client // nil until it is needed
	cleared bool          // of the workflows of earlier processes
}

// NewLauncher returns a launcher. It does no I/O.
func NewLauncher(config Config) (*Launcher, error) {
	return &Launcher{config: config.withDefaults()}, config.Validate()
}

// Config returns the launcher's, with the defaults filled in.
func (l *Launcher) Config() Config { return l.config }

func (l *Launcher) connect() (_ client.Client, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == nil {
		l.client, err = l.config.client()
	}
	return l.client, err
}

// Close ends the connection. A later run makes a new one.
func (l *Launcher) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client != nil {
		l.client.Close()
		l.client = nil
	}
	return nil
}

// Slots implements runtime.Sized. It takes each worker to run as many tasks as this process would.
func (l *Launcher) Slots(ctx context.Context, job *runtime.Job) int {
	c, err := l.connect()
	if err != nil {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	queue, _ := c.DescribeTaskQueue(ctx, l.config.Prefix+job.Name(), enums.TASK_QUEUE_TYPE_ACTIVITY) // Launch reports a server that is down
	return len(queue.GetPollers()) * job.Config().Parallelism
}

// launch is one call of Launch.
type launch struct {
	runtime.Batch
	config Config
	client client.Client
	spool  storage.FS
	queue  string
	taken  atomic.Bool // a worker has begun a task
}

// control names the object that, if it exists, tells tasks to stop.
func (l *launch) control() string { return l.Scratch + "-stop" }

// Launch implements runtime.Launcher.
func (l *Launcher) Launch(ctx context.Context, batch runtime.Batch) (err error) {
	run := &launch{Batch: batch, config: l.config, queue: l.config.Prefix + batch.Job.Name()}
	if run.spool, _ = batch.Job.Staging(); run.spool == nil {
		return errors.New("workers need a spool that they share with the run; give the job one with Builder.Spool")
	}
	if run.client, err = l.connect(); err != nil {
		return err
	}
	if !l.cleared {
		if err := run.clear(ctx, lanes); err != nil {
			return fault.Transient(fmt.Errorf("reaching Temporal at %s: %w; check temporal.address", l.config.Address, err))
		}
		l.cleared = true
	}
	base, err := handover.Begin(ctx, batch)
	if err != nil {
		return err
	}
	lots := slices.Collect(slices.Chunk(batch.Tasks, lotSize))
	group, working := errgroup.WithContext(ctx)
	var next atomic.Int64
	for lane := range min(lanes, len(lots)) {
		group.Go(func() (err error) {
			for n := next.Add(1) - 1; n < int64(len(lots)) && err == nil; n = next.Add(1) - 1 {
				wanted := base
				wanted.Tasks = slices.DeleteFunc(slices.Clone(lots[n]), func(t runtime.Task) bool { return !batch.Wanted(t) })
				err = run.follow(working, lane, fmt.Sprintf("%s-%d", batch.Scratch, n), wanted)
			}
			return err
		})
	}
	watched := make(chan struct{})
	go func() { defer close(watched); run.watch(working) }()
	err = group.Wait()
	if <-watched; err != nil {
		// Workers hear of it with their next heartbeat. If this fails, the next launch does it.
		l.cleared = run.clear(context.WithoutCancel(ctx), min(lanes, len(lots))) == nil
	}
	return err
}

func (l *launch) workflowID(lane int) string { return fmt.Sprintf("%s/%d", l.queue, lane) }

// clear ends the workflows in the first lanes.
func (l *launch) clear(ctx context.Context, first int) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for lane := range first {
		if err := l.client.TerminateWorkflow(ctx, l.workflowID(lane), "", "its run has ended"); err != nil && !isNotFound(err) {
			return err
		}
	}
	return nil
}

func isNotFound(err error) bool {
	_, notFound := errors.AsType[*serviceerror.NotFound](err)
	return notFound
}

// watch passes a stop on to the workers, and says so while none has come.
func (l *launch) watch(ctx context.Context) {
	for stop, remind := l.Stop, time.After(2*time.Second); ; {
		select {
		case <-stop:
			if _, err := l.spool.Swap(ctx, l.control(), "", []byte("stop")); err != nil && ctx.Err() == nil {
				l.config.Logger.Warn("the workers were not told to stop, and finish their tasks", "job", l.Job.Name(), "error", err)
			}
			stop = nil
		case <-remind:
			if !l.taken.Load() {
				l.config.Logger.Info("waiting for a worker; start one with `weir worker`", "job", l.Job.Name(), "queue", l.queue, "temporal", l.config.Address)
				remind = time.After(30 * time.Second)
			}
		case <-ctx.Done():
			return
		}
	}
}
