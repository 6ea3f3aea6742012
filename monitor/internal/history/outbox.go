package history

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Letter is news that waits on disk until a centre has taken it.
type Letter struct {
	ID     int64
	Centre string
	Body   string
}

// Outbox returns the oldest letters for a centre.
func (s *Store) Outbox(ctx context.Context, centre string, limit int) ([]Letter, error) {
	return read(ctx, s, func(q *session) []Letter {
		return list(q, func(l *Letter) []any { return []any{&l.ID, &l.Centre, &l.Body} },
			`SELECT id, centre, body FROM outbox WHERE centre = ? ORDER BY id LIMIT ?`, centre, limit)
	})
}

// Delivered drops a letter, and the earlier ones to its centre.
func (s *Store) Delivered(ctx context.Context, last Letter) error {
	return s.write(ctx, false, func(q *session) { q.exec(`DELETE FROM outbox WHERE centre = ? AND id <= ?`, last.Centre, last.ID) })
}

const parkedFolder = "history.parked"

type parked struct {
	Version int
	News    News
	Letter  Letter
}

// Park leaves the arguments of Record in a file, for a process that must not wait for
// the history's other writers.
func (s *Store) Park(news News, letter Letter) error {
	text, err := json.Marshal(parked{version, news, letter})
	if err != nil {
		return err
	}
	name := filepath.Join(s.dir, parkedFolder, rand.Text())
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return os.Rename(name, name+".json")
}

// unpark records what was parked. Two processes may both do so, which does no harm.
func (s *Store) unpark(ctx context.Context, now time.Time) (err error) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, parkedFolder)) // usually there is no such folder
	for _, entry := range entries {
		name := filepath.Join(s.dir, parkedFolder, entry.Name())
		text, gone := os.ReadFile(name)
		if gone != nil || filepath.Ext(name) != ".json" {
			continue
		}
		var p parked
		if json.Unmarshal(text, &p) != nil || p.Version != version {
			err = fmt.Errorf("history %s: it is not of format version %d; use a newer Weir, or delete it", name, version)
			continue
		}
		if err := s.Record(ctx, now, p.News, p.Letter); err != nil {
			return err
		}
		_ = os.Remove(name)
	}
	return err
}
