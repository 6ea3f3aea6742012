package expression

import (
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"github.com/weir-ingest/weir/record"
)

type function struct {
	least, most int // arguments
	do          operation
}

func functions() map[string]function {
	mapText := func(fn func(string) string) function {
		return function{1, 1, onText(func(s []string) (value, error) { return text(fn(s[0])), nil })}
	}
	return map[string]function{
		"lower":     mapText(strings.ToLower),
		"upper":     mapText(strings.ToUpper),
		"trim":      mapText(strings.TrimSpace),
		"replace":   {3, 3, onText(func(s []string) (value, error) { return text(strings.ReplaceAll(s[0], s[1], s[2])), nil })},
		"substring": {3, 3, substring},
		"len":       {1, 1, length},
		"string": {1, 1, func(args []value) (value, error) {
			s, err := args[0].spelled()
			return text(s), err
		}},
		"number": {1, 1, parseNumber},

		"abs":   onNumber(func(x *big.Rat) *big.Rat { return new(big.Rat).Abs(x) }),
		"floor": onNumber(floor),
		"ceil":  onNumber(func(x *big.Rat) *big.Rat { return new(big.Rat).Neg(floor(new(big.Rat).Neg(x))) }),
		"round": {1, 2, round},
		"min":   {2, 2, extreme(-1)},
		"max":   {2, 2, extreme(1)},

		"date":  onTime(func(t time.Time) value { return value{Value: record.DateOf(t)} }),
		"year":  onTime(func(t time.Time) value { return integer(t.Year()) }),
		"month": onTime(func(t time.Time) value { return integer(int(t.Month())) }),
		"day":   onTime(func(t time.Time) value { return integer(t.Day()) }),
		"hour":  onTime(func(t time.Time) value { return integer(t.Hour()) }),
		"now": {0, 0, func([]value) (value, error) {
			return value{Value: record.MicrosValue(time.Now().UnixMicro(), true)}, nil
		}},
	}
}

func (e *Expression) call(name string, args []ast.Node) (node, error) {
	all := functions()
	f, ok := all[strings.ToLower(name)]
	if !ok {
		return nil, fmt.Errorf("there is no function %s; use one of: %s", name, strings.Join(slices.Sorted(maps.Keys(all)), ", "))
	} else if len(args) < f.least || len(args) > f.most {
		return nil, fmt.Errorf("%s is given %d arguments, and takes %d", name, len(args), max(f.least, min(f.most, len(args))))
	}
	return e.apply(strict(f.do), args...)
}

func onNumber(fn func(*big.Rat) *big.Rat) function {
	return function{1, 1, func(args []value) (value, error) {
		x, err := args[0].rational()
		if err != nil {
			return value{}, err
		}
		return number(fn(x)), nil
	}}
}

func onTime(fn func(time.Time) value) function {
	return function{1, 1, func(args []value) (value, error) {
		v := args[0]
		if v.isText() {
			v, _ = readAs(value{Value: record.DateValue(0)}, v)
		}
		if !v.isTime() {
			return value{}, fmt.Errorf("%s is not a date or a timestamp", args[0].describe())
		}
		return fn(v.Time()), nil
	}}
}

func floor(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom())) }

// round takes halves away from zero, as FloatString does.
func round(args []value) (value, error) {
	digits := append(args, integer(0))[1]
	if !digits.isInt() || digits.Int() < 0 || digits.Int() > record.MaxPrecision {
		return value{}, fmt.Errorf("%s is not a number of digits from 0 to %d", digits.describe(), record.MaxPrecision)
	}
	x, err := args[0].rational()
	if err != nil {
		return value{}, err
	}
	x, _ = new(big.Rat).SetString(x.FloatString(int(digits.Int())))
	return number(x), nil
}

func extreme(sign int) operation {
	return func(args []value) (value, error) {
		order, ordered, err := compare(args[0], args[1])
		if err == nil && !ordered {
			err = fmt.Errorf("%s and %s have no order", args[0].describe(), args[1].describe())
		}
		if order*sign >= 0 {
			return args[0], err
		}
		return args[1], err
	}
}

func parseNumber(args []value) (value, error) {
	if args[0].isNumber() {
		return args[0], nil
	}
	if !args[0].isText() || !decimalText().Match(args[0].Bytes()) {
		return value{}, fmt.Errorf("%s is not a number", args[0].describe())
	}
	x, _ := new(big.Rat).SetString(args[0].String())
	return number(x), nil
}

// decimalText keeps out the fractions, other bases and vast exponents that big.Rat reads.
var decimalText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[+-]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][+-]?\d{1,3})?$`)
})

func length(args []value) (value, error) {
	switch v := args[0]; v.Kind() {
	case record.String:
		return integer(utf8.RuneCount(v.Bytes())), nil
	case record.Bytes:
		return integer(len(v.Bytes())), nil
	case record.List:
		return integer(len(v.Values())), nil
	case record.Map:
		return integer(len(v.Values()) / 2), nil
	}
	return value{}, fmt.Errorf("%s has no length", args[0].describe())
}

// substring returns the characters from one position, counted from 0, up to another.
func substring(args []value) (value, error) {
	s, from, to := args[0], args[1], args[2]
	if !s.isText() || !from.isInt() || !to.isInt() || from.Int() < 0 || to.Int() < from.Int() {
		return value{}, fmt.Errorf("substring takes a text and two rising positions, not %s, %s and %s", s.describe(), from.describe(), to.describe())
	}
	runes := []rune(s.String())
	end := int64(len(runes))
	return text(string(runes[min(from.Int(), end):min(to.Int(), end)])), nil
}
