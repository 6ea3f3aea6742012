// Package writer has the interfaces that stage records, and the built-in writers:
// partitioned files, and the spool for sinks that are not files, such as the console.
package writer

import (
	"context"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// DataWriterBuilder makes a branch's writers. Making one does no I/O. If it is an
// io.Closer, the job's Close closes it.
type DataWriterBuilder interface {
	// Build is called concurrently: for each dataset that has records in a segment,
	// and again when that dataset's schema widens. A retry builds new writers. The
	// context lasts until the writer is closed.
	Build(ctx context.Context, target Target) (DataWriter, error)
}

// DataWriter stages records. It is used by one goroutine: any number of Writes,
// then Commit unless the segment failed, then Close.
type DataWriter interface {
	// Write takes records of the Target's schema, which are lent for the call.
	Write(ctx context.Context, records []record.Record) error
	// Commit makes the records durable, but not yet visible, and says where they
	// are. They may never be published, so readers must not see them.
	Commit(ctx context.Context) ([]state.Staged, error)
	// Close frees the writer, and discards what was not committed.
	Close() error
}

// Target says what a writer is for.
type Target struct {
	Job, Branch, Dataset string
	// Schema is that of every record. Its types hold every value, except that in a
	// Delete any field may be NULL.
	Schema *record.Schema
	// Name is unique to this writer, for ever. Make it part of the last element of
	// each staged file's name: the runtime cleans up by it.
	Name string
	// Staging is where to stage files: the publisher's place if it is a
	// publisher.Stager, else the job's spool, which is nil if the job has none.
	Staging storage.FS
	// Reject sets aside a record that the sink cannot hold. Call it during Write,
	// and return its error.
	Reject func(rec record.Record, reason error) error
}
