package duplicates

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/state"
)

// maxAutoCompareBytes is the largest file that is searched for similar names by default, because that costs several times as much
// as the other lists.
const maxAutoCompareBytes = 16 << 20

// maxCachedGroupCount is the longest list that is kept in memory. A longer one is fetched page by page.
const maxCachedGroupCount = 2000

type searchResults struct {
	*etl.DuplicateReview
	inputs       state.Inputs
	isLargeFile  bool
	keyFixes     []etl.ConflictResolution
	cachedGroups [etl.SimilarKeys + 1][]group
	// fetchContext is cancelled by Close, which ends pending page fetches.
	fetchContext context.Context
	cancelFetch  context.CancelFunc

	mutex            sync.Mutex // guards pendingDecisions, because the grid also builds cells in the background
	pendingDecisions map[groupID]string
}

type groupID struct {
	list  etl.DuplicateList
	index int
}

// group is a duplicate group and its index in its list.
type group struct {
	*etl.DuplicateGroup
	index int
}

func (g group) listKeys() []string {
	var keys []string
	for _, row := range g.Rows {
		keys = appendUnique(keys, strings.Join(row.Key, " · "))
	}
	return keys
}

func searchDuplicates(ctx context.Context, in state.Inputs, input etl.StepsInput, similarityColumns []string) (*searchResults, error) {
	if err := in.Job.Validate(); err != nil {
		return nil, err
	}
	info, err := os.Stat(input.Path)
	isLargeFile := err == nil && info.Size() > maxAutoCompareBytes // FindDuplicates reports any error
	if similarityColumns == nil && isLargeFile {
		similarityColumns = []string{}
	}
	d, err := etl.FindDuplicates(ctx, in.Job, input, similarityColumns)
	if err != nil {
		return nil, err
	}
	f := &searchResults{DuplicateReview: d, inputs: in, isLargeFile: isLargeFile, pendingDecisions: map[groupID]string{}}
	f.fetchContext, f.cancelFetch = context.WithCancel(context.WithoutCancel(ctx))
	f.keyFixes, err = d.ListConflictResolutions(ctx)
	for _, list := range etl.GetDuplicateLists() {
		if err == nil && f.countGroups(list) <= maxCachedGroupCount {
			f.cachedGroups[list], err = f.fetchPage(ctx, list, 0, maxCachedGroupCount)
		}
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *searchResults) Close() error {
	f.cancelFetch()
	return f.DuplicateReview.Close()
}

func (f *searchResults) fetchPage(ctx context.Context, list etl.DuplicateList, offset, n int) ([]group, error) {
	results, err := f.ReadPage(ctx, list, offset, n)
	groups := make([]group, len(results))
	for i := range results {
		groups[i] = group{&results[i], offset + i}
	}
	return groups, err
}

func (f *searchResults) countGroups(list etl.DuplicateList) int {
	groups, _ := f.CountGroups(list)
	return groups
}

func (f *searchResults) countUndecidedGroups(list etl.DuplicateList) int {
	_, undecided := f.CountGroups(list)
	return undecided
}

// selectInitialList returns the first list that has undecided groups, or else the first that is not empty.
func (f *searchResults) selectInitialList() etl.DuplicateList {
	order := []etl.DuplicateList{etl.RepeatedKeys, etl.SimilarKeys, etl.IdenticalRows}
	for _, size := range []func(etl.DuplicateList) int{f.countUndecidedGroups, f.countGroups} {
		if i := slices.IndexFunc(order, func(list etl.DuplicateList) bool { return size(list) > 0 }); i >= 0 {
			return order[i]
		}
	}
	return etl.SimilarKeys
}

// setPendingDecision records a decision made after the search.
func (f *searchResults) setPendingDecision(g group, decision string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.pendingDecisions[groupID{g.List, g.index}] = decision
}

func (f *searchResults) getPendingDecision(list etl.DuplicateList, index int) string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.pendingDecisions[groupID{list, index}]
}

// findNextUndecidedGroup returns the index of the first undecided group past after, wrapping around, or -1.
func (f *searchResults) findNextUndecidedGroup(list etl.DuplicateList, after int) int {
	for _, from := range []int{after + 1, 0} {
		for index := f.FindNextUndecided(list, from); index >= 0; index = f.FindNextUndecided(list, index+1) {
			if f.getPendingDecision(list, index) == "" {
				return index
			}
		}
	}
	return -1
}

func (f *searchResults) buildTable(list etl.DuplicateList) grid.Table[group] {
	keys := display.ListColumnNames(f.inputs.Job.Keys)
	detail := [...]string{etl.IdenticalRows: "Row", etl.RepeatedKeys: "Differs in", etl.SimilarKeys: "Alike in"}[list]
	table := grid.Table[group]{Rows: f.cachedGroups[list], BuildCells: f.buildCells, Columns: []grid.Column{
		{Title: "State"}, {Title: strings.Join(keys, " · ")}, {Title: "Rows", IsRightAligned: true}, {Title: detail, IsFlexible: true},
	}}
	if n := f.countGroups(list); n > maxCachedGroupCount {
		table.RowCount, table.FetchRows = n, func(offset, n int) ([]group, error) { return f.fetchPage(f.fetchContext, list, offset, n) }
	}
	return table
}

func (f *searchResults) buildCells(g group) []grid.Cell {
	var detail []string
	separator := ", "
	switch g.List {
	case etl.IdenticalRows:
		detail, separator = g.Rows[0].Cells, " · "
	case etl.RepeatedKeys:
		detail = f.GetColumnNames(g.DifferingColumnIndexes)
	default:
		separator = " ≈ "
		for _, row := range g.Rows {
			detail = appendUnique(detail, strings.Join(row.GetCells(g.ComparedColumnIndexes), " · "))
		}
	}
	const maxKeysWidth = 32
	return []grid.Cell{
		f.buildStatusCell(g), {Text: draw.TruncateRight(strings.Join(g.listKeys(), ", "), maxKeysWidth)}, {Text: strconv.Itoa(len(g.Rows) + g.OmittedRowCount), Style: theme.Muted},
		{Text: strings.Join(detail, separator)},
	}
}

func appendUnique[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (f *searchResults) buildStatusCell(g group) grid.Cell {
	switch dropsRows := slices.ContainsFunc(g.Rows, func(r etl.DuplicateRow) bool { return r.IsDropped }); {
	case f.getPendingDecision(g.List, g.index) != "":
		return grid.Cell{Symbol: "…", Text: "updating", Style: theme.Muted}
	case g.IsUndecided && g.List == etl.RepeatedKeys:
		return grid.Cell{Symbol: "!", Text: "conflict", Style: theme.Error}
	case g.IsUndecided:
		return grid.Cell{Symbol: "?", Text: "undecided", Style: theme.Changed}
	case g.IsDecided && g.List == etl.RepeatedKeys:
		return grid.Cell{Symbol: "✓", Text: "chosen", Style: theme.Added}
	case g.IsDecided && dropsRows:
		return grid.Cell{Symbol: "✓", Text: "merged", Style: theme.Added}
	case g.IsDecided:
		return grid.Cell{Symbol: "≠", Text: "kept apart", Style: theme.Added}
	case g.List == etl.IdenticalRows:
		return grid.Cell{Symbol: "=", Text: "counted once", Style: theme.Muted}
	case dropsRows:
		return grid.Cell{Symbol: "✓", Text: "by rule", Style: theme.Overwritten}
	}
	return grid.Cell{Symbol: "✓", Text: "all stay", Style: theme.Overwritten}
}
