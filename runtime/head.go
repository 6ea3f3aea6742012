package runtime

import (
	"encoding/json"
	"fmt"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

const headVersion = 1

// head is a job's stored state, less its watermarks. Its maps are never changed in
// place, since the write that would store the change may fail.
type head struct {
	Version int `json:"version"`
	// Epoch and Run say who last took the job over.
	Epoch int64  `json:"epoch"`
	Run   string `json:"run"`
	// Nonce is new in every write, so that a run can tell whether its write arrived.
	Nonce      string                    `json:"nonce"`
	Markers    map[string]string         `json:"markers,omitempty"` // by branch
	Schemas    map[string]*record.Schema `json:"schemas,omitempty"`
	Unfinished []state.WorkUnit          `json:"unfinished,omitempty"`
	Pending    *pending                  `json:"pending,omitempty"`
}

// pending is a commit that is decided, and not yet known to be published everywhere.
// Its changes to the state apply when it is finished.
type pending struct {
	ID         string                     `json:"id"`
	Run        string                     `json:"run"`
	Sinks      map[string]state.Commit    `json:"sinks,omitempty"`      // by branch
	Watermarks map[string]state.Watermark `json:"watermarks,omitempty"` // those that change
	Schemas    map[string]*record.Schema  `json:"schemas,omitempty"`    // those that change
	Unfinished []state.WorkUnit           `json:"unfinished,omitempty"` // all
}

func parseHead(saved state.Saved) (head, error) {
	h := head{Version: headVersion}
	if saved.Version == "" {
		return h, nil
	}
	if err := json.Unmarshal(saved.Head, &h); err != nil {
		return h, fmt.Errorf("the state is damaged: %w", err)
	}
	if h.Version != headVersion {
		return h, fmt.Errorf("the state has format version %d, and this Weir reads %d; upgrade Weir", h.Version, headVersion)
	}
	return h, nil
}

func recordsOf(commit state.Commit) (n int64) {
	for _, staged := range commit.Staged {
		n += staged.Records
	}
	return n
}
