package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// factState is the part of a table's stored state that concerns a fact table.
type factState struct {
	FactColumns []string `json:"fact_columns,omitempty"` // those that dimly added
}

// linkType is the type of a link's column in a fact table's layout and journal.
const linkType value.Type = "link"

// FactTable implements store.FactTable.
type FactTable struct {
	*Tx
	// baseDimension keeps the table's journal and foreign keys. It has a fact job, so its methods that concern versions do not apply.
	baseDimension *Dimension
	metadata      store.Metadata

	lastJob     *job.Job // of the last load, or nil
	storedNames []string // by column, as in the table now; Layout.Names has the names after a load's renames
	lastID      int64
	links       []store.OpenLink // nil until OpenLinks
	newLinks    []storedLink     // what a load stores for links
	selectSQL   string
	lookupSQL   string
	factWriteState
}

// OpenFactTable implements store.FactTx.
func (tx *Tx) OpenFactTable(_ context.Context, j *job.Job) (store.FactTable, error) {
	return openTable(tx, j, tx.inspectFactTable)
}

// isFactTable reports whether dimly created the table for facts.
func (t *tableInfo) isFactTable() bool { return t.hasColumn(job.FactRowColumn) }

func (tx *Tx) inspectFactTable(j *job.Job) (*FactTable, error) {
	d := &Dimension{Tx: tx, Job: j.Clone()}
	t := &FactTable{Tx: tx, baseDimension: d}
	if err := d.inspectTable(); err != nil {
		return nil, err
	}
	switch {
	case d.table.exists && !d.table.isFactTable():
		return nil, fault.New(fault.Usage, "the table %s exists, and dimly did not create it for facts", fault.Quote(j.Table)).
			WithLocation(tx.path, 0).WithSetting("table").WithHint("Give the fact job another table name.")
	case tx.usesCallerJob() || d.table.exists:
	default:
		return nil, cmp.Or(d.readJournal(), d.newNotLoadedError("there is no table "+fault.Quote(j.Table)))
	}
	if err := d.readJournal(); err != nil {
		return nil, err
	}
	if err := t.readExtent(); err != nil {
		return nil, err
	}
	if err := t.resolveJob(); err != nil {
		return nil, err
	}
	t.buildLayout()
	t.metadata.Job, t.metadata.Loads, t.metadata.Renames, t.metadata.Revision = d.Job, d.Loads, d.Renames, fmt.Sprint(d.state.revision, t.lastID)
	if tx.usesCallerJob() {
		return t, t.validateColumnTypes()
	}
	return t, nil
}

// readExtent sets lastID and whether the table is empty.
func (t *FactTable) readExtent() error {
	d := t.baseDimension
	d.table.isEmpty = true
	for i := range d.Loads {
		t.lastID = max(t.lastID, d.Loads[i].LastSK)
	}
	if !d.table.exists {
		return nil
	}
	highest, err := t.conn.QueryValue("SELECT max(" + job.FactRowColumn + ") FROM " + quoteName(d.Job.Table))
	d.table.isEmpty, t.lastID = highest.IsNull(), max(t.lastID, highest.Int())
	return err
}

// resolveJob sets the job in effect, given that of the last load.
func (t *FactTable) resolveJob() (err error) {
	d := t.baseDimension
	if len(d.Loads) == 0 {
		return nil
	}
	if t.lastJob, err = d.ReadJob(len(d.Loads)); err != nil {
		return err
	}
	if !t.usesCallerJob() {
		d.Job = t.lastJob
		return nil
	}
	isTaken := func(name string) bool { return containsName(t.getLastLoad().Columns, name) }
	if d.Renames, err = schema.FindRenames(t.lastJob, d.Job, isTaken); err != nil {
		return err
	}
	// A column that the owner has added keeps its data. If the old one is gone, they have made the rename with SQL.
	d.Renames = slices.DeleteFunc(d.Renames, func(r schema.Rename) bool { return d.table.hasColumn(r.From) && d.table.hasColumn(r.To) })
	previous := t.lastJob.Clone()
	d.Renames.ApplyToJob(previous)
	return d.Job.ReconcileKeys(previous)
}

func (t *FactTable) getLastLoad() *journal.Load {
	return &t.baseDimension.Loads[len(t.baseDimension.Loads)-1]
}

// buildLayout extends the stored columns with those that the job names. A column that only an earlier load mapped keeps its type.
func (t *FactTable) buildLayout() {
	d := t.baseDimension
	t.storedNames = mapSlice(d.table.columns, func(c tableColumn) string { return c.name })
	names := mapSlice(t.storedNames, func(name string) string { return cmp.Or(d.Renames.Apply(name), name) })
	l := schema.NewFactLayout(d.Job, names)
	for c, name := range t.storedNames {
		l.Types[c] = cmp.Or(l.Types[c], t.findLoadedType(name))
	}
	for _, link := range d.Job.Links {
		l.Types[schema.FindName(l.Names, link.Column)] = linkType
	}
	d.Layout = &tableLayout{
		Layout: l, job: d.Job, quotedTable: quoteName(d.Job.Table), quotedNames: quoteNames(l.Names), formats: make([]columnFormat, len(l.Names)),
	}
	t.metadata.Layout = l
	t.buildQueries()
}

// buildQueries sets the SQL that depends on storedNames. A column that a load has yet to add is NULL.
func (t *FactTable) buildQueries() {
	l := t.baseDimension.Layout
	columns := append(quoteNames(t.storedNames), slices.Repeat([]string{"NULL"}, len(l.Names)-len(t.storedNames))...)
	t.selectSQL = "SELECT " + strings.Join(columns, ", ") + " FROM " + l.quotedTable
	t.lookupSQL = t.selectSQL + " WHERE " + strings.Join(mapSlice(l.Keys, func(c int) string { return columns[c] + " IS ?" }), " AND ")
}

// findLoadedType returns the type that a stored column had when a load last mapped it, or "".
func (t *FactTable) findLoadedType(name string) value.Type {
	if len(t.baseDimension.Loads) == 0 {
		return ""
	}
	last := t.getLastLoad()
	if c := schema.FindName(last.Columns, name); c >= 0 {
		return last.Types[c]
	}
	return ""
}

// isUnused reports whether the table exists with no row and no load, so that its job may change freely.
func (t *FactTable) isUnused() bool {
	return t.baseDimension.table.exists && t.baseDimension.table.isEmpty && len(t.baseDimension.Loads) == 0
}

// validateColumnTypes fails if the job would put another kind of value in a stored column.
func (t *FactTable) validateColumnTypes() error {
	d, l := t.baseDimension, t.baseDimension.Layout
	for c, column := range d.table.columns {
		loadedType, jobType := t.findLoadedType(column.name), l.Types[c]
		var problem string
		switch isOwn := containsName(d.state.FactColumns, column.name); {
		case jobType == loadedType || isOwn && t.isUnused():
		case loadedType == value.Integer && jobType == value.Decimal || loadedType == value.Date && jobType == value.Timestamp:
		case loadedType == linkType:
			problem = "holds the keys of a dimension, but the job now has it as a field"
		case loadedType != "" && jobType != linkType:
			problem = fmt.Sprintf("was loaded with the type %s, but the job now says %s", loadedType, jobType)
		case jobType == linkType && (loadedType != "" || !isOwn && !d.table.isEmpty):
			problem = "holds other data, which the keys of a dimension would overwrite"
		case !strings.EqualFold(column.declaredType, getFactColumnType(jobType)):
			problem = fmt.Sprintf("is declared as %s, but the job needs %s", fault.Quote(column.declaredType), getFactColumnType(jobType))
		}
		if problem != "" {
			return fault.New(fault.Usage, "the column %s of %s %s", fault.Quote(column.name), fault.Quote(d.Job.Table), problem).
				WithLocation(d.Job.Path, 0).WithSetting("fields").
				WithHint("Nothing was written. Change it back, or use a new column name, or empty the table with `dimly reset` and load the files again.")
		}
	}
	return nil
}

// validateStoredColumns fails if the table lacks a column that both the last load and the job use.
func (t *FactTable) validateStoredColumns() error {
	l := t.baseDimension.Layout
	if t.lastJob == nil {
		return nil
	}
	for _, name := range l.Names[l.StoredColumnCount:] {
		oldName := t.baseDimension.Renames.Invert().Apply(name)
		if _, index := t.lastJob.FindColumn(oldName); index >= 0 || !t.usesCallerJob() {
			return newMissingFactColumnError(t.path, t.baseDimension.Job.Table, oldName)
		}
	}
	return nil
}

func newMissingFactColumnError(database, table, column string) error {
	return fault.New(fault.Usage, "the column %s of the fact table %s has been renamed or dropped with SQL", fault.Quote(column),
		fault.Quote(table)).
		WithLocation(database, 0).WithHint("Nothing was written. Restore the column, or empty that table with `dimly reset` and load its files again.")
}

// ListNotes implements store.FactReader.
func (t *FactTable) ListNotes() []string {
	if t.lastJob == nil || t.IsEmpty() {
		return nil
	}
	var notes, added []string
	for _, field := range t.baseDimension.Job.Fields {
		if _, index := t.lastJob.FindColumn(t.baseDimension.Renames.Invert().Apply(field.Name)); index < 0 {
			added = append(added, field.Name)
		}
	}
	if len(added) > 0 {
		notes = append(notes, "New in the job: "+fault.FormatNames(added)+". The stored rows are not filled in until their files are loaded again with --reload.")
	}
	for _, link := range t.lastJob.Links {
		if !slices.ContainsFunc(t.baseDimension.Job.Links, func(other job.Link) bool { return schema.EqualNames(other.Column, link.Column) }) {
			notes = append(notes, "The column "+link.Column+" stays in the table, but its keys are no longer maintained.")
		}
	}
	for _, link := range t.links {
		if d, isLoaded := link.Dimension.(*Dimension); isLoaded && len(d.Loads) > 0 && d.isEditedSinceLastWrite() && !link.IsChanged {
			notes = append(notes, "The dimension "+link.Table+" has been edited with SQL, so the stored facts' "+link.Column+
				" may be stale until its next load. `dimly check` lists the stale keys.")
		}
	}
	return notes
}

// GetMetadata implements store.Table.
func (t *FactTable) GetMetadata() *store.Metadata { return &t.metadata }

// ReadJob implements store.Table.
func (t *FactTable) ReadJob(load int) (*job.Job, error) { return t.baseDimension.ReadJob(load) }

// ReadPart implements journal.PartStore.
func (t *FactTable) ReadPart(load int, kind journal.PartKind, part int64) (string, error) {
	return t.baseDimension.ReadPart(load, kind, part)
}

// PutPart implements journal.PartStore.
func (t *FactTable) PutPart(load int, kind journal.PartKind, part int64, data string) error {
	return t.baseDimension.PutPart(load, kind, part, data)
}

// GetLastID implements store.FactReader.
func (t *FactTable) GetLastID() int64 { return t.lastID }

// IsEmpty implements store.FactReader.
func (t *FactTable) IsEmpty() bool { return t.baseDimension.table.isEmpty }
