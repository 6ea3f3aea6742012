// Package layout is hidden partitioning: what a job asks for, the partition spec
// that this makes, and the partition of a row.
package layout

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
)

// Term is a transform of a column. It is plain data.
type Term struct {
	Column    string `json:"column"`
	Transform string `json:"transform"` // as Iceberg's metadata spells it
}

const firstFieldID = 1000

// Parse reads terms such as "day(ts), bucket(16, id), region". The result is nil
// for no text, and empty for "none".
func Parse(text string) ([]Term, error) {
	rest := strings.TrimSpace(text)
	if rest == "" {
		return nil, nil
	}
	terms := []Term{}
	if strings.EqualFold(rest, "none") {
		return terms, nil
	}
	next := regexp.MustCompile(`^(?:(\w+?)[sS]?\s*(?:\[(\d+)\])?\s*\(\s*(?:(\d+)\s*,)?([^(),]+?)(?:,\s*(\d+)\s*)?\)|([^(),]+))\s*(?:,\s*|$)`)
	for rest != "" {
		m := next.FindStringSubmatch(rest)
		if m == nil {
			return nil, fmt.Errorf("cannot read %q; write, for example, day(ts), bucket(16, id), region", rest)
		}
		term := Term{strings.TrimSpace(m[4] + m[6]), strings.ToLower(m[1])}
		if width := strings.Join(strings.Fields(m[2]+" "+m[3]+" "+m[5]), ","); width != "" {
			term.Transform += "[" + width + "]"
		} else if m[1] == "" {
			term.Transform = "identity"
		}
		transform, err := iceberg.ParseTransform(term.Transform)
		if _, unknown := transform.(iceberg.UnknownTransform); err != nil || unknown {
			return nil, fmt.Errorf("%q is none of identity(c), year(c), month(c), day(c), hour(c), bucket(n, c) and truncate(n, c)", strings.TrimRight(m[0], ", "))
		}
		terms, rest = append(terms, term), rest[len(m[0]):]
	}
	return terms, nil
}

// TermsOf returns what a spec does.
func TermsOf(spec iceberg.PartitionSpec, schema *iceberg.Schema) []Term {
	var terms []Term
	for _, f := range spec.Fields() {
		column, _ := schema.FindColumnName(f.SourceID())
		terms = append(terms, Term{column, f.Transform.String()})
	}
	return terms
}

// Spec returns the spec for terms. A field that one of the table's specs has keeps
// its id and name, and a spec that it has is returned as it is.
func Spec(terms []Term, schema *iceberg.Schema, specs []iceberg.PartitionSpec, lastFieldID int) (iceberg.PartitionSpec, error) {
	var known []iceberg.PartitionField
	id := 0
	for _, spec := range specs {
		id = max(id, spec.ID()+1)
		for _, f := range spec.Fields() {
			known = append(known, f)
		}
	}
	lastFieldID = max(lastFieldID, firstFieldID-1)
	options := []iceberg.PartitionOption{iceberg.WithSpecID(id)}
	for _, term := range terms {
		f, err := fieldOf(term, schema)
		if err != nil {
			return iceberg.PartitionSpec{}, err
		}
		if i := slices.IndexFunc(known, func(k iceberg.PartitionField) bool {
			return k.SourceID() == f.SourceID() && k.Transform.Equals(f.Transform)
		}); i >= 0 {
			f = known[i]
		} else {
			lastFieldID++
			f.FieldID = lastFieldID
			column, taken := schema.FindFieldByName(f.Name)
			if taken && (column.ID != f.SourceID() || term.Transform != "identity") || slices.ContainsFunc(known, func(k iceberg.PartitionField) bool { return k.Name == f.Name }) {
				f.Name = fmt.Sprintf("%s_%d", f.Name, f.FieldID)
			}
			known = append(known, f)
		}
		options = append(options, iceberg.AddPartitionFieldBySourceID(f.SourceID(), f.Name, f.Transform, schema, &f.FieldID))
	}
	spec, err := iceberg.NewPartitionSpecOpts(options...)
	if i := slices.IndexFunc(specs, func(s iceberg.PartitionSpec) bool { return s.CompatibleWith(&spec) }); err == nil && i >= 0 {
		return specs[i], nil
	}
	return spec, err
}

func fieldOf(term Term, schema *iceberg.Schema) (f iceberg.PartitionField, err error) {
	column, ok := schema.FindFieldByName(term.Column)
	if !ok {
		column, ok = schema.FindFieldByNameCaseInsensitive(term.Column)
	}
	if !ok {
		var names []string
		for _, c := range schema.Fields() {
			names = append(names, c.Name)
		}
		return f, fmt.Errorf("there is no column %q, or it has held only NULL and needs a type in source.schema; the columns are %q", term.Column, names)
	}
	f.SourceIDs = []int{column.ID}
	if f.Transform, err = iceberg.ParseTransform(term.Transform); err != nil {
		return f, err
	}
	if !f.Transform.CanTransform(column.Type) {
		return f, fmt.Errorf("%s does not apply to the column %q, which is %v; declare its type in source.schema, or convert it", term.Transform, term.Column, column.Type)
	}
	name, err := iceberg.GeneratePartitionFieldName(schema, f)
	f.Name = AvroName(name)
	return f, err
}

// AvroName returns a partition field's name as a manifest can hold it.
func AvroName(name string) string {
	var b strings.Builder
	for i, r := range name {
		if r == '_' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' && i > 0 {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "_x%X", r)
		}
	}
	return b.String()
}
