// Package duplicates finds the groups of duplicate rows in a file, and records decisions about them in a job.
package duplicates

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"dimly/dedupe"
	"dimly/etl/fault"
	"dimly/etl/formula"
	"dimly/etl/job"
	"dimly/etl/profile"
	"dimly/etl/source"
	"dimly/etl/transform"
	"dimly/etl/transform/preview"
	"dimly/etl/value"
)

// List is a category of duplicate groups.
type List int

// The lists. The first two group rows by key and effective date, and compare the mapped fields.
const (
	IdenticalRows List = iota // the load counts them once
	RepeatedKeys              // the load fails, unless a dedupe step resolves them
	SimilarKeys               // the groups of dedupe steps, and suggestions
)

// GetLists returns the lists in display order.
func GetLists() []List { return []List{IdenticalRows, RepeatedKeys, SimilarKeys} }

// String returns the list's title.
func (l List) String() string {
	return [...]string{"Identical rows", "One key, different values", "Different keys that look alike"}[l]
}

// Name returns the list's name in exported data.
func (l List) Name() string { return [...]string{"identical", "one key", "alike"}[l] }

// Review indexes the duplicate groups of a file, after the job's steps. It stores line numbers, and ReadPage reads
// the rows. It is a snapshot of the job: after a decision, call Close and then Find again. Group indexes
// are stable, because lists are in file order. It is safe for concurrent use.
type Review struct {
	Columns       []string // the names of Row.Cells: the source columns, then those that steps add
	RowCount      int      // read
	DroppedCount  int      // by dedupe steps
	FilteredCount int      // filtered and bad rows are in no list, unless they reached a dedupe step first
	BadRowCount   int
	// SuggestionColumns names the columns that SimilarKeys compares in addition to the job's dedupe steps, if any.
	SuggestionColumns []string

	job           *job.Job // with a step added for SuggestionColumns
	userStepCount int
	table         *source.Table
	pipeline      *transform.Pipeline
	file          *transform.File
	groupsByList  [SimilarKeys + 1][]*lineGroup
}

// Find reads the whole file, and writes nothing. Besides the groups of the job's dedupe steps, it suggests
// keys whose similarBy columns are similar. If similarBy is nil and no step compares different keys, it
// uses the result of findNameField.
func Find(ctx context.Context, j *job.Job, in preview.Input, similarBy []string) (*Review, error) {
	table, loadDate, err := in.Open(ctx, j)
	if err != nil {
		return nil, err
	}
	d := &Review{job: j.Clone(), userStepCount: len(j.Steps), table: table, SuggestionColumns: similarBy}
	if err := d.findGroups(ctx, loadDate); err != nil {
		_ = table.Close()
		return nil, err
	}
	return d, nil
}

// DescribeSkipped returns a note for each kind of line that was skipped in the file.
func (d *Review) DescribeSkipped() []string { return d.table.DescribeSkippedLines() }

func (d *Review) findGroups(ctx context.Context, loadDate value.Time) (err error) {
	if d.SuggestionColumns == nil && !slices.ContainsFunc(d.job.Steps, d.ComparesKeys) {
		if d.SuggestionColumns, err = findNameField(ctx, d.job, d.table); err != nil {
			return err
		}
	}
	if len(d.SuggestionColumns) > 0 && findSuggestionStep(d.job, d.SuggestionColumns) < 0 {
		d.job.Steps = append(d.job.Steps, buildSuggestionStep(d.SuggestionColumns))
	}
	if d.pipeline, err = transform.StartPipeline(ctx, d.job, []*source.Table{d.table}, loadDate); err != nil {
		return err
	}
	d.file = d.pipeline.File(0)
	d.Columns = d.file.Columns()
	for _, c := range slices.Concat(d.listIdentityColumns(), d.job.Fields) {
		if index, err := source.FindColumn(d.Columns, c.ListSourceNames()...); err != nil {
			return err
		} else if index < 0 && !c.IsOptional && !c.IsDerived() {
			return fault.New(fault.Refused, "there is no column %s, which the job loads", fault.Quote(c.ListSourceNames()[0])).WithLocation(d.table.Name, 0).
				WithHint("Correct its name in the job, or remove it.")
		}
	}
	return d.buildIndex(ctx)
}

// Close releases the file.
func (d *Review) Close() error { return d.table.Close() }

// CountGroups returns the number of groups in list, and the number that are undecided.
func (d *Review) CountGroups(list List) (groupCount, undecidedCount int) {
	for _, g := range d.groupsByList[list] {
		if g.isUndecided {
			undecidedCount++
		}
	}
	return len(d.groupsByList[list]), undecidedCount
}

// FindNextUndecided returns the index of the first undecided group of list at or after startIndex, or -1.
func (d *Review) FindNextUndecided(list List, startIndex int) int {
	for i := max(startIndex, 0); i < len(d.groupsByList[list]); i++ {
		if d.groupsByList[list][i].isUndecided {
			return i
		}
	}
	return -1
}

// listIdentityColumns returns the columns that identify an observation: the key, then any effective date.
func (d *Review) listIdentityColumns() []job.Column {
	if d.job.GetEffectiveDate() == "" {
		return d.job.Keys
	}
	return append(slices.Clone(d.job.Keys), job.Column{Name: d.job.GetEffectiveDate(), Type: value.Timestamp})
}

// listComparedColumns returns the columns in which the rows of one identity must agree.
func (d *Review) listComparedColumns() []job.Column {
	columns := slices.Clone(d.job.Fields)
	for _, name := range formula.ListColumnNames(d.job.GetDeleteWhen()) {
		columns = append(columns, job.Column{Name: name})
	}
	return columns
}

// ComparesKeys reports whether a step is a dedupe step that can put different keys in one group.
func (d *Review) ComparesKeys(s job.Step) bool {
	return s.Kind == job.DedupeStep && !s.IsDisabled && slices.ContainsFunc(d.job.Keys, func(key job.Column) bool {
		index, _ := source.FindColumn(s.Dedupe.MatchColumns, key.ListSourceNames()...)
		return index < 0
	})
}

func buildSuggestionStep(by []string) job.Step {
	return job.Step{Kind: job.DedupeStep, Dedupe: job.DedupeSettings{
		MatchColumns: slices.Clone(by), MatchMode: dedupe.MatchSimilar, KeepRules: []job.KeepRule{{Kind: job.KeepMostComplete}, {Kind: job.KeepFirst}},
	}}
}

func findSuggestionStep(j *job.Job, by []string) int {
	return slices.IndexFunc(j.Steps, func(s job.Step) bool {
		return s.Kind == job.DedupeStep && !s.IsDisabled && s.Dedupe.MatchMode == dedupe.MatchSimilar && slices.EqualFunc(s.Dedupe.MatchColumns, by, strings.EqualFold)
	})
}

// findNameField returns the text field that most likely holds the members' names, or nil.
func findNameField(ctx context.Context, j *job.Job, table *source.Table) ([]string, error) {
	const sampleRows = 1000
	columns, rowCount, err := profile.SampleColumns(ctx, table, j.Source, sampleRows)
	if err != nil {
		return nil, err
	}
	var best []string
	bestScore := 0
	for _, field := range j.Fields {
		index, _ := source.FindColumn(table.Header, field.ListSourceNames()...)
		if index < 0 || cmp.Or(field.Type, value.Text) != value.Text {
			continue
		}
		c := columns[index]
		if score := scoreNameColumn(c.Name); score > bestScore && c.Type == value.Text && 2*c.DistinctCount >= rowCount {
			best, bestScore = []string{c.Name}, score
		}
	}
	return best, nil
}

func scoreNameColumn(header string) int {
	names := []string{"name", "nome", "nombre", "nom", "naam", "title", "company", "security", "customer", "store", "product", "label"}
	words := strings.Split(profile.NormalizeName(header), "_")
	switch {
	case slices.Contains([]string{"first", "given", "middle", "last", "family"}, words[0]):
		return 0 // unrelated people share a first or last name
	case len(words) == 1 && slices.Contains(names, words[0]):
		return 2
	case slices.Contains(names[:5], words[len(words)-1]) || slices.Contains(names[1:4], words[0]):
		return 1
	}
	return 0
}
