package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/storage"
)

const memoryVersion = 1

// memory is what outlasts a scheduler's process, in the job's work directory.
type memory struct {
	Version   int       `json:"version"`
	Suspended bool      `json:"suspended,omitempty"`
	Served    time.Time `json:"served,omitzero"` // no time up to this one is missed
	Done      string    `json:"done,omitempty"`  // the digest of the settings with which a job that runs once has succeeded
	Failures  int       `json:"failures,omitempty"`
	Alerted   bool      `json:"alerted,omitempty"`
}

// remember changes a job's memory, and returns it. It writes only if there is a change.
func remember(job jobfile.Info, change func(*memory)) (memory, error) {
	ctx, place, name := context.Background(), storage.Local(job.WorkDir), "scheduler/"+names.Folder(job.Name)+".json"
	for {
		m := memory{Version: memoryVersion}
		data, version, err := place.Load(ctx, name)
		if err == nil && version != "" && (json.Unmarshal(data, &m) != nil || m.Version != memoryVersion) {
			err = fmt.Errorf("%v/%s is damaged, or was written by a later Weir; deleting it changes no job's state", place, name)
		}
		before := m
		if change(&m); err != nil || m == before {
			return m, err
		}
		if data, err = json.Marshal(m); err == nil {
			_, err = place.Swap(ctx, name, version, data)
		}
		if !errors.Is(err, storage.ErrConflict) {
			return m, err
		}
	}
}
