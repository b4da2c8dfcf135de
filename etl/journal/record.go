package journal

import (
	"dimly/etl/scd"
	"dimly/etl/value"
)

// Operation is what a load did to a row.
type Operation uint8

// The operations.
const (
	Inserted Operation = iota
	Updated
	Deleted
)

// RowChange holds the data needed to undo one write.
type RowChange struct {
	Operation     Operation
	SK            int64
	PreviousCells []scd.Cell // the cells that an update changed, or a deleted row's
	Checksum      uint32     // the checksum of the row as written, to detect later edits
}

// FieldChange is one field's change, for display.
type FieldChange struct {
	ColumnIndex        int
	OldValue, NewValue value.Value
}

// KeyRecord is what one load did to one key.
type KeyRecord struct {
	Key          string // the encoded natural key
	Line         int    // 0 for a key that the file lacked
	Outcome      scd.Outcome
	Fields       []FieldChange
	Rows         []RowChange
	Observations []scd.ObservationRecord
	IsCheckpoint bool // Observations are all of the key's, and replace what this and earlier loads say
}

// SetReopeningLine assigns r.Line to the observation by which a dated snapshot reopened the key.
func (r *KeyRecord) SetReopeningLine(load int) {
	for i := range r.Observations {
		if m := &r.Observations[i]; m.Kind == scd.Present && m.LoadID == load && m.SK != 0 {
			m.Line = r.Line
		}
	}
}

// encoder appends values. A key record is encoded as a sequence of values.
type encoder []byte

func (e *encoder) writeValue(v value.Value) { *e = v.Append(*e) }
func (e *encoder) writeInt(n int64)         { e.writeValue(value.Int(n)) }
func (e *encoder) writeText(s string)       { e.writeValue(value.Str(s)) }

func (e *encoder) writeCells(cells []scd.Cell) {
	e.writeInt(int64(len(cells)))
	for _, c := range cells {
		e.writeInt(int64(c.ColumnIndex))
		e.writeValue(c.Value)
	}
}

func (e *encoder) writeRecord(r *KeyRecord, load *Load, reader *Reader) {
	e.writeText(r.Key)
	e.writeInt(int64(r.Line))
	e.writeInt(int64(r.Outcome))
	e.writeInt(int64(len(r.Fields)))
	for _, f := range r.Fields {
		e.writeInt(int64(f.ColumnIndex))
		e.writeValue(f.OldValue)
		e.writeValue(f.NewValue)
	}
	e.writeInt(int64(len(r.Rows)))
	for _, row := range r.Rows {
		e.writeInt(int64(row.Operation))
		e.writeInt(row.SK)
		e.writeInt(int64(row.Checksum))
		e.writeCells(row.PreviousCells)
	}
	if r.IsCheckpoint {
		e.writeInt(0)
		e.writeCheckpoint(r.Observations, load, reader)
		return
	}
	e.writeInt(int64(len(r.Observations)))
	for _, m := range r.Observations {
		e.writeObservation(m, load)
	}
}

// The flags in the stored kind of an observation or a candidate.
const (
	kindMask           = 7
	candidatesFlag     = 8  // a list of candidates follows the observation
	implicitFlag       = 16 // it is no row, though it has a load; only a checkpoint stores these
	rawCellsFlag       = 32 // raw cells follow the overwritten ones
	replacedFlag       = 64
	repeatingLoadsFlag = 128 // a load set ends the candidate
)

func selectFlag(flag int64, isSet bool) int64 {
	if isSet {
		return flag
	}
	return 0
}

func (e *encoder) writeObservation(m scd.ObservationRecord, load *Load) {
	// Most observations belong to the load itself, and omit the fields that its summary has.
	if m.SortTime == load.SortTime {
		m.SortTime = ""
	}
	if m.Actions == load.Actions {
		m.Actions = ""
	}
	kind := int64(m.Kind) | selectFlag(candidatesFlag, m.Candidates != nil) | selectFlag(rawCellsFlag, len(m.RawCells) > 0) |
		selectFlag(implicitFlag, m.Kind == scd.Absent && m.LoadID > 0 && !m.IsDated)
	e.writeText(string(m.SortTime))
	e.writeText(string(m.Actions))
	e.writeInt(kind)
	e.writeInt(int64(m.LoadID))
	e.writeInt(int64(m.Line))
	e.writeInt(m.SK)
	e.writeCells(m.OverwrittenCells)
	if len(m.RawCells) > 0 {
		e.writeCells(m.RawCells)
	}
	if m.Candidates == nil {
		return
	}
	e.writeInt(int64(len(m.Candidates)))
	for _, c := range m.Candidates {
		e.writeCandidate(c)
	}
}

func (e *encoder) writeCandidate(c scd.CandidateObservation) {
	e.writeText(string(c.SortTime))
	e.writeInt(int64(c.Kind) | selectFlag(implicitFlag, !c.IsRow) | selectFlag(replacedFlag, c.IsReplaced) | selectFlag(repeatingLoadsFlag, c.RepeatingLoads != nil))
	e.writeInt(int64(c.LoadID))
	e.writeInt(int64(c.Line))
	e.writeText(string(c.Actions))
	var cells []scd.Cell
	for column, v := range c.Values {
		if c.Actions[column] != scd.ActionUnmapped && !v.IsNull() {
			cells = append(cells, scd.Cell{ColumnIndex: column, Value: v})
		}
	}
	e.writeCells(cells)
	if c.RepeatingLoads == nil {
		return
	}
	e.writeInt(int64(len(c.RepeatingLoads)))
	for _, loads := range c.RepeatingLoads {
		e.writeInt(int64(loads.FirstID))
		e.writeInt(int64(loads.LastID))
	}
}

// decoder reads a sequence of values. After a failure it returns zero values, and sets err.
type decoder struct {
	remainingData string
	err           error
}

func (d *decoder) readValue() value.Value {
	v, rest, err := value.Decode(d.remainingData)
	if err != nil {
		d.err = ErrCorrupt
	}
	d.remainingData = rest
	return v
}

func (d *decoder) readInt() int64   { return d.readValue().Int() }
func (d *decoder) readText() string { return d.readValue().Raw() }

// readCount reads a list's length, which cannot exceed the remaining byte count.
func (d *decoder) readCount() int {
	n := d.readInt()
	if n < 0 || n > int64(len(d.remainingData)) {
		d.err = ErrCorrupt
		return 0
	}
	return int(n)
}

// readCells reads cells, maps them to the current columns, and omits those of dropped columns.
func (d *decoder) readCells(columns columnMap) []scd.Cell {
	var cells []scd.Cell
	for range d.readCount() {
		if c, v := columns.mapIndex(d.readInt()), d.readValue(); c >= 0 {
			cells = append(cells, scd.Cell{ColumnIndex: c, Value: v})
		}
	}
	return cells
}

func (d *decoder) readRecord(load *loadReader) KeyRecord {
	r := KeyRecord{Key: d.readText(), Line: int(d.readInt()), Outcome: scd.Outcome(d.readInt())}
	for range d.readCount() {
		if f := (FieldChange{load.columns.mapIndex(d.readInt()), d.readValue(), d.readValue()}); f.ColumnIndex >= 0 {
			r.Fields = append(r.Fields, f)
		}
	}
	for range d.readCount() {
		r.Rows = append(r.Rows, RowChange{Operation: Operation(d.readInt()), SK: d.readInt(), Checksum: uint32(d.readInt()), PreviousCells: d.readCells(load.columns)})
	}
	for range d.readCount() {
		r.Observations = append(r.Observations, d.readObservation(load))
	}
	if d.remainingData != "" {
		r.Observations, r.IsCheckpoint = d.readCheckpoint(load), true
	}
	return r
}

func (d *decoder) readObservation(load *loadReader) scd.ObservationRecord {
	m := scd.ObservationRecord{SortTime: load.convertSortTime(d.readText()), Actions: load.actions}
	if m.SortTime == "" {
		m.SortTime = load.SortTime
	}
	if actions := d.readText(); actions != "" {
		m.Actions = load.mapActions(scd.Actions(actions))
	}
	kind := d.readInt()
	m.Kind, m.LoadID, m.Line, m.SK, m.OverwrittenCells = scd.ObservationKind(kind&kindMask), int(d.readInt()), int(d.readInt()), d.readInt(), d.readCells(load.columns)
	m.LoadSortTime, m.IsDated = d.getLoadSortTime(load, m.LoadID), m.Kind == scd.Absent && m.LoadID > 0 && kind&implicitFlag == 0
	if kind&rawCellsFlag != 0 {
		m.RawCells = d.readCells(load.columns)
	}
	if kind&candidatesFlag == 0 {
		return m
	}
	m.Candidates = make([]scd.CandidateObservation, d.readCount())
	for i := range m.Candidates {
		m.Candidates[i] = d.readCandidate(load)
	}
	return m
}

func (d *decoder) readCandidate(load *loadReader) scd.CandidateObservation {
	c := scd.CandidateObservation{SortTime: load.convertSortTime(d.readText())}
	kind := d.readInt()
	c.Kind, c.LoadID, c.Line, c.IsReplaced = scd.ObservationKind(kind&kindMask), int(d.readInt()), int(d.readInt()), kind&replacedFlag != 0
	c.LoadSortTime, c.IsRow = d.getLoadSortTime(load, c.LoadID), kind&implicitFlag == 0 && (c.Kind == scd.Observed || c.LoadID > 0)
	if actions, cells := d.readText(), d.readCells(load.columns); actions != "" {
		c.Actions, c.Values = load.mapActions(scd.Actions(actions)), make([]value.Value, load.columns.columnCount)
		for _, cell := range cells {
			c.Values[cell.ColumnIndex] = cell.Value
		}
	}
	if kind&repeatingLoadsFlag == 0 {
		return c
	}
	for range d.readCount() {
		loads := scd.LoadRange{FirstID: int(d.readInt()), LastID: int(d.readInt())}
		if loads.FirstID < 1 || loads.LastID > load.ID {
			d.err = ErrCorrupt
		}
		c.RepeatingLoads = append(c.RepeatingLoads, loads)
	}
	return c
}

func (d *decoder) getLoadSortTime(load *loadReader, id int) value.Time {
	if id < 0 || id > len(load.reader.loads) {
		d.err = ErrCorrupt
		return ""
	}
	if id == 0 {
		return ""
	}
	return load.reader.loads[id-1].SortTime
}
