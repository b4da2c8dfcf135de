package ingest

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/zeebo/xxh3"

	"dimly/etl/fault"
	"dimly/etl/internal/spool"
	"dimly/etl/job"
	"dimly/etl/journal"
)

// keyDeduplicator receives rows in file order, and passes each key to the sink once.
type keyDeduplicator struct {
	job        *job.Job
	sink       Sink
	locateLine func(line int) (string, int)

	keys                     keyTable       // data is half of an undated row's Hash, or the index of the key's last dated row
	matchedKeys, fetchedKeys *journal.SKSet // as in Options; undated matched rows are not added to keys
	unchangedCount           int
	datedRows                datedRowStore
	retainedKeys, mergedKeys spool.List
	survivorIDs              []uint64 // for each merged key, the rowID of the row that was kept instead
	badRowIDs                roaring64.Bitmap
	badRows                  badRowCollector
}

func (d *keyDeduplicator) close() {
	_, _, _ = d.datedRows.encodedRows.Close(), d.retainedKeys.Close(), d.mergedKeys.Close()
}

// countUnchangedRows counts b.unchangedRows, and returns b.rows plus those unchanged rows that repeat a key.
func (d *keyDeduplicator) countUnchangedRows(b *encodedBatch) []Row {
	rows := b.rows
	for _, row := range b.unchangedRows {
		if !d.matchedKeys.Add(row.technicalKey) {
			rows = append(rows, Row{Line: row.line, TechnicalKey: row.technicalKey})
		}
	}
	duplicateCount := len(rows) - len(b.rows)
	d.unchangedCount += len(b.unchangedRows) - duplicateCount
	if duplicateCount > 0 {
		slices.SortFunc(rows, func(a, b Row) int { return a.Line - b.Line })
	}
	return rows
}

func (d *keyDeduplicator) addBatch(b *encodedBatch) error {
	rows := d.countUnchangedRows(b)
	for i := range rows {
		if i%prefetchRowCount == 0 {
			d.prefetchSlots(rows[i:min(i+prefetchRowCount, len(rows))])
		}
		var err error
		switch row := &rows[i]; {
		case row.Kind > Deleted:
			err = d.dropRow(row)
		case len(d.job.Keys) == 0:
			err = d.sink.Observe(rows[i : i+1])
		case row.SortTime != "":
			e, isNew := d.keys.findOrInsert(row.keyHash)
			err = d.datedRows.addRow(row, e, isNew)
		case row.TechnicalKey == 0:
			err = d.addUnmatchedRow(rows[i : i+1])
		case d.matchedKeys.Add(row.TechnicalKey):
			err = d.sink.Observe(rows[i : i+1])
		default:
			err = d.dropRepeatedRow(row, identicalReason, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// prefetchRowCount is the number of rows whose keyTable slots fit the CPU's nearest caches.
const prefetchRowCount = 64

// prefetchSlots loads the slots that rows will need, so that their cache misses overlap.
func (d *keyDeduplicator) prefetchSlots(rows []Row) {
	var sum uint64
	for i := range rows {
		if row := &rows[i]; d.keys.entryCount > 0 && (row.TechnicalKey == 0 || row.SortTime != "") {
			sum += d.keys.slots[d.keys.getProbeStart(row.keyHash.Hi)]
		}
	}
	runtime.KeepAlive(sum)
}

func (d *keyDeduplicator) addUnmatchedRow(singleRow []Row) error {
	row := &singleRow[0]
	e, isNew := d.keys.findOrInsert(row.keyHash)
	switch {
	case isNew:
		e.payload, e.line = row.Hash.Hi, int32(row.Line)
		return d.sink.Observe(singleRow)
	case e.payload == row.Hash.Hi:
		return d.dropRepeatedRow(row, identicalReason, int(e.line))
	}
	return ErrRepeatedKey
}

const identicalReason = "identical to %s"

// dropRepeatedRow drops row in favour of the one at keptLine, which is 0 if unknown. reason has a verb for that row's location.
func (d *keyDeduplicator) dropRepeatedRow(row *Row, reason string, keptLine int) error {
	file, line := d.locateLine(row.Line)
	location := "an earlier row"
	if keptLine > row.Line {
		location = "a row of another file"
	}
	if keptFile, keptLineInFile := d.locateLine(keptLine); keptLine > 0 && keptFile == file {
		location = fault.FormatLine(file, keptLineInFile)
	}
	row.Kind, row.Err = Repeated, &fault.Error{Kind: fault.Refused, File: file, Line: line, Message: fmt.Sprintf(reason, location)}
	return d.sink.Drop(row)
}

func (d *keyDeduplicator) dropRow(row *Row) error {
	var err error
	switch {
	case row.Kind == Rejected:
		d.badRowIDs.Add(row.rowID)
		d.badRows.addRow(row)
		if row.keySize > 0 {
			err = d.retainedKeys.Append([]byte(row.Key()))
		}
	case row.Kind == Merged && row.keySize > 0:
		d.survivorIDs, err = append(d.survivorIDs, row.rowID), d.mergedKeys.Append([]byte(row.Key()))
	}
	if err != nil {
		return err
	}
	return d.sink.Drop(row)
}

// emitDeferredEvents emits what depends on the last row. A key is retained, not merged, if it has a skipped row (which may be the one
// that dedupe kept), or if its survivor is a skipped row (which replaces nothing).
func (d *keyDeduplicator) emitDeferredEvents(ctx context.Context) error {
	if err := d.emitDatedRows(ctx); err != nil {
		return err
	}
	if err := d.sink.Flush(); err != nil {
		return err
	}
	if d.matchedKeys != nil && d.matchedKeys.Intersects(d.fetchedKeys) {
		return ErrRepeatedKey
	}
	for i, rowID := range d.survivorIDs {
		if !d.badRowIDs.Contains(rowID) {
			continue
		}
		key, err := d.mergedKeys.Get(i)
		if err == nil {
			err = d.retainedKeys.Append([]byte(key))
		}
		if err != nil {
			return err
		}
	}
	if err := d.visitUnseenKeys(ctx, &d.retainedKeys, d.sink.RetainKey); err != nil {
		return err
	}
	return d.visitUnseenKeys(ctx, &d.mergedKeys, d.sink.DropMergedKey)
}

// visitUnseenKeys calls visit for each of keys that the sink has not received yet.
func (d *keyDeduplicator) visitUnseenKeys(ctx context.Context, keys *spool.List, visit func(string) error) error {
	for i := range keys.Len() {
		key, err := keys.Get(i)
		if err != nil {
			return err
		}
		if _, isNew := d.keys.findOrInsert(xxh3.HashString128(key)); !isNew {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := visit(key); err != nil {
			return err
		}
	}
	return nil
}
