package journal

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"dimly/etl/scd"
	"dimly/etl/value"
)

const (
	recordsPerPart      = 32
	newKeysPerPart      = 1024
	newKeySize          = 12 // bytes: technical key less FirstSK, line, checksum
	indexEntriesPerPart = 2048
)

// Writer builds one load's parts incrementally.
type Writer struct {
	ObservedSKs SKSet // one technical key of each natural key that the load contains

	repeatedSKs  [scd.RepeatsAll + 1]SKSet
	parts        PartStore
	load         *Load
	reader       *Reader
	newKeys      []byte
	records      encoder
	recordBuffer encoder
	indexEntries []uint64 // a key's hash in the high 32 bits, and its record number in the low
	tableChanges roaring.Bitmap
	hashesByKind map[PartKind][]uint64
}

// NewWriter returns the writer for load, whose ID, sort time, Actions and FirstSK must be set. It updates the load's counts
// of new keys and key records. reader has the earlier loads, as they are read after this one.
func NewWriter(parts PartStore, load *Load, reader *Reader) *Writer {
	return &Writer{parts: parts, load: load, reader: reader, hashesByKind: map[PartKind][]uint64{}}
}

// AddNewKey adds a new key to which an undated row gave one version. Calls must be in ascending order of sk.
func (w *Writer) AddNewKey(sk int64, line int, checksum uint32) error {
	w.ObservedSKs.Add(sk)
	for _, n := range [...]uint32{uint32(sk - w.load.FirstSK), uint32(line), checksum} {
		w.newKeys = binary.BigEndian.AppendUint32(w.newKeys, n)
	}
	w.load.NewKeyCount++
	if w.load.NewKeyCount%newKeysPerPart == 0 {
		return w.flushPart(kindNewKeys, (w.load.NewKeyCount-1)/newKeysPerPart, &w.newKeys)
	}
	return nil
}

// AddKeyRecord adds the record of any other key that the load changed.
func (w *Writer) AddKeyRecord(r *KeyRecord) error {
	w.recordBuffer = w.recordBuffer[:0]
	w.recordBuffer.writeRecord(r, w.load, w.reader)
	w.records.writeValue(value.Blob(string(w.recordBuffer)))
	w.indexEntries = append(w.indexEntries, xxh3.HashString(r.Key)&^(1<<32-1)|uint64(w.load.RecordCount))
	if len(r.Rows) > 0 {
		w.tableChanges.AddInt(w.load.RecordCount)
	}
	w.load.RecordCount++
	if w.load.RecordCount%recordsPerPart == 0 {
		return w.flushPart(kindRecords, (w.load.RecordCount-1)/recordsPerPart, (*[]byte)(&w.records))
	}
	return nil
}

// AddAbsentKey adds a key that was absent at the load's time.
func (w *Writer) AddAbsentKey(key string) { w.addHash(kindAbsent, key) }

// AddPresentKey adds a key that a dated snapshot contains, and that has no technical key.
func (w *Writer) AddPresentKey(key string) { w.addHash(kindPresent, key) }

// AddSkippedKey adds a key whose row was skipped, so that the snapshot does not close it.
func (w *Writer) AddSkippedKey(key string) { w.addHash(kindSkipped, key) }

// AddRepeat records that the load's dated rows of key repeat stored ones. sk is 0 if the key has no version.
func (w *Writer) AddRepeat(repeat scd.Repeat, key string, sk int64) {
	if sk != 0 {
		w.repeatedSKs[repeat].Add(sk)
		return
	}
	_, hashKind := getRepeatKinds(repeat)
	w.addHash(hashKind, key)
}

// AddUnchangedSKs adds the open versions whose fingerprints the load's rows matched.
func (w *Writer) AddUnchangedSKs(versions *SKSet) {
	w.ObservedSKs.AddAll(versions)
	if w.load.IsDated {
		w.repeatedSKs[scd.RepeatsLast].AddAll(versions)
	}
}

func (w *Writer) addHash(kind PartKind, key string) {
	w.hashesByKind[kind] = append(w.hashesByKind[kind], xxh3.HashString(key))
}

func (w *Writer) flushPart(kind PartKind, number int, data *[]byte) error {
	if len(*data) == 0 {
		return nil
	}
	err := w.parts.PutPart(w.load.ID, kind, int64(number), string(*data))
	*data = (*data)[:0]
	return err
}

// Close writes the remaining parts.
func (w *Writer) Close() error {
	if err := w.flushPart(kindNewKeys, w.load.NewKeyCount/newKeysPerPart, &w.newKeys); err != nil {
		return err
	}
	if err := w.flushPart(kindRecords, w.load.RecordCount/recordsPerPart, (*[]byte)(&w.records)); err != nil {
		return err
	}
	var err error
	if w.load.ObservedPageNumbers, err = w.putSet(kindObserved, &w.ObservedSKs); err != nil {
		return err
	}
	if err := w.putRepeats(); err != nil {
		return err
	}
	if !w.tableChanges.IsEmpty() {
		if err := w.putBitmap(kindTableChanges, 0, &w.tableChanges); err != nil {
			return err
		}
	}
	for _, kind := range [...]PartKind{kindAbsent, kindPresent, kindSkipped, kindScope} {
		if err := w.putHashes(kind, w.hashesByKind[kind], singlePartShift); err != nil {
			return err
		}
	}
	return w.putHashes(kindIndex, w.indexEntries, computeIndexShift(w.load.RecordCount))
}

func (w *Writer) putRepeats() error {
	for _, repeat := range [...]scd.Repeat{scd.RepeatsLast, scd.RepeatsAll} {
		bitmapKind, hashKind := getRepeatKinds(repeat)
		pages, err := w.putSet(bitmapKind, &w.repeatedSKs[repeat])
		if err != nil {
			return err
		}
		if len(pages)+len(w.hashesByKind[hashKind]) > 0 {
			w.load.Repeats = append(w.load.Repeats, repeat)
		}
		if err := w.putHashes(hashKind, w.hashesByKind[hashKind], singlePartShift); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) putSet(kind PartKind, set *SKSet) (pages []int64, err error) {
	for number, p := range set.iteratePages() {
		if err := w.putBitmap(kind, number, roaring.FromDense(p[:], true)); err != nil {
			return nil, err
		}
		pages = append(pages, number)
	}
	return pages, nil
}

func (w *Writer) putBitmap(kind PartKind, number int64, b *roaring.Bitmap) error {
	b.RunOptimize()
	data, err := b.ToBytes()
	if err != nil {
		return err
	}
	return w.parts.PutPart(w.load.ID, kind, number, string(data))
}

const singlePartShift = 64

func computeIndexShift(recordCount int) int {
	return singlePartShift - bits.Len(uint(recordCount/indexEntriesPerPart))
}

// putHashes writes hashes in ascending order, partitioned by their high bits.
func (w *Writer) putHashes(kind PartKind, hashes []uint64, shift int) error {
	slices.Sort(hashes)
	var data []byte
	for i, h := range hashes {
		data = binary.BigEndian.AppendUint64(data, h)
		if i+1 == len(hashes) || hashes[i+1]>>shift != h>>shift {
			if err := w.flushPart(kind, int(h>>shift), &data); err != nil {
				return err
			}
		}
	}
	return nil
}
