package mapreduce

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/runtime/internal/handover"
)

// line is what a mapper prints.
type line struct {
	Report  runtime.Report `json:"report,omitzero"`
	Refusal string         `json:"refusal,omitempty"`
}

// Map is the mapper's work: it runs the tasks that come on standard input, one after
// another. Nothing else may write to standard output.
func Map(ctx context.Context, job *runtime.Job, stdin io.Reader, stdout, stderr io.Writer) error {
	host, _ := os.Hostname()
	for in, out := bufio.NewReader(stdin), json.NewEncoder(stdout); ; {
		text, err := in.ReadBytes('\n')
		if len(text) == 0 && errors.Is(err, io.EOF) {
			return nil
		} else if len(text) == 0 {
			return err
		}
		var lot handover.Lot
		_, text, _ = bytes.Cut(text, []byte("\t")) // after the line's offset
		if err = json.Unmarshal(text, &lot); err == nil {
			err = lot.Check(ctx, job)
		}
		// As output, a refusal reaches the run, and Hadoop does not try again.
		if refusal, refused := errors.AsType[handover.Refusal](err); refused {
			return out.Encode(line{Refusal: fmt.Sprintf("the mapper on %s refuses the job: %s", host, refusal)})
		}
		for i := 0; i < len(lot.Tasks) && err == nil; i++ {
			err = job.RunTask(ctx, lot.Tasks[i], nil, func(r runtime.Report) error {
				fmt.Fprintf(stderr, "reporter:status:task %d of %d\n", i+1, len(lot.Tasks)) // a sign of life
				if r.Kind() == runtime.TaskProgress {
					return nil
				}
				return out.Encode(line{Report: r.From(host)})
			})
		}
		if err != nil {
			return err
		}
	}
}
