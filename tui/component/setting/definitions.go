package setting

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/state"
)

// NewTextSetting binds st to the text that getField points to.
func NewTextSetting[T ~string](st Setting, getField func(*job.Job) *T) Setting {
	st.GetValue = func(j *job.Job) string { return string(*getField(j)) }
	st.SetValue = func(j *job.Job, v string) error {
		*getField(j) = T(v)
		return nil
	}
	return st
}

func newBoolSetting(st Setting, getField func(*job.Job) *bool) Setting {
	st.Choices = []Choice{{Value: "yes"}, {Value: "no"}}
	st.GetValue = func(j *job.Job) string { return FormatYesNo(*getField(j)) }
	st.SetValue = func(j *job.Job, v string) error {
		*getField(j) = v == "yes"
		return nil
	}
	return st
}

// FormatYesNo formats a boolean setting.
func FormatYesNo(isSelected bool) string {
	if isSelected {
		return "yes"
	}
	return "no"
}

// newCountSetting binds st to a count with the suffix unit. Zero is displayed as empty.
func newCountSetting(st Setting, unit string, getField func(*job.Job) *int) Setting {
	st.GetValue = func(j *job.Job) string {
		if *getField(j) == 0 {
			return ""
		}
		return strconv.Itoa(*getField(j)) + unit
	}
	st.SetValue = func(j *job.Job, v string) error {
		n, err := strconv.Atoi(strings.TrimSuffix(v, unit))
		if v != "" && v != st.Placeholder && (err != nil || n < 0) {
			return fmt.Errorf("%s is not an integer", fault.Quote(v))
		}
		*getField(j) = n
		return nil
	}
	return st
}

func newDateSetting(st Setting, getField func(*job.Job) *value.Time) Setting {
	st = NewTextSetting(st, getField)
	st.SetValue = func(j *job.Job, v string) error {
		if st.Placeholder != "" && (v == "" || v == st.Placeholder) {
			*getField(j) = ""
			return nil
		}
		t, err := value.ParseTime(v)
		*getField(j) = value.NewTime(t)
		return err
	}
	return st
}

const automaticLabel = "automatic"

// ListReadSettings returns the settings that apply to a kind of source. A sheet, or a database's table, is chosen from a list instead.
func ListReadSettings(kind state.SourceKind, isFeed bool) []Setting {
	names := []string{"decimal", "date_format", "null_values"}
	switch kind {
	case state.DelimitedSource:
		return slices.DeleteFunc(listAllReadSettings(), func(st Setting) bool { return st.Name == "table" })
	case state.WorkbookSource:
		names = append(names, "format", "header_row", "columns", "comment", "footer_rows")
	case state.ParquetSource:
		names = append(names, "format")
	case state.JSONSource:
		names = append(names, "format", "encoding")
		if isFeed {
			names = append(names, "table")
		}
	}
	settings := slices.DeleteFunc(listAllReadSettings(), func(st Setting) bool { return !slices.Contains(names, st.Name) })
	for i := range settings { // a workbook has rows
		settings[i].Label = strings.Replace(settings[i].Label, " line", " row", 1)
		settings[i].HelpText = strings.NewReplacer(" line", " row", "Line", "Row").Replace(settings[i].HelpText)
	}
	return settings
}

func listAllReadSettings() []Setting {
	return append(listTextReadSettings(),
		NewTextSetting(Setting{Name: "format", Label: "Format", Placeholder: automaticLabel, Choices: []Choice{
			{"", "detected from the file"}, {string(job.CSVFormat), "delimited text"}, {string(job.WorkbookFormat), "an Excel workbook"},
			{string(job.ParquetFormat), ""}, {string(job.JSONFormat), "JSON Lines, or one array"},
			{string(job.CanalFormat), "a change feed from Canal"}, {string(job.DebeziumFormat), "a change feed from Debezium"},
		}}, func(j *job.Job) *job.Format { return &j.Source.Format }),
		NewTextSetting(Setting{Name: "table", Label: "Table", Placeholder: "the only one", IsAppliedOnEnter: true, HelpText: "The table whose events are loaded."},
			func(j *job.Job) *string { return &j.Source.Table }),
	)
}

func listTextReadSettings() []Setting {
	return []Setting{
		NewTextSetting(Setting{Name: "encoding", Label: "Encoding", Placeholder: "utf-8", AllowsCustomValue: true, HelpText: "Any IANA name, such as koi8-r.", Choices: []Choice{
			{"", "and any file that starts with a byte order mark"}, {"windows-1252", "Excel in Western Europe and the Americas"},
			{"windows-1250", "Central Europe"}, {"windows-1251", "Cyrillic"}, {"macintosh", "old Excel for Mac"},
			{"gb18030", "Simplified Chinese"}, {"big5", "Traditional Chinese"}, {"shift_jis", "Japanese"}, {"euc-kr", "Korean"},
			{"utf-16le", "without a byte order mark"},
		}}, func(j *job.Job) *string { return &j.Source.Encoding }),
		NewTextSetting(Setting{Name: "delimiter", Label: "Separator", Placeholder: automaticLabel, AllowsCustomValue: true, HelpText: "The one character between cells.", Choices: []Choice{
			{"", "detected from the file"}, {",", "comma"}, {";", "semicolon"}, {"\t", ""}, {"|", "bar"},
		}}, func(j *job.Job) *string { return &j.Source.Delimiter }),
		{
			Name: "header_row", Label: "Header line", Placeholder: automaticLabel, HelpText: "The number of the line that names the columns, or none.",
			GetValue: func(j *job.Job) string { return j.Source.FormatHeaderRow() }, SetValue: setHeaderRow,
		},
		{
			Name: "columns", Label: "Column names", Placeholder: "from the file", HelpText: "For a file without a header, as in id, name, city.",
			GetValue: func(j *job.Job) string { return joinList(j.Source.Columns) }, SetValue: setColumns,
		},
		NewTextSetting(Setting{Name: "decimal", Label: "Decimal mark", Placeholder: automaticLabel, Choices: []Choice{
			{"", "detected for each column"}, {".", "1,234.5"}, {",", "1.234,5"},
		}}, func(j *job.Job) *string { return &j.Source.DecimalMark }),
		NewTextSetting(Setting{Name: "date_format", Label: "Date format", Placeholder: automaticLabel, AllowsCustomValue: true, HelpText: "As in DD/MM/YYYY.", Choices: []Choice{
			{"", "detected for each column"}, {"DD/MM/YYYY", "day first: 31/01/2024"}, {"MM/DD/YYYY", "month first: 01/31/2024"},
			{"DD.MM.YYYY", "31.01.2024"}, {"YYYYMMDD", "20240131"},
		}}, func(j *job.Job) *string { return &j.Source.DateFormat }),
		newBoolSetting(Setting{Name: "short_rows", Label: "Accept short rows"}, func(j *job.Job) *bool { return &j.Source.AllowsShortRows }),
		NewTextSetting(Setting{Name: "quote", Label: "Quote", Placeholder: automaticLabel, AllowsCustomValue: true, HelpText: "The one character around quoted cells.", Choices: []Choice{
			{"", "double quotes; refuses a cell that seems to hold whole rows"}, {job.NoQuote, "quotes are ordinary text"},
			{`"`, "double quotes; accepts any cell of several lines"}, {"'", "single quotes"},
		}}, func(j *job.Job) *string { return &j.Source.Quote }),
		NewTextSetting(Setting{Name: "escape", Label: "Escape", Placeholder: "none", AllowsCustomValue: true, HelpText: "One character. A quote, separator or line break after it is part of the cell.", Choices: []Choice{
			{"", `a quote in a cell is written ""`}, {`\`, `a quote in a cell is written \", as by MySQL`},
		}}, func(j *job.Job) *string { return &j.Source.Escape }),
		{
			Name: "null_values", Label: "NULL values", Placeholder: "only empty cells", HelpText: `Cells that mean NULL, as in \N, NULL.`,
			GetValue: func(j *job.Job) string { return joinList(j.Source.NullValues) }, SetValue: setNullValues,
		},
		NewTextSetting(Setting{Name: "comment", Label: "Comment prefix", Placeholder: "none", HelpText: "Lines that start with this, such as #, are skipped."},
			func(j *job.Job) *string { return &j.Source.CommentPrefix }),
		newCountSetting(Setting{Name: "footer_rows", Label: "Footer lines", Placeholder: "none", HelpText: "The number of lines to skip at the end of the file."},
			"", func(j *job.Job) *int { return &j.Source.FooterRowCount }),
	}
}

// ListControlSettings returns the settings of j's table and its rule. header supplies the effective date choices.
func ListControlSettings(j *job.Job, header []string) []Setting {
	settings := slices.Concat(listColumnSettings(), listDateSettings(header), listRuleSettings())
	if j.IsFact() {
		return listFactSettings(j, settings)
	}
	return settings
}

func listColumnSettings() []Setting {
	return []Setting{
		NewTextSetting(Setting{Name: "database", Label: "Database", IsAppliedOnEnter: true, HelpText: "A SQLite file, which the first load creates; or hive://host:10000/schema."},
			func(j *job.Job) *string { return &j.Database }),
		NewTextSetting(Setting{Name: "table", Label: "Table", HelpText: "The dimension's table. The first load creates it."},
			func(j *job.Job) *string { return &j.Table }),
		NewTextSetting(Setting{Name: "technical_key", Label: "Technical key", HelpText: "The surrogate key: the column that gives each version a unique number, for facts to refer to."},
			func(j *job.Job) *string { return &j.TechnicalKey }),
		NewTextSetting(Setting{Name: "method", Label: "  made by", HelpText: "How a new version gets its technical key.", Choices: []Choice{
			{string(job.Sequence), "a counter that never reuses a key"}, {string(job.TableMax), "the table's highest key, plus one"},
			{string(job.Autoincrement), "SQLite's AUTOINCREMENT"},
		}}, func(j *job.Job) *job.KeyMethod { return &j.KeyMethod }),
		NewTextSetting(Setting{Name: "version", Label: "Version", HelpText: "The column that numbers a key's versions from 1, in time order."},
			func(j *job.Job) *string { return &j.VersionColumn }),
		NewTextSetting(Setting{Name: "valid_from", Label: "Valid from", HelpText: "The column for when a version starts."},
			func(j *job.Job) *string { return &j.ValidFrom }),
		NewTextSetting(Setting{Name: "valid_to", Label: "Valid to", HelpText: "The column for when a version ends."},
			func(j *job.Job) *string { return &j.ValidTo }),
		NewTextSetting(Setting{Name: "current_flag", Label: "Current flag", Placeholder: "none", HelpText: "An optional column that is 1 in a key's open version (current row), and 0 in the others."},
			func(j *job.Job) *string { return &j.CurrentFlag }),
		NewTextSetting(Setting{Name: "inserted_at", Label: "Inserted at", Placeholder: "none", HelpText: "An optional column for the clock time at which a row was inserted."},
			func(j *job.Job) *string { return &j.InsertedAt }),
		NewTextSetting(Setting{Name: "updated_at", Label: "Updated at", Placeholder: "none", HelpText: "An optional column for the clock time at which a row last changed."},
			func(j *job.Job) *string { return &j.UpdatedAt }),
	}
}

func listDateSettings(header []string) []Setting {
	sources := []Choice{{"", "every row takes the load's date"}}
	for _, name := range header {
		sources = append(sources, Choice{Value: name})
	}
	return []Setting{
		NewTextSetting(Setting{Name: "effective_date", Label: "Effective date", Placeholder: "the load's date", Choices: sources,
			HelpText: "A column of the file that says when each row became true. With one, a file may hold many dated rows of a key."},
			func(j *job.Job) *string { return &j.EffectiveDate }),
		NewTextSetting(Setting{Name: "first_version_from", Label: "Version 1 from", HelpText: "Where a key's first version starts.", Choices: []Choice{
			{string(job.FromMinDate), "the min date, so that older facts find it too"}, {string(job.FromEffectiveDate), "when the key was first seen"},
		}}, func(j *job.Job) *job.FirstVersionPolicy { return &j.FirstVersionPolicy }),
		newDateSetting(Setting{Name: "min_date", Label: "Min date", HelpText: "The earliest date, at which a first version starts."},
			func(j *job.Job) *value.Time { return &j.MinDate }),
		newDateSetting(Setting{Name: "max_date", Label: "Max date", Placeholder: "none", HelpText: "Where an open version ends. With none, it ends in NULL."},
			func(j *job.Job) *value.Time { return &j.MaxDate }),
		NewTextSetting(Setting{Name: "intervals", Label: "Intervals", HelpText: "How a version's two dates are read.", Choices: []Choice{
			{string(job.HalfOpenIntervals), "a version ends at the instant the next starts"}, {string(job.DailyIntervals), "whole days; it ends the day before (a zipper table)"},
		}}, func(j *job.Job) *job.IntervalStyle { return &j.IntervalStyle }),
	}
}

func listRuleSettings() []Setting {
	return []Setting{
		NewTextSetting(Setting{Name: "missing_keys", Label: "Missing keys", HelpText: "What happens to a key that a file lacks.", Choices: []Choice{
			{string(job.KeepMissingKeys), "it stays open: files may hold only changes"}, {string(job.CloseMissingKeys), "its version ends: each file is a full snapshot"},
		}}, func(j *job.Job) *job.MissingKeyPolicy { return &j.MissingKeyPolicy }),
		newScopeSetting(),
		newAliasSetting(),
		NewTextSetting(Setting{Name: "delete_when", Label: "Delete when", Placeholder: "never", HelpText: `For a change feed: a row that meets this, as in op == "D", ends its key's version.`},
			func(j *job.Job) *string { return &j.DeleteWhen }),
		NewTextSetting(Setting{Name: "bad_rows", Label: "Bad rows", HelpText: "What a row that cannot be read does to its load.", Choices: []Choice{
			{string(job.RefuseBadRows), "nothing is loaded"}, {string(job.SkipBadRows), "it is left out and listed; the rest is loaded"},
		}}, func(j *job.Job) *job.BadRowPolicy { return &j.BadRowPolicy }),
		newBoolSetting(Setting{Name: "unknown_row", Label: "Unknown row", HelpText: "A row with technical key 0, for facts that match no member."},
			func(j *job.Job) *bool { return &j.HasUnknownRow }),
		newBoolSetting(Setting{Name: "index_dates", Label: "Index the dates", HelpText: "Faster as-of queries on a large table, for slower loads."},
			func(j *job.Job) *bool { return &j.IndexesDates }),
		newCountSetting(Setting{Name: "recent", Label: "Recent table", Placeholder: "none", HelpText: "Also keep a small table of the versions valid in this many last days, as in 90d."},
			"d", func(j *job.Job) *int { return &j.RecentDayCount }),
	}
}
