package pdi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

// mapTable sets the job's database, table and control columns.
func (s *stream) mapTable(j *job.Job) {
	e := s.currentStep
	j.Table = s.expandVariables(e.readText("table"))
	if findUnsetVariable(j.Table) != "" {
		s.addUnresolved("the table's name contains the variable %s, which has no value here; set table", findUnsetVariable(j.Table))
	}
	name := s.expandVariables(e.readText("connection"))
	switch found := s.findConnection(name); {
	case found.kind == "SQLITE" && found.database != "":
		var isOriginalPath bool
		j.Database, isOriginalPath = s.resolvePath(found.database)
		if !isOriginalPath {
			s.addNote(e, "its database is not on this machine; copy it to %s, or the first load starts an empty one", j.Database)
		}
	case found.kind == "":
		s.addNote(e, "the connection %s is not in the file, so the job uses %s; set database if the table is in another SQLite file", fault.Quote(name), j.Database)
	default:
		s.addNote(e, "the connection %s is %s, so the job uses the SQLite file %s; copy the table there to keep its history", fault.Quote(name), found.kind, j.Database)
	}
	j.TechnicalKey = cmp.Or(e.readText("fields/return/name"), j.TechnicalKey)
	j.VersionColumn = cmp.Or(e.readText("fields/return/version"), j.VersionColumn)
	j.ValidFrom, j.ValidTo = cmp.Or(e.readText("fields/date/from"), "date_from"), cmp.Or(e.readText("fields/date/to"), "date_to")
	j.MinDate = value.Time(fmt.Sprintf("%04d-01-01", e.readInt("min_year", 1900)))
	j.MaxDate = value.Time(fmt.Sprintf("%04d-12-31 23:59:59.999", e.readInt("max_year", 2199)))
	j.HasUnknownRow = !e.readFlag("unknown_row_check_disabled")
	switch method := e.readCode("fields/return/creation_method"); method {
	case "", "tablemax":
		j.KeyMethod = job.TableMax
	case "autoinc":
		j.KeyMethod = job.Autoincrement
	case "sequence":
	default:
		s.addUnresolved("its technical keys are made by the method %s; here they are integers that count up", fault.Quote(method))
	}
}

// mapColumn returns the table column that a row of the Keys or Fields tab fills.
func (s *stream) mapColumn(e *element) job.Column {
	f := *s.resolveField(e.readText("name"))
	c := job.Column{Name: e.readText("lookup", "name"), Type: f.kind.valueType()}
	const maxDecimalPlaces = 15
	if f.kind == kindNumber && f.precision >= 0 && f.precision < maxDecimalPlaces {
		f.column = s.materializeColumn(&f, "rounded", roundHalfEven(f.getExpr(), f.precision))
	}
	if !strings.EqualFold(c.Name, f.column) {
		c.SourceNames = []string{f.column}
	}
	return c
}

func (s *stream) mapFields(j *job.Job) {
	for _, e := range s.currentStep.findAll("fields/key") {
		j.Keys = append(j.Keys, s.mapColumn(e))
	}
	for _, e := range s.currentStep.findAll("fields/field") {
		column := e.readText("lookup", "name")
		switch code := e.readCode("update"); code {
		case "lastversion", "last version (without stream field as source)":
			s.setControlColumn(&j.CurrentFlag, column)
		case "dateinserted", "date of last insert (without stream field as source)":
			s.setControlColumn(&j.InsertedAt, column)
		case "dateupdated", "date of last update (without stream field as source)":
			s.addNote(s.currentStep, "%s is also set when a row is inserted, where PDI leaves it NULL", fault.Quote(column))
			fallthrough
		case "dateinsertedorupdated", "date of last insert or update (without stream field as source)":
			s.setControlColumn(&j.UpdatedAt, column)
		default:
			c := s.mapColumn(e)
			c.Action = map[string]job.Action{"insert": job.Insert, "": job.Insert, "n": job.Insert, "update": job.Update, "punch through": job.PunchThrough, "y": job.PunchThrough}[code]
			if c.Action == "" { // PDI reads its own language's labels, and anything else as Insert
				c.Action = job.Insert
				s.addUnresolved("the action %s of %s is not known, and is taken as insert", fault.Quote(e.readText("update")), fault.Quote(column))
			}
			j.Fields = append(j.Fields, c)
		}
	}
}

func (s *stream) setControlColumn(setting *string, column string) {
	if *setting != "" {
		s.addUnresolved("%s is not filled, as a job has one such column and that is %s", fault.Quote(column), fault.Quote(*setting))
		return
	}
	*setting = column
}

// mapDates sets the job's effective date, and the start of a key's first version.
func (s *stream) mapDates(j *job.Job) {
	dateField := s.currentStep.readText("fields/date/name")
	if dateField != "" && s.findField(dateField) == nil && !s.hasUnlistedFields && !s.isHop {
		s.addNote(s.currentStep, "no step makes its date field %s, so rows take the load's time, as they do in PDI", fault.Quote(dateField))
		dateField = ""
	}
	if s.currentStep.readFlag("use_start_date_alternative") {
		start := s.currentStep.readText("start_date_field_name")
		switch choice := s.currentStep.readCode("start_date_alternative"); {
		case choice == "":
		case choice == "column_value" && start != "" && (dateField == "" || strings.EqualFold(start, dateField)):
			j.FirstVersionPolicy, dateField = job.FromEffectiveDate, start
		case choice == "sysdate":
			j.FirstVersionPolicy = job.FromEffectiveDate
			s.addNote(s.currentStep, "a version ends where the next one starts, and not at the clock's time, so the two never overlap")
		case choice == "pipeline_start" && dateField == "":
			j.FirstVersionPolicy = job.FromEffectiveDate
		default:
			s.addUnresolved("its alternative start date (%s) is not carried over; set effective_date and first_version_from", strings.TrimSpace(choice+" "+start))
		}
	}
	if dateField != "" {
		f := s.resolveField(dateField)
		if f.kind == kindText {
			s.setField(f, conversionFormat{kind: kindTimestamp}.convertExpr(f.getExpr()))
		}
		j.EffectiveDate = f.column
	}
}

// mapLookup makes a job for reading the table, and returns the arguments of the lookup command after the job's name.
func (s *stream) mapLookup(j *job.Job) []string {
	var flags, columns []string
	for _, e := range s.currentStep.findAll("fields/key") {
		f := s.resolveField(e.readText("name"))
		j.Keys, columns = append(j.Keys, job.Column{Name: e.readText("lookup", "name"), Type: f.kind.valueType()}), append(columns, f.column)
	}
	dateField := s.currentStep.readText("fields/date/name")
	if dateField != "" {
		columns = append(columns, s.resolveField(dateField).column)
	}
	if steps, problems := s.buildSteps(columns); len(steps)+len(problems) > 0 {
		s.exports, s.source = nil, job.Source{Path: getExportFileName(s.currentStep)}
		s.requestExport("the rows as they reach it, since dimly lookup runs no steps", "")
		for _, step := range s.steps {
			if s.visitedSteps[step] {
				s.addNote(step, "not carried over; the exported rows must have been through it")
			}
		}
		for i, e := range s.currentStep.findAll("fields/key") {
			columns[i] = e.readText("name")
		}
		columns = append(columns[:len(j.Keys)], dateField)
	}
	for i, key := range j.Keys {
		if !strings.EqualFold(key.Name, columns[i]) {
			flags = append(flags, "--key", key.Name+"="+columns[i])
		}
	}
	if dateField != "" {
		j.EffectiveDate = columns[len(j.Keys)] // so that epoch dates are read in PDI's time zone, like the fact rows' dates
		flags = append(flags, "--date", j.EffectiveDate)
	}
	for _, e := range s.currentStep.findAll("fields/field") {
		c := job.Column{Name: e.readText("lookup", "name"), Action: job.Insert, Type: cmp.Or(e.readKind("type"), e.readKind("update")).valueType()}
		flags = append(flags, "--take", c.Name)
		if !hasColumn(j, c.Name) {
			j.Fields = append(j.Fields, c)
		}
	}
	return append([]string{s.source.Path}, flags...)
}

func hasColumn(j *job.Job, name string) bool {
	names := j.ListControlNames()
	for _, c := range slices.Concat(j.Keys, j.Fields) {
		names = append(names, c.Name)
	}
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
