package schema

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/value"
)

// Layout maps a job's columns to a table's. Every row and every scd.Actions is ordered by its indexes.
type Layout struct {
	Names             []string
	Types             []value.Type // "" for a column that the job does not map
	Actions           scd.Actions
	StoredColumnCount int // the number of leading columns that exist; a load adds the rest

	SKIndex, VersionIndex, FromIndex, ToIndex         int
	CurrentFlagIndex, InsertedAtIndex, UpdatedAtIndex int   // -1 if there is none
	Keys, Fields                                      []int // in the job's order
	MappedIndexes                                     []int // Keys, then Fields
	HashSeed                                          uint64
}

// NewLayout extends a table's stored columns with those that j names. If a field's action is unknown, it returns both an error
// and a layout in which that field is unmapped.
func NewLayout(j *job.Job, storedNames []string) (*Layout, error) {
	l := &Layout{Names: slices.Clone(storedNames), StoredColumnCount: len(storedNames)}
	l.SKIndex, l.VersionIndex, l.FromIndex, l.ToIndex = l.addColumn(j.TechnicalKey), l.addColumn(j.VersionColumn), l.addColumn(j.ValidFrom), l.addColumn(j.ValidTo)
	mapped := slices.Concat(j.Keys, j.Fields)
	for _, column := range mapped {
		l.MappedIndexes = append(l.MappedIndexes, l.addColumn(column.Name))
	}
	l.Keys, l.Fields = l.MappedIndexes[:len(j.Keys)], l.MappedIndexes[len(j.Keys):]
	l.CurrentFlagIndex, l.InsertedAtIndex, l.UpdatedAtIndex = l.addColumn(j.CurrentFlag), l.addColumn(j.InsertedAt), l.addColumn(j.UpdatedAt)

	l.Types = make([]value.Type, len(l.Names))
	for i, c := range l.MappedIndexes {
		l.Types[c] = mapped[i].Type
	}
	var err error
	actions := bytes.Repeat([]byte{scd.ActionUnmapped}, len(l.Names))
	for i, field := range j.Fields {
		action, isKnown := GetRuleActions()[field.Action]
		if field.IgnoresNull {
			action = scd.AddNullIgnoring(action)
		}
		if isKnown {
			actions[l.Fields[i]] = action
		} else {
			err = fault.New(fault.Usage, "unknown action %s", fault.Quote(string(field.Action))).WithLocation(j.Path, 0).WithColumn(field.Name).WithSetting("fields")
		}
	}
	l.Actions = scd.Actions(actions)
	l.ComputeSeed(j, l.Names)
	return l, err
}

// ListControlColumns returns the names of a job's control columns by role, with "" for one that it lacks.
func ListControlColumns(j *job.Job) []string {
	return []string{j.TechnicalKey, j.VersionColumn, j.ValidFrom, j.ValidTo, j.CurrentFlag, j.InsertedAt, j.UpdatedAt}
}

// GetRuleActions returns the rule's action for each action that a job can load.
func GetRuleActions() map[job.Action]scd.Action {
	return map[job.Action]scd.Action{
		job.Insert: scd.ActionInsert, job.Update: scd.ActionUpdate, job.PunchThrough: scd.ActionPunchThrough, job.Fixed: scd.ActionFixed, job.Previous: scd.ActionPrevious,
	}
}

// DescribeAction returns the job's words for one of the rule's actions.
func DescribeAction(action scd.Action) string {
	for name, other := range GetRuleActions() {
		switch action {
		case other:
			return string(name)
		case scd.AddNullIgnoring(other):
			return string(name) + " with ignore_null"
		}
	}
	return "not loaded"
}

// addColumn returns the index of a column, which it appends if it is new. It returns -1 for the name "".
func (l *Layout) addColumn(name string) int {
	if name == "" {
		return -1
	}
	index := FindName(l.Names, name)
	if index < 0 {
		index = len(l.Names)
		l.Names = append(l.Names, name)
	}
	return index
}

// EqualNames compares column names as SQLite does, ignoring the case of ASCII letters only.
func EqualNames(a, b string) bool {
	return len(a) == len(b) && (a == b || strings.Map(LowerASCII, a) == strings.Map(LowerASCII, b))
}

// FindName returns the index of the first of names that EqualNames matches with name, or -1.
func FindName(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return EqualNames(other, name) })
}

// LowerASCII maps A to Z to lower case.
func LowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// ComputeSeed sets HashSeed from the given name of each mapped column.
func (l *Layout) ComputeSeed(j *job.Job, names []string) {
	encoded := value.Str(j.GetEffectiveDate()).Append(nil)
	for _, c := range l.MappedIndexes {
		encoded = value.Str(names[c]).Append(encoded)
	}
	for i, c := range l.Fields {
		if isIndirect(j.Fields[i]) { // its fingerprints hold the last row's value, and not the table's
			encoded = append(value.AppendInt(encoded, int64(i)), l.Actions[c])
		}
	}
	l.HashSeed = xxh3.Hash(encoded)
}

// isIndirect reports whether the table's value in a field can differ from that of the key's last row.
func isIndirect(field job.Column) bool {
	return field.IsOptional || field.IgnoresNull || field.Action == job.Fixed || field.IsDerived()
}

// ConfigureRule sets the parts of rule that depend on the fields of j, the layout's job.
func (l *Layout) ConfigureRule(j *job.Job, rule *scd.Rule) {
	rule.Actions, rule.HasIndirectFields = l.Actions, slices.ContainsFunc(j.Fields, isIndirect)
	for i, field := range j.Fields {
		if tracked := j.FindFieldIndex(field.TrackedField); field.IsDerived() && tracked >= 0 {
			rule.PreviousColumns = append(rule.PreviousColumns, scd.PreviousColumn{ColumnIndex: l.Fields[i], TrackedIndex: l.Fields[tracked]})
		}
	}
}

// IsNamedByJob reports whether the job names column c.
func (l *Layout) IsNamedByJob(c int) bool {
	controlIndexes := []int{l.SKIndex, l.VersionIndex, l.FromIndex, l.ToIndex, l.CurrentFlagIndex, l.InsertedAtIndex, l.UpdatedAtIndex}
	return slices.Contains(l.MappedIndexes, c) || slices.Contains(controlIndexes, c)
}

// ExtractKey returns the natural key among a row's values.
func (l *Layout) ExtractKey(values []value.Value) []value.Value { return SelectColumns(values, l.Keys) }

// SelectColumns returns the values of row at the given column indexes, or nil if row is nil.
func SelectColumns(row []value.Value, columns []int) []value.Value {
	if row == nil {
		return nil
	}
	selected := make([]value.Value, len(columns))
	for i, c := range columns {
		selected[i] = row[c]
	}
	return selected
}

// DecodeRow returns a row of the table's width that holds an encoded key and fields.
func (l *Layout) DecodeRow(encoded string) ([]value.Value, error) {
	row := make([]value.Value, len(l.Names))
	return row, l.DecodeInto(row, encoded)
}

// DecodeInto is DecodeRow into an existing row.
func (l *Layout) DecodeInto(row []value.Value, encoded string) (err error) {
	for _, c := range l.MappedIndexes {
		if row[c], encoded, err = value.Decode(encoded); err != nil {
			return err
		}
	}
	return nil
}

// ComputeFingerprint returns the hash of the source row that would give these values: its key and fields,
// encoded in the job's order, followed by the sort time of a dated row.
func (l *Layout) ComputeFingerprint(key, values []value.Value, sortTime value.Time) xxh3.Uint128 {
	encoded := value.AppendAll(make([]byte, 0, 256), key)
	for _, c := range l.Fields {
		encoded = values[c].Append(encoded)
	}
	if sortTime != "" {
		encoded = value.Str(string(sortTime)).Append(encoded)
	}
	return xxh3.Hash128Seed(encoded, l.HashSeed)
}

// Role is the purpose of a table column.
type Role int

// The roles.
const (
	RoleOther Role = iota // the current flag, the audit times, and any column that the job does not map
	RoleTechnicalKey
	RoleVersion
	RoleFrom
	RoleTo
	RoleKey
	RoleField
)

// Column describes a table column.
type Column struct {
	Name   string
	Type   value.Type
	Role   Role
	Action job.Action // of a field
}

// DescribeColumns returns every column, including those that a load has yet to add. j is the layout's job.
func (l *Layout) DescribeColumns(j *job.Job) []Column {
	columns := make([]Column, len(l.Names))
	for c, name := range l.Names {
		columns[c] = Column{Name: name, Type: l.Types[c]}
	}
	columns[l.SKIndex].Role, columns[l.SKIndex].Type = RoleTechnicalKey, value.Integer
	columns[l.VersionIndex].Role, columns[l.VersionIndex].Type = RoleVersion, value.Integer
	columns[l.FromIndex].Role, columns[l.FromIndex].Type = RoleFrom, value.Timestamp
	columns[l.ToIndex].Role, columns[l.ToIndex].Type = RoleTo, value.Timestamp
	for _, c := range l.Keys {
		columns[c].Role = RoleKey
	}
	for i, c := range l.Fields {
		columns[c].Role, columns[c].Action = RoleField, j.Fields[i].Action
	}
	return columns
}

// The mass-close guard refuses a load that closes at least MassCloseMinKeys keys, if they are more than
// one in every MassCloseRatio open keys.
const (
	MassCloseMinKeys = 10
	MassCloseRatio   = 5
)

// BuildRule returns the rule's settings for j. precision is the smallest time interval that the table can store, or 0.
func BuildRule(j *job.Job, precision time.Duration) scd.Rule {
	return scd.Rule{
		IsDaily: j.IntervalStyle == job.DailyIntervals, Precision: precision,
		MinDate: j.MinDate, LatestMinDate: j.MinDate, ShouldBackdate: j.FirstVersionPolicy == job.FromMinDate,
	}
}

// NowKeyword may be typed in place of a time.
const NowKeyword = "now"

// ParseUserTime parses a time from a flag or a prompt.
func ParseUserTime(text string) (time.Time, error) {
	if text == NowKeyword {
		return time.Now(), nil
	}
	t, err := value.ParseTime(text)
	if err != nil {
		return t, fault.New(fault.Usage, "%w", err).WithHint(`A time is like 2024-01-31, "2024-01-31 13:45:10" or now.`)
	}
	return t, nil
}
