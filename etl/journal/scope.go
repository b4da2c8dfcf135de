package journal

import (
	"github.com/zeebo/xxh3"

	"dimly/etl/scd"
	"dimly/etl/value"
)

// IsScoped reports whether the load is a snapshot of only the keys with the values that it holds in some columns.
func (l *Load) IsScoped() bool { return len(l.ScopeIndexes) > 0 }

// HashScope identifies a row's values in the given columns.
func HashScope(values []value.Value, columnIndexes []int) uint64 {
	encoded := make([]byte, 0, 64)
	for _, c := range columnIndexes {
		encoded = values[c].Append(encoded)
	}
	return xxh3.Hash(encoded)
}

// AddScope adds a HashScope that the snapshot covers.
func (w *Writer) AddScope(hash uint64) {
	w.hashesByKind[kindScope] = append(w.hashesByKind[kindScope], hash)
}

// listScopedSnapshots returns the scoped snapshots, except those that skipped or deleted the key with the given hash.
func (r *Reader) listScopedSnapshots(keyHash uint64) (snapshots []scd.ScopedSnapshot, err error) {
	for _, l := range r.loads {
		if !l.IsScoped() || !l.IsEffective() {
			continue
		}
		isSkipped, err := l.containsHash(kindSkipped, keyHash)
		if err != nil {
			return nil, err
		}
		if l.scopedSnapshot == nil {
			if l.scopedSnapshot, err = l.readScopedSnapshot(); err != nil {
				return nil, err
			}
		}
		if !isSkipped && l.scopedSnapshot.CoversValues != nil {
			snapshots = append(snapshots, *l.scopedSnapshot)
		}
	}
	return snapshots, nil
}

// readScopedSnapshot leaves CoversValues nil if a column of the scope has been dropped. The stored absences then stand.
func (l *loadReader) readScopedSnapshot() (*scd.ScopedSnapshot, error) {
	snapshot := &scd.ScopedSnapshot{LoadID: l.ID, SortTime: l.SortTime}
	indexes := make([]int, len(l.ScopeIndexes))
	for i, c := range l.ScopeIndexes {
		indexes[i] = l.columns.mapIndex(int64(c))
		if indexes[i] < 0 {
			return snapshot, nil
		}
	}
	hashes, err := l.readCachedPart(kindScope, 0)
	snapshot.CoversValues = func(values []value.Value) bool { return values != nil && hasHash(hashes, HashScope(values, indexes)) }
	return snapshot, err
}
