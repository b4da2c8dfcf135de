package job

import (
	"cmp"
	"strconv"
)

// setting is one top-level entry of a job file, bound to a job.
type setting struct {
	name            string
	read            nodeReader
	yamlValue       string // the text after "name:", inline or on indented lines; "" if the setting is unset
	help            string
	example         string // written as a comment if yamlValue is empty
	startsParagraph bool
}

// listDimensionSettings returns the top-level settings of a dimension job, bound to j, in output order.
func (j *Job) listDimensionSettings() []setting {
	return []setting{
		newTextSetting("database", &j.Database).withHelp("a SQLite file, created if missing"),
		newTextSetting("table", &j.Table),
		{name: "source", read: j.Source.readYAML, yamlValue: j.Source.formatYAML(),
			help: "a file or a pattern, {path, sheet, ...} or {database, query}"},
		{name: "keys", read: j.readKeys, yamlValue: j.formatKeys(), startsParagraph: true,
			help: "the natural (business) key, which identifies a member in every file"},
		{name: "fields", read: j.readFields, yamlValue: j.formatFields(), example: "{name: insert}",
			help: "insert: new version (SCD type 2); update: overwrite the open one, punch-through: all (type 1)"},

		{name: "technical_key", read: j.readTechnicalKey, yamlValue: j.formatTechnicalKey(), startsParagraph: true,
			help: "the surrogate key, or {name, method}: sequence, table-max or autoincrement"},
		newTextSetting("version", &j.VersionColumn),
		newTextSetting("valid_from", &j.ValidFrom),
		newTextSetting("valid_to", &j.ValidTo),
		newColumnSetting("current_flag", &j.CurrentFlag, "is_current").withHelp("a column that is 1 in the open version (current row), else 0"),
		newColumnSetting("inserted_at", &j.InsertedAt, "inserted_at").withHelp("a column for when the row was added"),
		newColumnSetting("updated_at", &j.UpdatedAt, "updated_at").withHelp("a column for when it was last written"),

		newColumnSetting("effective_date", &j.EffectiveDate, "modified").withHelp("a source column that dates each row").withParagraphBreak(),
		newChoiceSetting("first_version_from", &j.FirstVersionPolicy, listFirstVersionPolicies()).withHelp("or effective-date"),
		{name: "min_date", read: readTime(&j.MinDate, false), yamlValue: " " + string(j.MinDate)},
		{name: "max_date", read: readTime(&j.MaxDate, true), yamlValue: " " + j.formatMaxDate(), help: "none leaves open versions ending in NULL"},
		newChoiceSetting("intervals", &j.IntervalStyle, listIntervalStyles()).withHelp("half-open, or daily for whole days with both ends inclusive"),
		j.newUnknownRowSetting().withHelp("technical key 0, for facts that match nothing"),
		newChoiceSetting("missing_keys", &j.MissingKeyPolicy, listMissingKeyPolicies()).withHelp("keep, or close if each file is a full snapshot"),
		{name: "close_within", read: skipNone(readTexts(&j.ScopeColumns)), yamlValue: prependSpace(formatFlowList(j.ScopeColumns, formatScalar)),
			example: "[region]", help: "a snapshot closes keys only for the values that it holds"},
		{name: "aliases", read: skipNone(readEach(&j.Aliases, (*Alias).readYAML)), yamlValue: formatBlockList(j.Aliases, Alias.formatYAML),
			example: "[{from: S1, to: S9}]", help: "a key that changed: the old one counts as the new one"},
		newOptionalSetting("delete_when", &j.DeleteWhen, `op == "D"`).withHelp("for change feeds: such a row ends its key's version"),
		newChoiceSetting("bad_rows", &j.BadRowPolicy, listBadRowPolicies()).withHelp("refuse the load, or skip them"),
		newBoolSetting("index_dates", &j.IndexesDates).withHelp("true speeds up as-of queries on large tables"),
		{name: "recent", read: readDays(&j.RecentDayCount), yamlValue: formatDays(j.RecentDayCount), example: "90d",
			help: "keep <table>_recent, the versions valid in that window"},

		{name: "steps", read: j.readSteps, yamlValue: formatSteps(j.Steps), example: "[{filter: orders > 0}]", startsParagraph: true,
			help: "run in order before the mapping: replace, formula, filter, lookup, dedupe"},
		{name: "unresolved", read: skipNone(readTexts(&j.UnresolvedFeatures)), yamlValue: formatBlockList(j.UnresolvedFeatures, formatScalar),
			startsParagraph: true, help: "no load runs until each of these is resolved and deleted"},
	}
}

func listActions() []Action       { return []Action{Insert, Update, PunchThrough, Fixed, Previous} }
func listKeyMethods() []KeyMethod { return []KeyMethod{Sequence, TableMax, Autoincrement} }
func listFirstVersionPolicies() []FirstVersionPolicy {
	return []FirstVersionPolicy{FromMinDate, FromEffectiveDate}
}
func listIntervalStyles() []IntervalStyle { return []IntervalStyle{HalfOpenIntervals, DailyIntervals} }
func listMissingKeyPolicies() []MissingKeyPolicy {
	return []MissingKeyPolicy{KeepMissingKeys, CloseMissingKeys}
}
func listBadRowPolicies() []BadRowPolicy { return []BadRowPolicy{RefuseBadRows, SkipBadRows} }

func newTextSetting(name string, field *string) setting {
	return setting{name: name, read: readText(field), yamlValue: " " + formatScalar(*field)}
}

func newOptionalSetting(name string, field *string, example string) setting {
	s := setting{name: name, read: readOptionalText(field), example: example}
	if *field != "" {
		s.yamlValue = " " + formatScalar(*field)
	}
	return s
}

// newColumnSetting rejects a boolean, as in current_flag: true, which would create a column named true.
func newColumnSetting(name string, field *string, example string) setting {
	s := newOptionalSetting(name, field, example)
	s.read = func(n *node) error {
		if !n.isQuoted && readBool(new(bool))(n) == nil {
			return n.newError("%s takes the name of a column, not %s", name, n.text).WithHint("Write it like %s: %s, or remove it.", name, example)
		}
		return readOptionalText(field)(n)
	}
	return s
}

func newChoiceSetting[T ~string](name string, field *T, choices []T) setting {
	return setting{name: name, read: readChoice(field, choices...), yamlValue: " " + formatScalar(string(*field))}
}

func newBoolSetting(name string, field *bool) setting {
	return setting{name: name, read: readBool(field), yamlValue: " " + strconv.FormatBool(*field)}
}

func (s setting) withHelp(help string) setting {
	s.help = help
	return s
}

func (s setting) withParagraphBreak() setting {
	s.startsParagraph = true
	return s
}

func formatDays(days int) string {
	if days == 0 {
		return ""
	}
	return " " + strconv.Itoa(days) + "d"
}

func (j *Job) formatMaxDate() string { return cmp.Or(string(j.MaxDate), "none") }

func prependSpace(text string) string {
	if text == "" {
		return ""
	}
	return " " + text
}
