package spark

import (
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
)

// setFieldSettings sets what the templates need of the actions fixed and previous, and of optional and ignore_null.
func (l *layout) setFieldSettings() {
	for i, field := range l.Job.Fields {
		c := l.Columns[l.schemaLayout.Fields[i]]
		c.ignoresNull, c.MayBeUnstated = field.IgnoresNull, c.MayBeUnstated || field.IsOptional || field.IgnoresNull
		switch trackedIndex := l.Job.FindFieldIndex(field.TrackedField); {
		case field.Action == job.Fixed:
			c.Action, c.IsFixed = job.PunchThrough, true
		case field.IsDerived() && trackedIndex >= 0:
			c.Action, c.TrackedField = job.Update, l.Columns[l.schemaLayout.Fields[trackedIndex]]
			c.TrackedField.isTracked = true
		}
		l.IsExtended = l.IsExtended || c.DependsOnEarlierRows() || c.TrackedField != nil
	}
}

// checkActionChanges refuses a job that gives a stored field an action whose values depend on rows that the table no longer has.
// last is the job of the last load.
func (l *layout) checkActionChanges(last *job.Job) error {
	for i, field := range l.Job.Fields {
		c, lastIndex := l.Columns[l.schemaLayout.Fields[i]], last.FindFieldIndex(field.Name)
		isUnchanged := lastIndex >= 0 && last.Fields[lastIndex].Action == field.Action
		if !isUnchanged && (c.IsFixed && c.IsStored || c.TrackedField != nil && (c.IsStored || c.TrackedField.IsStored)) {
			return fault.New(fault.Usage, "on Spark, the action %s cannot be given to a field with a stored history", field.Action).
				WithLocation(l.Job.Path, 0).WithColumn(field.Name).WithSetting("fields").
				WithHint("Change it back, or name a new table, or empty this one with `dimly reset` and load the files again.")
		}
	}
	return nil
}

// DependsOnEarlierRows reports whether the order of a key's rows matters to c beyond which of them is the last.
func (c *column) DependsOnEarlierRows() bool { return c.MayBeUnstated || c.IsFixed || c.isTracked }

// FillsFromDay reports whether a row can take fields from earlier rows of its time bucket.
func (l *layout) FillsFromDay() bool {
	return l.IsDaily() && slices.ContainsFunc(l.Fields, func(c *column) bool { return c.MayBeUnstated || c.IsFixed })
}

// HasPreviousField reports whether a field has the action previous.
func (l *layout) HasPreviousField() bool {
	return slices.ContainsFunc(l.Job.Fields, job.Column.IsDerived)
}

// encodeFixedFields returns SQL for a JSON object with the result of selectCell for each fixed field, or NULL if all are NULL.
func (l *layout) encodeFixedFields(selectCell func(*column) string) string {
	var members []string
	for _, c := range l.Fields {
		if c.IsFixed {
			members = append(members, "string("+selectCell(c)+") AS "+c.Alias)
		}
	}
	if members == nil {
		return "CAST(NULL AS STRING)"
	}
	return "nullif(to_json(struct(" + strings.Join(members, ", ") + "), map('ignoreNullFields', 'true')), '{}')"
}

// BuildFixedValuesSQL returns SQL for the column ignored of a source row.
func (l *layout) BuildFixedValuesSQL() string {
	return l.encodeFixedFields(func(c *column) string { return c.Alias })
}

// BuildIgnoredSQL returns SQL for the column ignored of the struct row, without the values that the struct kept has.
func (l *layout) BuildIgnoredSQL(row, kept string) string {
	return l.encodeFixedFields(func(c *column) string {
		return "nullif(" + c.SelectIgnoredValue(row) + ", " + kept + "." + c.Alias + ")"
	})
}

// FormatUnstatedToken returns the text that lists c in the hidden column unstated.
func (c *column) FormatUnstatedToken() string { return c.Alias + "," }

// IsStatedIn returns an SQL predicate that the struct row has a value for c, which may be NULL.
func (c *column) IsStatedIn(row string) string {
	predicate := row + ".known >= " + strconv.Itoa(c.FirstLoadID)
	if c.MayBeUnstated {
		predicate += " AND contains(" + row + ".unstated, '" + c.FormatUnstatedToken() + "') IS NOT TRUE"
	}
	return "(" + row + "." + c.Alias + " IS NOT NULL OR " + predicate + ")"
}

// SelectIgnoredValue returns SQL for the source's value of the fixed field c in the struct row, or NULL if that equals the kept one.
func (c *column) SelectIgnoredValue(row string) string {
	return "CAST(get_json_object(" + row + ".ignored, '$." + c.Alias + "') AS " + c.SQLType + ")"
}

// BuildUnstatedSQL returns SQL for the column unstated of a source table's row.
func (l *layout) BuildUnstatedSQL() string {
	tokens := []string{"''"}
	for _, c := range l.Fields {
		switch token := quoteString(c.FormatUnstatedToken()); {
		case !c.MayBeUnstated:
		case c.sourceColumn.name == "":
			tokens = append(tokens, token)
		case c.ignoresNull:
			tokens = append(tokens, "IF("+c.Alias+"_cell IS NULL, "+token+", '')")
		}
	}
	return "nullif(concat(" + strings.Join(tokens, ", ") + "), '')"
}

// compareCells returns an SQL predicate that the structs a and b differ in the value of c, or in whether they state it.
func (c *column) compareCells(a, b string) string {
	return "NOT " + a + "." + c.Alias + " <=> " + b + "." + c.Alias + " OR " + c.IsStatedIn(a) + " <> " + c.IsStatedIn(b)
}

// CompareSourceRows returns an SQL predicate that two source rows differ in a field that the job reads.
func (l *layout) CompareSourceRows(a, b string) string {
	var predicates []string
	for _, c := range l.Fields {
		if c.IsMapped && c.TrackedField == nil {
			predicates = append(predicates, c.compareCells(a, b))
		}
	}
	return joinWithOr(predicates)
}

// CompareWithStableFields returns an SQL predicate that a field that depends on earlier rows differs between the structs version
// and row, or is listed in overwrittenColumns.
func (l *layout) CompareWithStableFields(version, row, overwrittenColumns string) string {
	var predicates []string
	for _, c := range l.Fields {
		if c.DependsOnEarlierRows() {
			predicates = append(predicates, c.compareCells(version, row), "contains("+overwrittenColumns+", '"+c.FormatUnstatedToken()+"')",
				c.IsStatedIn(row)+" AND "+row+"."+c.Alias+" IS NULL AND contains("+overwrittenColumns+", 'unstated,')")
		}
	}
	return joinWithOr(predicates)
}

// BuildUnchangedSQL returns an SQL predicate that the source row in the struct row leaves c as it is in version.
func (c *column) BuildUnchangedSQL(version, row string) string {
	stored, incoming := version+"."+c.Alias, row+"."+c.Alias
	predicate := incoming + " <=> " + stored
	switch {
	case c.TrackedField != nil:
		return "true"
	case c.IsFixed:
		return "nullif(" + incoming + ", " + stored + ") <=> " + c.SelectIgnoredValue(version)
	case c.MayBeUnstated:
		return "(NOT " + c.IsStatedIn(row) + " OR " + c.IsStatedIn(version) + " AND " + predicate + ")"
	}
	return predicate
}

// ListScopeColumns returns the columns of close_within.
func (l *layout) ListScopeColumns() (columns []*column) {
	for _, index := range l.Job.ListScopeIndexes() {
		if c := l.Columns[l.schemaLayout.MappedIndexes[index]]; !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
	}
	return columns
}

// MayRevertScope reports whether the load can remove a row that moved its key into the load's scope.
func (s *loadParams) MayRevertScope() bool {
	return s.IsCorrection && slices.ContainsFunc(s.ListScopeColumns(), func(c *column) bool { return c.IsField })
}

// BuildScopeJoinSQL returns a join that adds the column is_in_scope, which is true or NULL. fieldPrefix qualifies the fields.
func (l *layout) BuildScopeJoinSQL(fieldPrefix string) string {
	var predicates []string
	for _, c := range l.ListScopeColumns() {
		cell := c.Alias
		if c.IsField {
			cell = fieldPrefix + cell
		}
		predicates = append(predicates, cell+" <=> "+c.Alias+"_scope")
	}
	return "LEFT JOIN _dimly_scope ON " + strings.Join(predicates, " AND ")
}
