package whatif

import (
	"cmp"
	"context"
	"slices"
	"sort"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
	"dimly/tui/state"
	"dimly/tui/task"
)

type sourceCursor struct {
	seekExecutor  *task.Executor
	sourceConfig  state.SourceConfig
	reader        *etl.PagedReader
	hasInitialRow bool // the search for the initial cell has started
	rowIndex      int
	row           *source.Row
}

func (sc *screen) reopenSource() tea.Cmd {
	r, release := sc.session.GetSourceConfig(), sc.session.TaskRunner.ReleaseResource(sc.reader)
	sc.sourceCursor, sc.simulation, sc.err = sourceCursor{seekExecutor: sc.seekExecutor, sourceConfig: r}, nil, nil
	return tea.Batch(release, task.StartAndApply(sc.seekExecutor,
		func(ctx task.Context) (*etl.PagedReader, error) {
			return etl.OpenPagedReader(ctx, r.File.Path, r.Options)
		},
		func(reader *etl.PagedReader, err error) {
			sc.reader, sc.err = reader, err
		}))
}

// rowPredicate reports whether a row is the target or follows it.
type rowPredicate func(index int, row source.Row) bool

type searchResult struct {
	rowIndex   int
	row        source.Row
	isFallback bool // the target row was not found
}

// searchRow returns the first row that satisfies isAtOrAfter, or else the last row. It indexes the file only if necessary.
func searchRow(ctx context.Context, reader *etl.PagedReader, isAtOrAfter rowPredicate) (found searchResult, err error) {
	rows, complete := reader.Len()
	read := func(index int) bool {
		var page []source.Row
		if err == nil {
			page, err = reader.ReadPage(index, 1)
		}
		if len(page) > 0 {
			found = searchResult{rowIndex: index, row: page[0]}
		}
		return err != nil || isAtOrAfter(index, found.row)
	}
	position := sort.Search(rows, read)
	switch {
	case position == rows && !complete:
		if err := reader.BuildIndex(ctx); err != nil {
			return found, err
		}
		return searchRow(ctx, reader, isAtOrAfter)
	case rows == 0:
		return found, fault.New(fault.Usage, "the file has no rows to try")
	}
	read(min(position, rows-1))
	return found, err
}

// searchRowByKey returns the first row whose key columns equal key, or else the first row.
func searchRowByKey(ctx context.Context, reader *etl.PagedReader, keys []job.Column, key []value.Value) (searchResult, error) {
	columns := make([]int, len(keys))
	for i, c := range keys {
		columns[i], _ = source.FindColumn(reader.Header(), c.ListSourceNames()...) // a derived key column has index -1, and matches no row
	}
	matchesKey := func(row source.Row) bool {
		return slices.EqualFunc(columns, key, func(c int, part value.Value) bool {
			return c >= 0 && c < len(row.Cells) && row.Cells[c] == part.String()
		})
	}
	const pageSize = 4096
	err := reader.BuildIndex(ctx)
	for from := 0; err == nil; from += pageSize {
		var rows []source.Row
		if rows, err = reader.ReadPage(from, pageSize); err == nil && len(rows) == 0 {
			first, err := searchRow(ctx, reader, func(int, source.Row) bool { return true })
			first.isFallback = true
			return first, err
		}
		if index := slices.IndexFunc(rows, matchesKey); index >= 0 {
			return searchResult{rowIndex: from + index, row: rows[index]}, nil
		}
		err = cmp.Or(err, ctx.Err())
	}
	return searchResult{}, err
}

func (sc *screen) seekCell(cellRef state.CellRef) tea.Cmd {
	reader, keys := sc.reader, sc.session.Job.Keys
	return sc.seekRow(func(ctx task.Context) (searchResult, error) {
		if cellRef.Key != nil {
			return searchRowByKey(ctx, reader, keys, cellRef.Key)
		}
		return searchRow(ctx, reader, func(_ int, row source.Row) bool { return row.Line >= cellRef.LineNumber })
	}, func(p searchResult) {
		if p.isFallback {
			sc.session.ShowNotice("The key " + display.FormatKey(cellRef.Key) + " was not found in this file, so here is its first row.")
		}
		// Select the first field, because a key is rarely the value to override.
		sc.grid.MoveToRow(slices.IndexFunc(sc.columnEntries, func(e columnEntry) bool { return e.action != "" }))
		if index := slices.IndexFunc(sc.columnEntries, func(e columnEntry) bool {
			return e.action != "" && (e.name == cellRef.ColumnName || e.field.Name == cellRef.ColumnName)
		}); index >= 0 {
			sc.grid.MoveToRow(index)
		}
	})
}

func (sc *screen) seekRelativeRow(delta int) tea.Cmd {
	reader, targetIndex := sc.reader, sc.rowIndex+delta
	return sc.seekRow(func(ctx task.Context) (searchResult, error) {
		return searchRow(ctx, reader, func(index int, _ source.Row) bool { return index >= targetIndex })
	}, func(searchResult) {})
}

// seekRow moves to the row that work returns, and discards the cell overrides.
func (sc *screen) seekRow(work func(task.Context) (searchResult, error), onFound func(searchResult)) tea.Cmd {
	return task.StartAndApply(sc.seekExecutor, work, func(p searchResult, err error) {
		clear(sc.cellOverrides)
		sc.simulationExecutor.Abort()
		sc.rowIndex, sc.row, sc.simulation, sc.err = p.rowIndex, nil, nil, err
		if err == nil {
			sc.row = &p.row
			sc.updateColumnEntries()
			onFound(p)
		}
	})
}
