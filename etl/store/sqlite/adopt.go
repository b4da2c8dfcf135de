package sqlite

import (
	"slices"
	"strings"
	"time"

	"dimly/etl/fault"
	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// storageConventions describes the storage formats of an adopted table. It is inferred once and kept in the journal, so that later
// rows cannot change how earlier ones are read.
type storageConventions struct {
	IsAdopted  bool                    `json:"adopted,omitempty"`
	Formats    map[string]columnFormat `json:"styles,omitempty"`
	ZoneOffset time.Duration           `json:"zone,omitempty"`  // the columnFormat.ZoneOffset of a field's epoch times
	ZoneName   string                  `json:"place,omitempty"` // that zone's name, if the user gave it

	MinDate       value.Time    `json:"min_date,omitempty"`
	MaxDate       value.Time    `json:"max_date,omitempty"`
	OpenThreshold value.Time    `json:"open_at,omitempty"`
	MinDateCell   []byte        `json:"start,omitempty"` // the encoded cell that represents MinDate, or nil
	MaxDateCell   []byte        `json:"end,omitempty"`   // the same for the end of an open version
	IntervalGap   time.Duration `json:"gap,omitempty"`   // a version's stored end is this long before the next one's start
	IsDaily       bool          `json:"daily,omitempty"`
}

const sampleSize = "10000"

// applyConventions infers or loads an adopted table's conventions, so that new rows have the formats of existing ones.
func (d *Dimension) applyConventions() error {
	l := d.Layout
	if !l.isAdopted {
		return nil
	}
	if d.table.hasUserTriggers { // values that user triggers fill in must not count as edits in an undo
		l.writtenColumnIndexes = slices.DeleteFunc(l.writtenColumnIndexes, func(c int) bool { return !l.IsNamedByJob(c) })
	}
	d.isInferringConventions = d.isAdopting() || len(d.Loads) == 0 && !d.table.isEmpty
	if d.isInferringConventions {
		d.state.storageConventions = storageConventions{IsAdopted: true, Formats: map[string]columnFormat{}, MinDate: d.Job.MinDate, MaxDate: d.Job.MaxDate}
		if err := d.inferIntervalFormat(); err != nil {
			return err
		}
	}
	d.applyIntervalFormat()
	if err := d.inferTypes(); err != nil {
		return err
	}
	if err := d.inferFormats(); err != nil || !d.usesCallerJob() || !d.isInferringConventions {
		return err
	}
	if err := d.validateTechnicalKeys(); err != nil {
		return err
	}
	if err := d.validateTechnicalKeyAffinity(); err != nil {
		return err
	}
	return d.validateNaturalKeys()
}

func (d *Dimension) applyLoadedTypes(loaded []job.Column) {
	for _, columns := range [][]job.Column{d.Job.Keys, d.Job.Fields} {
		for i, c := range columns {
			if index := slices.IndexFunc(loaded, func(other job.Column) bool { return schema.EqualNames(other.Name, c.Name) }); index >= 0 && c.Type == value.Text {
				columns[i].Type = loaded[index].Type
			}
		}
	}
}

// inferTypes gives each of the job's text columns the table's type, as an import does for the columns of a query.
func (d *Dimension) inferTypes() (err error) {
	l, loaded := d.Layout, d.listMappedTypes()
	for i, c := range l.MappedIndexes {
		if c >= l.StoredColumnCount || l.Types[c] != value.Text {
			continue
		}
		if !slices.ContainsFunc(loaded, func(other job.Column) bool { return schema.EqualNames(other.Name, l.Names[c]) }) {
			if l.Types[c], err = d.inferColumnType(c); err != nil {
				return err
			}
		}
		if i < len(l.Keys) {
			d.Job.Keys[i].Type = l.Types[c]
		} else {
			d.Job.Fields[i-len(l.Keys)].Type = l.Types[c]
		}
	}
	return nil
}

// inferColumnType uses the declared type and, since SQLite columns accept any type, the values.
func (d *Dimension) inferColumnType(c int) (value.Type, error) {
	l, column := d.Layout, d.table.columns[c]
	switch {
	case column.hasTypeContaining("CHAR(1)") && d.table.columns[l.FromIndex].hasTypeContaining("DATETIME"): // as PDI declares a Boolean
		distinctValues, err := d.conn.QueryValue("SELECT group_concat(DISTINCT v ORDER BY v) FROM (" + l.buildSampleSQL(c) + ")")
		if slices.Contains([]string{"0", "1", "0,1", "Y", "N,Y"}, distinctValues.Raw()) {
			return value.Boolean, err
		}
		return value.Text, err
	case column.getAffinity() == affinityText:
		return value.Text, nil
	case column.hasTypeContaining("DATE", "TIME"):
		return d.inferTimeType(c)
	case column.hasTypeContaining("BOOL"):
		return value.Boolean, nil
	}
	kinds, err := d.conn.QueryValue("SELECT group_concat(DISTINCT typeof(" + l.quoteColumn(c) + ")) FROM " + l.quotedTable +
		" WHERE " + l.quoteColumn(c) + " <> '' AND " + l.buildMemberCondition())
	switch hasKind := func(kind string) bool { return strings.Contains(kinds.Raw(), kind) }; {
	case hasKind("text") || hasKind("blob") || kinds.IsNull() && !column.hasTypeContaining("INT", "NUM", "DEC", "REAL", "FLOA", "DOUBLE"):
		return value.Text, err
	case column.hasTypeContaining("INT") && !hasKind("real"):
		return value.Integer, err
	}
	return value.Decimal, err
}

// inferTimeType treats epoch times as dates if all are midnights, which only a date stays across daylight saving time.
func (d *Dimension) inferTimeType(c int) (value.Type, error) {
	sample, err := d.readLongestValue(c)
	found, ok := detectTimeFormat(sample)
	switch {
	case err != nil || !ok:
		return value.Text, err
	case found.Layout == compactDateLayout:
		return value.Date, nil
	case found.Unit == 0:
		return value.Timestamp, nil
	}
	_, allMidnights, err := d.findMidnightOffset(c, found)
	if allMidnights {
		return value.Date, err
	}
	return value.Timestamp, err
}

func (l *tableLayout) buildSampleSQL(c int) string {
	return "SELECT " + l.quoteColumn(c) + " AS v FROM " + l.quotedTable + " WHERE " + l.quoteColumn(c) + " <> '' AND " + l.buildMemberCondition() + " LIMIT " + sampleSize
}

// readLongestValue returns the longest sampled value of column c, which has every component of its date format.
func (d *Dimension) readLongestValue(c int) (value.Value, error) {
	if c >= d.Layout.StoredColumnCount {
		return value.Value{}, nil
	}
	return d.conn.QueryValue("SELECT v, max(length(v)) FROM (" + d.Layout.buildSampleSQL(c) + ")")
}

func (d *Dimension) inferFormats() (err error) {
	l := d.Layout
	for c, name := range l.Names {
		found, known := d.state.Formats[name]
		switch typ := l.Types[c]; {
		case typ == value.Text:
			continue
		case known:
		case c == l.CurrentFlagIndex:
			found, err = d.inferFlagFormat()
		case typ == value.Boolean:
			var sample value.Value
			sample, err = d.readLongestValue(c)
			found, _ = detectBooleanFormat(sample)
		case typ == value.Date || typ == value.Timestamp || c == l.InsertedAtIndex || c == l.UpdatedAtIndex:
			found, err = d.inferFieldTimeFormat(c)
		default:
			continue
		}
		if err != nil {
			return err
		}
		if found.ZoneName != "" {
			if found.location, err = time.LoadLocation(found.ZoneName); err != nil {
				return err
			}
		}
		l.formats[c], d.state.Formats[name] = found, found
	}
	return nil
}

// inferFlagFormat returns the flag's format. Unless the stored values are a known pair, it uses the most frequent values of
// open and of closed versions.
func (d *Dimension) inferFlagFormat() (columnFormat, error) {
	l := d.Layout
	if l.CurrentFlagIndex >= l.StoredColumnCount {
		return columnFormat{}, nil
	}
	var flagValues [2]value.Value
	for i, negation := range []string{"", "NOT "} {
		var err error
		flagValues[i], err = d.conn.QueryValue("SELECT v FROM (SELECT " + l.quoteColumn(l.CurrentFlagIndex) + " AS v FROM " + l.quotedTable +
			" WHERE " + negation + l.buildOpenCondition() + " AND " + l.buildMemberCondition() + " LIMIT " + sampleSize +
			") WHERE v <> '' GROUP BY v ORDER BY count(*) DESC LIMIT 1")
		if err != nil {
			return columnFormat{}, err
		}
	}
	if flagValues[0].IsNull() {
		found, _ := detectBooleanFormat(flagValues[1])
		return found, nil
	}
	if found, known := detectBooleanFormat(flagValues[0]); known {
		return found, nil
	}
	if flagValues[1] == flagValues[0] {
		flagValues[1] = value.Value{}
	}
	return columnFormat{TrueText: flagValues[0].String(), FalseText: flagValues[1].String()}, nil
}

// inferFieldTimeFormat returns the format of date column c. A column without values gets the format of the start dates.
func (d *Dimension) inferFieldTimeFormat(c int) (columnFormat, error) {
	l := d.Layout
	sample, err := d.readLongestValue(c)
	startFormat := l.formats[l.FromIndex]
	found, ok := detectTimeFormat(sample)
	switch {
	case err != nil:
		return columnFormat{}, err
	case !ok && d.usesCallerJob() || found.Layout == compactDateLayout && l.Types[c] != value.Date && d.usesCallerJob():
		return columnFormat{}, d.newDateFormatError(c, sample)
	case sample.IsNull() && startFormat.Layout != compactDateLayout && (l.Types[c] != value.Date || startFormat.Layout == ""):
		found = startFormat
	case found.Unit != 0 && startFormat.Unit == time.Millisecond:
		found.Unit = startFormat.Unit
	}
	found.ZoneOffset = 0
	if found.Unit == 0 || l.Types[c] == "" { // audit times come from the clock, in no zone
		return found, nil
	}
	if l.Types[c] == value.Timestamp && d.state.ZoneName != "" {
		found.ZoneName = d.state.ZoneName
		return found, nil
	}
	found.ZoneOffset = d.state.ZoneOffset
	if t := found.decodeTime(sample); l.Types[c] == value.Date && t != "" {
		found.ZoneOffset += t.ToTime().Sub(t.ToTime().Round(dayDuration))
	}
	return found, nil
}

func (d *Dimension) newDateFormatError(c int, sample value.Value) error {
	l := d.Layout
	return fault.New(fault.Usage, "the table %s holds dates such as %s", fault.Quote(d.Job.Table), sample.Quote()).WithLocation(d.path, 0).WithColumn(l.Names[c]).
		WithHint("dimly keeps ISO text and other forms with the year first, epoch milliseconds or seconds, and Julian days. Convert each such column with SQL. For DD/MM/YYYY:\n"+
			"  UPDATE %s SET %s = substr(%[2]s, 7, 4) || '-' || substr(%[2]s, 4, 2) || '-' || substr(%[2]s, 1, 2) || substr(%[2]s, 11);", l.quotedTable, l.quoteColumn(c))
}

// ListAdoptionNotes implements store.RowWriter.
func (d *Dimension) ListAdoptionNotes() []string {
	if !d.isInferringConventions {
		return nil
	}
	l := d.Layout
	notes := []string{"The table was not created by dimly. It is adopted as it is, with its technical keys and its date format."}
	if d.state.IsDaily {
		notes = append(notes, "Its versions end the day before the next starts, so its intervals are daily.")
	}
	var unmappedNames, zonedNames []string
	for c, name := range l.Names {
		if !l.IsNamedByJob(c) {
			unmappedNames = append(unmappedNames, name)
		}
		if l.Types[c] == value.Timestamp && l.formats[c].ZoneOffset != 0 {
			zonedNames = append(zonedNames, name)
		}
	}
	if len(unmappedNames) > 0 {
		notes = append(notes, "The job does not name "+strings.Join(unmappedNames, ", ")+
			", which loads will not maintain. Name a flag or an audit time as current_flag, inserted_at or updated_at.")
	}
	if len(zonedNames) > 0 {
		zone := time.Unix(0, 0).In(time.FixedZone("", -int(d.state.ZoneOffset.Seconds()))).Format("-07:00")
		notes = append(notes, "The times in "+strings.Join(zonedNames, ", ")+" are taken to be in UTC"+zone+
			". If its writer used daylight saving time, they look changed by an hour: run the first load with TZ set, as in TZ=Europe/Berlin.")
	}
	return notes
}

func (d *Dimension) validateTechnicalKeys() error {
	l := d.Layout
	sk := l.quoteColumn(l.SKIndex)
	invalidCount, err := d.conn.QueryValue("SELECT count(*) - count(DISTINCT CASE typeof(" + sk + ") WHEN 'integer' THEN " + sk + " END) FROM " + l.quotedTable)
	if err != nil || invalidCount.Int() == 0 {
		return err
	}
	return fault.New(fault.Refused, "the technical keys of %s are not all different integers", fault.Quote(d.Job.Table)).WithLocation(d.path, 0).WithColumn(l.Names[l.SKIndex]).
		WithHint("Fix them with SQL, in a column declared INTEGER, or name the right column as technical_key. `dimly check` lists the rows.")
}

// validateNaturalKeys fails on a stored key that a lookup of the equal source key would miss, and so insert again.
func (d *Dimension) validateNaturalKeys() error {
	l := d.Layout
	for _, c := range l.Keys {
		name, column := l.quoteColumn(c), d.table.columns[c]
		err := d.conn.Query("SELECT "+name+" FROM "+l.quotedTable+" WHERE "+l.buildMemberCondition(), nil, func(statement *native.Statement) error {
			stored := statement.ReadValues()[0]
			lookupValue := l.formats[c].encodeValue(l.formats[c].decodeValue(stored, l.Types[c]), l.Types[c])
			if lookupValue == stored || !lookupValue.IsNull() && lookupValue.String() == stored.String() && column.getAffinity() != affinityNone {
				return nil
			}
			keyError := fault.New(fault.Refused, "the table has keys such as %s, which a load would not find, as it would look for %s", stored.Quote(), lookupValue.Quote()).
				WithLocation(d.path, 0).WithColumn(l.Names[c])
			if text := stored.Raw(); isBlank(stored) || text != "" && (text[0] == ' ' || text[len(text)-1] == ' ') {
				return keyError.WithHint("Trim them first: UPDATE %s SET %s = nullif(trim(%s), '');", l.quotedTable, name, name)
			}
			return keyError.WithHint("Give the key another type in the job, or change each such key with SQL: UPDATE %s SET %s = %s WHERE %s = %s;",
				l.quotedTable, name, formatLiteral(lookupValue), name, formatLiteral(stored))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// offsetVersionNumbers temporarily adds an offset to the version numbers that will change, since the user may have a unique
// index on them.
func (d *Dimension) offsetVersionNumbers(before, after []store.Row, pairs []int) error {
	l := d.Layout
	number := l.quoteColumn(l.VersionIndex)
	for n, old := range pairs {
		if old >= 0 && before[old].Cells[l.VersionIndex] != after[n].Cells[l.VersionIndex] {
			err := d.conn.Exec("UPDATE "+l.quotedTable+" SET "+number+" = "+number+" + 1000000 WHERE "+l.quoteColumn(l.SKIndex)+" = ?", value.Int(after[n].SK))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *tableLayout) buildNumberingSQL() string {
	number, sk := l.quoteColumn(l.VersionIndex), l.quoteColumn(l.SKIndex)
	return "ALTER TABLE " + l.quotedTable + " ADD COLUMN " + number + " INTEGER; UPDATE " + l.quotedTable + " SET " + number + " = numbered.place FROM (SELECT " + sk +
		" AS id, row_number() OVER (PARTITION BY " + l.joinColumns(l.Keys) + " ORDER BY " + l.quoteColumn(l.FromIndex) + ") AS place FROM " + l.quotedTable +
		") AS numbered WHERE " + l.quotedTable + "." + sk + " = numbered.id;"
}
