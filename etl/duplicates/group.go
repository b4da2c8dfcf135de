package duplicates

import (
	"context"
	"errors"
	"slices"
	"strings"

	"dimly/dedupe"
	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/transform"
	"dimly/etl/value"
)

// Group is a set of rows that may represent one entity. Its methods record decisions about it.
type Group struct {
	List                   List
	Rows                   []Row // in file order
	OmittedRowCount        int   // the number of rows omitted because of MaxGroupRowCount
	MatchedColumnIndexes   []int // the indexes of the identifying and grouping columns: the key, any effective date and the step's by
	ComparedColumnIndexes  []int // the subset of MatchedColumnIndexes that is in the step's by
	DifferingColumnIndexes []int // the indexes of the columns in which the rows differ
	// SurvivorIndex is the index of the surviving row or, for a suggestion, of the row that would survive; -1 if none.
	SurvivorIndex int
	Explanation   string // the outcome in a sentence, such as "line 4 stays: it has the most cells filled"
	// IsUndecided marks a repeated key that would make the load fail, or a suggestion that drops no row yet.
	IsUndecided bool
	IsDecided   bool // the job has a decision about the group, which RemoveDecisions removes

	review    *Review
	stepIndex int
}

// Row is a row of a group.
type Row struct {
	Line                int
	Key                 job.Key
	Cells               []string // after the steps; one for each of Review.Columns
	IsDropped           bool     // the load drops the row
	IsDroppedIfAccepted bool     // the row would be dropped if the suggestion were accepted
	IsProtected         bool
	DropReason          string // why the row is dropped

	sourceCells []string
	result      transform.Result
	members     []transform.SetMember
}

// ReadPage returns up to limit groups of list, starting at offset. Each call scans the file up to their last row,
// so request a few hundred groups at a time.
func (d *Review) ReadPage(ctx context.Context, list List, offset, limit int) ([]Group, error) {
	all := d.groupsByList[list]
	offset = min(max(offset, 0), len(all))
	return d.readGroups(ctx, list, all[offset:offset+min(max(limit, 0), len(all)-offset)])
}

// VisitGroups calls visit for every group of list, in order, scanning the file at most maxPageCount times.
func (d *Review) VisitGroups(ctx context.Context, list List, visit func(*Group) error) error {
	const minPageSize, maxPageCount = 100_000, 8
	for requested := range slices.Chunk(d.groupsByList[list], max(minPageSize, len(d.groupsByList[list])/maxPageCount+1)) {
		groups, err := d.readGroups(ctx, list, requested)
		for i := 0; i < len(groups) && err == nil; i++ {
			err = visit(&groups[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Review) findColumnIndexes(names []string) []int {
	var columns []int
	for _, name := range names {
		if index, _ := d.file.FindColumnIndex(name); index >= 0 && !slices.Contains(columns, index) {
			columns = append(columns, index)
		}
	}
	return slices.Clip(columns) // groups share it
}

func (d *Review) readGroups(ctx context.Context, list List, requested []*lineGroup) ([]Group, error) {
	var lines []int
	for _, g := range requested {
		lines = append(lines, g.lineNumbers...)
	}
	slices.Sort(lines)
	lines = slices.Compact(lines)
	rows, err := d.readRows(ctx, lines)
	if err != nil {
		return nil, err
	}
	groups, matched, compared := make([]Group, len(requested)), map[int][]int{}, map[int][]int{}
	for i, indexed := range requested {
		g := &groups[i]
		*g = Group{List: list, OmittedRowCount: indexed.rowCount - len(indexed.lineNumbers), SurvivorIndex: -1, IsUndecided: indexed.isUndecided, review: d, stepIndex: indexed.stepIndex}
		if matched[g.stepIndex] == nil {
			var stepColumns []string
			if g.stepIndex >= 0 {
				stepColumns = d.job.Steps[g.stepIndex].Dedupe.MatchColumns
			}
			matched[g.stepIndex] = d.findColumnIndexes(slices.Concat(d.buildIdentityStep().Dedupe.MatchColumns, stepColumns))
			compared[g.stepIndex] = d.findColumnIndexes(stepColumns)
		}
		g.MatchedColumnIndexes, g.ComparedColumnIndexes, g.Rows = matched[g.stepIndex], compared[g.stepIndex], make([]Row, 0, len(indexed.lineNumbers))
		for _, line := range indexed.lineNumbers {
			index, _ := slices.BinarySearch(lines, line)
			g.Rows = append(g.Rows, rows[index])
		}
		g.populateDerivedFields()
	}
	return groups, nil
}

var errStopScan = errors.New("enough rows were read")

// readRows returns the rows at the given line numbers, which must be sorted.
func (d *Review) readRows(ctx context.Context, lines []int) ([]Row, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	rows := make([]Row, 0, len(lines))
	_, err := transform.ScanRows(ctx, d.file, func() func(*[]Row, source.Row) {
		runner, key, pendingLines := d.file.NewRunner(), d.file.NewExtractor(d.job.Keys), lines
		var members []transform.SetMember
		runner.SetMemberCallback(func(m transform.SetMember) { members = append(members, m) })
		return func(batch *[]Row, row source.Row) {
			for len(pendingLines) > 0 && pendingLines[0] < row.Line { // a worker receives its rows in file order
				pendingLines = pendingLines[1:]
			}
			if len(pendingLines) == 0 || pendingLines[0] != row.Line {
				return
			}
			members = nil
			cells, result := runner.Run(row.Line, row.Cells)
			*batch = append(*batch, Row{
				Line: row.Line, Key: slices.Clone(key(cells)), Cells: slices.Clone(cells), IsDropped: result.Kind != transform.Kept, DropReason: result.Reason,
				IsProtected: slices.ContainsFunc(members, func(m transform.SetMember) bool { return m.Row.IsProtected }),
				sourceCells: slices.Clone(row.Cells), result: result, members: members,
			})
		}
	}, func(batch *[]Row) error {
		rows = append(rows, *batch...)
		if len(rows) == len(lines) {
			return errStopScan
		}
		return nil
	})
	if errors.Is(err, errStopScan) {
		return rows, nil
	}
	if err == nil {
		err = errors.New("the file changed after its duplicates were found")
	}
	return nil, err
}

func (g *Group) populateDerivedFields() {
	for column := range g.review.Columns {
		if slices.ContainsFunc(g.Rows[1:], func(r Row) bool { return r.Cells[column] != g.Rows[0].Cells[column] }) {
			g.DifferingColumnIndexes = append(g.DifferingColumnIndexes, column)
		}
	}
	for _, row := range g.Rows {
		for _, m := range row.members {
			g.IsDecided = g.IsDecided || g.stepIndex < 0 && m.Row.Priority == dedupe.PriorityRow || m.StepIndex == g.stepIndex && g.review.pipeline.HasDecision(m)
		}
	}
	if g.stepIndex >= 0 {
		g.explainStepResult()
	} else {
		g.explainKeyResult()
	}
}

// FormatLine is fault.FormatLine for the reviewed source.
func (d *Review) FormatLine(line int) string { return fault.FormatLine(d.table.Name, line) }

// findMember returns the row's membership in a set of step, or the zero value.
func (r *Row) findMember(step int) transform.SetMember {
	if i := slices.IndexFunc(r.members, func(m transform.SetMember) bool { return m.StepIndex == step }); i >= 0 {
		return r.members[i]
	}
	return transform.SetMember{}
}

// setSurvivor sets g.SurvivorIndex, to -1 if that row is not listed, and g.Explanation from result.
func (g *Group) setSurvivor(step int, result dedupe.Result, verb string) {
	line := transform.GetLineNumber(result.SurvivorPosition)
	g.SurvivorIndex = slices.IndexFunc(g.Rows, func(r Row) bool { return r.Line == line })
	g.Explanation = g.review.FormatLine(line) + " " + verb + ": it " + g.review.pipeline.DescribeReason(step, result.Reason)
}

func (g *Group) explainStepResult() {
	rows, results := make([]dedupe.Row, len(g.Rows)), make([]dedupe.Result, len(g.Rows))
	for i := range g.Rows {
		m := g.Rows[i].findMember(g.stepIndex)
		rows[i], results[i] = m.Row, m.Result
	}
	verb := "stays"
	if g.IsUndecided {
		results, verb = g.review.pipeline.PreviewMerge(g.stepIndex, rows), "would stay if they were merged"
		for i, result := range results {
			g.Rows[i].IsDroppedIfAccepted = result.IsDropped && !g.Rows[i].IsDropped
		}
	}
	switch i := slices.IndexFunc(results, func(f dedupe.Result) bool { return f.IsDropped }); {
	case i >= 0:
		g.setSurvivor(g.stepIndex, results[i], verb)
	case !slices.ContainsFunc(rows, func(r dedupe.Row) bool { return !r.IsProtected }):
		g.Explanation = "all stay: each " + g.review.pipeline.DescribeReason(g.stepIndex, dedupe.ReasonProtected)
	default:
		g.Explanation = "all stay: they were marked as not duplicates"
	}
}

func (g *Group) explainKeyResult() {
	keptIndex := slices.IndexFunc(g.Rows, func(r Row) bool { return !r.IsDropped })
	droppedIndex := slices.IndexFunc(g.Rows, func(r Row) bool {
		return r.IsDropped && keptIndex >= 0 && transform.GetLineNumber(r.findMember(r.result.StepIndex).Result.SurvivorPosition) == g.Rows[keptIndex].Line
	})
	switch {
	case g.IsUndecided:
		g.Explanation = "no rule selects a row, so a load is refused"
		return
	case g.List == RepeatedKeys && droppedIndex < 0 && g.review.job.Source.IsChangeFeed():
		g.Explanation = "the last stays: it is the later event"
		return
	case keptIndex < 0:
		g.Explanation = "none stays: each is a duplicate of another row"
		return
	case droppedIndex >= 0:
		step := g.Rows[droppedIndex].result.StepIndex
		g.setSurvivor(step, g.Rows[droppedIndex].findMember(step).Result, "stays")
	case g.List == IdenticalRows:
		g.SurvivorIndex, g.Explanation = keptIndex, g.review.FormatLine(g.Rows[keptIndex].Line)+" stays: the others say the same"
	default:
		g.SurvivorIndex, g.Explanation = keptIndex, g.review.FormatLine(g.Rows[keptIndex].Line)+" stays: the rows that differ are duplicates of other rows"
	}
	for i := keptIndex + 1; i < len(g.Rows); i++ {
		if row := &g.Rows[i]; !row.IsDropped {
			row.IsDropped, row.DropReason = true, "the same as "+g.review.FormatLine(g.Rows[keptIndex].Line)
		}
	}
}

// FormatOutcome returns the label for the load's treatment of the row at index row.
func (g *Group) FormatOutcome(row int) string {
	switch r := g.Rows[row]; {
	case r.IsDropped:
		return "goes"
	case r.IsDroppedIfAccepted:
		return "would go"
	case g.IsUndecided && g.List == RepeatedKeys:
		return "conflicts"
	}
	return "stays"
}

// ListRelevantColumns returns the column indexes to display: MatchedColumnIndexes, followed by the rest of DifferingColumnIndexes.
func (g *Group) ListRelevantColumns() []int {
	isMatched := func(index int) bool { return slices.Contains(g.MatchedColumnIndexes, index) }
	return slices.Concat(g.MatchedColumnIndexes, slices.DeleteFunc(slices.Clone(g.DifferingColumnIndexes), isMatched))
}

// GetColumnNames returns the names of the columns at the given indexes. The result is not nil.
func (d *Review) GetColumnNames(columns []int) []string { return selectByIndex(d.Columns, columns) }

// GetCells returns the cells at the given column indexes.
func (r *Row) GetCells(columns []int) []string { return selectByIndex(r.Cells, columns) }

func selectByIndex[T any](items []T, indexes []int) []T {
	selected := make([]T, len(indexes))
	for i, index := range indexes {
		selected[i] = items[index]
	}
	return selected
}

// BuildTableHeader returns the column names for WriteTable.
func (d *Review) BuildTableHeader() []string {
	return export.PrependColumns([]string{"list", "group", "line", "outcome", "reason", "differs"}, d.Columns)
}

// WriteTable calls write for every listed row of every group. It returns the number of rows omitted by MaxGroupRowCount.
func (d *Review) WriteTable(ctx context.Context, write func(row []value.Value) error) (omittedCount int, err error) {
	var cells []value.Value
	groupCount := int64(0)
	for _, list := range GetLists() {
		err := d.VisitGroups(ctx, list, func(g *Group) error {
			groupCount++
			omittedCount += g.OmittedRowCount
			differs := strings.Join(d.GetColumnNames(g.DifferingColumnIndexes), ", ")
			for i, row := range g.Rows {
				reason := g.Explanation
				if row.IsDropped {
					reason = row.DropReason
				}
				cells = append(cells[:0], value.Str(list.Name()), value.Int(groupCount), value.Int(int64(row.Line)))
				if err := write(export.AppendTexts(export.AppendTexts(cells, []string{g.FormatOutcome(i), reason, differs}), row.Cells)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return omittedCount, err
		}
	}
	return omittedCount, nil
}
