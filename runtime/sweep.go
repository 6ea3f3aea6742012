package runtime

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/storage"
)

// leftover is a staged file or a spool file.
type leftover struct {
	place storage.FS
	file  storage.Staged
}

// listStaged lists what was staged under names that hold part. Cleaning up is
// never a reason to fail, so errors become warnings.
func (j *Job) listStaged(ctx context.Context, part string, notes *tally) []leftover {
	var found []leftover
	for _, place := range j.stagingPlaces(j.remote()) {
		files, err := place.ListStaged(ctx)
		spooled, spoolErr := spool.List(ctx, place)
		scratch, scratchErr := j.listScratch(ctx, place)
		if err := errors.Join(err, spoolErr, scratchErr); err != nil {
			notes.warn(fmt.Sprintf("looking for abandoned staging in %v: %v", place, err), 1)
		}
		for _, name := range spooled {
			files = append(files, storage.Staged{Name: name})
		}
		for _, name := range scratch {
			if strings.Contains(name, part) {
				found = append(found, leftover{place, storage.Staged{Name: name}})
			}
		}
		for _, file := range files {
			if strings.Contains(path.Base(file.Name), part) {
				found = append(found, leftover{place, file})
			}
		}
	}
	return found
}

func discard(ctx context.Context, files []leftover, notes *tally) {
	for _, l := range files {
		var err error
		if l.file.Token == "" {
			err = l.place.Remove(ctx, l.file.Name)
		} else {
			err = l.place.Discard(ctx, l.file)
		}
		if err != nil {
			notes.warn(fmt.Sprintf("deleting abandoned staging in %v: %v", l.place, err), 1)
			return
		}
	}
}

const sweepAfterCancel = 5 * time.Second

// sweep deletes what one run of this session staged and will not commit. No other
// run can commit it either, so this is safe unless
// a commit is pending, or may be.
func (s *session) sweep(ctx context.Context, run string, notes *tally) {
	if s.unsure || s.head.Pending != nil {
		return
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), sweepAfterCancel)
		defer cancel()
	}
	discard(ctx, s.job.listStaged(ctx, s.job.tag+"-"+run, notes), notes)
}
