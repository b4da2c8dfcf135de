package journal

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"dimly/etl/scd"
)

// Reader reads a dimension's journal, fetching only the parts that it needs.
type Reader struct {
	rule  scd.Rule
	loads []*loadReader // by load ID minus 1
}

// NewReader returns a reader that indexes cells and actions by columns, the table's current ones.
func NewReader(parts PartStore, loads []Load, columns []string, rule scd.Rule) *Reader {
	r := &Reader{rule: rule, loads: make([]*loadReader, len(loads))}
	var laterChanges []scd.ActionChange
	for i := range slices.Backward(loads) {
		l := &loadReader{Load: &loads[i], reader: r, parts: parts, columns: mapColumns(loads[i].Columns, columns), laterActionChanges: laterChanges}
		l.partCache, l.bitmapCache = map[partID]string{}, map[partID]*roaring.Bitmap{}
		l.actions, r.loads[i] = l.mapActions(l.Actions), l
		if l.IsRebuild() {
			laterChanges = append([]scd.ActionChange{l.BuildActionChange(columns)}, laterChanges...)
		}
	}
	return r
}

type partID struct {
	kind   PartKind
	number int64
}

// loadReader reads one load's parts. It caches all except the key records, which are the largest.
type loadReader struct {
	*Load
	reader             *Reader
	laterActionChanges []scd.ActionChange  // of the rebuilds after it, in order
	scopedSnapshot     *scd.ScopedSnapshot // nil until it is read
	parts              PartStore
	columns            columnMap
	actions            scd.Actions
	partCache          map[partID]string
	bitmapCache        map[partID]*roaring.Bitmap
	cachedRecords      []string // the part of records that was read last
	cachedPartNumber   int
}

func (l *loadReader) readCachedPart(kind PartKind, number int64) (string, error) {
	id := partID{kind, number}
	data, ok := l.partCache[id]
	if ok {
		return data, nil
	}
	data, err := l.parts.ReadPart(l.ID, kind, number)
	l.partCache[id] = data
	return data, err
}

func (l *loadReader) readBitmap(kind PartKind, number int64) (*roaring.Bitmap, error) {
	data, err := l.parts.ReadPart(l.ID, kind, number)
	if err != nil {
		return nil, err
	}
	bitmap := roaring.New()
	if data != "" && (bitmap.UnmarshalBinary([]byte(data)) != nil || bitmap.Validate() != nil) {
		return nil, ErrCorrupt
	}
	return bitmap, nil
}

func (l *loadReader) hasBit(kind PartKind, sk int64) (bool, error) {
	id := partID{kind, sk >> pageBits}
	page := l.bitmapCache[id]
	if page == nil {
		var err error
		if page, err = l.readBitmap(kind, id.number); err != nil {
			return false, err
		}
		l.bitmapCache[id] = page
	}
	return page.Contains(uint32(uint16(sk))), nil
}

// seekHash returns the suffix of data, a list of sorted hashes, from the first hash that is not below h.
func seekHash(data string, h uint64) string {
	return data[8*sort.Search(len(data)/8, func(i int) bool { return decodeHash(data[8*i:]) >= h }):]
}

func decodeHash(data string) uint64 { return binary.BigEndian.Uint64([]byte(data[:8])) }

func hasHash(data string, hash uint64) bool {
	data = seekHash(data, hash)
	return len(data) >= 8 && decodeHash(data) == hash
}

func (l *loadReader) containsHash(kind PartKind, hash uint64) (bool, error) {
	data, err := l.readCachedPart(kind, 0)
	return hasHash(data, hash), err
}

func (l *loadReader) readRecord(number int) (KeyRecord, error) {
	if part := number / recordsPerPart; l.cachedRecords == nil || l.cachedPartNumber != part {
		data, err := l.parts.ReadPart(l.ID, kindRecords, int64(part))
		if err != nil {
			return KeyRecord{}, err
		}
		l.cachedRecords, l.cachedPartNumber = make([]string, 0, recordsPerPart), part
		for d := (decoder{remainingData: data}); d.remainingData != ""; {
			l.cachedRecords = append(l.cachedRecords, d.readText())
		}
	}
	if number%recordsPerPart >= len(l.cachedRecords) {
		return KeyRecord{}, ErrCorrupt
	}
	d := decoder{remainingData: l.cachedRecords[number%recordsPerPart]}
	record := d.readRecord(l)
	return record, d.err
}

func (l *loadReader) findRecord(key string, hash uint64) (*KeyRecord, error) {
	if l.RecordCount == 0 {
		return nil, nil
	}
	index, err := l.readCachedPart(kindIndex, int64(hash>>computeIndexShift(l.RecordCount)))
	if err != nil {
		return nil, err
	}
	for index = seekHash(index, hash>>32<<32); len(index) >= 8 && decodeHash(index)>>32 == hash>>32; index = index[8:] {
		if record, err := l.readRecord(int(uint32(decodeHash(index)))); err != nil || record.Key == key {
			return &record, err
		}
	}
	return nil, nil
}

// NewKeyEntry is the journal entry of a new key with one version.
type NewKeyEntry struct {
	SK       int64
	Line     int
	Checksum uint32
}

func (l *loadReader) readNewKey(number int) (NewKeyEntry, error) {
	data, err := l.readCachedPart(kindNewKeys, int64(number/newKeysPerPart))
	offset := number % newKeysPerPart * newKeySize
	if err != nil {
		return NewKeyEntry{}, err
	}
	if len(data) < offset+newKeySize {
		return NewKeyEntry{}, ErrCorrupt
	}
	entry := []byte(data[offset : offset+newKeySize])
	return NewKeyEntry{
		SK:       l.FirstSK + int64(binary.BigEndian.Uint32(entry)),
		Line:     int(binary.BigEndian.Uint32(entry[4:])),
		Checksum: binary.BigEndian.Uint32(entry[8:]),
	}, nil
}

func (l *loadReader) findNewKeyLine(sk int64) (int, error) {
	// The entries are sorted by technical key, so the count of keys issued to other rows bounds the search range.
	offset, otherCount := int(sk-l.FirstSK), int(l.LastSK-l.FirstSK+1)-l.NewKeyCount
	for low, high := max(0, offset-otherCount), min(offset, l.NewKeyCount-1); low <= high; {
		middle := (low + high) / 2
		switch newKey, err := l.readNewKey(middle); {
		case err != nil || newKey.SK == sk:
			return newKey.Line, err
		case newKey.SK < sk:
			low = middle + 1
		default:
			high = middle - 1
		}
	}
	return 0, nil
}

// ReadKeyRecord returns the key record of a load at index number.
func (r *Reader) ReadKeyRecord(load, number int) (KeyRecord, error) {
	return r.loads[load-1].readRecord(number)
}

// ReadNewKey returns the new key of a load at index number.
func (r *Reader) ReadNewKey(load, number int) (NewKeyEntry, error) {
	return r.loads[load-1].readNewKey(number)
}

// ReadTableChanges returns the numbers of a load's records that changed the table.
func (r *Reader) ReadTableChanges(load int) (*roaring.Bitmap, error) {
	return r.loads[load-1].readBitmap(kindTableChanges, 0)
}

// CollectObservedSKs adds the technical keys that a load observed to set.
func (r *Reader) CollectObservedSKs(load int, set *SKSet) error {
	l := r.loads[load-1]
	for _, number := range l.ObservedPageNumbers {
		bitmap, err := l.readBitmap(kindObserved, number)
		if err != nil {
			return err
		}
		bitmap.Iterate(func(low uint32) bool {
			set.Add(number<<pageBits + int64(low))
			return true
		})
	}
	return nil
}

// columnMap maps a past load's column indexes to the table's current ones.
type columnMap struct {
	indexes     []int // by the load's column; -1 if it was dropped
	columnCount int
}

func mapColumns(past, current []string) columnMap {
	m := columnMap{indexes: make([]int, len(past)), columnCount: len(current)}
	for c, name := range past {
		m.indexes[c] = -1
		for i := range current {
			if index := (c + i) % len(current); strings.EqualFold(current[index], name) {
				m.indexes[c] = index
				break
			}
		}
	}
	return m
}

func (m columnMap) mapIndex(column int64) int {
	if column < 0 || column >= int64(len(m.indexes)) {
		return -1
	}
	return m.indexes[column]
}

func (m columnMap) mapActions(past scd.Actions) scd.Actions {
	current := bytes.Repeat([]byte{scd.ActionUnmapped}, m.columnCount)
	for c := range len(past) {
		if index := m.mapIndex(int64(c)); index >= 0 {
			current[index] = past[c]
		}
	}
	return scd.Actions(current)
}

// MapActions returns the load's actions as it ran, indexed by columns.
func (l *Load) MapActions(columns []string) scd.Actions {
	return mapColumns(l.Columns, columns).mapActions(l.Actions)
}
