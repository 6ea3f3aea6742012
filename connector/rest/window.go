package rest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	markVersion = 1
	// maxRemembered bounds a watermark, at 8 bytes an item.
	maxRemembered = 1_000_000
)

// mark is a stored watermark. One without a Field is that of a full read.
type mark struct {
	Version int    `json:"v"`
	Field   string `json:"field,omitempty"`
	Key     string `json:"key,omitempty"`
	// Floor is the place below which all items count as published.
	Floor *big.Rat `json:"floor,omitempty"`
	// Since is the greatest value below Floor, as the API spelled it. Asking from
	// there gives the ties at Floor, whether the API takes it as > or as >=.
	Since string `json:"since,omitempty"`
	// Seen has the hashes of the published items from Floor on, by their value. Those
	// without a value are under "".
	Seen map[string][]byte `json:"seen,omitempty"`
}

func parseMark(stored []byte) (m mark, err error) {
	if stored != nil && (json.Unmarshal(stored, &m) != nil || m.Version != markVersion) {
		return m, errors.New("the watermark is not one that this version of the REST source wrote; use a newer Weir, or reset the job's state")
	}
	return m, nil
}

// window tells new items from published ones, and makes the next watermark.
type window struct {
	config Config
	last   mark

	floor   *big.Rat
	below   string   // the next Since
	belowAt *big.Rat // its place
	groups  map[string]*group
	pruneAt int

	sample object // an item, until one has the field
	found  bool
}

// group is the items with one value. Equal items are counted, so that both of two are published.
type group struct {
	place          *big.Rat // nil for items without a value
	published, met map[uint64]int
}

func newWindow(config Config, last mark) *window {
	w := &window{config: config, last: last, floor: last.Floor, below: last.Since, groups: map[string]*group{}, found: last.Floor != nil}
	w.belowAt = placeOf(last.Since)
	for value, hashes := range last.Seen {
		g := w.group(value, placeOf(value))
		for hash := range slices.Chunk(hashes[:len(hashes)&^7], 8) {
			g.published[binary.BigEndian.Uint64(hash)]++
		}
	}
	return w
}

// since returns the incremental parameter's value.
func (w *window) since() string { return cmp.Or(w.last.Since, w.config.Start) }

func (w *window) group(value string, place *big.Rat) *group {
	if w.groups[value] == nil {
		w.groups[value] = &group{place, map[uint64]int{}, map[uint64]int{}}
	}
	return w.groups[value]
}

// admit notes an item, and reports whether it is new.
func (w *window) admit(item []byte) (bool, error) {
	if w.config.SinceField == "" {
		return true, nil
	}
	members := objectOf(item)
	raw := members.find(w.config.SinceField)
	if w.found = w.found || raw != nil; members != nil {
		w.sample = members
	}
	value := textOf(raw)
	place := placeOf(value)
	switch {
	case value != "" && place == nil:
		return false, fmt.Errorf("%s is %.80q, which is neither a number nor an ISO 8601 time, and so has no order; name another field in extract.delta.fields", w.config.SinceField, value)
	case place != nil && w.last.Floor != nil && place.Cmp(w.last.Floor) < 0:
		w.pass(value, place)
		return false, nil
	case place != nil:
		if floor := new(big.Rat).Sub(place, big.NewRat(int64(w.config.LookBack), int64(time.Second))); w.floor == nil || floor.Cmp(w.floor) > 0 {
			w.floor = floor
		}
	}
	g, hash := w.group(value, place), w.identify(item, members)
	if g.met[hash]++; len(w.groups) > w.pruneAt {
		w.prune()
	}
	return g.met[hash] > g.published[hash], nil
}

// pass notes a value that is below the floor.
func (w *window) pass(value string, place *big.Rat) {
	if w.belowAt == nil || cmp.Or(place.Cmp(w.belowAt), strings.Compare(value, w.below)) > 0 {
		w.below, w.belowAt = value, place
	}
}

func (w *window) outside(g *group) bool { return g.place != nil && g.place.Cmp(w.floor) < 0 }

// prune forgets the groups that neither this run nor the next needs.
func (w *window) prune() {
	for value, g := range w.groups {
		if w.outside(g) {
			if w.pass(value, g.place); len(g.published) == 0 {
				delete(w.groups, value)
			}
		}
	}
	w.pruneAt = 2*len(w.groups) + 64
}

// identify hashes an item's key or, if it has none, its content, whatever the order of its members.
func (w *window) identify(item []byte, members object) uint64 {
	var key []json.RawMessage
	for _, path := range w.config.Key {
		key = append(key, members.find(path))
	}
	if len(key) > 0 && !slices.ContainsFunc(key, func(part json.RawMessage) bool { return textOf(part) == "" }) {
		item, _ = json.Marshal(key) // parts of valid JSON
	}
	var content any
	decoder := json.NewDecoder(bytes.NewReader(item))
	if decoder.UseNumber(); decoder.Decode(&content) == nil {
		item, _ = json.Marshal(content) // with sorted keys
	}
	sum := sha256.Sum256(item)
	return binary.BigEndian.Uint64(sum[:])
}

// mark returns the watermark after the items so far.
func (w *window) mark() ([]byte, error) {
	c := &w.config
	if c.SinceField == "" {
		return json.Marshal(mark{Version: markVersion})
	}
	if !w.found && w.sample != nil {
		return nil, fmt.Errorf("no item has %q; check extract.delta.fields against the keys %s", c.SinceField, w.sample.keys())
	}
	w.prune()
	m := mark{Version: markVersion, Field: c.SinceField, Key: strings.Join(c.Key, ","), Floor: w.floor, Since: w.below, Seen: map[string][]byte{}}
	remembered := 0
	for value, g := range w.groups {
		if w.outside(g) {
			continue
		}
		counts := maps.Clone(g.published)
		for hash, n := range g.met {
			counts[hash] = max(counts[hash], n)
		}
		for _, hash := range slices.Sorted(maps.Keys(counts)) {
			for range counts[hash] {
				m.Seen[value], remembered = binary.BigEndian.AppendUint64(m.Seen[value], hash), remembered+1
			}
		}
	}
	if remembered > maxRemembered {
		return nil, fmt.Errorf("more than %d items tie at the watermark, lie within source.rest.incremental.lookback or lack %s; name a finer field in extract.delta.fields", maxRemembered, c.SinceField)
	}
	return json.Marshal(m)
}

var plainNumber = regexp.MustCompile(`^-?\d{1,60}(\.\d{1,60})?([eE][-+]?\d{1,2})?$`)

// placeOf returns a number, or a time as seconds since 1970, or nil for other text.
func placeOf(value string) *big.Rat {
	if plainNumber.MatchString(value) {
		place, _ := new(big.Rat).SetString(value)
		return place
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(value, " ", "T", 1)); err == nil {
			place := big.NewRat(int64(t.Nanosecond()), int64(time.Second))
			return place.Add(place, big.NewRat(t.Unix(), 1))
		}
	}
	return nil
}
