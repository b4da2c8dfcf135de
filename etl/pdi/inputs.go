package pdi

import (
	"cmp"
	"encoding/csv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/value"
)

func getExportFileName(s *step) string { return toIdentifier(s.name) + ".csv" }

func (s *stream) requestExport(description, detail string) {
	s.hasUnlistedFields = len(s.fields) == 0
	s.exports = append(s.exports, Export{StepName: s.currentStep.name, FileName: s.source.Path, Description: description, Detail: s.maskSecrets(detail)})
}

// convertOtherInput reads the field types that a step such as Excel input declares. It may have more fields.
func (s *stream) convertOtherInput() {
	s.requestExport("the rows of this "+s.currentStep.readText("type")+" step", "")
	for _, e := range s.currentStep.findAll("fields/field") {
		if name := e.readText("name"); name != "" {
			s.declareField(name, name, parseKind(e.readCode("type")))
		}
	}
	s.currentStep.consumeAll() // the export is of the step's result
}

func (s *stream) convertDataGrid() {
	const maxShownRows = 20
	columns := s.listDeclaredNames()
	rows := [][]string{columns}
	lines := s.currentStep.findAll("data/line")
	for _, line := range lines[:min(len(lines), maxShownRows)] {
		row := make([]string, len(columns))
		items := line.findAll("item")
		for i, item := range items[:min(len(items), len(row))] {
			row[i] = item.Content
			if secretNamePattern.MatchString(columns[i]) {
				row[i] = secretPlaceholder
			}
		}
		rows = append(rows, row)
	}
	if len(lines) > maxShownRows {
		rows = append(rows, []string{"… and " + fault.FormatCount(len(lines)-maxShownRows, "more row")})
	}
	s.declareFields(columns)
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(rows) // writing to a Builder never fails
	s.requestExport("the grid's rows", strings.TrimSuffix(text.String(), "\n"))
}

func (s *stream) listDeclaredNames() []string {
	var names []string
	for _, e := range s.currentStep.findAll("fields/field") {
		names = append(names, e.readText("name"))
	}
	return names
}

// declareFields declares the input's fields. The first number format and the first date format become the source's; a field
// with another format gets a formula.
func (s *stream) declareFields(columns []string) {
	declared := s.currentStep.findAll("fields/field")
	for i, e := range declared {
		s.declareField(e.readText("name"), columns[i], kindText).precision = e.readInt("precision", -1)
	}
	for i, e := range s.convertRows(declared) {
		f, targetFormat := s.fields[i], s.readFieldFormat(e)
		f.format, s.outputFields = targetFormat, append(s.outputFields, f)
		s.addCurrencyMaskNote(f, targetFormat)
		e.readEnum("trim_type", trimValues) // only validated, since a cell is always trimmed
		cell := convertNullIf(f.getExpr(), value.Trim(e.readText("nullif", "null_string")))
		if ifNull := e.readText("ifnull", "if_null_value"); ifNull != "" {
			cell = cell.coalesce(newTextLiteral(ifNull))
		}
		switch sourceFormat, err := targetFormat.getSourceFormat(); {
		case e.readFlag("repeat"):
			s.setField(f, newErrorExpr("a job does not repeat a value from the row above"))
		case err == nil && cell == f.getExpr() && targetFormat.kind != kindBoolean && s.trySetSourceFormat(sourceFormat):
			f.kind = targetFormat.getParsedKind()
		default:
			s.setField(f, targetFormat.convertExpr(cell))
		}
	}
}

// convertNullIf returns cell, or NULL where it equals marker in any letter case.
func convertNullIf(cell expr, marker string) expr {
	switch {
	case marker == "":
		return cell
	case toUpper(marker) == strings.ToLower(marker):
		return newCall(kindText, "nullIf", cell, newTextLiteral(marker))
	}
	return newCall(kindText, "if", newInfix(kindBoolean, precedenceComparison, newCall(kindText, "upper", cell), "==", newTextLiteral(toUpper(marker))), newNull(kindText), cell)
}

// trySetSourceFormat sets the source's unset formats, and reports whether they equal sourceFormat.
func (s *stream) trySetSourceFormat(sourceFormat value.Format) bool {
	s.source.DecimalMark, s.source.DateFormat = cmp.Or(s.source.DecimalMark, sourceFormat.DecimalMark), cmp.Or(s.source.DateFormat, sourceFormat.DateFormat)
	return (sourceFormat.DecimalMark == "" || sourceFormat.DecimalMark == s.source.DecimalMark) && (sourceFormat.DateFormat == "" || sourceFormat.DateFormat == s.source.DateFormat)
}
