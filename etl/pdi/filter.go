package pdi

import (
	"cmp"
	"regexp"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
)

func (s *stream) convertFilterRows() {
	keep, next := s.convertCondition(s.currentStep.findFirst("compare/condition")), s.nextStep
	switch trueTarget, falseTarget := s.findStep(s.currentStep.readText("send_true_to")), s.findStep(s.currentStep.readText("send_false_to")); {
	case trueTarget == next && falseTarget == next:
		return
	case falseTarget == next:
		keep = newNotTrue(keep)
	case trueTarget != next && (trueTarget != nil || falseTarget != nil):
		keep = newErrorExpr("it sends no rows to the next step")
	}
	keep = validateExpr(keep)
	if keep.err != nil {
		s.addUnresolved("the filter is not made: %v", keep.err)
		s.currentStep.ignoreOptions("compare")
	} else if keep.code != "true" {
		s.addStep(job.Step{Kind: job.FilterStep, FilterCondition: keep.code})
	}
}

// convertCondition combines a group's members from left to right: AND and OR have equal precedence.
func (s *stream) convertCondition(e *element) expr {
	var result expr
	members := e.findAll("conditions/condition")
	if len(members) == 0 {
		result = s.convertPredicate(e)
	}
	// Whether these are used depends on the function, and the dialog saves them regardless.
	e.ignoreOptions("leftvalue function rightvalue value/name value/type value/text value/length value/precision value/isnull value/mask")
	for i, member := range members {
		switch next, operator := s.convertCondition(member), strings.ReplaceAll(member.readCode("operator"), "_", " "); {
		case i == 0:
			result = next
		case operator == "and":
			result = newAnd(result, next)
		case operator == "and not":
			result = newAnd(result, newNotTrue(next))
		case operator == "or":
			result = newOr(result, next)
		case operator == "or not":
			result = newOr(result, newNotTrue(next))
		case operator == "xor":
			result = newInfix(kindBoolean, precedenceComparison, result.coalesce(newBoolLiteral(false)), "!=", next.coalesce(newBoolLiteral(false)))
		default:
			result = newUnsupportedExpr("the operator", operator)
		}
	}
	if e.readFlag("negated") {
		return newNotTrue(result)
	}
	return result
}

func (s *stream) convertPredicate(e *element) expr {
	function := strings.ReplaceAll(e.readCode("function"), "_", " ")
	if function == "true" {
		return newBoolLiteral(true)
	}
	if e.readText("leftvalue") == "" {
		return newErrorExpr("a condition names no field")
	}
	left := s.resolveField(e.readText("leftvalue"))
	if secretNamePattern.MatchString(left.name) && e.readText("value/text") != "" && !left.kind.isNumeric() && !strings.HasSuffix(function, "null") {
		return newErrorExpr("what it compares %s with may be a password, and is not copied", fault.Quote(left.name))
	}
	switch function {
	case "is null":
		return newIsNull(left.getExpr())
	case "is not null":
		return newNotTrue(newIsNull(left.getExpr()))
	case "=", "<>", "<", "<=", ">", ">=":
		if left.isDescending && function != "=" && function != "<>" {
			return newErrorExpr("PDI inverts %s on %s, because an earlier step sorts by it in descending order", function, fault.Quote(left.name))
		}
		a, b := s.readOperands(left, e)
		if s.isHop && (function == "<" || function == "<=") { // Hop's own exception: NULL fails both
			return newComparison(a, function, b)
		}
		return newNullSafeComparison(a, function, b)
	}
	subject, part := conversionFormat{kind: kindText}.convertExpr(left.getExpr()), e.readText("value/text")
	if name := e.readText("rightvalue"); name != "" {
		return convertTextPredicate(subject, function, conversionFormat{kind: kindText}.convertExpr(s.resolveField(name).getExpr()))
	}
	switch function {
	case "in list":
		return convertInList(subject, part)
	case "like":
		return newFullMatch(subject, strings.NewReplacer("%", ".*", "?", ".").Replace(part))
	case "regexp":
		return newFullMatch(subject, part)
	}
	return convertTextPredicate(subject, function, newTextLiteral(part))
}

// readOperands returns the two sides of a comparison, the right one converted to the left one's type.
func (s *stream) readOperands(left *field, e *element) (a, b expr) {
	var rightFormat conversionFormat
	if name := e.readText("rightvalue"); name != "" {
		right := s.resolveField(name)
		b, rightFormat = right.getExpr(), right.format
	} else {
		b = readConditionValue(e.findFirst("value"), left.kind)
	}
	a = left.getExpr().withKind(cmp.Or(left.kind, b.kind))
	if !a.kind.isNumeric() || !b.kind.isNumeric() {
		b = rightFormat.withKind(a.kind).convertExpr(b)
	}
	if left.ignoresCase && a.kind == kindText && b.code != "null" {
		return newCall(kindText, "lower", a), newCall(kindText, "lower", b)
	}
	return a, b
}

func readConditionValue(e *element, left kind) expr {
	rawText, declaredKind := e.readText("text"), e.readKind("type")
	if e.readFlag("isnull") {
		rawText = ""
	}
	if declaredKind == kindText || declaredKind == kindUnknown {
		declaredKind = cmp.Or(left, kindText)
	}
	// PDI saves a date in its standard form whatever the mask, and Hop in the mask's.
	constant := conversionFormat{kind: declaredKind}.parseLiteral(rawText)
	if constant.err != nil {
		constant = conversionFormat{kind: declaredKind, mask: e.readText("mask"), decimalSymbol: ","}.parseLiteral(rawText)
	}
	return constant
}

// newNullSafeComparison compares as PDI does: NULL equals NULL and is less than any other value.
func newNullSafeComparison(a expr, function string, b expr) expr {
	switch {
	case function == "<>":
		return newNotTrue(newNullSafeComparison(a, "=", b))
	case b.code == "null" && function == "=":
		return newIsNull(a)
	case function == "=" && !b.isNeverNull:
		return newOr(newComparison(a, "==", b), newAnd(newIsNull(a), newIsNull(b)))
	case function == "=":
		return newComparison(a, "==", b)
	case function == ">" && !b.isNeverNull:
		return newOr(newComparison(a, ">", b), newAnd(newNotTrue(newIsNull(a)), newIsNull(b)))
	case function == ">=" && !b.isNeverNull:
		return newOr(newComparison(a, ">=", b), newIsNull(b))
	case function == "<" && !a.isNeverNull && b.isNeverNull, function == "<=" && !a.isNeverNull:
		return newOr(newComparison(a, function, b), newIsNull(a))
	case function == "<" && !a.isNeverNull:
		return newOr(newComparison(a, "<", b), newAnd(newIsNull(a), newNotTrue(newIsNull(b))))
	}
	return newComparison(a, function, b)
}

func convertTextPredicate(subject expr, function string, part expr) expr {
	name := map[string]string{"contains": "contains", "starts with": "startsWith", "ends with": "endsWith"}[function]
	if name == "" {
		return newUnsupportedExpr("this use of the test", strings.ToUpper(function))
	}
	return newCall(kindBoolean, name, subject, part)
}

func convertInList(subject expr, list string) expr {
	items := regexp.MustCompile(`(?s)(?:\\;|[^;])+`).FindAllString(list, -1)
	for i, item := range items {
		items[i] = strings.ReplaceAll(item, `\`, "")
	}
	return newInList(subject, items)
}

func newInList(subject expr, texts []string) expr {
	var items []expr
	for _, item := range texts {
		items = append(items, newTextLiteral(item))
	}
	if len(items) == 0 {
		return newBoolLiteral(false)
	}
	return newInfix(kindBoolean, precedenceComparison, subject, "in", formatExpr(kindText, precedenceAtom, "[%s"+strings.Repeat(", %s", len(items)-1)+"]", items...))
}

func newFullMatch(subject expr, pattern string) expr {
	re, err := javaRegex{}.compile(pattern)
	if err != nil {
		return expr{err: err}
	}
	return newCall(kindBoolean, "matches", subject, newTextLiteral("^(?:"+re.String()+")$"))
}
