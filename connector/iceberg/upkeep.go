package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/storage"
)

// Upkeep has a Sink compact, expire and clean its tables in the background, while it
// goes on writing. The zero Upkeep is off. A failure goes to the default slog.Logger.
type Upkeep struct {
	Every     int           `key:"iceberg.upkeep.every" doc:"After how many commits the tables are compacted, expired and cleaned in the background. The default is never."`
	Keep      int           `key:"iceberg.upkeep.keep" doc:"How many of the newest snapshots upkeep leaves at least. The default is 20."`
	OlderThan time.Duration `key:"iceberg.upkeep.older.than" doc:"How long upkeep leaves a snapshot after it stopped being the current one, for readers in mid-scan and jobs that follow the table. The default is 1h."`
}

// OrphanAge is a safe age for Clean in a table that other engines write to as well.
const OrphanAge = 3 * 24 * time.Hour

// Tidied counts what Compact, Expire or Clean did.
type Tidied struct {
	Snapshots int `json:"snapshots"` // that expired
	Removed   int `json:"removed"`   // files that Compact replaced, or that the others deleted
	Added     int `json:"added"`     // files that Compact wrote
}

// tend does something to a table under its upkeep lock, which keeps Clean from taking
// a compaction's files for orphans. It returns storage.ErrLocked if another holds that.
func (l *Lake) tend(ctx context.Context, name catalog.Name, do func(*catalog.Table, warehouse.Tag) error) error {
	if _, err := l.load(ctx, name); err != nil {
		return err
	}
	lock, err := l.w.Lock(ctx, storage.Private+"/"+names.Folder(string(name))+".upkeep")
	if err != nil {
		return fmt.Errorf("the upkeep of %s: %w", name, err)
	}
	defer lock.Close()
	tag := warehouse.NewTag("", string(name))
	t, err := l.load(ctx, name)
	if err == nil {
		err = l.w.Sweep(ctx, tag)
	}
	if err == nil {
		err = do(t, tag)
	}
	if err != nil {
		return fmt.Errorf("the table %s: %w", name, err)
	}
	return nil
}

// CompactConfig returns the config with which Compact writes files as the sink does.
func (s *Sink) CompactConfig() CompactConfig {
	return CompactConfig{Parquet: s.config.Parquet, FileBytes: s.config.FileBytes}
}

// keeper is the state of a sink's background upkeep.
type keeper struct {
	busy    atomic.Bool
	running sync.WaitGroup
	cleaned time.Time
}

// keepUp starts upkeep if it is due, and is not under way.
func (s *Sink) keepUp(ctx context.Context, l ledger) {
	u, k := s.config.Upkeep, &s.keeper
	if u.Every <= 0 || l.Count%int64(u.Every) != 0 || !k.busy.CompareAndSwap(false, true) {
		return
	}
	ctx = context.WithoutCancel(ctx)
	lazy := s.CompactConfig()
	lazy.Lazy = true
	k.running.Go(func() {
		defer k.busy.Store(false)
		clean := time.Since(k.cleaned) > time.Hour // it lists every file
		for name, marker := range l.Tables {
			if marker == "" {
				continue
			}
			table := string(name)
			_, err := s.lake.Compact(ctx, table, lazy)
			if err == nil {
				_, err = s.lake.Expire(ctx, table, cmp.Or(u.Keep, 20), cmp.Or(u.OlderThan, time.Hour))
			}
			if err == nil && clean {
				k.cleaned = time.Now()
				_, err = s.lake.Clean(ctx, table, OrphanAge)
			}
			if err != nil && !errors.Is(err, storage.ErrLocked) {
				slog.WarnContext(ctx, "upkeep failed, and will be tried again", "error", err)
			}
		}
	})
}
