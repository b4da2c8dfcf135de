package job

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/internal/atomicfile"
	"dimly/etl/value"
)

// Kind is the kind of table that a job loads.
type Kind string

// The values of kind.
const (
	DimensionKind Kind = "dimension"
	FactKind      Kind = "fact"
)

// MissPolicy is the policy for a fact whose natural key matches no version.
type MissPolicy string

// The values of on_miss.
const (
	UnknownOnMiss MissPolicy = "unknown" // technical key 0
	RefuseOnMiss  MissPolicy = "refuse"
	InferOnMiss   MissPolicy = "infer" // a placeholder member
)

// ListMissPolicies returns the values of on_miss, the default first.
func ListMissPolicies() []MissPolicy { return []MissPolicy{UnknownOnMiss, RefuseOnMiss, InferOnMiss} }

// FactRowColumn is the integer primary key of every fact table, by which the journal refers to a row.
const FactRowColumn = "_dimly_row"

// Match pairs a key or field of a fact with a key of a dimension.
type Match struct{ Field, DimensionKey string }

// Link is an entry of a fact job's dimensions: a column to add, and the origin of its key.
type Link struct {
	Column        string
	JobPath       string // the dimension's job file, relative to the fact job; "" for a calendar
	Matches       []Match
	DateField     string     // "" is the job's EventDate; see Job.GetLinkDate
	MissPolicy    MissPolicy // ignored for a calendar
	CalendarTable string
}

// IsCalendar reports whether the link's key is a date_key of a calendar table.
func (l Link) IsCalendar() bool { return l.CalendarTable != "" }

func (l Link) clone() Link {
	l.Matches = slices.Clone(l.Matches)
	return l
}

// NewFact returns a fact job that holds only the defaults.
func NewFact() *Job {
	j := New()
	j.Kind = FactKind
	return j
}

// IsFact reports whether j loads a fact table.
func (j *Job) IsFact() bool { return j.Kind == FactKind }

// GetLinkDate returns the key or field that dates a link's lookup, or "" if the link takes the open versions.
func (j *Job) GetLinkDate(link Link) string { return cmp.Or(link.DateField, j.EventDate) }

// FindColumn returns the key or field with a name, ignoring case, and its index among the keys followed by the fields, or -1.
func (j *Job) FindColumn(name string) (Column, int) {
	mapped := slices.Concat(j.Keys, j.Fields)
	index := findColumnIndex(mapped, name)
	if index < 0 {
		return Column{}, -1
	}
	return mapped[index], index
}

// ReadDimensionJob reads the job that a link names. It fails unless that is a dimension job in j's database, and
// link.Matches names each of its keys once.
func (j *Job) ReadDimensionJob(link Link) (*Job, error) {
	dimension, err := j.ReadLinkTarget(link)
	if err == nil && link.ListMatchFields(dimension) == nil {
		return nil, j.newLinkError(link, "match must name each key of %s once: %s", fault.Quote(link.JobPath), fault.FormatNames(dimension.listKeyNames())).
			WithHint("Write it like match: {FACT_FIELD: %s}.", strings.Join(dimension.listKeyNames(), ", FACT_FIELD: "))
	}
	return dimension, err
}

func (j *Job) newLinkError(link Link, format string, args ...any) *fault.Error {
	return newSettingError("dimensions", format, args...).WithLocation(j.Path, 0).WithColumn(link.Column)
}

// ReadLinkTarget is ReadDimensionJob without the check of link.Matches.
func (j *Job) ReadLinkTarget(link Link) (*Job, error) {
	dimension, err := Read(j.ResolvePath(link.JobPath))
	switch {
	case isMissingFile(err):
		return nil, j.newLinkError(link, "the dimension's job %s does not exist", fault.Quote(link.JobPath)).WithHint("Its path is relative to the fact job.")
	case err != nil:
		return nil, err
	case dimension.IsFact():
		return nil, j.newLinkError(link, "%s is a fact job", fault.Quote(link.JobPath)).WithHint("Name the job of a dimension.")
	case !j.IsDatabaseOverridden && atomicfile.ResolvePath(dimension.ResolveDatabase()) != atomicfile.ResolvePath(j.ResolveDatabase()):
		return nil, j.newLinkError(link, "%s loads into another database, %s", fault.Quote(link.JobPath), fault.Quote(dimension.Database)).
			WithHint("A fact table and its dimensions share one database. Give both jobs the same one.")
	case strings.EqualFold(dimension.Table, j.Table):
		return nil, j.newLinkError(link, "%s loads the table %s too", fault.Quote(link.JobPath), fault.Quote(j.Table)).WithHint("Give the facts a table of their own.")
	}
	if j.IsDatabaseOverridden {
		dimension.Database = atomicfile.ResolvePath(j.ResolveDatabase())
	}
	return dimension, nil
}

// ListMatchFields returns the fact's field for each of dimension.Keys, or nil unless the link matches exactly those keys.
func (l Link) ListMatchFields(dimension *Job) []string {
	fields := mapSlice(dimension.Keys, func(key Column) string {
		index := slices.IndexFunc(l.Matches, func(m Match) bool { return strings.EqualFold(m.DimensionKey, key.Name) })
		if index < 0 {
			return ""
		}
		return l.Matches[index].Field
	})
	if len(l.Matches) != len(fields) || slices.Contains(fields, "") {
		return nil
	}
	return fields
}

// AddLinkedFields adds a field for each name in a link's match or date that is neither a key nor a field.
func (j *Job) AddLinkedFields() {
	addField := func(name string, fieldType value.Type) {
		if _, index := j.FindColumn(name); index < 0 && name != "" {
			j.Fields = append(j.Fields, Column{Name: name, Type: fieldType, Action: Insert})
		}
	}
	for _, link := range j.Links {
		addField(link.DateField, value.Timestamp)
		for _, match := range link.Matches {
			addField(match.Field, value.Text)
		}
	}
}

func (j *Job) checkFact() *fault.Error {
	switch {
	case !j.IsFact():
		return nil
	case IsAddress(j.ResolveDatabase()):
		return newSettingError("database", "fact tables are not available on Spark").WithHint("Load the facts and their dimensions into a SQLite database.")
	case len(j.Keys) == 0 && j.Source.IsChangeFeed():
		return newSettingError("keys", "a change feed updates and deletes rows, so the fact job needs keys").WithHint("Name the source table's primary key.")
	case len(j.Keys)+len(j.Fields) == 0:
		return newSettingError("fields", "the fact job has no fields").WithHint("Name the columns to load, as in fields: {amount: {type: decimal}}")
	}
	if err := j.checkDateField("event_date", j.EventDate); err != nil {
		return err
	}
	for _, link := range j.Links {
		if err := j.checkLink(link); err != nil {
			return err.WithSetting("dimensions").WithColumn(link.Column)
		}
	}
	return nil
}

func (j *Job) checkMappedName(setting, name string) *fault.Error {
	if _, index := j.FindColumn(name); index >= 0 {
		return nil
	}
	return newSettingError(setting, "%s names %s, which is neither a key nor a field", setting, fault.Quote(name)).
		WithHint("%s", formatSuggestion(name, mapSlice(slices.Concat(j.Keys, j.Fields), func(c Column) string { return c.Name })))
}

func (j *Job) checkDateField(setting, name string) *fault.Error {
	if name == "" {
		return nil
	}
	if column, index := j.FindColumn(name); index >= 0 && column.Type != value.Date && column.Type != value.Timestamp {
		return newSettingError(setting, "%s names %s, whose type is %s", setting, fault.Quote(name), column.Type).
			WithHint("Give it {type: date} or {type: timestamp}.")
	}
	return j.checkMappedName(setting, name)
}

func (j *Job) checkLink(link Link) *fault.Error {
	const example = "Write it like store_sk: {job: stores.yaml, match: store_id}, or date_key: {calendar: dim_date}."
	switch {
	case link.IsCalendar() && (link.JobPath != "" || len(link.Matches) > 0):
		return newSettingError("", "a calendar takes no job or match").WithHint(example)
	case link.IsCalendar() && j.GetLinkDate(link) == "":
		return newSettingError("", "a calendar needs a date").WithHint("Set the job's event_date, or add date: FIELD to this entry.")
	case link.IsCalendar() && strings.EqualFold(link.CalendarTable, j.Table):
		return newSettingError("", "the calendar cannot be the fact table itself").WithHint(example)
	case link.IsCalendar():
		return cmp.Or(checkTableName("calendar", link.CalendarTable), j.checkDateField("date", link.DateField))
	case link.JobPath == "" || len(link.Matches) == 0:
		return newSettingError("", "an entry of dimensions needs job and match, or calendar").WithHint(example)
	}
	for _, match := range link.Matches {
		if err := cmp.Or(j.checkMappedName("match", match.Field), checkName("match", match.DimensionKey)); err != nil {
			return err
		}
	}
	return cmp.Or(j.checkDateField("date", link.DateField), checkChoice("on_miss", link.MissPolicy, ListMissPolicies()...))
}

// IsKeyless reports whether j is a fact job whose rows are appended.
func (j *Job) IsKeyless() bool { return j.IsFact() && len(j.Keys) == 0 }

// ReconcileKeys fails unless a fact job has the keys of previous, the job of its table's last load, and puts them in that order.
func (j *Job) ReconcileKeys(previous *Job) error {
	if old, current := formatSortedKeyNames(previous), formatSortedKeyNames(j); !strings.EqualFold(old, current) {
		return newSettingError("keys", "the table %s was loaded with keys %s, but the job now says %s", fault.Quote(j.Table), old, current).
			WithLocation(j.Path, 0).
			WithHint("Change them back, or name a new table, or empty this one with `dimly reset` and load the files again.")
	}
	slices.SortFunc(j.Keys, func(a, b Column) int {
		return findColumnIndex(previous.Keys, a.Name) - findColumnIndex(previous.Keys, b.Name)
	})
	return nil
}

// NewNotDimensionError returns the error of an operation, such as "diff", that j cannot serve because it is a fact job.
func (j *Job) NewNotDimensionError(operation string) error {
	return newSettingError("kind", "%s needs a dimension, and %s is a fact table", operation, fault.Quote(j.Table)).WithLocation(j.Path, 0).
		WithCause(ErrNotDimension).WithHint("Name the job of a dimension. A fact job works with load, loads, show, check, undo, reset, sql and query.")
}

// ErrNotDimension is the cause of NewNotDimensionError.
var ErrNotDimension = errors.New("not a dimension")
