package weirtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// Trial is a job in a world of its own: a source that holds data, and empty sinks.
type Trial struct {
	// Job is called at each start of the program, and makes the components anew, so
	// that what they held in memory is lost. Pass each file system through p.FS.
	// NewJob's rejects do not outlast a start, so a job that rejects rows needs its own.
	// CheckCrashes sets the job's State and Spool, and closes the job.
	Job func(p *Process) *runtime.Builder
	// Run is how the job is run; (*runtime.Job).Run if nil.
	Run func(*runtime.Job, context.Context) (runtime.Receipt, error)
	// Published returns what readers of the sinks see, as one string a record, in any order.
	Published func(ctx context.Context) ([]string, error)
	// Grow, if set, changes the source between the first run and the second.
	Grow func(ctx context.Context) error
	// Want is what Published must return in the end. If nil, it is what runs without a fault give.
	Want []string
	// State is where the state and the spool are kept; memory if nil.
	State storage.FS
}

// CrashConfig configures CheckCrashes. The zero value tries everything.
type CrashConfig struct {
	Faults []Fault // all if empty
	Stride int     // tries only every Stride-th step, for slow systems
}

// CheckCrashes brings each fault on each step of a job, one in each trial, and then
// runs the job again. In the end every record must be in the sinks or the rejects
// exactly once, and no staging may be left. setup is called for each trial.
func CheckCrashes(ctx context.Context, setup func(context.Context) (Trial, error), config CrashConfig) error {
	want, err := try(ctx, setup, &script{})
	switch {
	case err != nil:
		return fmt.Errorf("without a fault: %w", err)
	case len(want) == 0:
		return errors.New("without a fault nothing is published, so there is nothing to check")
	}
	faults := config.Faults
	if len(faults) == 0 {
		faults = []Fault{Kill, Fail, LoseReply, Pause}
	}
	for _, fault := range faults {
		for at := 1; ; at += max(1, config.Stride) {
			s := &script{fault: fault, at: at, paused: make(chan struct{}), wake: make(chan struct{})}
			got, err := try(ctx, setup, s)
			if err == nil {
				err = sameRows(got, want)
			}
			if err != nil {
				return fmt.Errorf("%s at step %d (%s): %w", fault, at, s.struck, err)
			}
			if s.struck == "" {
				break
			}
		}
	}
	return nil
}

// world is a trial under a script.
type world struct {
	Trial
	script *script
}

// try plays a trial, and returns what was published and rejected.
func try(ctx context.Context, setup func(context.Context) (Trial, error), s *script) ([]string, error) {
	trial, err := setup(ctx)
	if err != nil {
		return nil, fmt.Errorf("setting up: %w", err)
	}
	if trial.State == nil {
		trial.State = new(storage.Memory)
	}
	if trial.Run == nil {
		trial.Run = (*runtime.Job).Run
	}
	w := world{trial, s}
	if err := w.play(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.at = 0
	s.mu.Unlock()
	var rejects []string
	err = w.start(ctx, func(ctx context.Context, job *runtime.Job) error {
		if _, err := w.Run(job, ctx); err != nil {
			return fmt.Errorf("the run after the fault failed: %w", err)
		}
		for r, err := range job.Rejects(ctx) {
			if err != nil { // or the job keeps none; either way it must be so in every trial
				rejects = append(rejects, "rejects: "+err.Error())
			} else {
				rejects = append(rejects, fmt.Sprintf("reject of %s %s: %s%s", r.Branch, r.Stage, *cmp.Or(r.Raw, new("")), r.Record))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	published, err := w.Published(ctx)
	if err == nil && w.Want != nil {
		err = sameRows(published, w.Want)
	}
	if err != nil || len(published) == 0 {
		return nil, err
	}
	return append(published, rejects...), w.checkNoLitter(ctx)
}

// play runs the job twice, with the source growing between. A run that is paused
// wakes after one more.
func (w world) play(ctx context.Context) error {
	var sleeper chan error
	for run := 0; run < 2 || run == 2 && sleeper != nil; run++ {
		if run == 1 && w.Grow != nil {
			if err := w.Grow(ctx); err != nil {
				return fmt.Errorf("growing the source: %w", err)
			}
		}
		paused, ended := w.script.paused, make(chan error, 1)
		if sleeper != nil {
			paused = nil
		}
		go func() {
			ended <- w.start(ctx, func(ctx context.Context, job *runtime.Job) error { _, err := w.Run(job, ctx); return err })
		}()
		select {
		case <-paused:
			sleeper = ended
			defer func() { close(w.script.wake); <-sleeper }()
		case err := <-ended:
			if err != nil && w.script.fault == "" {
				return err
			}
		}
	}
	return nil
}

// start builds the job in a new process.
func (w world) start(ctx context.Context, use func(context.Context, *runtime.Job) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &Process{script: w.script, cancel: cancel}
	disk := p.FS(w.State)
	job, err := w.Job(p).State(state.Files(disk)).Spool(disk).Build()
	if err != nil {
		return err
	}
	if err = use(ctx, job); errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w (each place, the rejects' too, must be made outside Trial.Job)", err)
	}
	return errors.Join(err, job.Close())
}

func (w world) checkNoLitter(ctx context.Context) error {
	for _, place := range w.script.places {
		staged, err := place.ListStaged(ctx)
		spooled, spoolErr := spool.List(ctx, place)
		if err := errors.Join(err, spoolErr); err != nil {
			return err
		}
		if len(staged)+len(spooled) > 0 {
			return fmt.Errorf("staging is left in %v: %v %v", place, staged, spooled)
		}
	}
	return nil
}

// sameRows compares two lists without regard to order.
func sameRows[T cmp.Ordered](got, want []T) error {
	surplus := map[T]int{}
	for _, row := range got {
		surplus[row]++
	}
	for _, row := range want {
		surplus[row]--
	}
	var lost, extra []T
	for row, n := range surplus {
		if n < 0 {
			lost = append(lost, row)
		} else if n > 0 {
			extra = append(extra, row)
		}
	}
	if len(lost)+len(extra) == 0 {
		return nil
	}
	slices.Sort(lost)
	slices.Sort(extra)
	return fmt.Errorf("%d records are lost, such as %v, and %d are repeated or foreign, such as %v",
		len(lost), lost[:min(3, len(lost))], len(extra), extra[:min(3, len(extra))])
}
