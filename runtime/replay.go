package runtime

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// Replay sends the job's rejects through the job again, exactly once. Each row
// enters the trunk or branch that refused it, after as many converters as it had
// passed, so a converter that mends it goes after those. Rows that fail again stay kept.
func (j *Job) Replay(ctx context.Context) (Receipt, error) { return j.runOnce(ctx, true) }

// Rejects yields the job's kept rows, by dataset and oldest first, or ends with an error.
func (j *Job) Rejects(ctx context.Context) iter.Seq2[Reject, error] {
	return func(yield func(Reject, error) bool) {
		files, err := j.rejectFiles(ctx)
		for i := 0; i < len(files) && err == nil; i++ {
			err = j.readRejects(ctx, files[i].Key, func(line rejectLine) error {
				if !yield(line.Reject, nil) {
					return errEnough
				}
				return nil
			})
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(Reject{}, err)
		}
	}
}

// rejectFiles lists this job's published files of rejects, as work units.
func (j *Job) rejectFiles(ctx context.Context) ([]state.WorkUnit, error) {
	if j.rejects == nil {
		return nil, errors.New("the job has no place for rejects; " + howToKeepRejects)
	}
	var units []state.WorkUnit
	err := j.rejects.List(ctx, ".", true, func(info storage.Info) error {
		folder, base := path.Split(info.Name)
		dataset, err := url.PathUnescape(strings.TrimSuffix(folder, "/"))
		if err == nil && strings.Count(folder, "/") == 1 && strings.HasPrefix(base, "part-"+j.tag+"-") && strings.HasSuffix(base, rejectExtension) {
			units = append(units, state.WorkUnit{Key: info.Name, Dataset: dataset, Size: info.Size})
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	slices.SortFunc(units, func(a, b state.WorkUnit) int { return strings.Compare(a.Key, b.Key) })
	return units, err
}

func (j *Job) readRejects(ctx context.Context, name string, each func(rejectLine) error) error {
	f, err := j.rejects.Open(ctx, name)
	if err != nil {
		return err
	}
	defer f.Close()
	dec := json.NewDecoder(bufio.NewReader(io.NewSectionReader(f, 0, f.Size())))
	for n := 1; ; n++ {
		var line rejectLine
		if err := dec.Decode(&line); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%v/%s, row %d: %w", j.rejects, name, n, err)
		}
		if line.Version != rejectVersion {
			return fmt.Errorf("%v/%s has format version %d, and this Weir reads %d", j.rejects, name, line.Version, rejectVersion)
		}
		if err := each(line); err != nil {
			return err
		}
	}
}

// replayer is the extractor of one file of rejects.
type replayer struct {
	out  *output
	file string
}

func (r replayer) Extract(ctx context.Context, _ extractor.Output) error {
	var schema *record.Schema
	var schemaText []byte
	return r.out.a.job.readRejects(ctx, r.file, func(line rejectLine) error {
		if line.Raw != nil {
			return r.raw(ctx, line)
		}
		if schema == nil || !bytes.Equal(schemaText, line.Schema) {
			schema, schemaText = new(record.Schema), line.Schema
			if err := json.Unmarshal(schemaText, schema); err != nil {
				return fmt.Errorf("the schema of a row: %w", err)
			}
		}
		return r.record(line, schema)
	})
}

func (line rejectLine) origin() record.Origin {
	return record.Origin{Source: line.Source, Position: line.Position}
}

func (r replayer) raw(ctx context.Context, line rejectLine) error {
	row := format.BadRow{Origin: line.origin(), Raw: line.RawExact, Prefix: line.Prefix, Reason: errors.New(line.Reason)}
	if row.Raw == nil {
		row.Raw = []byte(*line.Raw)
	}
	src, ok := r.out.a.job.source.(source.Replayer)
	if !ok {
		return r.out.Reject(row)
	}
	before := r.out.rows
	err := src.Replay(ctx, line.Dataset, row, relocated{r.out, row.Origin})
	if r.out.rows > before || r.out.err != nil || ctx.Err() != nil || failsTask(err) {
		return err
	}
	if err != nil {
		row.Reason = err
	}
	return r.out.Reject(row) // it gave nothing, and must not vanish
}

// relocated gives rows the origin that they had.
type relocated struct {
	extractor.Output // and none of the methods by which a row could get past
	origin           record.Origin
}

func (r relocated) Emit(rec record.Record) error { rec.Origin = r.origin; return r.Output.Emit(rec) }

func (r relocated) Reject(row format.BadRow) error {
	row.Origin = r.origin
	return r.Output.Reject(row)
}

func (relocated) Advance([]byte) error { return nil }

func (r replayer) record(line rejectLine, schema *record.Schema) error {
	if line.RecordExact != nil {
		return new(spool.Decoder).Each(line.RecordExact, schema, func(rec record.Record) error { return r.enter(line, rec) })
	}
	t := schema.Type()
	v, err := record.ParseJSON(&t, line.Record)
	if err != nil {
		return r.keep(line, fmt.Errorf("the kept record does not fit the schema beside it: %w", err))
	}
	return r.enter(line, record.Record{Schema: schema, Values: v.Values(), Origin: line.origin(), Change: line.Change})
}

const rejectedFor = "; it was rejected for: "

func (r replayer) enter(line rejectLine, rec record.Record) (err error) {
	o, a := r.out, r.out.a
	l, known := a.job.laneNamed(line.Branch)
	stage := l.after(len(line.Converters))
	// With other converters before that place, the row would miss some or pass some twice.
	if !known || !slices.Equal(a.job.converters(l, l.first+stage), line.Converters) {
		_, first, _ := strings.Cut(line.Reason, rejectedFor)
		return r.keep(line, fmt.Errorf("the job no longer has the branch or the converters that the row had passed, %q; keep those first, and add a fix after them%s%s",
			line.Converters, rejectedFor, cmp.Or(first, line.Reason)))
	}
	fromSource := line.Branch == "" && len(line.Converters) == 0
	if !fromSource {
		var err error
		if rec, err = record.Conform(rec, rec.Schema, new(record.Arena)); err != nil {
			return r.keep(line, err)
		}
	}
	if err := o.enter(rec.Size()); err != nil {
		return err
	}
	switch o.rec = rec; {
	case fromSource:
		return o.admit(&o.rec, line.Dataset, false)
	case a.scanning:
		return nil
	}
	a.extract.Passed++
	a.extract.Out++
	defer o.settle(&err)
	if line.Branch == "" {
		return a.trunk.push(stage, &o.rec, line.Dataset)
	}
	return a.branches[a.job.branchIndex(line.Branch)].queue.add(&o.rec, line.Dataset, stage)
}

// keep rejects a line again as it stands.
func (r replayer) keep(line rejectLine, reason error) error {
	o, w := r.out, r.out.a.rejects
	if err := o.enter(int64(len(line.Record))); err != nil || o.a.scanning {
		return err
	}
	var compact bytes.Buffer
	if json.Compact(&compact, line.Record) == nil {
		line.Record = compact.Bytes()
	}
	o.a.extract.Rejected++
	w.mu.Lock()
	defer w.mu.Unlock()
	return o.keep(w.add(0, o.index, line.origin(), line, reason))
}
