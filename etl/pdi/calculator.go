package pdi

import (
	"strings"

	"dimly/etl/fault"
)

func (s *stream) convertCalculator() {
	var temporary []*field
	for _, e := range s.convertRows(s.currentStep.findAll("calculation")) {
		name, targetFormat := e.readText("field_name"), s.readConversionFormat(e, "value_")
		if name == "" {
			e.consumeAll()
			continue
		}
		var result expr
		if code := e.readCode("calc_type"); code == "constant" {
			result = targetFormat.parseLiteral(e.readText("field_a"))
			e.ignoreOptions("field_b field_c")
		} else {
			a := s.readOperand(e, "field_a", kindUnknown)
			operandKind := kindUnknown
			if a.kind == kindText && (code == "add" || code == "add3" || code == "nvl") {
				operandKind = kindText
			}
			b, c := s.readOperand(e, "field_b", operandKind), s.readOperand(e, "field_c", operandKind)
			result = targetFormat.convertExpr(convertCalculation(code, a, b, c, targetFormat.kind))
		}
		f := s.addField(name, result)
		f.format, f.precision = targetFormat, e.readInt("value_precision", -1)
		if e.readFlag("remove") {
			temporary = append(temporary, f)
		}
	}
	s.removeFields(temporary...)
}

// readOperand returns the field that the option tag names, converted to k unless that is kindUnknown.
func (s *stream) readOperand(e *element, tag string, k kind) expr {
	if name := e.readText(tag); name != "" {
		return s.resolveField(name).convertTo(k)
	}
	return newErrorExpr("its %s is not set", strings.ReplaceAll(tag, "_", " "))
}

// convertCalculation converts one Calculator operation. result is the declared type of its output.
func convertCalculation(code string, a, b, c expr, result kind) expr {
	if (code == "add" || code == "add3") && (a.kind == kindText || a.kind == kindUnknown && (b.kind == kindText || result == kindText)) {
		parts := []expr{a, conversionFormat{kind: kindText}.convertExpr(b)}
		if code == "add3" {
			parts = append(parts, conversionFormat{kind: kindText}.convertExpr(c))
		}
		return newConcat(parts...)
	}
	switch code {
	case "copy_field":
		return a
	case "nvl":
		return a.coalesce(conversionFormat{kind: a.kind}.convertExpr(b))
	case "upper_case", "lower_case":
		return newCall(kindText, strings.TrimSuffix(code, "_case"), a)
	case "init_cap":
		return newCall(kindText, "initCap", a)
	case "string_len":
		return newCall(kindInteger, "len", a).coalesce(newIntLiteral(0))
	case "get_only_digits":
		return removeCharacters(a.withKind(kindText), "digits_only")
	case "remove_digits":
		return removeCharacters(a.withKind(kindText), code)
	case "remove_cr", "remove_lf", "remove_crlf", "remove_tab":
		return removeCharacters(a.withKind(kindText), strings.TrimPrefix(code, "remove_"))
	}
	if e, ok := convertDateCalculation(code, a, b); ok {
		return e
	}
	return convertNumberCalculation(code, a, b, c)
}

// convertNumberCalculation works in the type of A: with an Integer there, B and C are rounded and a division drops its fraction.
func convertNumberCalculation(code string, a, b, c expr) expr {
	formatOfA, hundred := conversionFormat{kind: a.kind}, newIntLiteral(100)
	places := b
	b, c = formatOfA.convertExpr(b), formatOfA.convertExpr(c)
	quotient := func(x, y expr) expr {
		switch {
		case a.kind == kindInteger:
			return newCall(kindInteger, "int", newArithmetic(x, "/", y))
		case a.kind == kindUnknown && a.err == nil:
			return newErrorExpr("PDI drops the fraction if %s is an Integer, and the pipeline does not give its type", fault.Quote(a.code))
		}
		return newArithmetic(x, "/", y)
	}
	var e expr
	switch code {
	case "add", "subtract", "multiply", "remainder":
		e = newArithmetic(a, map[string]string{"add": "+", "subtract": "-", "multiply": "*", "remainder": "%"}[code], b)
	case "add3":
		e = newArithmetic(newArithmetic(a, "+", b), "+", c)
	case "square":
		e = newArithmetic(a, "*", a)
	case "square_root":
		e = formatOfA.convertExpr(formatExpr(kindNumber, precedenceProduct, "%s ^ 0.5", a.parenthesize(precedenceAtom)))
	case "combination_1":
		e = newArithmetic(a, "+", newArithmetic(b, "*", c))
	case "divide":
		e = quotient(a, b)
	case "percent_1":
		e = quotient(newArithmetic(hundred, "*", a), b)
	case "percent_2":
		e = newArithmetic(a, "-", quotient(newArithmetic(a, "*", b), hundred))
	case "percent_3":
		e = newArithmetic(a, "+", quotient(newArithmetic(a, "*", b), hundred))
	case "abs":
		e = newCall(a.kind, code, a)
	case "ceil", "floor":
		return newCall(kindInteger, code, a)
	case "round_1":
		return roundHalfUp(a, newIntLiteral(0))
	case "round_2":
		e = roundHalfUp(a, places)
	case "round_std_1":
		return newCall(kindInteger, "round", a)
	case "round_std_2":
		e = newCall(kindNumber, "round", a, places)
	default:
		return newUnsupportedExpr("the calculation", strings.ToUpper(code))
	}
	return e.withKind(max(a.kind, e.kind))
}

func convertDateCalculation(code string, a, b expr) (result expr, isDateCalculation bool) {
	part := map[string]string{"year_of_date": "year", "quarter_of_date": "quarter", "month_of_date": "month", "day_of_month": "day", "hour_of_day": "hour"}[code]
	if part != "" {
		return newCall(kindInteger, part, a), true
	}
	resultKind := kindTimestamp
	if a.kind == kindDate {
		resultKind = kindDate
	}
	switch code {
	case "day_of_week": // Java's week starts on Sunday
		return formatExpr(kindInteger, precedenceSum, "weekday(%s) %% 7 + 1", a), true
	case "day_of_year":
		return formatExpr(kindInteger, precedenceSum, "daysBetween(makeDate(year(%[1]s), 1, 1), %[1]s) + 1", a), true
	case "minute_of_hour":
		return formatExpr(kindInteger, precedenceAtom, `number(formatDate(%s, "mm"))`, a), true
	case "second_of_minute":
		return formatExpr(kindInteger, precedenceAtom, `number(formatDate(%s, "ss"))`, a), true
	case "remove_time_from_date":
		return newCall(kindDate, "date", a), true
	case "add_days":
		return newCall(resultKind, "addDays", a, conversionFormat{kind: kindInteger}.convertExpr(b)), true
	case "add_months":
		return newCall(resultKind, "addMonths", a, conversionFormat{kind: kindInteger}.convertExpr(b)), true
	case "date_diff":
		if a.kind == kindDate && b.kind == kindDate {
			return newCall(kindInteger, "daysBetween", b, a), true
		}
		// PDI counts whole periods of 24 hours, which is one day less if the later date has an earlier time of day.
		return formatExpr(kindInteger, precedenceAtom, `int(daysBetween(%[2]s, %[1]s) + (number(formatDate(%[1]s, "0.hhmmss")) - number(formatDate(%[2]s, "0.hhmmss"))))`, a, b), true
	}
	return result, false
}
