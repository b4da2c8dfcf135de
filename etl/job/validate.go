package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// MaxColumnCount is the limit on a job's keys and fields together. SQLite's own is 2,000.
const MaxColumnCount = 1900

// Validate returns the first error in the job, with the name of its setting.
func (j *Job) Validate() error {
	if err := cmp.Or(j.checkRequiredSettings(), checkTableName("table", j.Table), j.checkColumns(), j.checkFact(), j.checkEnumSettings(), j.checkDates(), j.checkSteps()); err != nil {
		return err
	}
	if err := cmp.Or(j.checkSpark(), j.checkPreviousFields(), j.checkScopeColumns(), j.checkAliases(), j.checkUnknownLabels()); err != nil {
		return err
	}
	return j.Source.Validate()
}

func newSettingError(setting, format string, args ...any) *fault.Error {
	return fault.New(fault.Usage, format, args...).WithSetting(setting)
}

func (j *Job) checkRequiredSettings() *fault.Error {
	switch {
	case j.Table == "":
		return newSettingError("table", "the job names no table").WithHint("Add one, as in table: dim_store")
	case len(j.Keys) == 0 && !j.IsFact():
		return newSettingError("keys", "the job has no keys").WithHint("Name the columns that identify a member, as in keys: [store_id]")
	case strings.TrimSpace(j.Database) == "":
		return newSettingError("database", "the job names no database").WithHint("Add one, as in database: warehouse.db")
	case j.Source.IsChangeFeed() && j.MissingKeyPolicy == CloseMissingKeys:
		return newSettingError("missing_keys", "a change feed holds only the keys that changed, so missing_keys cannot be close").
			WithHint("Remove missing_keys. The feed's delete events close their keys.")
	case strings.Contains(j.Source.Query, "${last_at}") && j.MissingKeyPolicy == CloseMissingKeys:
		return newSettingError("missing_keys", "a query with ${last_at} gives only the keys that changed, so missing_keys cannot be close").
			WithHint("Select every row, or remove missing_keys and mark deletions with delete_when.")
	}
	return nil
}

func checkName(setting, name string) *fault.Error {
	switch {
	case strings.TrimSpace(name) == "":
		return newSettingError(setting, "a name is missing in %s", setting)
	case strings.ContainsFunc(name, unicode.IsControl):
		return newSettingError(setting, "the name %s contains a control character", fault.Quote(name)).
			WithHint("Choose a plain name. For a key or field, give the file's own with from.")
	}
	return nil
}

func checkTableName(setting, name string) *fault.Error {
	for _, prefix := range []string{"_dimly_", "sqlite_"} {
		if strings.HasPrefix(strings.ToLower(name)+"_", prefix) {
			return newSettingError(setting, "table names that start with %s are reserved", prefix).WithHint("Choose another name.")
		}
	}
	return checkName(setting, name)
}

// controlColumn is a column that the load generates, with the setting that names it.
type controlColumn struct{ setting, name string }

func (j *Job) listControlColumns() []controlColumn {
	if j.IsFact() {
		return append([]controlColumn{{"dimly", FactRowColumn}}, mapSlice(j.Links, func(l Link) controlColumn { return controlColumn{"dimensions", l.Column} })...)
	}
	optional := []controlColumn{{"current_flag", j.CurrentFlag}, {"inserted_at", j.InsertedAt}, {"updated_at", j.UpdatedAt}}
	return append(
		[]controlColumn{{"technical_key", j.TechnicalKey}, {"version", j.VersionColumn}, {"valid_from", j.ValidFrom}, {"valid_to", j.ValidTo}},
		slices.DeleteFunc(optional, func(c controlColumn) bool { return c.name == "" })...)
}

// ListControlNames returns the names of the generated columns: the technical key, the version,
// valid_from, valid_to and any configured flag or audit column, or for a fact job FactRowColumn and each link's column.
func (j *Job) ListControlNames() []string {
	return mapSlice(j.listControlColumns(), func(c controlColumn) string { return c.name })
}

func (j *Job) checkColumns() *fault.Error {
	if len(j.Keys)+len(j.Fields) > MaxColumnCount {
		return newSettingError("fields", "the job maps more than %s, which is the limit", fault.FormatCount(MaxColumnCount, "column"))
	}
	owners := map[string]string{} // the setting that uses each lowercase column name
	reserveName := func(setting, name string) *fault.Error {
		owner, isUsed := owners[strings.ToLower(name)]
		if !isUsed {
			owners[strings.ToLower(name)] = setting
			return checkName(setting, name)
		}
		where := "by both " + owner + " and " + setting
		if owner == setting {
			where = "twice in " + setting
		}
		return newSettingError(setting, "the name %s is used %s", fault.Quote(name), where).
			WithHint("Rename one of them. A key or field can keep its source column with from.")
	}
	for _, c := range j.listControlColumns() {
		if err := reserveName(c.setting, c.name); err != nil {
			return err
		}
	}
	for i, c := range slices.Concat(j.Keys, j.Fields) {
		setting, actionErr := "keys", (*fault.Error)(nil)
		if i >= len(j.Keys) {
			setting, actionErr = "fields", checkChoice("action", c.Action, listActions()...)
		}
		if err := cmp.Or(reserveName(setting, c.Name), actionErr, c.checkSettings()); err != nil {
			return err.WithColumn(c.Name).WithSetting(setting)
		}
	}
	return nil
}

func (c Column) checkSettings() *fault.Error {
	if slices.ContainsFunc(c.SourceNames, func(name string) bool { return value.Trim(name) == "" }) {
		return newSettingError("", "a name is missing in from")
	}
	return checkChoice("type", cmp.Or(c.Type, value.Text), value.ListTypes()...)
}

func (j *Job) checkEnumSettings() *fault.Error {
	const maxRecentDays = 100 * 366
	if j.RecentDayCount < 0 || j.RecentDayCount > maxRecentDays {
		return newSettingError("recent", "recent must be from 1 to %s", fault.FormatCount(maxRecentDays, "day"))
	}
	if err := checkChoice("method", j.KeyMethod, listKeyMethods()...); err != nil {
		return err.WithSetting("technical_key")
	}
	return cmp.Or(
		checkChoice("first_version_from", j.FirstVersionPolicy, listFirstVersionPolicies()...),
		checkChoice("intervals", j.IntervalStyle, listIntervalStyles()...),
		checkChoice("missing_keys", j.MissingKeyPolicy, listMissingKeyPolicies()...),
		checkChoice("bad_rows", j.BadRowPolicy, listBadRowPolicies()...))
}

func (j *Job) checkDates() *fault.Error {
	if err := checkDate("min_date", j.MinDate); err != nil || j.MaxDate == "" {
		return err
	}
	if err := checkDate("max_date", j.MaxDate); err != nil {
		return err
	}
	if j.MaxDate <= j.MinDate {
		return newSettingError("max_date", "max_date (%s) must be after min_date (%s)", j.MaxDate, j.MinDate)
	}
	return nil
}

func checkDate(setting string, t value.Time) *fault.Error {
	if value.NewTime(t.ToTime()) != t {
		return newSettingError(setting, "%s must be a date like 1900-01-01, not %s", setting, fault.Quote(string(t)))
	}
	return nil
}

// Validate returns the first error in the parsing options. It does not check that Path exists.
func (s Source) Validate() error {
	if s.HeaderRow < 0 {
		return newSettingError("header_row", "header_row must be a line number, from 1")
	}
	_, delimiterErr := s.ParseDelimiter()
	_, encodingErr := s.ResolveEncoding()
	_, formatErr := value.NewParser(value.Text, s.GetFormat())
	return cmp.Or(delimiterErr, encodingErr, formatErr, s.validateFormatAndLocation(), s.validateColumns(), s.validateSyntax())
}

// CheckTimeInRange returns an error unless timestamp is in [min_date, max_date). The caller prefixes the message with the timestamp.
func (j *Job) CheckTimeInRange(timestamp value.Time) error {
	if j.IntervalStyle == DailyIntervals {
		timestamp = timestamp.Day()
	}
	end := cmp.Or(j.MaxDate.Day(), "9999-12-31")
	switch {
	case timestamp < j.MinDate:
		return fmt.Errorf("is before min_date, %s", j.MinDate)
	case timestamp >= end:
		return fmt.Errorf("is not before max_date, %s", end)
	}
	return nil
}

// CheckLoadable returns an error if j.UnresolvedFeatures is not empty, which blocks loads and previews. Such a job can
// still be edited and saved, and its table read.
func (j *Job) CheckLoadable() error {
	if len(j.UnresolvedFeatures) == 0 {
		return nil
	}
	return newSettingError("unresolved", "the job would not give the data of the pipeline that it was imported from").WithLocation(j.Path, 0).
		WithDetails(mapSlice(j.UnresolvedFeatures, value.SanitizeForTerminal)...).
		WithHint("Resolve each of these, then delete it from the job's unresolved list.")
}
