package writer

import (
	"context"
	"errors"

	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

// Spool returns the writer for sinks that are not files. It stages records in the
// job's spool, from which publisher.Commit.Records reads them back.
//
// Each accept function is called for each Target. It may refuse the schema, or
// return a check whose error rejects a record. Check there whatever the sink would
// refuse later: after the commit point a row can no longer be set aside.
func Spool(accept ...func(context.Context, Target) (check func(record.Record) error, err error)) DataWriterBuilder {
	return spoolBuilder(accept)
}

type spoolBuilder []func(context.Context, Target) (func(record.Record) error, error)

func (b spoolBuilder) Build(ctx context.Context, target Target) (DataWriter, error) {
	if target.Staging == nil {
		return nil, errors.New("the job has no place for its spool; give it one with Builder.Spool")
	}
	w := &spoolWriter{target: target}
	for _, accept := range b {
		check, err := accept(ctx, target)
		if err != nil {
			return nil, err
		}
		if check != nil {
			w.checks = append(w.checks, check)
		}
	}
	var err error
	w.file, err = spool.Create(ctx, target.Staging, target.Name, target.Schema.WithDataset(target.Dataset))
	return w, err
}

type spoolWriter struct {
	target  Target
	checks  []func(record.Record) error
	file    *spool.Writer
	records int64
}

func (w *spoolWriter) Write(_ context.Context, records []record.Record) error {
	for _, rec := range records {
		if err := w.write(rec); err != nil {
			return err
		}
	}
	return nil
}

func (w *spoolWriter) write(rec record.Record) error {
	for _, check := range w.checks {
		if reason := check(rec); reason != nil {
			return w.target.Reject(rec, reason)
		}
	}
	w.records++
	return w.file.Write(rec)
}

func (w *spoolWriter) Commit(context.Context) ([]state.Staged, error) {
	if w.records == 0 {
		return nil, nil
	}
	file, err := w.file.Commit()
	return []state.Staged{{Dataset: w.target.Dataset, File: file, Records: w.records}}, err
}

func (w *spoolWriter) Close() error { return w.file.Close() }
