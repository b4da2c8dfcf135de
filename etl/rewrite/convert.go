package rewrite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/source"
	"dimly/etl/store"
	"dimly/etl/value"
)

// columnError is a past value that does not fit its column's new type.
type columnError struct {
	name string
	error
}

// valueConverter converts one column's past values to its new type.
type valueConverter func(value.Value) (value.Value, error)

// planConversions sets the rule's conversion of past values and its check of past times.
func (w *rewriter) planConversions() (err error) {
	m := w.newMetadata
	converters := make([]valueConverter, len(m.Layout.Names))
	for i, c := range m.Layout.Fields {
		sourceIndex, isCopied := w.entry.Rewrite.CopiedColumns[c]
		if !isCopied {
			sourceIndex = c
		}
		oldType, newType := w.findLoadedType(sourceIndex), m.Layout.Types[c]
		if w.isScopeColumn(c) && (isCopied || oldType != "" && !newType.Includes(oldType)) {
			return fault.New(fault.Usage, "a rebuild cannot replay a new type or source column for a column of close_within").WithLocation(m.Job.Path, 0).
				WithColumn(m.Layout.Names[c]).WithSetting("fields").WithHint("Change it back, or `dimly reset` and load the files again.")
		}
		if oldType == "" || oldType == newType {
			continue
		}
		if converters[c], err = w.buildConverter(m.Job.Fields[i], sourceIndex, oldType); err != nil {
			return err
		}
		w.changesEveryRow = w.changesEveryRow || !newType.Includes(oldType)
		w.addJobChange(m.Layout.Names[c], string(oldType), string(newType))
	}
	w.rule.ConvertValue = func(c int, v value.Value) (value.Value, error) {
		if converters[c] == nil || v.IsNull() {
			return v, nil
		}
		converted, err := converters[c](v)
		if err != nil {
			return v, &columnError{m.Layout.Names[c], err}
		}
		return converted, nil
	}
	w.rule.CheckTime = w.checkTime
	for _, load := range journal.ListEffectiveLoads(m.Loads) {
		if err := w.checkTime(m.Rule.ConvertSortTime(load.SortTime)); err != nil {
			return fault.New(fault.Refused, "cannot keep load %d: %w", load.ID, err).WithLocation(m.Job.Path, 0).WithHint("Nothing was written. Change that date in the job.")
		}
	}
	return nil
}

// buildConverter returns the converter for a field whose past values are in the stored column sourceIndex.
func (w *rewriter) buildConverter(field job.Column, sourceIndex int, oldType value.Type) (valueConverter, error) {
	format := w.newMetadata.Job.Source.GetFormat()
	if field.Type == value.Text {
		w.addNote("%s takes each past value as it is stored, such as 7 for 007. The journal does not have its spelling, so another spelling in a later load is a change.", field.Name)
		for _, load := range journal.ListEffectiveLoads(w.oldMetadata.Loads) {
			format.DecimalMark = cmp.Or(format.DecimalMark, source.Formats(load.Formats).Get(field.ListSourceNames()[0]).DecimalMark)
		}
		return func(v value.Value) (value.Value, error) {
			if v.Kind() == value.KindReal && format.DecimalMark != "" {
				return value.Str(strings.Replace(v.String(), ".", format.DecimalMark, 1)), nil
			}
			return value.Str(v.String()), nil
		}, nil
	}
	if oldType != value.Text {
		parser, err := value.NewParser(field.Type, value.Format{})
		return func(v value.Value) (value.Value, error) { return parser.Parse(v.String()) }, err
	}
	// Text has the source's spelling, so its format is inferred as in a load. The journal lacks the files' delimiter, and a
	// semicolon is the one that leaves 1.250 ambiguous.
	detector := (&source.Table{Metadata: source.Metadata{Name: w.report.Database, Delimiter: ';', SuggestsDecimalComma: true}}).NewFormatDetector(field.Name, field.Type)
	err := w.oldTable.ScanSpans("", []int{sourceIndex}, func(span store.Span) error {
		detector.Add(0, span.Values[0].String())
		return nil
	})
	if err != nil {
		return nil, err
	}
	parser, err := detector.InferFormatWith(format)
	return func(v value.Value) (value.Value, error) { return parser.Parse(v.String()) }, err
}

func (w *rewriter) checkTime(sortTime value.Time) error {
	if err := w.newMetadata.Job.CheckTimeInRange(sortTime); err != nil {
		return fmt.Errorf("its time, %s, %w", w.newMetadata.Rule.TruncateTime(sortTime), err)
	}
	return nil
}

// findLoadedType returns the type of the values that the journal has for a column, or "" if it has none.
func (w *rewriter) findLoadedType(c int) value.Type {
	for _, load := range slices.Backward(w.newMetadata.Loads) {
		if index := schema.FindName(load.Columns, w.newMetadata.Layout.Names[c]); index >= 0 && load.Types[index] != "" {
			return load.Types[index]
		}
	}
	return ""
}

func (w *rewriter) isScopeColumn(c int) bool {
	return slices.ContainsFunc(w.newMetadata.Loads, func(load journal.Load) bool {
		return slices.Contains(load.ScopeIndexes, schema.FindName(load.Columns, w.newMetadata.Layout.Names[c]))
	})
}
