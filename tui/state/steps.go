package state

import (
	"maps"
	"reflect"
	"slices"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
)

type preparedState struct {
	// PreparedProfile is Profile with the columns that the steps modify or add.
	PreparedProfile *etl.Profile
	preparedInputs  preparedInputs

	pendingColumns map[string]bool           // step columns that have no proposed field yet
	proposedFields map[string]proposedField  // updated with their step until the user edits them
	disabledFields map[string][]indexedField // the fields of disabled steps
}

type preparedInputs struct {
	profile *etl.Profile
	preview *etl.StepsPreview
}

type proposedField struct {
	field      job.Column
	writeCount int // after a load the column exists in the table, so its type must not change
}

type indexedField struct {
	field job.Column
	index int
}

// MakeJobRelativePath returns path in the form that the job file stores.
func (s *State) MakeJobRelativePath(path string) string { return MakeRelativePath(s.Job.Dir, path) }

// GetPreparedHeader returns the names of the columns that the job can map.
func (s *State) GetPreparedHeader() []string { return listColumnNames(s.PreparedProfile) }

func listStepColumns(header []string, steps []job.Step, includeDisabled bool) []string {
	var names []string
	for _, step := range steps {
		for _, name := range step.ListOutputColumns() {
			if index, _ := source.FindColumn(slices.Concat(header, names), name); index < 0 && (includeDisabled || !step.IsDisabled) {
				names = append(names, name)
			}
		}
	}
	return names
}

func buildSourceMatcher(name string) func(job.Column) bool {
	return func(c job.Column) bool {
		index, _ := source.FindColumn([]string{name}, c.ListSourceNames()...)
		return index == 0 && !c.IsDerived()
	}
}

// SetSteps replaces the job's steps and updates its fields: a removed column loses its field, and a new column gets one when
// its type is known.
func (s *State) SetSteps(steps []job.Step) {
	if s.pendingColumns == nil {
		s.pendingColumns, s.proposedFields, s.disabledFields = map[string]bool{}, map[string]proposedField{}, map[string][]indexedField{}
	}
	before, after, declared := listStepColumns(s.GetHeader(), s.Job.Steps, false), listStepColumns(s.GetHeader(), steps, false), listStepColumns(s.GetHeader(), steps, true)
	s.EditJob(func(j *job.Job) {
		j.Steps = steps
		for _, name := range before {
			if !slices.Contains(after, name) {
				s.stashFields(j, name)
			}
		}
		for _, name := range slices.Backward(after) {
			fields, wasDisabled := s.disabledFields[name]
			switch {
			case slices.Contains(before, name):
				s.pendingColumns[name] = s.pendingColumns[name] || s.findProposedField(j, name) >= 0
			case !wasDisabled:
				s.pendingColumns[name] = true
			case !slices.ContainsFunc(j.Fields, buildSourceMatcher(name)):
				for _, p := range fields {
					j.Fields = slices.Insert(j.Fields, min(p.index, len(j.Fields)), p.field)
				}
			}
		}
	})
	maps.DeleteFunc(s.disabledFields, func(name string, _ []indexedField) bool { return !slices.Contains(declared, name) })
	maps.DeleteFunc(s.pendingColumns, func(name string, isPending bool) bool { return !isPending || !slices.Contains(after, name) })
}

func (s *State) stashFields(j *job.Job, name string) {
	if s.pendingColumns[name] && !slices.ContainsFunc(j.Fields, buildSourceMatcher(name)) {
		return
	}
	s.disabledFields[name] = nil
	for index, c := range j.Fields {
		tracked := j.FindFieldIndex(c.TrackedField)
		if buildSourceMatcher(name)(c) || c.IsDerived() && tracked >= 0 && buildSourceMatcher(name)(j.Fields[tracked]) {
			s.disabledFields[name] = append(s.disabledFields[name], indexedField{c, index})
		}
	}
	j.Fields = slices.DeleteFunc(j.Fields, buildSourceMatcher(name))
}

// findProposedField returns the index in j.Fields of the unedited proposed field for the column name, or -1.
func (s *State) findProposedField(j *job.Job, name string) int {
	o, ok := s.proposedFields[name]
	return slices.IndexFunc(j.Fields, func(c job.Column) bool { return ok && o.writeCount == s.writeCount && reflect.DeepEqual(c, o.field) })
}

// UpdatePreparedProfile recomputes PreparedProfile if Profile or preview has changed.
func (s *State) UpdatePreparedProfile(preview *etl.StepsPreview) {
	if inputs := (preparedInputs{s.Profile, preview}); inputs != s.preparedInputs {
		s.preparedInputs, s.PreparedProfile = inputs, applyStepColumns(s.Profile, preview)
	}
}

// HasPendingColumns reports whether a step has added a column that has no proposed field yet.
func (s *State) HasPendingColumns() bool { return len(s.pendingColumns) > 0 }

// AddPendingFields maps the pending columns with their types from preview, and returns the new or changed fields.
func (s *State) AddPendingFields(preview *etl.StepsPreview) (added []job.Column) {
	next := s.Job.Clone()
	for _, c := range preview.GetInputColumns(len(preview.Steps)) {
		if !s.pendingColumns[c.Name] {
			continue
		}
		delete(s.pendingColumns, c.Name)
		if preview.IsSampled {
			c.Type = value.Text
		}
		if field, changed := s.insertProposedField(next, c); changed {
			added = append(added, field)
		}
	}
	if len(added) > 0 { // this completes the edit that added the columns, so one undo reverts both
		next.SyncPreviousFields()
		s.Job, s.hasManualMapping = next, true
	}
	return added
}

func (s *State) insertProposedField(j *job.Job, c etl.StepColumn) (field job.Column, changed bool) {
	index := s.findProposedField(j, c.Name)
	switch {
	case index >= 0:
		j.Fields = slices.Delete(j.Fields, index, index+1)
	case slices.ContainsFunc(slices.Concat(j.Keys, j.Fields), buildSourceMatcher(c.Name)):
		return field, false
	default:
		index = len(j.Fields)
	}
	if field = c.ProposeField(j); j.IsFact() {
		field.Action = job.Insert
	}
	j.Fields = slices.Insert(j.Fields, index, field)
	s.proposedFields[c.Name] = proposedField{field, s.writeCount}
	return field, index >= len(s.Job.Fields) || !reflect.DeepEqual(field, s.Job.Fields[index])
}

func applyStepColumns(p *etl.Profile, preview *etl.StepsPreview) *etl.Profile {
	if p == nil || preview == nil {
		return p
	}
	after := *p
	after.Columns = slices.Clone(p.Columns)
	for _, c := range preview.GetInputColumns(len(preview.Steps)) {
		if index := slices.Index(listColumnNames(p), c.Name); c.StepIndex >= 0 && index >= 0 {
			after.Columns[index] = c.ColumnProfile
		} else if c.IsAdded {
			after.Columns = append(after.Columns, c.ColumnProfile)
		}
	}
	return &after
}
