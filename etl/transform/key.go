package transform

import (
	"slices"
	"strings"

	"dimly/etl/formula"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
)

// canonicalizer formats a cell as its typed value, so that 7, 07 and 7.0 match in a number column. It needs no inference: an
// ambiguous cell is unchanged, and so matches only itself.
type canonicalizer func(cell string) string

func newCanonicalizer(formatTable *source.Table, t value.Type) canonicalizer {
	reader, err := newStandaloneReader(formatTable, t)
	if err != nil || t == "" || t == value.Text {
		return func(cell string) string { return cell }
	}
	return newReaderCanonicalizer(reader, t)
}

func newReaderCanonicalizer(reader formula.Reader, t value.Type) canonicalizer {
	return func(cell string) string {
		if t.IsNumber() && isPlainInteger(cell) {
			return cell
		}
		if v, err := reader.Parse(cell); err == nil {
			return v.String()
		}
		return cell
	}
}

func isPlainInteger(cell string) bool {
	for i := range len(cell) {
		if cell[i]-'0' > 9 {
			return false
		}
	}
	return len(cell) < 2 || cell[0] != '0'
}

type keyPart struct {
	columnIndex  int // -1 if the file lacks it, which the load reports
	canonicalize canonicalizer
}

// buildKeyParts returns columns as the last bound operation compares them.
func (f *File) buildKeyParts(columns []int) []keyPart {
	types, parts := f.getMappedTypes(), make([]keyPart, len(columns))
	for i, columnIndex := range columns {
		parts[i] = keyPart{columnIndex, newCanonicalizer(f.findFormatTable([]int{columnIndex}), types[columnIndex])}
	}
	return parts
}

// extractKeyParts fills values with the canonical form of the parts of cells.
func extractKeyParts(values []string, parts []keyPart, cells []string) []string {
	for i, part := range parts {
		if part.columnIndex >= 0 {
			values[i] = part.canonicalize(cells[part.columnIndex])
		}
	}
	return values
}

// buildFinalKeyParts returns the job's columns as they are compared after every operation.
func (f *File) buildFinalKeyParts(columns []job.Column) []keyPart {
	parts := make([]keyPart, len(columns))
	for i, c := range columns {
		columnIndex, _ := source.FindColumn(f.columnNames, c.ListSourceNames()...)
		formatTable := f.table
		if columnIndex < 0 || f.IsDerived(columnIndex) {
			formatTable = nil
		}
		parts[i] = keyPart{columnIndex, newCanonicalizer(formatTable, c.Type)}
	}
	return parts
}

// coversKey reports whether columns includes all the key's columns.
func (f *File) coversKey(columns []int) bool {
	return !slices.ContainsFunc(f.buildFinalKeyParts(f.pipeline.job.Keys), func(part keyPart) bool { return !slices.Contains(columns, part.columnIndex) })
}

// NewExtractor returns a function that extracts columns, in canonical form, from the cells that Run returns. It reuses its result.
func (f *File) NewExtractor(columns []job.Column) func(cells []string) []string {
	parts, values := f.buildFinalKeyParts(columns), make([]string, len(columns))
	return func(cells []string) []string { return extractKeyParts(values, parts, cells) }
}

// computeKey returns the row's final natural key, given that doneOpCount operations have run.
func (r *Runner) computeKey(doneOpCount int) string {
	f, cells, requiredOpCount := r.file, r.cells, 0
	for _, part := range f.keyParts {
		if part.columnIndex >= 0 {
			requiredOpCount = max(requiredOpCount, f.columns[part.columnIndex].lastWriterOperationNumber)
		}
	}
	if requiredOpCount > doneOpCount {
		r.forkRow().computeCells(doneOpCount, requiredOpCount)
		cells = r.lookaheadRunner.cells
	}
	return joinKey(extractKeyParts(r.keyValues, f.keyParts, cells))
}

func joinKey(parts []string) string { return strings.Join(parts, "\x00") }

// encodeDecisionKey is joinKey for a key that a job file names.
func encodeDecisionKey(j *job.Job, key job.Key) string {
	parts := make([]string, len(key))
	for i, part := range key {
		parts[i] = value.NormalizeCell(part)
		if i < len(j.Keys) {
			parts[i] = newCanonicalizer(nil, j.Keys[i].Type)(parts[i])
		}
	}
	return joinKey(parts)
}

// IsSameKey reports whether two natural keys are equal in the job's types.
func IsSameKey(j *job.Job, a, b job.Key) bool {
	return encodeDecisionKey(j, a) == encodeDecisionKey(j, b)
}
