package sqlite

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// ScanViolations implements store.Dimension.
func (d *Dimension) ScanViolations(_ context.Context, visit func(store.Violation) error) (keyCount, rowCount int, err error) {
	defer d.includePlaceholders()()
	if err := d.readPlaceholders(); err != nil {
		return 0, 0, err
	}
	shared, err := d.findSharedSKs()
	if err != nil {
		return 0, 0, err
	}
	verifier, err := d.newFingerprintVerifier()
	if err != nil {
		return 0, 0, err
	}
	invalidationSQL := []string{d.buildInvalidationSQL()}
	err = d.scanMembers(func(m store.Member) error {
		keyCount, rowCount = keyCount+1, rowCount+len(m.Rows)
		if found := inspectMember(d.Layout, m, shared); len(found) > 0 {
			var repairSQL []string // needs a technical key that identifies each row
			if !slices.ContainsFunc(m.Rows, func(row store.Row) bool { return shared[row.SK] || row.SK == 0 }) {
				repairSQL = d.Layout.BuildRepairSQL(m)
			}
			if err := store.ReportViolations(m.Key, found, repairSQL, visit); err != nil {
				return err
			}
		}
		stale, err := verifier.verifyMember(m)
		if err != nil {
			return err
		}
		return store.ReportViolations(m.Key, stale, invalidationSQL, visit)
	})
	if err == nil {
		err = store.ReportViolations(make([]value.Value, len(d.Job.Keys)), verifier.listDeletedRows(), invalidationSQL, visit)
	}
	return keyCount, rowCount, err
}

// inspectMember returns a member's violations, including those that do not block a load.
func inspectMember(l *tableLayout, m store.Member, shared map[int64]bool) []scd.Violation {
	var found []scd.Violation
	keyless := m.IsKeyless()
	for _, row := range m.Rows {
		found = append(found, store.InspectRow(row.SK, row.Cells[l.SKIndex], keyless, shared[row.SK], row.DateError == "" && !l.hasConsistentFlag(row))...)
	}
	if keyless {
		return found
	}
	found = append(found, m.FindViolations()...)
	if l.VersionIndex >= l.StoredColumnCount || slices.ContainsFunc(found, func(d scd.Violation) bool {
		return d.Kind == scd.ViolationNumbering || d.Kind == scd.ViolationInvalidDate
	}) {
		return found
	}
	return append(found, scd.FindNumberViolations(m.ListVersions())...)
}

// planRepair returns the member with a valid history. ok is false if that needs the user's decision.
func (l *tableLayout) planRepair(m store.Member) (repaired store.Member, ok bool) {
	repaired = store.Member{Key: m.Key}
	if m.IsKeyless() {
		return repaired, true
	}
	if slices.ContainsFunc(m.Rows, func(row store.Row) bool { return row.DateError != "" || row.From > row.To }) {
		return m, false
	}
	valid := repairIntervals(m.ListVersions())
	for n, old := range scd.PairVersions(m.ListVersions(), valid) {
		row := l.encodeRow(m.Key, valid[n], &m.Rows[old], l.job.MinDate)
		for c := range row.Cells {
			if c == l.UpdatedAtIndex || c >= l.StoredColumnCount {
				row.Cells[c] = m.Rows[old].Cells[c]
			}
		}
		repaired.Rows = append(repaired.Rows, row)
	}
	return repaired, true
}

// BuildRepairSQL implements store.RowCodec. The user reviews and runs the SQL, since it may delete rows that facts refer to.
func (l *tableLayout) BuildRepairSQL(m store.Member) []string {
	repaired, ok := l.planRepair(m)
	if !ok {
		return nil
	}
	var statements []string
	where := func(sk int64) string { return fmt.Sprintf(" WHERE %s = %d;", l.quoteColumn(l.SKIndex), sk) }
	for old, n := range scd.PairVersions(repaired.ListVersions(), m.ListVersions()) {
		if n < 0 {
			statements = append(statements, "DELETE FROM "+l.quotedTable+where(m.Rows[old].SK))
		}
	}
	for n, old := range scd.PairVersions(m.ListVersions(), repaired.ListVersions()) {
		var assignments []string
		for _, cell := range diffCells(repaired.Rows[n].Cells, m.Rows[old].Cells) {
			assignments = append(assignments, l.quoteColumn(cell.ColumnIndex)+" = "+formatLiteral(cell.Value))
		}
		if len(assignments) > 0 {
			statements = append(statements, "UPDATE "+l.quotedTable+" SET "+strings.Join(assignments, ", ")+where(m.Rows[old].SK))
		}
	}
	return statements
}

// repairIntervals ends each of the sorted versions where the next starts, drops those that were never valid, and renumbers
// the rest. Of versions with equal starts, each starts at the end of the previous one.
func repairIntervals(versions []scd.Version) []scd.Version {
	var valid []scd.Version
	var start value.Time // of the last repaired version, as it was stored
	for _, v := range versions {
		if v.From == v.To {
			continue
		}
		from := v.From
		switch n := len(valid); {
		case n == 0 || valid[n-1].To <= v.From:
		case v.From == start && valid[n-1].To < v.To:
			v.From = valid[n-1].To
		case v.From <= valid[n-1].From:
			v.From, v.To, valid = valid[n-1].From, max(v.To, valid[n-1].To), valid[:n-1]
		default:
			valid[n-1].To = v.From
		}
		v.Number = int64(len(valid) + 1)
		valid, start = append(valid, v), from
	}
	return valid
}

func (l *tableLayout) needsRepair(m store.Member) bool {
	return len(scd.FindNumberViolations(m.ListVersions())) > 0 || slices.ContainsFunc(m.Rows, func(row store.Row) bool { return !l.hasConsistentFlag(row) })
}

func (r *revertState) scheduleRepair(key []value.Value) {
	if key != nil {
		r.repairKeys[string(value.AppendAll(nil, key))] = true
	}
}

// repairMembers applies the repairs of `check --sql` to the scheduled keys. Undoing a load over manual edits can leave
// versions misnumbered, overlapping or wrongly flagged.
func (d *Dimension) repairMembers(r *revertState) error {
	for _, encoded := range slices.Sorted(maps.Keys(r.repairKeys)) {
		key, err := value.DecodeAll(nil, encoded)
		if err != nil {
			return err
		}
		m, err := d.ReadMember(key)
		if err != nil {
			return err
		}
		repaired, ok := d.Layout.planRepair(m)
		if !ok || m.IsKeyless() {
			continue
		}
		if err := d.restoreRows(m, repaired); err != nil {
			return err
		}
	}
	return nil
}
