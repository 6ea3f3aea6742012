package consume

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/fault"
)

// reader is the extractor of one partition.
type reader struct {
	source *Source
	bounds
	at    mark
	fresh bool // there is no watermark: the unit starts wherever the log does
	// checked is set once the message that the watermark has a digest of was looked for.
	checked bool

	out     extractor.Output
	decoder *decoder
	failure error // from decoding or from out, and so not the cluster's
	done    int64

	// The last watermark, its next offset, and where that ends if no digest follows.
	text     []byte
	textNext int64
	textEnd  int
}

var (
	errRemade  = errors.New("the topic was deleted and made again")
	errStalled = errors.New("the broker returns no messages before the partition's end")
)

// Extract implements extractor.Extractor.
func (r *reader) Extract(ctx context.Context, out extractor.Output) (err error) {
	r.out = out
	if r.decoder, err = r.source.newDecoder(ctx, r.String(), out); err != nil {
		return err
	}
	switch {
	case r.at.otherTopic(r.TopicID):
		err = r.remade(fmt.Sprintf("its id was %s and is %s", r.at.TopicID, r.TopicID))
	case r.at.Next > r.End && (r.at.TopicID == "" || r.TopicID == ""):
		err = r.remade(fmt.Sprintf("it ends at offset %d, and %d was read", r.End, r.at.Next-1))
	case r.at.Next > r.End:
		err = r.lose(r.End, fmt.Sprintf("the log was cut back: it ends at offset %d, and %d was read", r.End, r.at.Next-1))
	}
	if err == nil {
		err = r.read(ctx)
	}
	if err != nil && r.failure == nil {
		err = fmt.Errorf("%v: %w", r.Partition, err)
	}
	return err
}

// read rides out a change of leader itself, since a task's retry reads its segment again.
func (r *reader) read(ctx context.Context) error {
	const firstPause, lastPause = 50 * time.Millisecond, 800 * time.Millisecond
	r.at.TopicID = r.TopicID
	for pause := firstPause; r.at.Next < r.End; {
		err := r.fetch(ctx)
		switch {
		case r.failure != nil:
			return r.failure
		case err == nil:
			pause = firstPause
			continue
		case !fault.IsTransient(err) || pause > lastPause:
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
			pause *= 2
		}
	}
	return r.advance()
}

// fetch makes one step, or returns why not.
func (r *reader) fetch(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	from, checking := r.at.Next, r.at.Digest != 0 && !r.checked
	if checking {
		from = r.at.Last
	}
	next, err := r.source.cluster.Fetch(ctx, r.Partition, r.TopicID, from, r.take)
	switch {
	case r.failure != nil:
		return r.failure
	case errors.Is(err, errRemade):
		return r.remade(fmt.Sprintf("offset %d holds another message", from))
	case errors.Is(err, ErrOutOfRange) && checking:
		r.checked = true
		return nil
	case errors.Is(err, ErrOutOfRange):
		return r.skipToStart(ctx, err)
	case err != nil:
		return err
	case next <= from:
		return fault.Transient(errStalled)
	}
	if r.checked, r.fresh = true, false; r.TopicID != "" {
		r.at.Digest = 0 // the id takes over
	}
	r.at.Next = max(r.at.Next, min(next, r.End))
	r.out.Progress(r.done)
	return r.advance()
}

func (r *reader) take(m *Message) error {
	if m.Offset < r.at.Next {
		if m.Offset == r.at.Last && r.at.Digest != 0 && digest(m) != r.at.Digest {
			return errRemade
		}
		return nil
	}
	if m.Offset >= r.End {
		return nil
	}
	if r.failure = r.decoder.decode(m); r.failure != nil {
		return r.failure
	}
	size := int64(len(m.Key) + len(m.Value))
	r.at.pass(m, size)
	r.done, r.fresh = r.done+size, false
	// Mostly the watermark changes in one digit, leaving aside the average size.
	if r.textNext != m.Offset || r.textEnd == 0 || r.at.Digest != 0 || r.at.Next%10 == 0 {
		return r.advance()
	}
	r.text[r.textEnd-1]++
	r.textNext++
	r.failure = r.out.Advance(r.text)
	return r.failure
}

func (r *reader) advance() error {
	r.text, r.textNext, r.textEnd = r.at.appendTo(r.text[:0]), r.at.Next, 0
	if r.at.Digest == 0 {
		r.textEnd = bytes.LastIndexByte(r.text, ',')
	}
	r.failure = r.out.Advance(r.text)
	return r.failure
}

// skipToStart deals with a next offset that the log lacks.
func (r *reader) skipToStart(ctx context.Context, cause error) error {
	starts, err := r.source.cluster.Offsets(ctx, []Partition{r.Partition}, Earliest)
	start := starts[r.Partition]
	switch {
	case err != nil:
		return err
	case start <= r.at.Next: // the log changed at its end, which the next plan judges
		return fault.Transient(cause)
	case r.fresh:
		r.at.Next = start
		return nil
	}
	return r.lose(start, fmt.Sprintf("%d offsets, %d to %d, were removed before they were read", start-r.at.Next, r.at.Next, start-1))
}

func (r *reader) remade(evidence string) error {
	r.fresh = true
	return r.lose(0, fmt.Sprintf("%v: %s", errRemade, evidence))
}

// lose goes on from the offset if the job accepts that messages were lost.
func (r *reader) lose(next int64, what string) error {
	if !r.source.config.AcceptLoss {
		return fault.Fatal(fmt.Errorf("%s; to go on with what is there, set kafka.accept.data.loss=true", what))
	}
	r.out.Warn(fmt.Sprintf("%v: %s", r.Partition, what))
	r.at, r.textEnd = mark{TopicID: r.TopicID, Next: next}, 0
	return nil
}
