package pdi

import (
	"cmp"
	"slices"
)

func (p *formulaParser) convertFunction(name string, args []expr) expr {
	n := len(args)
	switch {
	case name == "IF" && n == 3:
		return p.convertIf(args[0], args[1], args[2])
	case (name == "AND" || name == "OR") && n > 0:
		return p.convertLogic(name, args)
	case name == "NOT" && n == 1:
		return newNot(p.toCondition(args[0]))
	case (name == "ISBLANK" || name == "ISNA" && !p.treatsNullAsBlank) && n == 1:
		return newIsNull(args[0])
	case (name == "TRUE" || name == "FALSE") && n == 0:
		return newBoolLiteral(name == "TRUE")
	case name == "NA" && n == 0:
		return newNull(kindUnknown)
	case name == "NOW" && n == 0:
		return newLoadDate()
	case name == "TODAY" && n == 0:
		return newCall(kindDate, "date", newLoadDate())
	case name == "CONCATENATE" && n > 0:
		return p.convertConcatenation(args)
	}
	f, known := functionMappings[name]
	if !known || n < f.minArgCount || n > len(f.paramKinds) {
		return newUnsupportedExpr("the function", name)
	}
	for i, arg := range args {
		switch f.paramKinds[i] {
		case 't':
			args[i] = p.toText(arg)
		case 'n':
			args[i] = p.toNumber(arg)
		}
	}
	if n == 1 && (name == "LEFT" || name == "RIGHT") {
		args = append(args, newIntLiteral(1))
	}
	result := newCall(f.resultKind, f.name, args...)
	// A substring can have leading or trailing spaces, and only TRIM guarantees none.
	result.mayHavePadding = name != "TRIM" && (result.mayHavePadding || name == "LEFT" || name == "RIGHT" || name == "MID")
	return result
}

// toCondition returns e as an operand of IF, AND, OR or NOT. An empty spreadsheet cell is false.
func (p *formulaParser) toCondition(e expr) expr {
	if p.treatsNullAsBlank {
		return e.coalesce(newBoolLiteral(false))
	}
	return e
}

// convertLogic converts AND or OR. PDI evaluates from the left until an operand decides, and gives
// NULL if it reaches a NULL. Hop evaluates every operand.
func (p *formulaParser) convertLogic(name string, args []expr) expr {
	result := p.toCondition(args[len(args)-1])
	for _, arg := range slices.Backward(args[:len(args)-1]) {
		arg = p.toCondition(arg)
		switch {
		case arg.isNeverNull && name == "AND":
			result = newAnd(arg, result)
		case arg.isNeverNull:
			result = newOr(arg, result)
		case name == "AND":
			result = p.convertIf(arg, result, newBoolLiteral(false))
		default:
			result = p.convertIf(arg, newBoolLiteral(true), result)
		}
	}
	for _, arg := range args[1:] {
		if p.isHop && !p.toCondition(arg).isNeverNull {
			result = newCall(kindBoolean, "if", newIsNull(arg), newNull(kindBoolean), result)
		}
	}
	return result
}

// convertIf takes neither branch if the condition is NULL.
func (p *formulaParser) convertIf(condition, whenTrue, whenFalse expr) expr {
	k := cmp.Or(whenTrue.kind, whenFalse.kind)
	switch {
	case whenTrue.kind.isNumeric() && whenFalse.kind.isNumeric(), whenTrue.kind.isDate() && whenFalse.kind.isDate():
		k = max(whenTrue.kind, whenFalse.kind)
	case whenTrue.kind != whenFalse.kind && whenTrue.kind != kindUnknown && whenFalse.kind != kindUnknown:
		k = kindText
	}
	if condition.isNeverNull || p.treatsNullAsBlank {
		return newCall(k, "if", condition, whenTrue, whenFalse)
	}
	return newCall(k, "if", condition, whenTrue, newNot(condition), whenFalse)
}

// functionMapping is a function of the job's language that takes the same arguments as a formula's.
type functionMapping struct {
	name        string
	resultKind  kind
	paramKinds  string // a letter for each: t for text, n for a number, d for a date
	minArgCount int
}

var functionMappings = map[string]functionMapping{
	"UPPER": {"upper", kindText, "t", 1}, "LOWER": {"lower", kindText, "t", 1}, "TRIM": {"trim", kindText, "t", 1},
	"LEN": {"len", kindInteger, "t", 1}, "LEFT": {"left", kindText, "tn", 1}, "RIGHT": {"right", kindText, "tn", 1},
	"MID": {"substr", kindText, "tnn", 3}, "SUBSTITUTE": {"replace", kindText, "ttt", 3}, "VALUE": {"number", kindNumber, "t", 1},
	"ABS": {"abs", kindNumber, "n", 1}, "INT": {"floor", kindInteger, "n", 1}, "ROUND": {"round", kindNumber, "nn", 1},
	"YEAR": {"year", kindInteger, "d", 1}, "MONTH": {"month", kindInteger, "d", 1}, "DAY": {"day", kindInteger, "d", 1},
	"HOUR": {"hour", kindInteger, "d", 1}, "DATE": {"makeDate", kindDate, "nnn", 3},
}
