package xitongsys

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/xitongsys/parquet-go/common"
	"github.com/xitongsys/parquet-go/encoding"
	"github.com/xitongsys/parquet-go/layout"
	"github.com/xitongsys/parquet-go/marshal"
	"github.com/xitongsys/parquet-go/parquet"
	"github.com/xitongsys/parquet-go/schema"
)

// boundBytes is the longest minimum or maximum that is kept.
const boundBytes = 4096

// column gathers the statistics of one leaf column in the open row group.
type column struct {
	path     string // the library's name for it
	physical parquet.Type
	order    common.FuncTable
	omit     bool

	nulls            int64
	texts, textBytes int64
	least, most      any // as the library holds values; nil until there is one
}

type columns []*column

// planner walks a Go type beside the schema elements that the library made of it.
type planner struct {
	handler *schema.SchemaHandler
	next    int
	columns columns
}

func planColumns(t reflect.Type, handler *schema.SchemaHandler) (columns, error) {
	p := planner{handler: handler}
	err := p.walk(t)
	return p.columns, err
}

func (p *planner) walk(t reflect.Type) error {
	element := p.handler.SchemaElements[p.next]
	want := parquet.FieldRepetitionType_REQUIRED
	if t.Kind() == reflect.Pointer {
		want, t = parquet.FieldRepetitionType_OPTIONAL, t.Elem()
	} else if t.Kind() == reflect.Slice && element.GetRepetitionType() == parquet.FieldRepetitionType_REPEATED {
		want, t = parquet.FieldRepetitionType_REPEATED, t.Elem()
	}
	if element.GetRepetitionType() != want {
		return fmt.Errorf("repetitiontype=%v would lose its values; OPTIONAL is for pointers, and REPEATED for slices", element.GetRepetitionType())
	}
	switch t.Kind() {
	case reflect.Struct:
		if p.next++; element.GetNumChildren() == 0 {
			return fmt.Errorf("%v has no field with a parquet tag", t)
		}
		for f := range t.Fields() {
			if f.Tag.Get("parquet") == "" {
				continue
			}
			if !f.IsExported() || f.Tag.Get("weir") == "-" || f.Tag.Get("weir") == "" && f.Tag.Get("json") == "-" {
				return fmt.Errorf("field %s has a parquet tag, but no record fills it; export it, and name it in a weir tag", f.Name)
			}
			if err := p.walk(f.Type); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
		return nil
	case reflect.Slice, reflect.Map:
		if want == parquet.FieldRepetitionType_REPEATED {
			return errors.New("repetitiontype=REPEATED cannot hold slices or maps; use type=LIST")
		}
		if p.next += 2; t.Kind() == reflect.Map {
			if err := p.walk(t.Key()); err != nil {
				return err
			}
		}
		return p.walk(t.Elem())
	}
	return p.leaf(t, element)
}

func (p *planner) leaf(t reflect.Type, element *parquet.SchemaElement) (err error) {
	physical, tag := element.GetType(), p.handler.Infos[p.next]
	exact := map[parquet.Type][]reflect.Kind{
		parquet.Type_BOOLEAN:    {reflect.Bool},
		parquet.Type_INT32:      {reflect.Int8, reflect.Int16, reflect.Int32},
		parquet.Type_INT64:      {reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64, reflect.Int},
		parquet.Type_FLOAT:      {reflect.Float32},
		parquet.Type_DOUBLE:     {reflect.Float32, reflect.Float64},
		parquet.Type_BYTE_ARRAY: {reflect.String},
	}[physical]
	if exact == nil || physical == parquet.Type_BYTE_ARRAY && element.IsSetLogicalType() && element.LogicalType.IsSetDECIMAL() {
		return fmt.Errorf("this type=%v needs binary data in a string, and a record's strings are text; use INT32 or INT64, or parquet.Encoder", physical)
	}
	if !slices.Contains(exact, t.Kind()) {
		return fmt.Errorf("type=%v does not hold every %v; give the field one of the types %v", physical, t, exact)
	}
	defer func() {
		if recover() != nil { // the library's way to say that it knows no order
			err = errors.New("the library cannot write its convertedtype or logicaltype")
		}
	}()
	p.columns = append(p.columns, &column{
		path: p.handler.IndexMap[int32(p.next)], physical: physical, omit: tag.OmitStats,
		order: common.FindFuncTable(element.Type, element.ConvertedType, element.LogicalType),
	})
	p.next++
	tag.OmitStats = true
	if !sound(tag.Encoding, physical) {
		tag.Encoding = parquet.Encoding_PLAIN
	}
	return nil
}

// sound reports whether the library's encoding gives other readers every value back.
// Its dictionaries take -0 for 0, its deltas overflow, and a page of NULLs can fail
// in the encodings other than these.
func sound(e parquet.Encoding, physical parquet.Type) bool {
	dictionary := e == parquet.Encoding_PLAIN_DICTIONARY || e == parquet.Encoding_RLE_DICTIONARY
	return dictionary && (physical == parquet.Type_INT32 || physical == parquet.Type_INT64 || physical == parquet.Type_BYTE_ARRAY)
}

// marshal is the library's step from structs to columns, with a look at each value.
func (cs columns) marshal(rows []any, handler *schema.SchemaHandler) (*map[string]*layout.Table, error) {
	tables, err := marshal.Marshal(rows, handler)
	if err != nil {
		return nil, err
	}
	for _, c := range cs {
		for _, v := range (*tables)[c.path].Values {
			c.observe(v)
		}
	}
	return tables, nil
}

func (c *column) observe(v any) {
	if text, ok := v.(string); ok {
		c.texts, c.textBytes = c.texts+1, c.textBytes+int64(len(text))
	}
	if v == nil {
		c.nulls++
		return
	}
	if f := reflect.ValueOf(v); !f.CanFloat() || !math.IsNaN(f.Float()) {
		c.least, c.most = common.Min(c.order, c.least, v), common.Max(c.order, c.most, v)
	}
}

// finish returns the row group's statistics, and begins the next one's.
func (c *column) finish() *parquet.Statistics {
	s := &parquet.Statistics{NullCount: new(c.nulls)}
	if c.least != nil {
		least, most := c.bound(c.least, math.Copysign(0, -1)), c.bound(c.most, 0)
		if len(least) <= boundBytes && len(most) <= boundBytes {
			s.MinValue, s.MaxValue = least, most
		}
	}
	c.nulls, c.least, c.most = 0, nil, nil
	if c.omit {
		return nil
	}
	return s
}

// bound encodes v. A floating-point zero becomes the one given, so that both zeros lie within.
func (c *column) bound(v any, zero float64) []byte {
	switch v {
	case float32(0):
		v = float32(zero)
	case float64(0):
		v = zero
	}
	if text, ok := v.(string); ok {
		return append([]byte{}, text...)
	}
	return encoding.WritePlain([]any{v}, c.physical)
}
