// Package job parses, validates and writes job files, which configure a load's source, table and versioning.
package job

import "dimly/etl/value"

// Action is the effect of a changed field on history.
type Action string

// The actions. The first three are those of PDI's Dimension lookup/update step.
const (
	Insert       Action = "insert"        // a new version (type 2)
	Update       Action = "update"        // overwrite the open version
	PunchThrough Action = "punch-through" // overwrite every version
	Fixed        Action = "fixed"         // keep the first value (type 0)
	Previous     Action = "previous"      // the value of another field before its latest change (type 3)
)

// KeyMethod selects how technical keys are generated.
type KeyMethod string

// The technical key methods.
const (
	Sequence      KeyMethod = "sequence" // a counter that dimly stores, which never reuses a key
	TableMax      KeyMethod = "table-max"
	Autoincrement KeyMethod = "autoincrement"
)

// FirstVersionPolicy selects the valid_from of a key's first version.
type FirstVersionPolicy string

// The values of first_version_from.
const (
	FromMinDate       FirstVersionPolicy = "min-date"
	FromEffectiveDate FirstVersionPolicy = "effective-date"
)

// IntervalStyle selects how valid_from and valid_to are interpreted.
type IntervalStyle string

// The interval styles.
const (
	HalfOpenIntervals IntervalStyle = "half-open" // valid_from <= t < valid_to
	DailyIntervals    IntervalStyle = "daily"     // whole days, both ends inclusive
)

// MissingKeyPolicy is the policy for a stored key that is absent from the source.
type MissingKeyPolicy string

// The values of missing_keys.
const (
	KeepMissingKeys  MissingKeyPolicy = "keep"
	CloseMissingKeys MissingKeyPolicy = "close"
)

// BadRowPolicy is the policy for an invalid row.
type BadRowPolicy string

// The values of bad_rows.
const (
	RefuseBadRows BadRowPolicy = "refuse"
	SkipBadRows   BadRowPolicy = "skip"
)

// Column maps a source column to a table column.
type Column struct {
	Name        string
	SourceNames []string // candidate source columns, of which the first present is used; empty means Name
	Type        value.Type
	Action      Action // empty for a key; Insert for every field of a fact

	TrackedField string // for the action Previous, the field whose previous value it holds, and whose type it has
	IsOptional   bool   // a source may lack the column, and then says nothing about the field
	UnknownLabel string // its value in the unknown row, as the job writes it; "" is NULL
	IgnoresNull  bool   // an empty cell says nothing about the field
}

// IsDerived reports whether the rule computes the column, so that it reads no source column.
func (c Column) IsDerived() bool { return c.Action == Previous }

// ListSourceNames returns the source column names to try, in order.
func (c Column) ListSourceNames() []string {
	if len(c.SourceNames) == 0 {
		return []string{c.Name}
	}
	return c.SourceNames
}

// Source holds a source's location and parsing options. An empty option is detected, and one for another format is ignored.
type Source struct {
	Path            string // a file or a pattern or, with Query or Table, a database's file or address
	Format          Format
	Sheet           string // of a workbook
	Encoding        string
	Delimiter       string
	DecimalMark     string // "." or ","
	DateFormat      string // as in "DD/MM/YYYY"
	HeaderRow       int    // the header's line number
	AllowsShortRows bool   // accept rows that omit trailing empty cells

	IsHeaderless   bool     // header_row: none
	Columns        []string // with IsHeaderless, the columns' names; empty means column_1, column_2 and so on
	Quote          string   // one character, or NoQuote; "" is the double quote, with multi-line cells checked
	Escape         string   // one character; "" is none
	NullValues     []string // cells that mean NULL, as written in the file
	CommentPrefix  string   // the prefix of lines to skip
	FooterRowCount int      // the number of non-blank trailing lines to skip

	Query          string // a SELECT statement, in which ${at} and ${last_at} are the times of this load and the previous one
	Table          string // a table of the database at Path or of a change feed or, without Path, a table on Spark
	WhereCondition string // a Spark SQL condition that filters Table
}

// Job is a job file with every default filled in.
type Job struct {
	Path string // the job file, or "" if it was never saved
	Dir  string // the base directory of relative paths; "" is the working directory

	HeaderComments       []string // comment lines for the top of a new job file; not a setting
	IsDatabaseOverridden bool     // Database replaces the job file's, and so that of its dimensions' jobs; not a setting

	Kind     Kind
	Database string
	Table    string
	Source   Source
	Keys     []Column
	Fields   []Column

	TechnicalKey  string
	KeyMethod     KeyMethod
	VersionColumn string
	ValidFrom     string
	ValidTo       string
	CurrentFlag   string // this and the next two are "" if the table has no such column
	InsertedAt    string
	UpdatedAt     string

	EffectiveDate      string // a source column, or ""; see GetEffectiveDate
	FirstVersionPolicy FirstVersionPolicy
	MinDate            value.Time
	MaxDate            value.Time // "" is none: open versions end in NULL
	IntervalStyle      IntervalStyle
	HasUnknownRow      bool
	MissingKeyPolicy   MissingKeyPolicy
	ScopeColumns       []string // close_within: the keys or fields whose values limit what a snapshot covers
	Aliases            []Alias
	DeleteWhen         string // see GetDeleteWhen
	BadRowPolicy       BadRowPolicy
	IndexesDates       bool
	RecentDayCount     int // 0 keeps no table of recent versions

	EventDate string // of a fact job: the key or field that dates each row, or ""
	Links     []Link // of a fact job: its dimensions

	Steps []Step

	UnresolvedFeatures []string // the pipeline features that an import could not convert; see CheckLoadable
}

// New returns a job that holds only the defaults.
func New() *Job {
	return &Job{
		Kind:               DimensionKind,
		Database:           "warehouse.db",
		TechnicalKey:       "sk",
		KeyMethod:          Sequence,
		VersionColumn:      "version",
		ValidFrom:          "valid_from",
		ValidTo:            "valid_to",
		FirstVersionPolicy: FromMinDate,
		MinDate:            "1900-01-01",
		MaxDate:            "9999-12-31",
		IntervalStyle:      HalfOpenIntervals,
		HasUnknownRow:      true,
		MissingKeyPolicy:   KeepMissingKeys,
		BadRowPolicy:       RefuseBadRows,
	}
}

// mapSlice returns the result of convert for each of items, or nil if there is none.
func mapSlice[T, R any](items []T, convert func(T) R) []R {
	var results []R
	for _, item := range items {
		results = append(results, convert(item))
	}
	return results
}
