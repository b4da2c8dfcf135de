package pdi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"dimly/etl/fault"
	"dimly/etl/job"
)

func (s *stream) convertReplaceInString() {
	for _, e := range s.convertRows(s.currentStep.findAll("fields/field")) {
		f := s.resolveField(e.readText("in_stream_name"))
		rule, err := s.convertReplacement(e)
		if out := s.expandVariables(e.readText("out_stream_name")); out != "" {
			f = s.addField(out, f.getExpr())
		}
		switch {
		case err != nil:
			s.setField(f, expr{err: err})
			continue
		case f.inlineExpr.mayHavePadding: // a column would trim the spaces that the rule may match
			s.setField(f, newReplaceCall(rule, f.inlineExpr))
			continue
		case needsJavaMode(rule):
			s.setField(f, newReplaceCall(rule, f.getExpr()))
			continue
		case s.isColumnShared(f):
			original := f.getColumnExpr()
			f.column = ""
			s.setField(f, original)
		}
		rule.Columns, f.kind, f.inlineExpr = []string{f.column}, kindText, expr{}
		s.outputFields = append(s.outputFields, f)
		s.addStep(job.Step{Kind: job.ReplaceStep, Replace: rule})
	}
}

// convertStringOperations computes every grid row from the step's input values.
func (s *stream) convertStringOperations() {
	rows := s.currentStep.findAll("fields/field")
	var inputs []*field
	for _, e := range rows {
		in := *s.resolveField(e.readText("in_stream_name"))
		in.name = "\x00" // a placeholder name; while this copy is in s.fields, its column is not overwritten
		inputs = append(inputs, &in)
	}
	for i, e := range s.convertRows(rows) {
		count := len(s.fields)
		s.fields = append(s.fields, inputs[i+1:]...)
		result := s.convertStringOperation(e, inputs[i])
		if out := s.expandVariables(e.readText("out_stream_name")); out != "" {
			s.addField(out, result)
		} else {
			s.setField(s.resolveField(e.readText("in_stream_name")), result)
		}
		s.fields = slices.Delete(s.fields, count, count+len(inputs[i+1:]))
	}
}

// The values of the options of String operations. Since 2019 PDI saves the label that its dialog shows, in place of the code.
var (
	directionValues        = enumValues{"left|gauche|sinistro|izquierda|左", "right|droite|destro|derecha|右"}
	trimValues             = append(enumValues{"both|les deux|entrambi|ambos|両方"}, directionValues...)
	caseValues             = enumValues{"lower|minuscule|minuscolo|más bajo|小文字", "upper|majuscule|maiuscolo|superior|大文字"}
	digitValues            = enumValues{"digits_only|only|uniquement|solo", "remove_digits|remove|enlever|rimuovi|quitar"}
	specialCharacterValues = enumValues{
		"cr|carriage return (cr)|retour chariot (cr)|retorno de carro (cr)",
		"lf|line feed (lf)|fin de ligne (lf)|avance de línea (lf)",
		"crlf|cr+lf|carriage return & line feed|retour chariot et fin de ligne|retorno de carro y avance de línea",
		"tab|horizontal tab|tabulation|tab orizzontale|pestaña horizontal",
		"espace|space|spazio|espacio",
	}
)

func (s *stream) convertStringOperation(e *element, in *field) expr {
	v := s.convertTrim(e, in)
	if change := e.readEnum("lower_upper", caseValues); change != "" {
		v = newCall(kindText, change, v)
	}
	v = convertPadding(v, e.readEnum("padding_type", directionValues), s.expandVariables(e.readText("pad_char")), s.expandVariables(e.readText("pad_len")))
	if e.readFlag("init_cap") {
		v = newCall(kindText, "initCap", v)
	}
	if mask := e.readCode("mask_xml"); mask != "" {
		return newUnsupportedExpr("the escape", mask)
	}
	return removeCharacters(removeCharacters(v, e.readEnum("digits", digitValues)), e.readEnum("remove_special_characters", specialCharacterValues))
}

// convertTrim applies a grid row's trim options to a text field.
func (s *stream) convertTrim(e *element, in *field) expr {
	v, side, characters := in.getExpr().withKind(kindText), e.readEnum("trim_type", trimValues), s.expandVariables(e.readText("trim_custom_characters"))
	isCustom := e.readEnum("trim_characters", enumValues{"custom", "whitespace"}) == "custom"
	class := `\s\pZ`
	switch {
	case side == "" || !isCustom && !v.mayHavePadding:
		return v
	case !isCustom && side == "both": // a column is always trimmed
		return in.getColumnExpr().withKind(kindText)
	case isCustom && (characters == "" || findUnsetVariable(characters) != "" || strings.Contains(characters, `\`)):
		return newUnsupportedExpr("trimming the characters", characters)
	case isCustom:
		class = ""
		for _, r := range characters {
			class += fmt.Sprintf(`\x{%X}`, r)
		}
	}
	pattern := map[string]string{"left": "^[%[1]s]+", "right": "[%[1]s]+$", "both": "^[%[1]s]+|[%[1]s]+$"}[side]
	return newCall(kindText, "regexReplace", v, newTextLiteral(fmt.Sprintf(pattern, class)), newTextLiteral(""))
}

func convertPadding(v expr, side, fill, length string) expr {
	width, err := strconv.Atoi(cmp.Or(strings.TrimSpace(length), "0"))
	switch {
	case side == "" || fill == "" || err == nil && width <= 0:
		return v
	case err != nil || utf8.RuneCountInString(fill) > 1 || findUnsetVariable(fill) != "":
		return newErrorExpr("it pads with %s to the length %s", fault.Quote(fill), fault.Quote(length))
	case side == "left":
		return newCall(kindText, "padLeft", v, newIntLiteral(width), newTextLiteral(fill))
	}
	return formatExpr(kindText, precedenceAtom, `concat(%[1]s, padLeft("", %[2]s - len(%[1]s), %[3]s))`, v, newIntLiteral(width), newTextLiteral(fill))
}

// removeCharacters removes the characters that a code of String operations or Calculator names.
func removeCharacters(v expr, code string) expr {
	// The reader normalizes line breaks to \n, so there is no \r to remove.
	pattern := map[string]string{
		"digits_only": `\P{Nd}`, "remove_digits": `\p{Nd}`, "lf": `\x0A`, "crlf": `\x0A`, "tab": `\x09`, "espace": " ",
	}[code]
	if pattern == "" {
		return v
	}
	removed := newCall(kindText, "regexReplace", v, newTextLiteral(pattern), newTextLiteral(""))
	removed.mayHavePadding = v.mayHavePadding || code == "remove_digits"
	return removed
}
