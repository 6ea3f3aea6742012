package hdfs

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	mathrand "math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/storage"
)

// An object is a folder of numbered files, and its content is in the highest that is
// not empty. HDFS creates a file exclusively but shows it before its content, and
// renames atomically but over whatever is there. So a writer
//
//  1. writes a draft for the next number,
//  2. claims the number by creating its file, empty,
//  3. deletes the drafts for lower numbers, whose writers may be dead or only slow,
//  4. checks that its claim is the highest, and that the content is still the old,
//  5. renames its draft over the claim, which is the swap, and
//  6. deletes the lower numbers.
//
// Of two writers, the one with the lower number either renames before the other's
// step 3, and is seen in step 4; or loses its draft; or wrote its draft after that
// step, and sees the higher number in its own step 4. Nobody waits for anybody.
type object struct {
	cluster cluster
	dir     string
}

const (
	magic       = "weir-object 1 " // followed by the content's SHA-256, a newline and the content
	draftSuffix = ".draft"
	maxAttempts = 20
)

// errOvertaken says that another writer got in the way, and that nothing was changed.
var errOvertaken = fault.Transient(errors.New("other writers keep getting in the way"))

// Load implements storage.Swapper.
func (f *FS) Load(ctx context.Context, name string) ([]byte, string, error) {
	got, err := call(ctx, f, "load", name, func(c cluster, full string) (content, error) {
		got, _, err := object{c, full}.load()
		return got, err
	})
	return got.data, got.version, err
}

// Swap implements storage.Swapper.
func (f *FS) Swap(ctx context.Context, name, old string, data []byte) (string, error) {
	sum := sha256.Sum256(data)
	text := append(fmt.Appendf(nil, "%s%x\n", magic, sum), data...)
	return call(ctx, f, "swap", name, func(c cluster, full string) (string, error) {
		for attempt := 1; ; attempt++ {
			began := time.Now()
			number, err := object{c, full}.swap(old, text)
			if !errors.Is(err, errOvertaken) || attempt == maxAttempts {
				return version(number, sum), err
			}
			// Writers who collide give each other the time that a swap takes.
			select {
			case <-time.After(mathrand.N(1 + time.Duration(2*attempt)*min(time.Since(began), time.Second))):
			case <-ctx.Done():
				return "", ctx.Err()
			}
		}
	})
}

// version has the checksum, because numbers begin again after the folder is deleted.
func version(number uint64, sum [sha256.Size]byte) string {
	return fmt.Sprintf("%d-%x", number, sum[:16])
}

func (o object) file(number uint64) string { return fmt.Sprintf("%s/%020d", o.dir, number) }

type listing struct {
	current uint64            // the highest number with content, or 0
	highest uint64            // claims included
	numbers []uint64          // of all files but drafts
	drafts  map[string]uint64 // by path
}

func (o object) list() (listing, error) {
	l := listing{drafts: map[string]uint64{}}
	entries, err := o.cluster.readDir(o.dir)
	for _, entry := range entries {
		digits, rest, _ := strings.Cut(entry.Name, ".")
		number, err := strconv.ParseUint(digits, 10, 64)
		switch {
		case err != nil:
		case strings.HasSuffix(rest, draftSuffix):
			l.drafts[o.dir+"/"+entry.Name] = number
		case rest == "":
			l.numbers, l.highest = append(l.numbers, number), max(l.highest, number)
			if entry.Size > 0 {
				l.current = max(l.current, number)
			}
		}
	}
	return l, ignoreMissing(err)
}

type content struct {
	data    []byte
	version string
}

// load returns the content, and the listing in which it was the current one.
func (o object) load() (content, listing, error) {
	var failed error
	for tried := uint64(0); ; {
		l, err := o.list()
		if err != nil || l.current == 0 {
			return content{}, l, err
		}
		if l.current == tried {
			return content{}, l, failed
		}
		got, err := o.read(l.current)
		if err == nil {
			return got, l, nil
		}
		tried, failed = l.current, err // a writer may have deleted the file meanwhile
	}
}

func (o object) read(number uint64) (content, error) {
	file, size, err := o.cluster.open(o.file(number))
	if err != nil {
		return content{}, err
	}
	defer file.Close()
	text := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), text); err != nil {
		return content{}, err
	}
	header, data, _ := bytes.Cut(text, []byte("\n"))
	sum := sha256.Sum256(data)
	if string(header) != fmt.Sprintf("%s%x", magic, sum) {
		return content{}, fmt.Errorf("%s is damaged, or was written by a later Weir; restore it", o.file(number))
	}
	return content{data, version(number, sum)}, nil
}

func (o object) write(name string, text []byte) error {
	file, err := o.cluster.create(name)
	if err != nil {
		return err
	}
	if _, err = file.Write(text); err == nil {
		err = file.Close()
	}
	if err != nil {
		_ = file.Abandon() // the first error says more
	}
	return err
}

// swap makes one attempt.
func (o object) swap(old string, text []byte) (number uint64, err error) {
	l, err := o.list()
	if err != nil {
		return 0, err
	}
	digits, _, _ := strings.Cut(old, "-")
	if oldNumber, _ := strconv.ParseUint(digits, 10, 64); oldNumber != l.current {
		return 0, storage.ErrConflict
	}
	number = l.highest + 1
	draft := o.file(number) + "." + rand.Text() + draftSuffix
	if l, err = o.prepare(draft, number, old, text); err == nil {
		if err = o.cluster.Rename(draft, o.file(number)); errors.Is(err, fs.ErrNotExist) {
			return 0, errOvertaken
		}
	}
	// What cannot be deleted now goes with the next swap.
	if err != nil {
		_ = o.cluster.Remove(draft)
		return 0, err
	}
	for _, lower := range l.numbers {
		if lower < number {
			_ = o.cluster.Remove(o.file(lower))
		}
	}
	return number, nil
}

// prepare does steps 1 to 4.
func (o object) prepare(draft string, number uint64, old string, text []byte) (listing, error) {
	err := o.write(draft, text)
	if err == nil {
		err = o.write(o.file(number), nil)
	}
	l, listErr := o.list()
	switch {
	case listErr != nil:
		return l, listErr
	case errors.Is(err, fs.ErrExist) || l.highest > number: // whose writer may have deleted a file under this one
		return l, errOvertaken
	case err != nil:
		return l, err
	}
	for name, n := range l.drafts {
		if n < number {
			if err := ignoreMissing(o.cluster.Remove(name)); err != nil {
				return l, err
			}
		}
	}
	now, l, err := o.load()
	switch {
	case err != nil:
		return l, err
	case now.version != old:
		return l, storage.ErrConflict
	case l.highest != number:
		return l, errOvertaken
	}
	return l, nil
}
