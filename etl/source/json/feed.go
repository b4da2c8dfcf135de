package json

import (
	"bytes"
	"context"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/buffered"
	"dimly/etl/value"
)

// feed reads the events of one table from a file.
type feed struct {
	file        *source.File
	options     source.Options
	tree        *memberTree
	parseEvent  func(rawValue) event
	listColumns func(schema rawValue) map[string]declaredColumn

	selectedTables, otherTables []string // the first ones found

	schema  rawValue // that of the last event
	columns map[string]declaredColumn
}

func decodeFeed(ctx context.Context, file *source.File, o source.Options, w *buffered.Writer) error {
	f := &feed{file: file, options: o, parseEvent: parseCanalEvent, listColumns: listCanalColumns}
	f.tree = newMemberTree(f.listExpectedColumns())
	if o.Settings.Format == job.DebeziumFormat {
		f.parseEvent, f.listColumns, f.tree.isLeaf = parseDebeziumEvent, listDebeziumColumns, isVariableScaleDecimal
	}
	metadata, err := f.findHeader(ctx)
	if err != nil {
		return err
	}
	w.PublishMetadata(metadata)
	return f.readEvents(ctx, newEventWriter(f, w).writeEvent)
}

// listExpectedColumns returns the expected columns that are the table's own.
func (f *feed) listExpectedColumns() []string {
	return slices.DeleteFunc(slices.Clone(f.options.ExpectedColumns), isEventColumn)
}

func isEventColumn(name string) bool {
	return source.ContainsName([]string{job.EventTimeColumn, job.OperationColumn}, name)
}

// readEvents calls visit for each event. It fails if the table setting leaves several tables, once it has all their names.
func (f *feed) readEvents(ctx context.Context, visit func(record, event) error) error {
	err := readRecords(ctx, f.file, f.options.Settings, func(r record) error {
		e := event{err: r.err}
		if r.err == nil {
			e = f.parseEvent(r.value)
		}
		switch {
		case e.skipReason != "" || e.table[2] == "":
		case e.table.matchesSetting(f.options.Settings.Table):
			f.selectedTables = addTable(f.selectedTables, e.table)
		default:
			f.otherTables = addTable(f.otherTables, e.table)
			e = event{skipReason: "events of tables other than " + f.options.Settings.Table}
		}
		if len(f.selectedTables) > 1 {
			return nil
		}
		if e.operation != "" && (len(e.changes) == 0 || slices.ContainsFunc(e.changes, func(c rowChange) bool { return !c.row.isObject() })) {
			e.err = fault.New(fault.Refused, "the %s event has no row", e.operation).
				WithHint("Make the database log whole rows, with REPLICA IDENTITY or binlog_row_image.")
		}
		if e.err == nil && e.skipReason == "" && !bytes.Equal(e.schema, f.schema) {
			f.schema, f.columns = slices.Clone(e.schema), f.listColumns(e.schema)
		}
		return visit(r, e)
	})
	if err == nil && len(f.selectedTables) > 1 {
		return f.newTableError("the feed has events of several tables", f.selectedTables)
	}
	return err
}

func addTable(names []string, table tableName) []string {
	const maxCount = 100
	if name := table.String(); len(names) < maxCount && !slices.Contains(names, name) {
		return append(names, name)
	}
	return names
}

func (f *feed) newTableError(message string, tables []string) error {
	return fault.New(fault.Refused, "%s: %s", message, value.SanitizeForTerminal(fault.FormatNames(tables))).WithLocation(f.file.Name, 0).
		WithSetting("table").WithHint("Set table under source to one of them; init takes --table.")
}

func (f *feed) findHeader(ctx context.Context) (source.Metadata, error) {
	var sample sampleCounter
	var firstError *fault.Error
	var keyNames []string
	hasWholeRow, hasValidEvent := false, false
	err := f.readEvents(ctx, func(r record, e event) error {
		if e.err != nil {
			if firstError == nil {
				firstError = e.err.WithLocation(f.file.Name, r.number)
			}
			return nil
		}
		hasValidEvent = true
		isComplete := false
		for _, c := range e.changes {
			_, _ = f.tree.readRecord(c.row) // the writer reports its error
			keyNames, hasWholeRow = e.keyNames, hasWholeRow || e.operation != job.DeleteOperation
			isComplete = sample.addRecord(c.row, f.tree, f.options)
		}
		if isComplete {
			return errStopReading
		}
		return nil
	})
	switch {
	case err != nil:
		return source.Metadata{}, err
	case !hasValidEvent && firstError != nil && (firstError.Setting == "format" || f.options.ExpectedColumns == nil):
		return source.Metadata{}, firstError
	case len(f.selectedTables) == 0 && len(f.otherTables) > 0 && !f.options.HasPreviousLoad:
		// Once a load has proved the name right, a file without the table's events is ordinary.
		return source.Metadata{}, f.newTableError("the feed has no event of the table "+fault.Quote(f.options.Settings.Table)+", only of", f.otherTables)
	case sample.recordCount == 0 && f.options.ExpectedColumns == nil:
		return source.Metadata{}, fault.New(fault.Refused, "the feed has no event that changes a row").WithLocation(f.file.Name, 0)
	}
	// Only a whole row shows that a column is missing, since a deletion may have just its key.
	defaultColumns := slices.DeleteFunc(f.listExpectedColumns(), func(name string) bool {
		return hasWholeRow || sample.recordCount > 0 && source.ContainsName(f.options.KeyColumns, name)
	})
	return f.buildMetadata(defaultColumns, keyNames)
}

func (f *feed) buildMetadata(defaultColumns, keyNames []string) (source.Metadata, error) {
	metadata, err := f.tree.buildHeader(f.file, f.options, defaultColumns)
	if err != nil {
		return metadata, err
	}
	for index, name := range metadata.Header {
		if valueType := f.columns[name].valueType; valueType != "" {
			metadata.Types[index] = valueType
		}
	}
	metadata.Header = append(metadata.Header, job.EventTimeColumn, job.OperationColumn)
	metadata.Types = append(metadata.Types, value.Timestamp, value.Text)
	metadata.KeyColumns, metadata.Settings = keyNames, job.Source{Format: f.options.Settings.Format, Table: f.options.Settings.Table}
	if metadata.Settings.Table == "" && len(f.selectedTables) == 1 { // a later file may have only another table's events
		metadata.Settings.Table = f.selectedTables[0]
	}
	return metadata, nil
}
