package sqlite

import (
	"cmp"
	"slices"

	"dimly/etl/asof"
	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// noKey stands for the facts whose cells are empty or do not fit the key's types.
const noKey = ""

// rekeyedLink finds and updates the facts of one link.
type rekeyedLink struct {
	store.FactLink
	hasForeignKey bool // the owner has declared one from KeyColumn to the technical key

	keySQL    string              // selects facts by a natural key's parts; "" if the index cannot
	rawKeySQL string              // selects the other facts, by the cells of Matches
	rawKeys   map[string][]string // by key, the encoded cells of those facts
	updates   []factUpdate
}

type factUpdate struct{ rowID, sk int64 }

// storedFact is a row's current technical key, and the time at which it is looked up.
type storedFact struct {
	rowID      int64
	sk         value.Value
	lookupTime value.Time
}

// scanFacts calls visit for the facts whose cells convert to one of keys.
func (d *Dimension) scanFacts(link *rekeyedLink, keys []string, visit func(storedFact)) (err error) {
	runQuery := func(query, encodedArgs string) error {
		args, err := value.DecodeAll(nil, encodedArgs)
		if err != nil {
			return err
		}
		if encodedArgs == noKey {
			args = make([]value.Value, len(link.Matches))
		}
		return d.conn.Query(query, args, func(statement *native.Statement) error {
			row := statement.ReadValues()
			visit(storedFact{rowID: row[0].Int(), sk: row[1], lookupTime: value.Time(row[2].Raw())})
			return nil
		})
	}
	for _, key := range keys {
		if link.keySQL != "" && err == nil {
			err = runQuery(link.keySQL, key)
		}
		for _, rawKey := range link.rawKeys[key] {
			if err == nil {
				err = runQuery(link.rawKeySQL, rawKey)
			}
		}
	}
	return err
}

// lookUpFacts records an update for each fact of keys whose technical key is not that of its version among versions.
func (d *Dimension) lookUpFacts(keys []string, versions []scd.Version) error {
	for _, link := range d.rekeyer.links {
		err := d.scanFacts(link, keys, func(fact storedFact) {
			if sk, _ := asof.FindSK(d.metadata.Rule, versions, fact.lookupTime); value.Int(sk) != fact.sk {
				link.updates = append(link.updates, factUpdate{fact.rowID, sk})
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// needsPlaceholder reports whether a link that isSelected accepts has a fact of keys that would match the placeholder.
func (d *Dimension) needsPlaceholder(keys []string, placeholder []scd.Version, isSelected func(*rekeyedLink) bool) (isNeeded bool, err error) {
	for _, link := range d.rekeyer.links {
		if isSelected(link) && !isNeeded && err == nil {
			err = d.scanFacts(link, keys, func(fact storedFact) {
				_, isMatched := asof.FindSK(d.metadata.Rule, placeholder, fact.lookupTime)
				isNeeded = isNeeded || isMatched
			})
		}
	}
	return isNeeded, err
}

// updateFacts counts the recorded updates by table and, unless this is a preview, writes them.
func (d *Dimension) updateFacts() error {
	f := d.rekeyer
	var rowIDs, unmatchedRowIDs journal.SKSet
	for i, link := range f.links {
		slices.SortFunc(link.updates, func(a, b factUpdate) int { return cmp.Compare(a.rowID, b.rowID) }) // each page is then written once
		statement := "UPDATE main." + quoteName(link.FactTable) + " SET " + quoteName(link.KeyColumn) + " = ? WHERE " + quoteName(job.FactRowColumn) + " = ?"
		for _, update := range link.updates {
			rowIDs.Add(update.rowID)
			if update.sk == 0 {
				unmatchedRowIDs.Add(update.rowID)
			}
			if !d.isWritable() {
				continue
			}
			if err := d.conn.Enqueue(statement, value.Int(update.sk), value.Int(update.rowID)); err != nil {
				return err
			}
		}
		if i+1 < len(f.links) && f.links[i+1].FactTable == link.FactTable {
			continue
		}
		if rowCount := rowIDs.Len(); rowCount > 0 {
			f.changes.Tables = append(f.changes.Tables, report.RekeyedFacts{Table: link.FactTable, RowCount: rowCount, UnmatchedCount: unmatchedRowIDs.Len()})
		}
		rowIDs, unmatchedRowIDs = journal.SKSet{}, journal.SKSet{}
	}
	return nil
}

// delegateForeignKey reports whether key is from a link's column to the technical key, so that re-keying maintains it.
func (d *Dimension) delegateForeignKey(key foreignKey) bool {
	if !d.hasFacts() || !schema.EqualNames(key.parentTable, d.Job.Table) || len(key.childColumns) != 1 ||
		!schema.EqualNames(key.parentColumns[0], d.Job.TechnicalKey) {
		return false
	}
	for _, link := range d.rekeyer.links {
		if schema.EqualNames(link.FactTable, key.childTable) && schema.EqualNames(link.KeyColumn, key.childColumns[0]) {
			link.hasForeignKey = true
			return true
		}
	}
	return false
}

// countOrphanedFacts returns the facts with a declared foreign key that get the technical key 0 while no row has it.
func (d *Dimension) countOrphanedFacts() (orphans []store.OrphanedRows, err error) {
	if !d.hasFacts() || d.Job.HasUnknownRow && !d.Layout.isAdopted {
		return nil, nil
	}
	if hasUnknownRow, err := d.hasRow(0); hasUnknownRow || err != nil {
		return nil, err
	}
	for _, link := range d.rekeyer.links {
		rowCount := 0
		for _, update := range link.updates {
			if update.sk == 0 && link.hasForeignKey {
				rowCount++
			}
		}
		if rowCount > 0 {
			orphans = append(orphans, store.OrphanedRows{Table: link.FactTable, RowCount: rowCount})
		}
	}
	return orphans, nil
}
