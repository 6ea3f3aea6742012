package runtime

import (
	"bufio"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

const (
	rejectVersion   = 1
	rejectExtension = ".jsonl"
	shownBytes      = 300
)

func shorten(text string) string {
	if len(text) > shownBytes {
		text = text[:shownBytes] + "..."
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// rowError fails a task for one row.
func rowError(origin record.Origin, text string, reason error, advice string) error {
	return fmt.Errorf("%v: %w; the row is: %s%s", origin, reason, printable(shorten(text)), advice)
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' && r != '\t' || r == 0x7f {
			return ' '
		}
		return r
	}, text)
}

// rejectWriter stages an attempt's rejects, one file for each segment. The trunk
// and the branches share it.
type rejectWriter struct {
	*attempt
	mu      sync.Mutex
	upload  storage.Upload
	buffer  *bufio.Writer
	text    []byte // the latest record as JSON
	rows    int64
	samples []RejectSample
	stored  bySchema[storedSchema]
	encoder lineEncoder
}

type storedSchema struct {
	text json.RawMessage
	// hasJSON is set if a column holds JSON, whose spelling and null would not come back as they were.
	hasJSON bool
}

func holdsJSON(t *record.Type) bool {
	return t != nil && (t.Kind == record.JSON || holdsJSON(t.Key) || holdsJSON(t.Elem) ||
		slices.ContainsFunc(t.Fields, func(f record.Field) bool { return holdsJSON(&f.Type) }))
}

// raw keeps a row that the source could not read.
func (w *rejectWriter) raw(unit int, row format.BadRow) error {
	line := rejectLine{Prefix: row.Prefix, Reject: Reject{Dataset: w.spec.Dataset, Stage: StageExtract, Raw: new(string(row.Raw))}}
	if !utf8.Valid(row.Raw) {
		line.RawExact = row.Raw
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.add(0, unit, row.Origin, line, row.Reason)
}

// record keeps a record that the stage at a place in the layout refused.
func (w *rejectWriter) record(at int, stage Stage, unit int, rec record.Record, dataset string, reason error) error {
	j := w.job
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = rec.AppendJSON(w.text[:0])
	line := rejectLine{Change: rec.Change, Reject: Reject{Dataset: dataset, Stage: stage, Branch: j.layout[at].Branch, Record: w.text}}
	if at > 0 {
		line.By = j.layout[at].Name
	}
	if l, ok := j.laneNamed(line.Branch); ok {
		line.Converters = j.converters(l, at)
	}
	stored, ok := w.stored.get(rec.Schema, "")
	if !ok {
		stored.text, _ = json.Marshal(rec.Schema) // a schema always encodes
		stored.hasJSON = holdsJSON(new(rec.Schema.Type()))
		w.stored.put(rec.Schema, "", stored)
	}
	if line.Schema = stored.text; stored.hasJSON || !rec.Schema.Holds(rec.Values) {
		line.RecordExact = spool.Append(nil, rec)
	}
	return w.add(at, unit, rec.Origin, line, reason)
}

func (j *Job) laneNamed(name string) (lane, bool) {
	if i := j.branchIndex(name); i >= 0 {
		return j.branches[i].lane, true
	}
	return j.trunk, name == ""
}

func (j *Job) branchIndex(name string) int {
	return slices.IndexFunc(j.branches, func(b branch) bool { return b.name == name })
}

func (w *rejectWriter) add(at, unit int, origin record.Origin, line rejectLine, reason error) error {
	if w.job.rejects == nil {
		if line.By != "" {
			reason = fmt.Errorf("%s: %w", line.By, reason)
		}
		return blame(line.Stage, unit, rowError(origin, line.text(), reason, "; "+howToKeepRejects))
	}
	line.Version, line.Run = rejectVersion, w.spec.Run
	line.Reason, line.Source, line.Position = reason.Error(), origin.Source, origin.Position
	if len(w.samples) < maxSamples {
		w.samples = append(w.samples, RejectSample{line.Stage, shorten(line.Reason), line.Source, line.Position, shorten(line.text())})
	}
	w.rows++
	w.meter.stages[at].rejected.Add(1)
	return w.failed(w.write(line))
}

func (w *rejectWriter) write(line rejectLine) error {
	if w.upload == nil {
		upload, err := w.job.rejects.Stage(w.ctx, names.Folder(w.spec.Dataset)+"/part-"+w.newName()+rejectExtension)
		if err != nil {
			return err
		}
		w.upload, w.buffer = upload, bufio.NewWriterSize(upload, 64<<10)
	}
	text, err := w.encoder.append(w.buffer.AvailableBuffer(), line)
	if err == nil {
		_, err = w.buffer.Write(append(text, '\n'))
	}
	return err
}

func (w *rejectWriter) failed(err error) error {
	if err == nil {
		return nil
	}
	return blame(StageWrite, noUnit, fmt.Errorf("writing rejects to %v: %w", w.job.rejects, err))
}

// commit adds the file to a segment. Call it while the branches are idle.
func (w *rejectWriter) commit(seg *segment) error {
	if w.job.rejects == nil {
		return nil
	}
	var staged []state.Staged
	if w.upload != nil {
		defer w.discard()
		if err := w.buffer.Flush(); err != nil {
			return w.failed(err)
		}
		file, err := w.upload.Commit()
		if err != nil {
			return w.failed(err)
		}
		staged = []state.Staged{{Dataset: w.spec.Dataset, File: file, Records: w.rows}}
	}
	seg.Staged, seg.Tally.Samples = append(seg.Staged, staged), w.samples
	w.rows, w.samples = 0, nil
	return nil
}

func (w *rejectWriter) discard() {
	if w.upload != nil {
		_ = w.upload.Close() // what it fails to discard is swept
		w.upload = nil
	}
}
