package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
)

const (
	previewRows  = 5
	previewUnits = 20
)

// dryReceipt is a receipt of nothing published, with what a run would begin to do.
type dryReceipt struct {
	Job    string         `json:"job"`
	Run    string         `json:"run"`
	Status runtime.Status `json:"status"`
	runtime.Counts
	DryRun    bool                   `json:"dry_run"`
	WorkUnits []dryUnit              `json:"work_units"`
	Outputs   []dryOutput            `json:"outputs"`
	Rejects   []runtime.RejectSample `json:"rejects,omitempty"`
	Errors    []runtime.Failure      `json:"errors,omitempty"`
}

type dryUnit struct {
	Key     string `json:"key"`
	Dataset string `json:"dataset,omitempty"`
	Size    int64  `json:"size,omitempty"`
}

type dryOutput struct {
	Branch  string            `json:"branch"`
	Dataset string            `json:"dataset"`
	Schema  *record.Schema    `json:"schema"`
	Rows    []json.RawMessage `json:"rows"`
}

func (a *app) dryRun(ctx context.Context, job *runtime.Job, asJSON bool) error {
	preview, err := job.Preview(ctx, previewRows)
	if !asJSON {
		printPreview(a.stdout, job.Name(), preview)
		return err
	}
	receipt := dryReceipt{Job: job.Name(), Status: runtime.Succeeded, DryRun: true, WorkUnits: []dryUnit{}, Outputs: []dryOutput{}, Rejects: preview.Rejects}
	if err != nil {
		receipt.Status, receipt.Errors = runtime.Failed, []runtime.Failure{{Stage: runtime.StagePlan, Message: err.Error()}}
	}
	for _, unit := range preview.Units {
		receipt.WorkUnits = append(receipt.WorkUnits, dryUnit{unit.Key, unit.Dataset, unit.Size})
	}
	for _, out := range preview.Outputs {
		rows := make([]json.RawMessage, len(out.Records))
		for i, rec := range out.Records {
			rows[i] = rec.AppendJSON(nil)
		}
		receipt.Outputs = append(receipt.Outputs, dryOutput{out.Branch, out.Dataset, out.Schema, rows})
	}
	return errors.Join(err, a.printJSON(receipt))
}

func printPreview(w io.Writer, job string, preview runtime.Preview) {
	fmt.Fprintf(w, "%s would read %s. Nothing is written.\n", job, count(int64(len(preview.Units)), "work unit"))
	for i, unit := range preview.Units {
		if i == previewUnits {
			fmt.Fprintf(w, "  and %d more\n", len(preview.Units)-i)
			break
		}
		if unit.Size > 0 {
			fmt.Fprintf(w, "  %s (%s)\n", unit.Key, humanize.IBytes(uint64(unit.Size)))
		} else {
			fmt.Fprintf(w, "  %s\n", unit.Key)
		}
	}
	for _, out := range preview.Outputs {
		fmt.Fprintf(w, "\nDataset %s, branch %s\n", out.Dataset, out.Branch)
		for _, field := range out.Schema.Fields() {
			fmt.Fprintf(w, "  %s\n", field)
		}
		fmt.Fprintln(w, "First rows")
		for _, rec := range out.Records {
			fmt.Fprintf(w, "  %s\n", rec)
		}
	}
	for _, reject := range preview.Rejects {
		fmt.Fprintf(w, "\nRejected: %s:%d: %s\n  %s\n", reject.Source, reject.Position, reject.Reason, reject.Text)
	}
}
