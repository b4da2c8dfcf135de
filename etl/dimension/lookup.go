package dimension

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"dimly/etl/asof"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/source"
	"dimly/etl/source/inbox"
	"dimly/etl/source/registry"
	"dimly/etl/store"
	"dimly/etl/value"
)

// LookupRequest requests the dimension version of each row of a fact file.
type LookupRequest struct {
	File  string // "-" is Stdin
	Stdin io.Reader
	// Format is the file's format. Its encoding, decimal and date_format default to the job's.
	Format       job.Source
	DateColumn   string                // the file's date column; "" selects the open versions
	Keys         map[string]string     // by key column, the file's column, if the job's names do not match it
	AddedColumns []string              // columns of the table to add after the technical key
	OutputName   string                // of the added technical key; "" is the table's name for it
	OnProgress   func(report.Progress) // may be nil
}

// LookupSink receives the result, in file order.
type LookupSink interface {
	ReceiveHeader(names []string) error
	// ReceiveRow receives a fact's cells, then the technical key (0 on a miss) and the added values. Both are valid until it returns.
	ReceiveRow(cells []string, found []value.Value) error
}

// LookupResult counts a fact file's rows.
type LookupResult struct {
	RowCount, MissCount int
	Notes               []string // about the lines that were skipped
}

// LookUpFacts streams a fact file to the sink, adding the technical key that was valid at each row's date.
func (d *Dimension) LookUpFacts(ctx context.Context, r LookupRequest, sink LookupSink) (result LookupResult, err error) {
	if err := r.Format.Validate(); err != nil {
		return result, err
	}
	keys, err := d.resolveFactKeys(r.Keys)
	if err != nil {
		return result, err
	}
	requiredColumns := []string{r.DateColumn}
	for _, key := range keys {
		requiredColumns = append(requiredColumns, key.SourceNames...)
	}
	format, defaults := &r.Format, d.job.Source
	format.Encoding, format.DecimalMark, format.DateFormat = cmp.Or(format.Encoding, defaults.Encoding), cmp.Or(format.DecimalMark, defaults.DecimalMark), cmp.Or(format.DateFormat, defaults.DateFormat)
	if inbox.IsPattern(r.File) {
		if matches, _ := inbox.ListMatches(r.File); len(matches) > 1 { // Open reports an error
			return result, fault.New(fault.Usage, "the pattern matches %d files, and a lookup copies one", len(matches)).
				WithLocation(r.File, 0).WithHint("Look up each file by its name.")
		}
	}
	table, err := registry.Open(ctx, r.File, source.Options{
		Settings: r.Format, Stdin: r.Stdin, ExpectedColumns: slices.DeleteFunc(requiredColumns, func(name string) bool { return name == "" }),
		ListsAllColumns: true, // each is copied to the output
	})
	if err != nil {
		return result, err
	}
	defer table.Close()
	err = runRead(ctx, d, func(s store.RowStore, m *store.Metadata) error {
		f := &factLookup{request: r, table: table, parsers: source.NewParserSet(table), rule: m.Rule, keyColumns: keys, sink: sink}
		header, addedColumns, err := d.extendHeader(table.Header, m.Layout.SKIndex, r)
		if err != nil {
			return err
		}
		if err := f.bindColumns(); err != nil {
			return err
		}
		if f.aliases, err = s.PrepareFactLookups(); err != nil {
			return err
		}
		options := asof.IndexOptions{AddedColumnIndexes: addedColumns, SourceSize: table.Size, IsOpenOnly: r.DateColumn == ""}
		if f.index, err = asof.NewIndex(s, options); err != nil {
			return err
		}
		f.header = header
		err = f.processFile(ctx)
		result = f.result
		result.Notes = table.DescribeSkippedLines()
		return err
	})
	return result, err
}

// resolveFactKeys returns the key columns, each with the names that it may have in a fact file.
func (d *Dimension) resolveFactKeys(mapping map[string]string) ([]job.Column, error) {
	keys := slices.Clone(d.keyColumns)
	for i, key := range keys {
		keys[i].SourceNames = append([]string{key.Name}, key.SourceNames...)
	}
	for keyName, fileColumn := range mapping {
		i := slices.IndexFunc(keys, func(key job.Column) bool { return strings.EqualFold(key.Name, keyName) })
		if i < 0 {
			return nil, fault.New(fault.Usage, "%s is not a key column of %s", fault.Quote(keyName), d.job.Table).
				WithHint("Write the dimension's column first, as in --key %s=%s.", keys[0].Name, fileColumn)
		}
		keys[i].SourceNames = []string{fileColumn}
	}
	return keys, nil
}

// extendHeader appends unique names for the technical key and r.AddedColumns, and returns those columns' indexes.
func (d *Dimension) extendHeader(header []string, sk int, r LookupRequest) ([]string, []int, error) {
	header = slices.Clone(header)
	isTaken := func(name string) bool {
		return slices.ContainsFunc(header, func(other string) bool { return strings.EqualFold(other, name) })
	}
	if r.OutputName != "" && isTaken(r.OutputName) {
		return nil, nil, fault.New(fault.Usage, "the file already has a column %s", fault.Quote(r.OutputName)).WithLocation(r.File, 0).WithHint("Give --as another name.")
	}
	names, addedColumns := []string{cmp.Or(r.OutputName, d.columns[sk].Name)}, make([]int, len(r.AddedColumns))
	for i, name := range r.AddedColumns {
		var err error
		if addedColumns[i], err = d.findColumn(name); err != nil {
			return nil, nil, err
		}
		names = append(names, d.columns[addedColumns[i]].Name)
	}
	for _, name := range names {
		for isTaken(name) {
			name = d.job.Table + "_" + name
		}
		header = append(header, name)
	}
	return header, addedColumns, nil
}

// processFile reads the file. If a cell's format is ambiguous, it infers the format and resumes at that row, since the earlier
// rows were unambiguous.
func (f *factLookup) processFile(ctx context.Context) error {
	err := f.scanRows(ctx)
	if errors.Is(err, source.ErrFormatUnknown) {
		err = source.InferFormats(ctx, f.parsers)
		if err == nil {
			err = f.bindColumns()
		}
		if err == nil {
			err = f.scanRows(ctx)
		}
	}
	if err != nil {
		return err
	}
	return f.sendHeader()
}
