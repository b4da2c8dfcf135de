package ingest

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"dimly/etl/internal/spool"
	"dimly/etl/value"
)

// datedRowStore spools rows until the last is read, since a key's rows may come in any order.
type datedRowStore struct {
	encodedRows spool.List
	rowBuffer   []byte
}

// datedHeaderSize is the number of bytes before a stored row's EncodedValues: RowKind and len(SortTime) in one byte each, then in four bytes each
// keySize, Line, TechnicalKey, and the index of the key's previous row or -1.
const datedHeaderSize = 18

func (d *datedRowStore) addRow(row *Row, key *keyEntry, isNew bool) error {
	previous := int32(key.payload)
	key.payload = uint64(d.encodedRows.Len())
	if isNew {
		previous = -1
	}
	d.rowBuffer = append(d.rowBuffer[:0], byte(row.Kind), byte(len(row.SortTime)))
	for _, n := range [...]uint32{uint32(row.keySize), uint32(row.Line), uint32(row.TechnicalKey), uint32(previous)} {
		d.rowBuffer = binary.LittleEndian.AppendUint32(d.rowBuffer, n)
	}
	d.rowBuffer = append(d.rowBuffer, row.EncodedValues...)
	return d.encodedRows.Append(d.rowBuffer)
}

// appendKeyRows appends, in time order, the rows of the key whose last row has the index last.
func (d *datedRowStore) appendKeyRows(rows []Row, last int32) ([]Row, error) {
	for index := last; index >= 0; {
		stored, err := d.encodedRows.Get(int(index))
		if err != nil {
			return nil, err
		}
		field := func(i int) uint32 { return binary.LittleEndian.Uint32([]byte(stored[2+4*i:][:4])) }
		rows = append(rows, Row{
			Kind: RowKind(stored[0]), keySize: int32(field(0)), Line: int(field(1)), TechnicalKey: int64(field(2)),
			EncodedValues: stored[datedHeaderSize:], SortTime: value.Time(stored[len(stored)-int(stored[1]):]),
		})
		index = int32(field(3))
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(cmp.Compare(a.SortTime, b.SortTime), a.Line-b.Line) })
	return rows, nil
}

// emitDatedRows passes each key's rows to the sink, in the order of the keys' first rows.
func (d *keyDeduplicator) emitDatedRows(ctx context.Context) (err error) {
	var rows []Row
	newKeys := map[string]bool{} // of the aliases
	for _, key := range d.job.BuildAliasMap() {
		newKeys[key] = true
	}
	for index := 0; index < d.keys.entryCount && d.datedRows.encodedRows.Len() > 0; index++ {
		if index%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if rows, err = d.datedRows.appendKeyRows(rows[:0], int32(d.keys.getEntry(index).payload)); err != nil {
			return err
		}
		distinct := rows[:1]
		for i := range rows[1:] {
			switch row, before := &rows[i+1], &distinct[len(distinct)-1]; {
			case row.SortTime != before.SortTime:
				distinct = append(distinct, *row)
			case row.Kind != before.Kind && newKeys[row.Key()] && !d.job.Source.IsChangeFeed():
				if before.Kind == Deleted {
					*row, *before = *before, *row
				}
				err = d.dropRepeatedRow(row, "its key continues through an alias, in %s", before.Line)
			case row.EncodedValues != before.EncodedValues && !d.job.Source.IsChangeFeed():
				return ErrRepeatedKey
			case row.EncodedValues != before.EncodedValues:
				*row, *before = *before, *row
				err = d.dropRepeatedRow(row, "superseded by %s, a later event of the same time", before.Line)
			default:
				err = d.dropRepeatedRow(row, identicalReason, before.Line)
			}
			if err != nil {
				return err
			}
		}
		if err := d.sink.Observe(distinct); err != nil {
			return err
		}
	}
	return nil
}
