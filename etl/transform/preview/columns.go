package preview

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"dimly/etl/job"
	"dimly/etl/profile"
	"dimly/etl/source"
	"dimly/etl/transform"
	"dimly/etl/value"
)

// Column is a column at one stage of the pipeline. Its profile, including the proposed Type,
// describes the output of the last step that set it.
type Column struct {
	profile.ColumnProfile
	StepIndex    int  // the index of that step, or -1 for an unmodified source column
	IsAdded      bool // a step created the column
	UsesLoadDate bool // the value depends on load_date
}

// ProposeField proposes a mapping for the column, with a name that j does not use yet. A column that uses load_date is Update,
// because Insert would create a version of every member whenever load_date changes the value.
func (c Column) ProposeField(j *job.Job) job.Column {
	usedNames := j.ListControlNames()
	for _, mapped := range slices.Concat(j.Keys, j.Fields) {
		usedNames = append(usedNames, mapped.Name)
	}
	base := cmp.Or(profile.NormalizeName(c.Name), "column")
	field := job.Column{Name: base, Type: c.Type, Action: job.Insert}
	for n := 2; slices.ContainsFunc(usedNames, func(name string) bool { return strings.EqualFold(name, field.Name) }); n++ {
		field.Name = base + "_" + strconv.Itoa(n)
	}
	if !strings.EqualFold(field.Name, c.Name) {
		field.SourceNames = []string{c.Name}
	}
	if c.UsesLoadDate {
		field.Action = job.Update
	}
	return field
}

// pipelineStats holds one worker's statistics: of the source columns at index 0, and of step i's outputs at i+1.
type pipelineStats [][]outputStats

type outputStats struct {
	transform.OutputColumn
	declaredFormat value.Format
	stats          *profile.ColumnStats
}

func newPipelineStats(table *source.Table, file *transform.File, stepCount int) *pipelineStats {
	const maxDistinct = SampleLineCount // so that a sample's counts are exact
	sourceOutputs := make([]transform.OutputColumn, len(table.Header))
	for i := range sourceOutputs {
		sourceOutputs[i] = transform.OutputColumn{ColumnIndex: i, FormatTable: table}
	}
	all := make(pipelineStats, 1+stepCount)
	for i := range all {
		outputs := sourceOutputs
		if i > 0 {
			outputs = file.Outputs(i - 1)
		}
		for _, o := range outputs {
			declared := value.Format{DecimalMark: "."}
			if o.FormatTable != nil {
				text, _ := o.FormatTable.NewColumnParser("", value.Text) // the job's validation has checked the format
				if text != nil {
					declared = text.Format()
				}
			}
			all[i] = append(all[i], outputStats{o, declared, profile.NewColumnStats(cmp.Or(o.FormatTable, table), file.Columns()[o.ColumnIndex], declared, maxDistinct)})
		}
	}
	return &all
}

func (c *pipelineStats) addRow(step, line int, cells []string) {
	for _, o := range (*c)[step+1] {
		o.stats.AddCell(line, cells[o.ColumnIndex], xxh3.HashString(cells[o.ColumnIndex]))
	}
}

func (c *pipelineStats) merge(other *pipelineStats) {
	for i, outputs := range *c {
		for k, o := range outputs {
			o.stats.Merge((*other)[i][k].stats)
		}
	}
}

func (c *pipelineStats) setColumns(p *Result) {
	var columns []Column
	for i, outputs := range *c {
		columns = slices.Clone(columns)
		var sets []int
		for _, o := range outputs {
			if o.ColumnIndex == len(columns) {
				columns = append(columns, Column{})
			}
			columns[o.ColumnIndex] = Column{o.stats.BuildProfile(o.declaredFormat), i - 1, i > 0 && o.ColumnIndex >= len(p.SourceColumns), o.UsesLoadDate}
			sets = append(sets, o.ColumnIndex)
		}
		if i == 0 {
			p.SourceColumns = columns
		} else {
			p.Steps[i-1].Columns, p.Steps[i-1].AssignedColumnIndexes = columns, sets
		}
	}
}
