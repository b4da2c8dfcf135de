package dimension

import (
	"cmp"
	"context"
	"slices"

	"github.com/zeebo/xxh3"

	"dimly/etl/journal"
	"dimly/etl/store"
	"dimly/etl/value"
)

// laterWrite locates the record of a write to the row sk.
type laterWrite struct {
	sk                   int64
	loadID, recordNumber int32
}

// movedRow is a row that a write deleted or gave another natural key. keyHash is that of its key before the write.
type movedRow struct {
	keyHash uint64
	sk      int64
}

// laterWriteIndex indexes the writes that followed a load, to rows that may have existed then. It is immutable.
type laterWriteIndex struct {
	revision  string       // of the table when it was built
	writes    []laterWrite // by technical key, and then newest first
	movedRows []movedRow   // by hash
}

func buildLaterWriteIndex(ctx context.Context, s store.RowStore, load int) (*laterWriteIndex, error) {
	m, reader := s.GetMetadata(), s.GetJournal()
	index, lastSK := &laterWriteIndex{revision: m.Revision}, m.Loads[load-1].LastSK
	for _, later := range m.Loads[load:] {
		for number := range later.RecordCount {
			record, err := reader.ReadKeyRecord(later.ID, number)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			for _, change := range record.Rows {
				if change.SK > lastSK {
					continue
				}
				index.writes = append(index.writes, laterWrite{change.SK, int32(later.ID), int32(number)})
				if key := findFormerKey(m.Layout.Keys, record.Key, change); key != nil {
					index.movedRows = append(index.movedRows, movedRow{hashKey(key), change.SK})
				}
			}
		}
	}
	slices.SortFunc(index.writes, func(a, b laterWrite) int { return cmp.Or(cmp.Compare(a.sk, b.sk), cmp.Compare(b.loadID, a.loadID)) })
	index.writes = slices.Compact(index.writes)
	slices.SortFunc(index.movedRows, func(a, b movedRow) int { return cmp.Compare(a.keyHash, b.keyHash) })
	return index, nil
}

func hashKey(key []value.Value) uint64 { return xxh3.Hash(value.AppendAll(nil, key)) }

// findFormerKey returns the natural key that a row had before change, or nil if the row still has it.
func findFormerKey(keyIndexes []int, encodedKey string, change journal.RowChange) (key []value.Value) {
	for _, cell := range change.PreviousCells {
		part := slices.Index(keyIndexes, cell.ColumnIndex)
		if part >= 0 && key == nil {
			key, _ = value.DecodeAll(nil, encodedKey) // a damaged key is reported where its record is described
		}
		if part >= 0 && part < len(key) {
			key[part] = cell.Value
		}
	}
	return key
}

// pastRowReader reads rows as a load left them: it applies the before-images of the later loads to the stored rows.
type pastRowReader struct {
	store   store.RowStore
	journal *journal.Reader
	index   *laterWriteIndex
	view    store.PastView
	load    *journal.Load

	laterLoads []journal.Load
}

// revertChange returns a row's cells before change. nil stands for a row that does not exist.
func (r *pastRowReader) revertChange(cells []value.Value, change journal.RowChange) []value.Value {
	switch {
	case change.Operation == journal.Deleted:
		cells = make([]value.Value, len(r.store.GetMetadata().Layout.Names))
	case change.Operation == journal.Inserted || cells == nil:
		return nil
	default:
		cells = slices.Clone(cells)
	}
	for _, cell := range change.PreviousCells {
		cells[cell.ColumnIndex] = cell.Value
	}
	return cells
}

// revertCells takes the stored cells of the row sk, and returns those after r.load. nil stands for a row that does not exist.
func (r *pastRowReader) revertCells(sk int64, cells []value.Value) ([]value.Value, error) {
	if sk > r.load.LastSK {
		return nil, nil
	}
	// table-max can issue a technical key again, to a new key that has no record.
	reissuingID := int32(len(r.laterLoads) + r.load.ID + 1)
	if i := slices.IndexFunc(r.laterLoads, func(l journal.Load) bool { return l.FirstSK <= sk && sk <= l.LastSK }); i >= 0 {
		cells, reissuingID = nil, int32(r.laterLoads[i].ID)
	}
	start, _ := slices.BinarySearchFunc(r.index.writes, sk, func(w laterWrite, sk int64) int { return cmp.Compare(w.sk, sk) })
	for _, write := range r.index.writes[start:] {
		if write.sk != sk {
			break
		}
		if write.loadID >= reissuingID {
			continue
		}
		record, err := r.journal.ReadKeyRecord(int(write.loadID), int(write.recordNumber))
		if err != nil {
			return nil, err
		}
		for _, change := range record.Rows {
			if change.SK == sk {
				cells = r.revertChange(cells, change)
			}
		}
	}
	return cells, nil
}

// readCells returns the cells of the row sk after r.load, or nil if it did not exist.
func (r *pastRowReader) readCells(sk int64) ([]value.Value, error) {
	row, _, err := r.store.ReadRow(sk)
	if err != nil {
		return nil, err
	}
	return r.revertCells(sk, row.Cells)
}

// readMembers returns the rows of key before and after r.load, whose writes to them are changes.
func (r *pastRowReader) readMembers(key []value.Value, changes []journal.RowChange) (before, after store.Member, err error) {
	cellsBySK, err := r.readMemberCells(key, changes)
	if err != nil {
		return before, after, err
	}
	buildMember := func() store.Member {
		member := store.Member{Key: key}
		for _, cells := range cellsBySK {
			if cells != nil {
				member.Rows = append(member.Rows, r.view.DecodeRow(cells))
			}
		}
		member.SortRows()
		return member
	}
	after = buildMember()
	for _, change := range changes {
		cellsBySK[change.SK] = r.revertChange(cellsBySK[change.SK], change)
	}
	return buildMember(), after, nil
}

// readMemberCells returns the rows of key after r.load, by technical key. Some may be nil.
func (r *pastRowReader) readMemberCells(key []value.Value, changes []journal.RowChange) (map[int64][]value.Value, error) {
	stored, err := r.store.ReadMember(key)
	if err != nil {
		return nil, err
	}
	keyIndexes, cellsBySK := r.store.GetMetadata().Layout.Keys, make(map[int64][]value.Value, len(stored.Rows))
	for _, row := range stored.Rows {
		cells, err := r.revertCells(row.SK, row.Cells)
		if err != nil {
			return nil, err
		}
		if cells != nil && !slices.ContainsFunc(keyIndexes, func(c int) bool { return cells[c] != row.Cells[c] }) {
			cellsBySK[row.SK] = cells
		}
	}
	hash := hashKey(key)
	start, _ := slices.BinarySearchFunc(r.index.movedRows, hash, func(m movedRow, hash uint64) int { return cmp.Compare(m.keyHash, hash) })
	for _, moved := range r.index.movedRows[start:] {
		if moved.keyHash != hash {
			break
		}
		cells, err := r.readCells(moved.sk)
		if err != nil {
			return nil, err
		}
		if cells != nil && slices.Equal(r.store.GetMetadata().Layout.ExtractKey(r.view.DecodeRow(cells).Values), key) {
			cellsBySK[moved.sk] = cells
		}
	}
	for _, change := range changes {
		if _, isRead := cellsBySK[change.SK]; !isRead && change.Operation != journal.Deleted {
			if cellsBySK[change.SK], err = r.readCells(change.SK); err != nil {
				return nil, err
			}
		}
	}
	return cellsBySK, nil
}
