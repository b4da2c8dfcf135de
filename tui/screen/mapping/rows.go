package mapping

import (
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/source"
)

// role is a job.Action, keyRole or ignoreRole.
type role string

const (
	keyRole    role = "key"
	ignoreRole role = "ignore"
)

func listRoles(kind job.Kind) []role {
	if kind == job.FactKind {
		return []role{keyRole, role(job.Insert), ignoreRole}
	}
	return []role{keyRole, role(job.Insert), role(job.Update), role(job.PunchThrough), role(job.Fixed), ignoreRole}
}

// mappingRow pairs a source column with a table column. Either may be missing.
type mappingRow struct {
	profile     etl.ColumnProfile
	headerIndex int // -1 if the column is not in the file
	column      job.Column
	role        role
	isFromStep  bool // a step adds the column
}

// buildRows returns the source columns in order, followed by the job's columns that are not in the file. A
// Previous field follows the field that it tracks.
func buildRows(j *job.Job, p *etl.Profile, header []string) []mappingRow {
	var rows, missingRows []mappingRow
	mapped := map[int][]mappingRow{}
	for i, c := range slices.Concat(j.Keys, j.Fields) {
		if c.IsDerived() {
			continue
		}
		r := mappingRow{headerIndex: -1, column: c, role: role(c.Action)}
		if i < len(j.Keys) {
			r.role = keyRole
		}
		if index, err := source.FindColumn(header, c.ListSourceNames()...); err == nil && index >= 0 {
			r.headerIndex, r.profile = index, p.Columns[index]
			mapped[index] = append(mapped[index], r)
		} else {
			r.profile.Name = c.ListSourceNames()[0]
			missingRows = append(missingRows, r)
		}
	}
	for index := range header {
		if mapped[index] == nil {
			rows = append(rows, mappingRow{p.Columns[index], index, etl.ProposeColumn(j, header, index, p.Columns[index].Type), ignoreRole, false})
		}
		rows = append(rows, mapped[index]...)
	}
	return insertPreviousRows(append(rows, missingRows...), j.Fields)
}

func insertPreviousRows(rows []mappingRow, fields []job.Column) []mappingRow {
	for _, c := range slices.Backward(fields) {
		if !c.IsDerived() {
			continue
		}
		index := slices.IndexFunc(rows, func(r mappingRow) bool {
			return r.role != ignoreRole && strings.EqualFold(r.column.Name, c.TrackedField)
		})
		r := mappingRow{headerIndex: -1, column: c, role: role(job.Previous), profile: etl.ColumnProfile{Name: c.Name}}
		if index >= 0 {
			r.profile.Samples = rows[index].profile.Samples
		}
		rows = slices.Insert(rows, index+1, r)
	}
	return rows
}

// findColumn returns a pointer to the row's column in j, or nil if it is ignored.
func (r mappingRow) findColumn(j *job.Job) *job.Column {
	for _, columns := range [][]job.Column{j.Keys, j.Fields} {
		if i := slices.IndexFunc(columns, r.matchesColumn); i >= 0 && r.role != ignoreRole {
			return &columns[i]
		}
	}
	return nil
}

func (r mappingRow) matchesColumn(c job.Column) bool {
	return c.Name == r.column.Name && slices.Equal(c.SourceNames, r.column.SourceNames)
}

// assignRole sets the role of rows[i]. A column added to j.Keys or j.Fields is inserted in source order.
func assignRole(j *job.Job, rows []mappingRow, i int, newRole role) {
	r := rows[i]
	if r.role == newRole || r.column.IsDerived() && newRole != ignoreRole {
		return
	}
	if c := r.findColumn(j); c != nil && r.role != keyRole && newRole != keyRole && newRole != ignoreRole {
		c.Action = job.Action(newRole)
		return
	}
	j.Keys, j.Fields = slices.DeleteFunc(j.Keys, r.matchesColumn), slices.DeleteFunc(j.Fields, r.matchesColumn)
	if newRole == ignoreRole {
		return
	}
	list, c := &j.Fields, r.column
	c.Action = job.Action(newRole)
	if newRole == keyRole {
		list, c.Action, c.IsOptional, c.IgnoresNull = &j.Keys, "", false, false
	}
	position := slices.IndexFunc(*list, func(other job.Column) bool {
		return slices.ContainsFunc(rows[i+1:], func(later mappingRow) bool { return later.matchesColumn(other) })
	})
	if position < 0 {
		position = len(*list)
	}
	*list = slices.Insert(*list, position, c)
}
