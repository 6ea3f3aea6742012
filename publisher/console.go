package publisher

import (
	"bufio"
	"context"
	"io"
)

// Console returns a publisher that prints committed records to w as JSON Lines.
// Pair it with writer.Spool. Since it prints after the commit point, the rows of a
// failed attempt never appear; after a crash while printing, a commit is printed again.
func Console(w io.Writer) DataPublisher {
	return Func(func(ctx context.Context, commit Commit) error {
		out := bufio.NewWriter(w)
		for rec, err := range commit.Records(ctx) {
			if err != nil {
				return err
			}
			if _, err := out.Write(append(rec.AppendJSON(out.AvailableBuffer()), '\n')); err != nil {
				return err
			}
		}
		return out.Flush()
	})
}
