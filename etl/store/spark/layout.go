package spark

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/value"
)

// column is a table column. Its JSON fields are stored in the manifest.
type column struct {
	Name        string     `json:"name"`
	Type        value.Type `json:"type,omitempty"`  // "" unless a job has mapped it
	FirstLoadID int        `json:"since,omitempty"` // the load since which every job has mapped it

	MayBeUnstated bool `json:"unstated,omitempty"` // a job has given it optional or ignore_null since FirstLoadID

	Alias    string     `json:"-"` // its name in the table and in the templates
	SQLType  string     `json:"-"`
	IsStored bool       `json:"-"` // the backing table has it
	IsMapped bool       `json:"-"`
	JobIndex int        `json:"-"` // if mapped, its index in the job's keys followed by its fields
	Action   job.Action `json:"-"` // punch-through for a fixed field, and update for a previous one
	IsField  bool       `json:"-"` // now or in an earlier job
	IsState  bool       `json:"-"` // a hidden column that the struct v includes

	IsFixed      bool       `json:"-"`
	TrackedField *column    `json:"-"` // of a previous field
	StoredType   value.Type `json:"-"` // its type in the backing table, if the job widens it

	ignoresNull, isTracked bool
	sourceColumn           sourceColumn // the source table's column that it is read from, if there is one
	firstFormatVersion     int          // of a hidden column: the first manifest format whose tables have it
}

// layout maps a job's columns to the table's. Its exported methods build SQL fragments for the templates.
type layout struct {
	Job          *job.Job
	Columns      []*column // the view's
	Keys         []*column
	Fields       []*column // in the table's order, with those that the job no longer maps
	TableColumns []*column // Columns, then the hidden columns
	AllColumns   []*column // TableColumns, then the optional columns that the table lacks
	StateColumns []*column // those with IsState
	IsExtended   bool      // the table has the hidden columns of extendedFormatVersion

	schemaName   string
	BackingTable string         // the table behind the view, or ""
	schemaLayout *schema.Layout // its indexes are those of Columns
}

// newLayout extends the stored columns, of a table in storedFormat, with those of a job that is about to run as the given load.
// It returns a usable layout even if schema.NewLayout returns an error.
func newLayout(j *job.Job, schemaName string, stored []column, storedFormat, load int) (*layout, error) {
	shared, err := schema.NewLayout(j, listNamesInJobCase(j, stored))
	l := &layout{Job: j, schemaName: schemaName, schemaLayout: shared, IsExtended: storedFormat >= extendedFormatVersion}
	for i, c := range stored {
		shared.Names[i] = c.Name
		l.Columns = append(l.Columns, &column{Name: c.Name, Type: c.Type, FirstLoadID: c.FirstLoadID, MayBeUnstated: c.MayBeUnstated, IsStored: true})
	}
	for _, name := range shared.Names[len(stored):] {
		l.Columns = append(l.Columns, &column{Name: name})
	}
	var absent []*column
	setControlColumn := func(index int, alias, sqlType string) {
		if index < 0 {
			absent = append(absent, &column{Alias: alias, SQLType: sqlType})
		} else {
			l.Columns[index].Alias, l.Columns[index].SQLType = alias, sqlType
		}
	}
	setControlColumn(shared.SKIndex, "sk", "BIGINT")
	setControlColumn(shared.VersionIndex, "number", "INT")
	setControlColumn(shared.FromIndex, "valid_from", l.GetTimeType())
	setControlColumn(shared.ToIndex, "valid_to", l.GetTimeType())
	setControlColumn(shared.CurrentFlagIndex, "flag", "INT")
	setControlColumn(shared.InsertedAtIndex, "inserted", "TIMESTAMP")
	setControlColumn(shared.UpdatedAtIndex, "updated", "TIMESTAMP")
	for i, mapped := range slices.Concat(j.Keys, j.Fields) {
		c := l.Columns[shared.MappedIndexes[i]]
		if c.Type != mapped.Type {
			c.StoredType = c.Type
		}
		c.Type, c.IsMapped, c.JobIndex, c.Action = mapped.Type, true, i, mapped.Action
		c.FirstLoadID = cmp.Or(c.FirstLoadID, load)
		if i < len(j.Keys) {
			c.Alias, c.SQLType = "k"+strconv.Itoa(i), getSQLType(c.Type)
			l.Keys = append(l.Keys, c)
		}
	}
	for i, c := range l.Columns {
		if c.Alias != "" {
			continue
		}
		// A column never moves, so it keeps its alias.
		c.Alias, c.SQLType, c.IsField = "f"+strconv.Itoa(i), getSQLType(c.Type), true
		l.Fields = append(l.Fields, c)
		if !c.IsMapped {
			c.FirstLoadID, c.MayBeUnstated = 0, false
		}
	}
	l.setFieldSettings()
	l.addHiddenColumns(storedFormat)
	l.AllColumns = slices.Concat(l.TableColumns, absent)
	return l, err
}

// getFormatVersion returns the format of the table to write. A job that needs no more keeps baseFormatVersion, whose loads are faster.
func (l *layout) getFormatVersion() int {
	if l.IsExtended {
		return extendedFormatVersion
	}
	return baseFormatVersion
}

// addHiddenColumns sets TableColumns and StateColumns.
func (l *layout) addHiddenColumns(storedFormat int) {
	l.TableColumns = slices.Clone(l.Columns)
	for _, hidden := range []column{
		{Alias: "since", SQLType: "STRING", firstFormatVersion: 1},
		{Alias: "seen", SQLType: "STRING", firstFormatVersion: 1},
		{Alias: "was", SQLType: "STRING", firstFormatVersion: 1},
		{Alias: "known", SQLType: "INT", firstFormatVersion: 1, IsState: true},
		{Alias: "load", SQLType: "INT", firstFormatVersion: 1},
		{Alias: "line", SQLType: "INT", firstFormatVersion: 1},
		{Alias: "overwrites", SQLType: "STRING", firstFormatVersion: 2},
		{Alias: "superseded_at", SQLType: "STRING", firstFormatVersion: 2},
		{Alias: "unstated", SQLType: "STRING", firstFormatVersion: 3, IsState: true},
		{Alias: "ignored", SQLType: "STRING", firstFormatVersion: 3, IsState: true},
		{Alias: "logged_kind", SQLType: "STRING", firstFormatVersion: 3},
	} {
		if hidden.firstFormatVersion > l.getFormatVersion() {
			continue
		}
		hidden.IsStored = hidden.firstFormatVersion <= storedFormat
		l.TableColumns = append(l.TableColumns, &hidden)
		if hidden.IsState {
			l.StateColumns = append(l.StateColumns, &hidden)
		}
	}
}

// listNamesInJobCase returns the stored names as j spells them, since Spark ignores the case of every letter in a name, and
// package schema only that of ASCII letters.
func listNamesInJobCase(j *job.Job, stored []column) []string {
	jobNames := schema.ListControlColumns(j)
	for _, mapped := range slices.Concat(j.Keys, j.Fields) {
		jobNames = append(jobNames, mapped.Name)
	}
	names := make([]string, len(stored))
	for i, c := range stored {
		names[i] = c.Name
		if index := slices.IndexFunc(jobNames, c.hasName); index >= 0 {
			names[i] = jobNames[index]
		}
	}
	return names
}

func (l *layout) buildRule() scd.Rule { return schema.BuildRule(l.Job, time.Microsecond) }

// qualifyName returns the quoted name of a table in the dimension's schema.
func (l *layout) qualifyName(table string) string {
	return quoteName(l.schemaName) + "." + quoteName(table)
}

// QualifyView returns the quoted name of the view that users read.
func (l *layout) QualifyView() string { return l.qualifyName(l.Job.Table) }

// IsDaily reports whether versions are whole days.
func (l *layout) IsDaily() bool { return l.Job.IntervalStyle == job.DailyIntervals }

// IsDated reports whether rows have their own times.
func (l *layout) IsDated() bool { return l.Job.GetEffectiveDate() != "" }

// IsSnapshot reports whether a load closes the keys that it lacks.
func (l *layout) IsSnapshot() bool { return l.Job.MissingKeyPolicy == job.CloseMissingKeys }

// IsBackdated reports whether a first version starts at min_date.
func (l *layout) IsBackdated() bool { return l.Job.FirstVersionPolicy == job.FromMinDate }

// ListValueColumns returns the keys and then the fields.
func (l *layout) ListValueColumns() []*column { return slices.Concat(l.Keys, l.Fields) }

// FormatKeys returns the keys' aliases, separated by commas.
func (l *layout) FormatKeys() string { return renderSQL("keys", l) }

// GetLatestFieldLoadID returns the value of the column known for a version that was observed with all the job's fields.
func (l *layout) GetLatestFieldLoadID() (load int) {
	for _, c := range l.Fields {
		load = max(load, c.FirstLoadID)
	}
	return load
}

// GetTimeType returns the type of a version's two dates.
func (l *layout) GetTimeType() string {
	if l.IsDaily() {
		return "DATE"
	}
	return "TIMESTAMP"
}

// FormatTime returns a literal for a version's start or end, or NULL for "". It is independent of the session's time zone.
func (l *layout) FormatTime(t value.Time) string {
	switch {
	case t == "":
		return "CAST(NULL AS " + l.GetTimeType() + ")"
	case l.IsDaily():
		return "DATE " + quoteString(string(t.Day()))
	}
	return formatTimestamp(t)
}

func formatTimestamp(t value.Time) string {
	return "TIMESTAMP " + quoteString(t.ToTime().Format(time.RFC3339Nano))
}

// BuildSortTimeSQL returns SQL for scd.Rule.EncodeSortTime of a timestamp expression.
func (l *layout) BuildSortTimeSQL(timestamp string) string {
	if l.IsDaily() {
		return "concat(CAST(CAST(" + timestamp + " AS DATE) AS STRING), ' ', " + castTimeToText(timestamp) + ")"
	}
	return castTimeToText(timestamp)
}

// BuildTimeBucketSQL returns SQL for scd.Rule.TruncateTime of a sort time expression.
func (l *layout) BuildTimeBucketSQL(sortTime string) string {
	if l.IsDaily() {
		return "left(" + sortTime + ", 10)"
	}
	return sortTime
}

// CompareFields returns an SQL predicate that two structs differ in a field of the given action, or for "", of any. An insert
// field is not compared with a row from before it was first stated.
func (l *layout) CompareFields(before, after string, action job.Action) string {
	var predicates []string
	for _, c := range l.Fields {
		if !c.IsMapped || action != "" && c.Action != action {
			continue
		}
		predicate := "NOT " + before + "." + c.Alias + " <=> " + after + "." + c.Alias
		if action == job.Insert && (c.FirstLoadID > 1 || c.MayBeUnstated) {
			predicate += " AND " + c.IsStatedIn(before)
		}
		predicates = append(predicates, predicate)
	}
	return joinWithOr(predicates)
}

// joinWithOr builds a balanced tree, since a chain of hundreds of ORs overflows Spark's stack.
func joinWithOr(predicates []string) string {
	switch half := len(predicates) / 2; len(predicates) {
	case 0:
		return "false"
	case 1:
		return "(" + predicates[0] + ")"
	default:
		return "(" + joinWithOr(predicates[:half]) + " OR " + joinWithOr(predicates[half:]) + ")"
	}
}

func (c *column) hasName(name string) bool { return strings.EqualFold(c.Name, name) }

// CastToText returns SQL that converts cell to the text that decodeCell parses.
func (c *column) CastToText(cell string) string {
	switch c.SQLType {
	case "TIMESTAMP":
		return castTimeToText(cell)
	case "BOOLEAN":
		return "string(int(" + cell + "))"
	}
	return "string(" + cell + ")"
}

// CastToDisplayText is CastToText, but formats a number as dimly displays it.
func (c *column) CastToDisplayText(cell string) string {
	if c.SQLType == "DOUBLE" {
		return `regexp_replace(string(try_cast(` + cell + ` AS DECIMAL(38, 18))), '[.]?0*$', '')`
	}
	return c.CastToText(cell)
}

func (c *column) decodeCell(cell value.Value) value.Value {
	switch c.SQLType {
	case "BIGINT", "INT", "BOOLEAN":
		if n, err := strconv.ParseInt(cell.Raw(), 10, 64); err == nil {
			return value.Int(n)
		}
	case "DOUBLE":
		if f, err := strconv.ParseFloat(cell.Raw(), 64); err == nil {
			return value.Real(f)
		}
	}
	return cell
}

// canStore reports whether the column's type stores v without loss.
func (c *column) canStore(v value.Value) bool {
	switch {
	case c.Type == value.Decimal && v.Kind() == value.KindInt:
		return value.Real(float64(v.Int())) == v
	case c.Type == value.Timestamp:
		return len(v.Raw()) <= len("2006-01-02 15:04:05.000000")
	}
	return true
}
