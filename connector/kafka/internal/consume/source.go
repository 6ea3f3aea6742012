package consume

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

// Source is a source.Source, Acknowledger and Replayer over a Cluster.
type Source struct {
	cluster Cluster
	config  *settings
	schemas sync.Map // a registry's ids to *avro.RowDecoder

	mirroring sync.Mutex
	mirrored  map[Partition]int64
}

// New returns a source, or all that is wrong with the config. It does no I/O.
func New(cluster Cluster, config Config) (*Source, error) {
	compiled, err := config.compile()
	if err != nil {
		return nil, err
	}
	return &Source{cluster: cluster, config: compiled}, nil
}

// guessedBytes is the size of a message in a partition that has not been read yet.
const guessedBytes = 1 << 10

// Plan returns a work unit for each partition that has something new, up to its
// end at this moment. Each topic is a dataset.
func (s *Source) Plan(ctx context.Context, prev state.Snapshot) (state.Plan, error) {
	ids, partitions, err := s.partitions(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	ends, err := s.cluster.Offsets(ctx, partitions, Latest)
	if err != nil {
		return state.Plan{}, err
	}
	starts, chosen, err := s.starts(ctx, prev, partitions, ends)
	if err != nil {
		return state.Plan{}, err
	}
	plan := state.Plan{Set: map[string]state.Watermark{}, Schemas: map[string]*record.Schema{}}
	for _, p := range partitions {
		unit := state.WorkUnit{Key: p.String(), Dataset: p.Topic}
		at := mark{TopicID: ids[p.Topic], Next: starts[p]}
		if unit.Start = prev.Watermarks[unit.Key].Value; unit.Start != nil {
			if at, err = parseMark(p, unit.Start); err != nil {
				return state.Plan{}, err
			}
		} else if chosen[p.Topic] {
			unit.Start = at.appendTo(nil)
			plan.Set[unit.Key] = state.Watermark{Dataset: p.Topic, Value: unit.Start}
		}
		// A mark that does not fit the log gets a unit too, which fails its topic alone.
		if at.Next == ends[p] && !at.otherTopic(ids[p.Topic]) {
			continue
		}
		unit.Size = max(1, ends[p]-at.Next) * cmp.Or(at.Bytes, guessedBytes)
		if unit.End, err = json.Marshal(bounds{p, ids[p.Topic], ends[p]}); err != nil {
			return state.Plan{}, err
		}
		plan.Units, plan.Sample = append(plan.Units, unit), s.config.Format == "json"
		if declared := s.config.declared(); declared != nil && plan.Schemas[p.Topic] == nil {
			if plan.Schemas[p.Topic], err = s.config.withColumns(declared); err != nil {
				return state.Plan{}, err
			}
		}
	}
	return plan, nil
}

// partitions returns the ids of the wanted topics, and their partitions in order.
func (s *Source) partitions(ctx context.Context) (ids map[string]string, partitions []Partition, err error) {
	topics, err := s.cluster.Topics(ctx)
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(topics, func(a, b Topic) int { return strings.Compare(a.Name, b.Name) })
	ids = map[string]string{}
	var others []string
	for _, t := range topics {
		if !s.config.wants(t.Name) {
			others = append(others, t.Name)
			continue
		}
		ids[t.Name] = t.ID
		for i := range int32(t.Partitions) {
			partitions = append(partitions, Partition{t.Name, i})
		}
	}
	if len(partitions) == 0 {
		// Transient, so that a continuous job waits for its first topic.
		return nil, nil, fault.Transient(fmt.Errorf("topic.whitelist=%s matches no topic; the cluster shows %d others, such as %q",
			strings.Join(s.config.Include, ","), len(others), others[:min(len(others), 10)]))
	}
	return ids, partitions, nil
}

// starts returns where partitions without a watermark start. In the chosen topics
// that is not the log's start, and so must be remembered.
func (s *Source) starts(ctx context.Context, prev state.Snapshot, partitions []Partition, ends map[Partition]int64) (starts map[Partition]int64, chosen map[string]bool, err error) {
	seen := map[string]bool{}
	for _, w := range prev.Watermarks {
		seen[w.Dataset] = true
	}
	byTime := map[int64][]Partition{}
	starts, chosen = map[Partition]int64{}, map[string]bool{}
	for name := range s.config.offsets {
		if len(seen) == 0 && !slices.ContainsFunc(partitions, func(p Partition) bool { return p.String() == name }) {
			return nil, nil, fmt.Errorf("kafka.start.offsets names %s, which is no partition of the job's topics", name)
		}
	}
	for _, p := range partitions {
		offset, given := s.config.offsets[p.String()]
		switch start := s.config.start; {
		case prev.Watermarks[p.String()].Value != nil:
		case given:
			starts[p], chosen[p.Topic] = offset, true
		case start == Earliest, seen[p.Topic], start == Latest && len(seen) > 0:
			byTime[Earliest] = append(byTime[Earliest], p)
		default:
			byTime[start], chosen[p.Topic] = append(byTime[start], p), true
		}
	}
	for at, some := range byTime {
		found, err := s.cluster.Offsets(ctx, some, at)
		if err != nil {
			return nil, nil, err
		}
		for _, p := range some {
			if starts[p] = ends[p]; found[p] >= 0 {
				starts[p] = min(found[p], ends[p])
			}
		}
	}
	return starts, chosen, nil
}

// Extractor opens a partition.
func (s *Source) Extractor(_ context.Context, unit state.WorkUnit) (extractor.Extractor, error) {
	r := &reader{source: s, fresh: unit.Start == nil}
	err := json.Unmarshal(unit.End, &r.bounds)
	if err == nil && !r.fresh {
		r.at, err = parseMark(r.Partition, unit.Start)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Committed copies the published offsets to the consumer group, if there is one.
func (s *Source) Committed(ctx context.Context, now state.Snapshot) error {
	if s.config.Group == "" {
		return nil
	}
	offsets := map[Partition]int64{}
	for key, w := range now.Watermarks {
		topic, number, _ := strings.Cut(key, "/")
		index, err := strconv.ParseInt(number, 10, 32)
		if err != nil || !s.config.wants(topic) {
			continue
		}
		p := Partition{topic, int32(index)}
		at, err := parseMark(p, w.Value)
		if err != nil {
			return err
		}
		offsets[p] = at.Next
	}
	s.mirroring.Lock()
	defer s.mirroring.Unlock()
	if maps.Equal(offsets, s.mirrored) {
		return nil
	}
	if err := s.cluster.Commit(ctx, s.config.Group, offsets); err != nil {
		return fmt.Errorf("copying offsets to the consumer group %s: %w", s.config.Group, err)
	}
	s.mirrored = offsets
	return nil
}
