package job

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goccy/go-yaml/token"

	"dimly/etl/value"
)

// Clone returns a deep copy of j.
func (j *Job) Clone() *Job {
	clone := *j
	clone.Keys, clone.Fields = cloneColumns(j.Keys), cloneColumns(j.Fields)
	clone.Steps, clone.UnresolvedFeatures = cloneSteps(j.Steps), slices.Clone(j.UnresolvedFeatures)
	clone.ScopeColumns, clone.Aliases = slices.Clone(j.ScopeColumns), mapSlice(j.Aliases, Alias.clone)
	clone.Links = mapSlice(j.Links, Link.clone)
	clone.HeaderComments = slices.Clone(j.HeaderComments)
	clone.Source = j.Source.Clone()
	return &clone
}

func cloneColumns(columns []Column) []Column {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].SourceNames = slices.Clone(columns[i].SourceNames)
	}
	return columns
}

// FormatYAML returns the job as YAML, without comments or defaults. Equal jobs give equal text.
func (j *Job) FormatYAML() string {
	var b strings.Builder
	defaults := j.listDefaultSettings()
	for i, s := range j.listSettings() {
		if s.yamlValue != defaults[i].yamlValue {
			b.WriteString(s.name + ":" + s.yamlValue + "\n")
		}
	}
	return b.String()
}

// FormatCommentedYAML returns the job as YAML with every setting and its help comment.
func (j *Job) FormatCommentedYAML() string {
	var b strings.Builder
	b.WriteString("# A dimly job. Paths are relative to this file.\n")
	for _, comment := range j.HeaderComments {
		for line := range strings.SplitSeq(strings.ReplaceAll(comment, "\r\n", "\n"), "\n") {
			b.WriteString(strings.TrimSpace("# "+value.SanitizeForTerminal(strings.ReplaceAll(line, "\t", "  "))) + "\n")
		}
	}
	for _, s := range j.listSettings() {
		entry := s.name + ":" + s.yamlValue
		if s.yamlValue == "" {
			if s.example == "" {
				continue
			}
			entry = "# " + s.name + ": " + s.example
		}
		if s.startsParagraph {
			b.WriteString("\n")
		}
		lines := strings.Split(entry, "\n")
		if s.help != "" && (s.name != "source" || len(lines) == 1) {
			lines[0] = appendComment(lines[0], "# "+s.help)
		}
		b.WriteString(strings.Join(lines, "\n") + "\n")
	}
	return b.String()
}

func appendComment(line, comment string) string {
	const column = 30
	return line + strings.Repeat(" ", max(column-utf8.RuneCountInString(line), 2)) + comment
}

// plainScalarPattern matches text that needs no quotes in block or flow style, unless it is a keyword.
var plainScalarPattern = regexp.MustCompile(`^(?:\.{1,2}/|[\pL\pN_/])[\pL\pN_./ -]*$`)

// formatScalar formats text as a YAML scalar that round-trips, quoting it if necessary.
func formatScalar(text string) string {
	switch {
	case plainScalarPattern.MatchString(text) && !token.IsNeedQuoted(text) && !isKeyword(text):
		return text
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) || !strings.ContainsAny(text, `"\`):
		// Go's escape sequences are a subset of YAML's.
		return strconv.Quote(text)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// isKeyword reports whether unquoted text would be read as none or as a boolean.
func isKeyword(text string) bool {
	n := &node{text: text}
	return n.isNone() || readBool(new(bool))(n) == nil
}

// formatScalarOrList formats a single text as a scalar, and any other number as a flow sequence.
func formatScalarOrList(texts []string) string {
	if len(texts) == 1 {
		return formatScalar(texts[0])
	}
	return cmp.Or(formatFlowList(texts, formatScalar), "[]")
}

// formatYAML returns the path as a scalar if it is the only setting, and otherwise a block mapping.
func (s Source) formatYAML() string {
	entries := s.listEntries()
	switch {
	case entries == nil && s.Path == "":
		return ""
	case entries == nil:
		return " " + formatScalar(s.Path)
	}
	return "\n  " + strings.Join(entries, "\n  ")
}

// listEntries returns the source's settings, or nil if Path is the only one.
func (s Source) listEntries() mapEntries {
	locationName := "path"
	if s.IsQuery() {
		locationName = "database"
	}
	e := mapEntries{}.withText(locationName, s.Path).withYAML("format", string(s.Format)).withText("sheet", s.Sheet).
		withText("query", s.Query).withText("table", s.Table).withText("where", s.WhereCondition).
		withText("encoding", s.Encoding).withText("delimiter", s.Delimiter).
		withText("escape", s.Escape).withText("comment", s.CommentPrefix).withText("decimal", s.DecimalMark).withText("date_format", s.DateFormat)
	if s.Quote == NoQuote {
		e = e.withYAML("quote", NoQuote)
	} else {
		e = e.withText("quote", s.Quote)
	}
	e = e.withYAML("header_row", s.FormatHeaderRow()).withYAML("columns", formatFlowList(s.Columns, formatScalar)).
		withYAML("null_values", formatFlowList(s.NullValues, formatScalar))
	if s.FooterRowCount != 0 {
		e = e.withYAML("footer_rows", strconv.Itoa(s.FooterRowCount))
	}
	e = e.withFlag("short_rows", s.AllowsShortRows)
	if len(e) == 0 || len(e) == 1 && s.Path != "" {
		return nil
	}
	return e
}

// formatYAML returns scalar or, if c has SourceNames or Type, a mapping with scalar under name.
func (c Column) formatYAML(name, scalar string) string {
	e := mapEntries{}.withYAML(name, formatScalar(scalar))
	if len(c.SourceNames) > 0 {
		e = e.withYAML("from", formatScalarOrList(c.SourceNames))
	}
	if c.Type != value.Text && !c.IsDerived() {
		e = e.withText("type", string(c.Type))
	}
	e = e.withText("of", c.TrackedField).withFlag("optional", c.IsOptional).withFlag("ignore_null", c.IgnoresNull)
	if len(e) == 1 {
		return formatScalar(scalar)
	}
	return e.formatFlowMap()
}

func (j *Job) formatKeys() string {
	keys := mapSlice(j.Keys, func(key Column) string { return key.formatYAML("name", key.Name) })
	if slices.ContainsFunc(keys, func(key string) bool { return key[0] == '{' }) {
		return "\n  - " + strings.Join(keys, "\n  - ")
	}
	return " [" + strings.Join(keys, ", ") + "]"
}

func (j *Job) formatFields() string {
	var b strings.Builder
	for _, field := range j.Fields {
		b.WriteString("\n  " + formatScalar(field.Name) + ": " + field.formatYAML("action", string(field.Action)))
	}
	return b.String()
}

func (j *Job) formatTechnicalKey() string {
	if j.KeyMethod == Sequence {
		return " " + formatScalar(j.TechnicalKey)
	}
	return " {name: " + formatScalar(j.TechnicalKey) + ", method: " + formatScalar(string(j.KeyMethod)) + "}"
}

// FormatKey formats a natural key for a message, as in `store_id 7, region "North"`.
func (j *Job) FormatKey(key []value.Value) string {
	parts := make([]string, len(j.Keys))
	for i, column := range j.Keys {
		parts[i] = column.Name + " " + key[i].Quote()
	}
	return strings.Join(parts, ", ")
}
