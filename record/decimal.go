package record

import (
	"bytes"
	"math/big"
	"math/bits"
	"strconv"
	"unsafe"
)

// DecimalValue returns the Decimal unscaled × 10^-scale.
func DecimalValue(unscaled int64, scale int) Value {
	return Value{tag: tag{kind: Decimal, aux: int32(scale)}, n: unscaled}
}

// BigDecimalValue is DecimalValue for any number of digits. It copies unscaled.
func BigDecimalValue(unscaled *big.Int, scale int) Value {
	if unscaled.IsInt64() {
		return DecimalValue(unscaled.Int64(), scale)
	}
	return Value{tag: tag{kind: Decimal, aux: int32(scale)}, p: unsafe.Pointer(new(big.Int).Set(unscaled))}
}

// Scale returns a Decimal's number of digits after the point.
func (v Value) Scale() int {
	if v.kind != Decimal {
		return 0
	}
	return int(v.aux)
}

// Unscaled returns a Decimal's digits as an integer, and whether they fit in one.
func (v Value) Unscaled() (int64, bool) {
	ok := v.kind == Decimal && v.p == nil
	return v.number(ok), ok
}

// BigUnscaled returns a Decimal's digits as a new big integer.
func (v Value) BigUnscaled() *big.Int {
	if v.kind == Decimal && v.p != nil {
		return new(big.Int).Set((*big.Int)(v.p))
	}
	return big.NewInt(v.number(v.kind == Decimal))
}

func pow10(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func (v Value) rat() *big.Rat {
	if v.aux < 0 {
		n := v.BigUnscaled()
		return new(big.Rat).SetInt(n.Mul(n, pow10(-v.Scale())))
	}
	return new(big.Rat).SetFrac(v.BigUnscaled(), pow10(v.Scale()))
}

// digits counts the digits of a Decimal's unscaled integer.
func (v Value) digits() int {
	if v.p != nil {
		n := v.BigUnscaled()
		return len(n.Abs(n).String())
	}
	n := uint64(max(v.n, -v.n)) | 1
	d := bits.Len64(n) * 1233 >> 12 // log10(2) is nearly 1233/4096, so this is right or one short
	if n >= powersOfTen[d] {
		d++
	}
	return d
}

var powersOfTen = [...]uint64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// rescale returns the same number with another scale, if that loses no digit.
func (v Value) rescale(scale int) (Value, bool) {
	shift := scale - v.Scale()
	if v.p == nil && shift >= 0 && v.digits()+shift <= 18 {
		for range shift {
			v.n *= 10
		}
		return DecimalValue(v.n, scale), true
	}
	n, rest := v.BigUnscaled(), new(big.Int)
	if shift >= 0 {
		n.Mul(n, pow10(shift))
	} else {
		n.QuoRem(n, pow10(-shift), rest)
	}
	return BigDecimalValue(n, scale), rest.Sign() == 0
}

// maxDecimalText bounds the digits and the exponent of a decimal's text, so that
// hostile input cannot ask for a huge power of ten. Every float64 fits.
const maxDecimalText = 1100

// parseDecimal reads [sign]digits[.digits][e[sign]digits] at the text's own scale,
// which is negative for a large exponent.
func parseDecimal(text []byte) (Value, bool) {
	if len(text) > maxDecimalText {
		return Value{}, false
	}
	scale := 0
	if i := bytes.IndexAny(text, "eE"); i >= 0 {
		exp, err := strconv.Atoi(string(text[i+1:]))
		if err != nil || exp < -maxDecimalText || exp > maxDecimalText {
			return Value{}, false
		}
		text, scale = text[:i], -exp
	}
	whole, frac, _ := bytes.Cut(text, []byte("."))
	if len(frac) > 0 && (frac[0] == '-' || frac[0] == '+') {
		return Value{}, false
	}
	var buf [32]byte
	digits := append(append(buf[:0], whole...), frac...)
	if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil {
		return DecimalValue(n, scale+len(frac)), true
	}
	n, ok := new(big.Int).SetString(string(digits), 10)
	if !ok {
		return Value{}, false
	}
	return BigDecimalValue(n, scale+len(frac)), true
}

func (v Value) appendDecimal(dst []byte) []byte {
	if v.aux < 0 {
		v, _ = v.rescale(0)
	}
	var buf [24]byte
	digits := strconv.AppendInt(buf[:0], v.n, 10)
	if v.p != nil {
		digits = (*big.Int)(v.p).Append(nil, 10)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := len(digits) - v.Scale()
	if v.aux == 0 {
		return append(dst, digits...)
	}
	if whole > 0 {
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	dst = append(dst, "0."...)
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
