package sqlite

import (
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

type tableInfo struct {
	hasSequences    bool
	exists          bool
	shouldRecreate  bool // dimly created it, it is empty, and the job needs other columns
	isEmpty         bool
	createSQL       string
	schemaVersion   int64 // Tx.schemaVersion when the dimension was opened
	isStrict        bool
	columns         []tableColumn
	hasEditTriggers bool // dimly's triggers exist
	hasUserTriggers bool
}

type tableColumn struct {
	name, declaredType       string
	hasDefault, isPrimaryKey bool
	isStrict                 bool // its table is STRICT
}

func (d *Dimension) inspectDatabase() error {
	if err := d.inspectTable(); err != nil {
		return err
	}
	if d.table.isFactTable() {
		return fault.New(fault.Usage, "%s is a fact table, and this is a dimension job", fault.Quote(d.Job.Table)).
			WithLocation(d.path, 0).WithSetting("table").WithHint("Give the job another table name.")
	}
	if err := d.readJournal(); err != nil {
		return err
	}
	if !d.table.exists && !d.usesCallerJob() {
		return d.newNotLoadedError("there is no table " + fault.Quote(d.Job.Table))
	}
	if err := d.resolveJob(); err != nil {
		return err
	}
	if d.usesCallerJob() && d.table.exists && !d.state.IsAdopted && d.state.id != 0 && len(d.Loads) == 0 {
		query := "SELECT 1 FROM " + quoteName(d.Job.Table)
		if d.state.RetainedJob != "" && d.table.canRecreate() { // the unknown row was kept for facts
			query += " WHERE _rowid_ <> 0"
		}
		rows, err := d.conn.QueryValue(query + " LIMIT 1")
		if err != nil {
			return err
		}
		jobLayout, err := newLayout(d.Job, nil)
		if err != nil {
			return err
		}
		if rows.IsNull() && d.table.createSQL != jobLayout.buildCreateTableSQL() && d.table.canRecreate() {
			d.table.exists, d.table.shouldRecreate, d.table.columns = false, true, nil
		}
	}
	var err error
	if d.Layout, err = newLayout(d.Job, d.table.columns); err != nil {
		return err
	}
	d.Layout.isAdopted = d.state.IsAdopted || d.isAdopting()
	d.Layout.mayHaveEdits = d.usesCallerJob() && d.mayHaveEdits()
	if err := d.validateColumns(); err != nil {
		return err
	}
	d.table.isEmpty = true
	if d.table.exists {
		member, err := d.conn.QueryValue("SELECT 1 FROM " + d.Layout.quotedTable + " WHERE " + d.Layout.buildMemberCondition() + " LIMIT 1")
		d.table.isEmpty = member.IsNull()
		if err != nil {
			return err
		}
	}
	if err := d.applyConventions(); err != nil {
		return err
	}
	if err := d.planRetyping(); err != nil {
		return err
	}
	d.findConvertingColumns()
	d.findKeyCollations()
	if err := d.openRekeyer(); err != nil {
		return err
	}
	if err := d.readForeignKeys(); err != nil || !d.usesCallerJob() {
		return err
	}
	if err := d.validateRecentTable(); err != nil {
		return err
	}
	d.applyNewNames()
	return d.readLastSK()
}

func (d *Dimension) inspectTable() error {
	objects, err := d.conn.QueryRows("SELECT type, name, tbl_name, sql FROM sqlite_master")
	if err != nil {
		return err
	}
	d.table = tableInfo{schemaVersion: d.schemaVersion}
	triggerCount := 0
	for _, o := range objects {
		kind, name := o[0].Raw(), o[1].Raw()
		d.table.hasSequences = d.table.hasSequences || name == "sqlite_sequence"
		switch {
		case kind == "trigger" && strings.HasPrefix(name, "_dimly_") && strings.HasSuffix(name, "_columns"):
		case kind == "trigger":
			if isOnTable := schema.EqualNames(o[2].Raw(), d.Job.Table); isOnTable && strings.HasPrefix(name, "_dimly_") {
				triggerCount++
			} else if isOnTable {
				d.table.hasUserTriggers = true
			}
		case !schema.EqualNames(name, d.Job.Table):
		case kind != "table":
			return fault.New(fault.Usage, "%s is the name of a %s, not of a table", fault.Quote(name), kind).
				WithLocation(d.path, 0).WithSetting("table").WithHint("Give the job another table name.")
		default:
			d.table.exists, d.table.createSQL = true, o[3].Raw()
			d.table.isStrict = isStrictTable(d.table.createSQL)
		}
	}
	d.table.hasEditTriggers = triggerCount == len(listTriggerEvents())
	columns, err := d.conn.QueryRows("SELECT name, type, dflt_value, pk FROM pragma_table_info(?)", value.Str(d.Job.Table))
	for _, c := range columns {
		d.table.columns = append(d.table.columns, tableColumn{c[0].Raw(), c[1].Raw(), !c[2].IsNull(), c[3].Int() == 1, d.table.isStrict})
	}
	return err
}

// resolveJob sets the job in effect, given that of the last load.
func (d *Dimension) resolveJob() error {
	if len(d.Loads) == 0 && d.usesCallerJob() {
		return nil
	}
	last, err := d.readPreviousJob()
	if err != nil || last == nil {
		return err
	}
	if !d.usesCallerJob() {
		d.Job = last
		return nil
	}
	if err := d.planRenames(last); err != nil {
		return err
	}
	if d.state.IsAdopted {
		d.Job.MaxDate = last.MaxDate
		if d.state.IsDaily {
			d.Job.IntervalStyle = job.DailyIntervals
		}
		d.applyLoadedTypes(d.listMappedTypes())
	}
	if d.isRebuild {
		return d.Job.ReconcileForRebuild(last)
	}
	return d.Job.ReconcileWithPrevious(last, d.listMappedTypes())
}

// listMappedTypes returns the type that each column had when a load last mapped it.
func (d *Dimension) listMappedTypes() []job.Column {
	var columns []job.Column
	for _, load := range slices.Backward(d.Loads) {
		for c, name := range load.Columns {
			if load.Types[c] != "" && !slices.ContainsFunc(columns, func(k job.Column) bool { return k.Name == name }) {
				columns = append(columns, job.Column{Name: name, Type: load.Types[c]})
			}
		}
	}
	return columns
}

func (d *Dimension) validateColumns() error {
	l := d.Layout
	var missingNames []string
	for _, c := range append([]int{l.SKIndex, l.VersionIndex, l.FromIndex, l.ToIndex}, l.Keys...) {
		if d.table.exists && c >= l.StoredColumnCount {
			missingNames = append(missingNames, fault.Quote(l.Names[c]))
		}
	}
	lacksOnlyNumber := len(missingNames) == 1 && l.isAdopted && l.VersionIndex >= l.StoredColumnCount
	if len(missingNames) == 0 || lacksOnlyNumber && d.getMode() == store.ModeRead {
		return nil
	}
	hint := "If it is this dimension, give the job its column names (keys, technical_key, version, valid_from, valid_to)."
	if d.usesCallerJob() {
		hint += " If not, give the job another table name. Nothing was written."
	}
	if lacksOnlyNumber {
		hint += " If it has no version numbers, add them with SQL:\n  " + l.buildNumberingSQL()
	}
	return fault.New(fault.Usage, "the table %s exists, but has no column %s", fault.Quote(d.Job.Table), strings.Join(missingNames, ", ")).
		WithDetails("its columns are: "+strings.Join(l.Names[:l.StoredColumnCount], ", ")).WithLocation(d.path, 0).WithSetting("table").WithHint("%s", hint)
}
