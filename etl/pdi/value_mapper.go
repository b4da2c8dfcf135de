package pdi

import (
	"cmp"
	"slices"

	"dimly/etl/value"
)

// convertValueMapper converts Value mapper to one if(). An empty source value maps NULL, which the default never applies to.
func (s *stream) convertValueMapper() {
	in, targetName := s.resolveField(s.currentStep.readText("field_to_use")), s.currentStep.readText("target_field")
	targetKind, defaultText := s.currentStep.readKind("target_type"), s.currentStep.readText("non_match_default")
	if targetKind == kindUnknown {
		targetKind = kindText
		if targetName == "" && (!s.isHop || in.kind == kindUnknown) {
			targetKind = in.kind
		}
	}
	parseTarget := func(content string) expr {
		if s.isHop {
			content = s.expandVariables(content)
		}
		return s.parseConstant(cmp.Or(targetName, in.name), conversionFormat{kind: targetKind}, content)
	}

	branches, nullResult := s.convertMappings(in, parseTarget)
	fallback := parseTarget(defaultText)
	if s.currentStep.readFlagOr("keep_original_value_on_non_match", targetName == "" && defaultText == "") {
		fallback = in.convertTo(targetKind)
	}
	if nullResult.code != "null" || defaultText != "" {
		branches = append(branches, newIsNull(in.getExpr()), nullResult)
	}
	result := fallback
	if len(branches) > 0 {
		result = newCall(targetKind, "if", append(branches, fallback)...)
	}
	if targetName != "" {
		s.addField(targetName, result)
	} else {
		s.setField(in, result)
	}
}

// convertMappings returns alternating conditions and results, and the result for NULL.
func (s *stream) convertMappings(in *field, parseTarget func(string) expr) (branches []expr, nullResult expr) {
	// PDI compares the field's text with each source value, and Hop compares in the field's type.
	subject, nullResult := in.getExpr(), parseTarget("")
	if !s.isHop {
		subject = conversionFormat{kind: kindText}.convertExpr(subject)
	}
	for _, row := range slices.Backward(s.currentStep.findAll("fields/field")) { // the last row of a source value wins
		source, result := row.readText("source_value"), parseTarget(row.readText("target_value"))
		if !subject.mayHavePadding {
			source = value.Trim(source)
		}
		if source == "" {
			nullResult = result
			continue
		}
		condition := newComparison(subject, "==", s.parseConstant(in.name, conversionFormat{kind: subject.kind}, source))
		branches = append(branches, condition, result)
	}
	return branches, nullResult
}
