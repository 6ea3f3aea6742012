package expression

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/record"
)

type operation = func(args []value) (value, error)

func unaryOperator(symbol string) operation {
	if symbol == "-" || symbol == "+" {
		fromZero := binaryOperator(symbol)
		return func(args []value) (value, error) { return fromZero([]value{integer(0), args[0]}) }
	}
	return func(args []value) (value, error) {
		yes, err := truth(args[0], nil)
		return boolean(!yes), err
	}
}

// binaryOperator returns nil for a symbol that it does not know.
func binaryOperator(symbol string) operation {
	switch symbol {
	case "==", "!=":
		return func(args []value) (value, error) {
			same, err := among(args)
			return boolean(same.Bool() == (symbol == "==")), err
		}
	case "<", "<=", ">", ">=":
		return func(args []value) (value, error) {
			order, ordered, err := compare(args[0], args[1])
			return boolean(ordered && strings.IndexByte(symbol, "<=>"[max(-1, min(1, order))+1]) >= 0), err
		}
	case "contains":
		return textTest(strings.Contains)
	case "startsWith":
		return textTest(strings.HasPrefix)
	case "endsWith":
		return textTest(strings.HasSuffix)
	case "+":
		add := arithmetic((*big.Rat).Add, false)
		return func(args []value) (value, error) {
			if args[0].isText() && args[1].isText() {
				return text(args[0].String() + args[1].String()), nil
			}
			return add(args)
		}
	case "-":
		return arithmetic((*big.Rat).Sub, false)
	case "*":
		return arithmetic((*big.Rat).Mul, false)
	case "/":
		return arithmetic((*big.Rat).Quo, true)
	case "%":
		return arithmetic(func(z, x, y *big.Rat) *big.Rat {
			z.Quo(x, y)
			z.SetInt(new(big.Int).Quo(z.Num(), z.Denom()))
			return z.Sub(x, z.Mul(z, y))
		}, true)
	}
	return nil
}

// strict makes an operation NULL if an operand is.
func strict(fn operation) operation {
	return func(args []value) (value, error) {
		if slices.ContainsFunc(args, value.null) {
			return value{}, nil
		}
		return fn(args)
	}
}

func arithmetic(fn func(z, x, y *big.Rat) *big.Rat, divides bool) operation {
	return strict(func(args []value) (value, error) {
		x, y, err := rationals(args[0], args[1])
		if err != nil {
			return value{}, err
		} else if divides && y.Sign() == 0 {
			return value{}, errors.New("division by zero")
		}
		return number(fn(new(big.Rat), x, y)), nil
	})
}

// onText makes an operation of a function of texts.
func onText(fn func(args []string) (value, error)) operation {
	return strict(func(args []value) (value, error) {
		texts := make([]string, len(args))
		for i, arg := range args {
			if !arg.isText() {
				return value{}, fmt.Errorf("%s is not text; use string()", arg.describe())
			}
			texts[i] = arg.String()
		}
		return fn(texts)
	})
}

func textTest(test func(s, part string) bool) operation {
	fn := onText(func(args []string) (value, error) { return boolean(test(args[0], args[1])), nil })
	return func(args []value) (value, error) {
		yes, err := truth(fn(args))
		return boolean(yes), err
	}
}

// among reports whether the first value equals one of the others. NULL equals NULL.
func among(args []value) (value, error) {
	for _, other := range args[1:] {
		order, ordered, err := compare(args[0], other)
		if err != nil || ordered && order == 0 || args[0].null() && other.null() {
			return boolean(true), err
		}
	}
	return boolean(false), nil
}

// within reports whether a value is in a list, or is a key of a map.
func within(args []value) (value, error) {
	needle, set := args[:1:1], args[1]
	if !set.null() && set.Kind() != record.List && set.Kind() != record.Map {
		return value{}, fmt.Errorf("%s is neither a list nor a map", set.describe())
	}
	for i, v := range set.Values() {
		if set.Kind() == record.List || i%2 == 0 {
			needle = append(needle, value{Value: v})
		}
	}
	return among(needle)
}

// member returns a part of a nested value, or NULL if there is no such part.
func member(args []value) (value, error) {
	whole, key := args[0], args[1]
	parts := whole.Values()
	switch {
	case whole.null() || key.null():
	case whole.Kind() == record.Struct && key.isText():
		fields := whole.typ.Fields
		i := slices.IndexFunc(fields, func(f record.Field) bool { return f.Name == key.String() })
		if i < 0 {
			i = slices.IndexFunc(fields, func(f record.Field) bool { return strings.EqualFold(f.Name, key.String()) })
		}
		if i >= 0 {
			return value{Value: parts[i], typ: &fields[i].Type}, nil
		}
	case whole.Kind() == record.List && key.isInt():
		i := key.Int()
		if i < 0 {
			i += int64(len(parts))
		}
		if i >= 0 && i < int64(len(parts)) {
			return value{Value: parts[i], typ: whole.typ.Elem}, nil
		}
	case whole.Kind() == record.Map:
		for i := 0; i < len(parts); i += 2 {
			if same, err := among([]value{{Value: parts[i]}, key}); same.Bool() {
				return value{Value: parts[i+1], typ: whole.typ.Elem}, err
			}
		}
	default:
		return value{}, fmt.Errorf("%s has no part %s", whole.describe(), key.String())
	}
	return value{}, nil
}
