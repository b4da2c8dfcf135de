package journal

import (
	"encoding/binary"
	"iter"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/zeebo/xxh3"

	"dimly/etl/value"
)

// The kinds of part of a fact load. Its new rows have the IDs Load.FirstSK..Load.LastSK.
const (
	kindFactChecksums PartKind = "fact_checksums" // 4 bytes for each new row
	kindFactChanges   PartKind = "fact_changes"   // a FactChange for each updated or deleted row
	kindFactStated    PartKind = "fact_stated"    // a bitmap of the IDs of the older rows that the source held
	kindFactDeleted   PartKind = "fact_deleted"   // hashes of the keys that a change feed deleted
)

// FactChange is the before-image of a fact row.
type FactChange struct {
	ID            int64
	IsDeleted     bool
	Checksum      uint32        // of the updated row
	PreviousCells []value.Value // by Load.Columns
}

// ComputeFactChecksum returns the checksum of a fact's encoded keys and fields.
func ComputeFactChecksum(encoded string) uint32 { return uint32(xxh3.HashString(encoded)) }

// partStream writes records to consecutive parts of one kind, and never splits a record.
type partStream struct {
	kind      PartKind
	partCount int64
	buffer    []byte
}

// FactWriter writes the parts of one fact load.
type FactWriter struct {
	parts                           PartStore
	loadID                          int
	checksums, changes, deletedKeys partStream
	statedIDs                       roaring64.Bitmap
}

// NewFactWriter returns the writer of a load's parts.
func NewFactWriter(parts PartStore, loadID int) *FactWriter {
	return &FactWriter{
		parts: parts, loadID: loadID,
		checksums: partStream{kind: kindFactChecksums}, changes: partStream{kind: kindFactChanges}, deletedKeys: partStream{kind: kindFactDeleted},
	}
}

func (w *FactWriter) flushStream(s *partStream, minSize int) error {
	if len(s.buffer) < minSize {
		return nil
	}
	err := w.parts.PutPart(w.loadID, s.kind, s.partCount, string(s.buffer))
	s.partCount, s.buffer = s.partCount+1, s.buffer[:0]
	return err
}

const factPartSize = 64 << 10

// AddNewRow records the row with the next ID.
func (w *FactWriter) AddNewRow(encoded string) error {
	w.checksums.buffer = binary.LittleEndian.AppendUint32(w.checksums.buffer, ComputeFactChecksum(encoded))
	return w.flushStream(&w.checksums, factPartSize)
}

// AddStatedRow records that the source held a row that was already stored.
func (w *FactWriter) AddStatedRow(id int64) { w.statedIDs.Add(uint64(id)) }

// AddChange records an update or a deletion.
func (w *FactWriter) AddChange(c FactChange) error {
	checksum := value.Int(int64(c.Checksum))
	if c.IsDeleted {
		checksum = value.Value{}
	}
	cells := value.Blob(string(value.AppendAll(nil, c.PreviousCells)))
	w.changes.buffer = value.AppendAll(w.changes.buffer, []value.Value{value.Int(c.ID), checksum, cells})
	return w.flushStream(&w.changes, factPartSize)
}

// AddDeletedKey records a deletion of an encoded key, whether or not it had a row.
func (w *FactWriter) AddDeletedKey(key string) error {
	hash := xxh3.HashString128(key).Bytes()
	w.deletedKeys.buffer = append(w.deletedKeys.buffer, hash[:]...)
	return w.flushStream(&w.deletedKeys, factPartSize)
}

// Close writes the remaining parts.
func (w *FactWriter) Close() (err error) {
	stated := partStream{kind: kindFactStated}
	if !w.statedIDs.IsEmpty() {
		w.statedIDs.RunOptimize()
		stated.buffer, err = w.statedIDs.ToBytes()
	}
	for _, s := range []*partStream{&w.checksums, &w.changes, &w.deletedKeys, &stated} {
		if err == nil {
			err = w.flushStream(s, 1)
		}
	}
	return err
}

// iterateParts yields a load's parts of one kind. An error ends it.
func iterateParts(parts PartStore, loadID int, kind PartKind) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for number := int64(0); ; number++ {
			data, err := parts.ReadPart(loadID, kind, number)
			if data == "" && err == nil || !yield(data, err) || err != nil {
				return
			}
		}
	}
}

// ListNewIDs returns the IDs of the rows that a fact load inserted.
func (l *Load) ListNewIDs() *roaring64.Bitmap {
	ids := roaring64.New()
	ids.AddRange(uint64(l.FirstSK), uint64(l.LastSK+1))
	return ids
}

// ReadStatedIDs returns the IDs of all the rows that a fact load's source held.
func ReadStatedIDs(parts PartStore, load *Load) (*roaring64.Bitmap, error) {
	ids := roaring64.New()
	data, err := parts.ReadPart(load.ID, kindFactStated, 0)
	if data != "" && ids.UnmarshalBinary([]byte(data)) != nil {
		return nil, ErrCorrupt
	}
	ids.Or(load.ListNewIDs())
	return ids, err
}

// KeySet is a set of encoded keys, by their hashes.
type KeySet map[[16]byte]bool

// Contains reports whether the set has an encoded key.
func (s KeySet) Contains(key string) bool { return len(s) > 0 && s[xxh3.HashString128(key).Bytes()] }

// ReadDeletedKeys adds the keys that a fact load deleted to s.
func (s KeySet) ReadDeletedKeys(parts PartStore, load *Load) error {
	for data, err := range iterateParts(parts, load.ID, kindFactDeleted) {
		if err != nil {
			return err
		}
		for ; len(data) >= 16; data = data[16:] {
			s[[16]byte([]byte(data[:16]))] = true
		}
	}
	return nil
}

// ReadFactChecksums returns the checksum of each row that a fact load inserted, in the order of their IDs.
func ReadFactChecksums(parts PartStore, load *Load) ([]uint32, error) {
	var checksums []uint32
	for data, err := range iterateParts(parts, load.ID, kindFactChecksums) {
		if err != nil {
			return nil, err
		}
		for ; len(data) >= 4; data = data[4:] {
			checksums = append(checksums, binary.LittleEndian.Uint32([]byte(data[:4])))
		}
	}
	if int64(len(checksums)) != load.LastSK-load.FirstSK+1 {
		return nil, ErrCorrupt
	}
	return checksums, nil
}

// ScanFactChanges calls visit for the updates and deletions of a fact load.
func ScanFactChanges(parts PartStore, load *Load, visit func(FactChange) error) error {
	for data, err := range iterateParts(parts, load.ID, kindFactChanges) {
		if err != nil {
			return err
		}
		values, err := value.DecodeAll(nil, data)
		if err != nil || len(values)%3 != 0 {
			return ErrCorrupt
		}
		for ; len(values) > 0; values = values[3:] {
			change := FactChange{ID: values[0].Int(), IsDeleted: values[1].IsNull(), Checksum: uint32(values[1].Int())}
			if change.PreviousCells, err = value.DecodeAll(nil, values[2].Raw()); err != nil || len(change.PreviousCells) != len(load.Columns) {
				return ErrCorrupt
			}
			if err := visit(change); err != nil {
				return err
			}
		}
	}
	return nil
}
