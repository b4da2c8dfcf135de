package load

import (
	"slices"

	"dimly/etl/ingest"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// snapshotScope is the state of a load with close_within.
type snapshotScope struct {
	hashes   map[uint64]bool // the journal.HashScope of its rows
	versions []scopedVersion // those valid at its time
	values   []value.Value   // a buffer of the table's width
}

type scopedVersion struct {
	sk            int64
	scopeHash     uint64
	isOverwritten bool // it may have had other values at the load's time
}

func (l *rowExecutor) startScope() {
	for _, index := range l.Job.ListScopeIndexes() {
		l.journalEntry.ScopeIndexes = append(l.journalEntry.ScopeIndexes, l.Layout.MappedIndexes[index])
	}
	if l.journalEntry.IsScoped() {
		l.scope = &snapshotScope{hashes: map[uint64]bool{}, values: make([]value.Value, len(l.Layout.Names))}
	}
}

// readScopedVersions must precede the load's writes, so that a preview finds the same.
func (l *rowExecutor) readScopedVersions() (err error) {
	var overwritten journal.KeyFilter
	columns := slices.DeleteFunc(slices.Clone(l.journalEntry.ScopeIndexes), func(c int) bool { return c >= l.Layout.StoredColumnCount })
	if !l.isInOrder {
		if overwritten, err = l.journal.ListOverwrittenKeys(l.report.LoadTime, scd.OpenEnd); err != nil {
			return err
		}
		columns = append(columns, l.Layout.Keys...)
	}
	scope := l.scope
	return l.store.ScanSpans(l.report.LoadTime, columns, func(span store.Span) error {
		for i, c := range columns {
			scope.values[c] = span.Values[i]
		}
		isOverwritten := len(overwritten) > 0 && overwritten.MayContain(value.AppendAll(nil, l.Layout.ExtractKey(scope.values)))
		scope.versions = append(scope.versions, scopedVersion{span.SK, journal.HashScope(scope.values, l.journalEntry.ScopeIndexes), isOverwritten})
		return nil
	})
}

func (l *rowExecutor) extendScope(rows []ingest.Row) error {
	for i := 0; i < len(rows) && l.scope != nil; i++ {
		if rows[i].Kind != ingest.Present {
			continue
		}
		if err := l.Layout.DecodeInto(l.scope.values, rows[i].EncodedValues); err != nil {
			return err
		}
		l.scope.hashes[journal.HashScope(l.scope.values, l.journalEntry.ScopeIndexes)] = true
	}
	return nil
}

// finishScope journals the scope once every row is read, and sets validSKs to the versions that it may cover.
func (l *rowExecutor) finishScope() {
	if l.scope == nil {
		return
	}
	for _, v := range l.scope.versions {
		if v.isOverwritten || l.scope.hashes[v.scopeHash] {
			l.validSKs.Add(v.sk)
		}
	}
	for hash := range l.scope.hashes {
		if l.writer != nil {
			l.writer.journal.AddScope(hash)
		}
	}
}

func (l *rowExecutor) buildScopedSnapshot() scd.ScopedSnapshot {
	return scd.ScopedSnapshot{LoadID: l.journalEntry.ID, SortTime: l.journalEntry.SortTime, CoversValues: func(values []value.Value) bool {
		return values != nil && l.scope.hashes[journal.HashScope(values, l.journalEntry.ScopeIndexes)]
	}}
}
