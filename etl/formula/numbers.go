package formula

import (
	"errors"

	"github.com/cockroachdb/apd/v3"

	"dimly/etl/value"
)

func listNumberFunctions() []Function {
	const group = "Numbers"
	return []Function{
		{group, "number(value, [decimal])", `The value as a number; number(x, ",") reads a decimal comma`, buildConversion(kindNumber)},
		{group, "float(value)", "The same as number", buildConversion(kindNumber)},
		{group, "int(number)", "The integer part", buildRounding(apd.RoundDown)},
		{group, "round(number, [places])", "Rounded, with halves away from zero", buildRounding(apd.RoundHalfUp)},
		{group, "floor(number)", "Rounded down", buildRounding(apd.RoundFloor)},
		{group, "ceil(number)", "Rounded up", buildRounding(apd.RoundCeiling)},
		{group, "abs(number)", "Without its sign", buildStrictFunction(kindNumber, func(a []runtimeValue) (runtimeValue, error) {
			a[0].number.Negative = false
			return a[0], nil
		}, kindNumber)},
	}
}

// buildConversion builds number() and date(), whose second argument is the format of the text.
func buildConversion(k kind) callBuilder {
	return func(c *compiler, args []node, _ sourceSpan) node {
		if len(args) == 1 {
			return c.coerce(args[0], k)
		}
		format := value.Format{DateFormat: c.requireLiteral(args[1], "the format")}
		if k == kindNumber {
			format = value.Format{DecimalMark: format.DateFormat}
		}
		parser, err := value.NewParser(k.valueType(), format)
		if err != nil {
			return c.recordError(c.newErrorAt(args[1].span, "%w", err))
		}
		return c.newParseNode(c.coerce(args[0], kindText), k, func(v runtimeValue) (runtimeValue, error) {
			parsed, err := parser.Parse(value.NormalizeCell(v.text))
			return convertValue(parsed, k), err
		})
	}
}

func buildRounding(mode apd.Rounder) callBuilder {
	return buildStrictFunction(kindNumber, func(a []runtimeValue) (runtimeValue, error) {
		places := 0
		if len(a) > 1 {
			var err error
			if places, err = a[1].toInt(); err != nil {
				return runtimeValue{}, err
			}
			if places < -workingDigitCount {
				return runtimeValue{}, errors.New("too many decimal places")
			}
		}
		n := &a[0].number
		if int(n.Exponent) >= -places {
			return a[0], nil
		}
		// apd's Quantize returns zero for a number far below the last decimal place, in every rounding mode.
		var unit, rest, half apd.BigInt
		result := runtimeValue{isValid: true, number: apd.Decimal{Negative: n.Negative, Exponent: int32(-places)}}
		unit.Exp(apd.NewBigInt(10), apd.NewBigInt(int64(-places)-int64(n.Exponent)), nil)
		result.number.Coeff.QuoRem(&n.Coeff, &unit, &rest)
		if rest.Sign() != 0 && mode.ShouldAddOne(&result.number.Coeff, n.Negative, half.Lsh(&rest, 1).Cmp(&unit)) {
			result.number.Coeff.Add(&result.number.Coeff, apd.NewBigInt(1))
		}
		return result, nil
	}, kindNumber)
}
