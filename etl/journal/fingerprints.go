package journal

import (
	"encoding/binary"
	"math"
	"math/bits"
	"runtime"
	"slices"

	"github.com/zeebo/xxh3"

	"dimly/etl/internal/native"
	"dimly/etl/value"
)

// Fingerprint is the fingerprint of an open version. A row with the same hash, observed at SinceTime or later, changes nothing, so a
// load need not read that version. Only the low 32 bits of Hash.Lo are stored.
type Fingerprint struct {
	Hash      xxh3.Uint128
	SK        int64
	SinceTime value.Time
}

// Segment is a stored batch of fingerprints. It invalidates those of earlier segments for the keys in InvalidatedSKs.
type Segment struct {
	InvalidatedSKs string
	Fingerprints   string

	FingerprintCount, InvalidatedCount int // of the two lists, when written
}

// SegmentWriter accumulates fingerprints into segments.
type SegmentWriter struct {
	PutSegment func(Segment) error

	invalidatedSKs   encoder
	fingerprints     encoder
	fingerprintCount int
	invalidatedCount int
	lastFingerprint  Fingerprint
}

const fingerprintsPerSegment, hashSize = 1 << 14, 12

// InvalidateSK invalidates any earlier fingerprint of sk. It must precede the AddFingerprint that replaces it.
func (w *SegmentWriter) InvalidateSK(sk int64) {
	w.invalidatedSKs.writeInt(sk)
	w.invalidatedCount++
}

// AddFingerprint appends a fingerprint.
func (w *SegmentWriter) AddFingerprint(p Fingerprint) error {
	w.fingerprints = binary.LittleEndian.AppendUint64(w.fingerprints, p.Hash.Hi)
	w.fingerprints = binary.LittleEndian.AppendUint32(w.fingerprints, uint32(p.Hash.Lo))
	// The low bit of the technical key's delta indicates that a new SinceTime follows.
	delta := (p.SK - w.lastFingerprint.SK) << 1
	if p.SinceTime != w.lastFingerprint.SinceTime {
		delta |= 1
	}
	w.fingerprints = binary.AppendVarint(w.fingerprints, delta)
	if p.SinceTime != w.lastFingerprint.SinceTime {
		w.fingerprints.writeText(string(p.SinceTime))
	}
	w.lastFingerprint, w.fingerprintCount = p, w.fingerprintCount+1
	if w.fingerprintCount == fingerprintsPerSegment {
		return w.Flush()
	}
	return nil
}

// Flush stores the pending segment.
func (w *SegmentWriter) Flush() error {
	if len(w.invalidatedSKs)+len(w.fingerprints) == 0 {
		return nil
	}
	err := w.PutSegment(Segment{string(w.invalidatedSKs), string(w.fingerprints), w.fingerprintCount, w.invalidatedCount})
	w.invalidatedSKs, w.fingerprints, w.fingerprintCount, w.invalidatedCount, w.lastFingerprint = w.invalidatedSKs[:0], w.fingerprints[:0], 0, 0, Fingerprint{}
	return err
}

// SegmentReader decodes the valid fingerprints of segments, which must be read newest first.
type SegmentReader struct{ invalidatedSKs SKSet }

// ReadSegment calls visit for the fingerprints of s that no newer segment has invalidated.
func (r *SegmentReader) ReadSegment(s Segment, visit func(Fingerprint) error) error {
	var p Fingerprint
	for d := (decoder{remainingData: s.Fingerprints}); d.remainingData != ""; {
		if len(d.remainingData) <= hashSize {
			return ErrCorrupt
		}
		head := []byte(d.remainingData[:min(len(d.remainingData), hashSize+binary.MaxVarintLen64)])
		delta, size := binary.Varint(head[hashSize:])
		p.Hash = xxh3.Uint128{Hi: binary.LittleEndian.Uint64(head), Lo: uint64(binary.LittleEndian.Uint32(head[8:]))}
		if size <= 0 {
			return ErrCorrupt
		}
		p.SK, d.remainingData = p.SK+delta>>1, d.remainingData[hashSize+size:]
		if delta&1 != 0 {
			p.SinceTime = value.Time(d.readText())
		}
		if d.err != nil {
			return d.err
		}
		if !r.invalidatedSKs.Contains(p.SK) {
			if err := visit(p); err != nil {
				return err
			}
		}
	}
	d := decoder{remainingData: s.InvalidatedSKs}
	for d.remainingData != "" {
		r.invalidatedSKs.Add(d.readInt())
	}
	return d.err
}

// FingerprintIndex is a hash table from fingerprint to technical key. It is safe for concurrent use.
type FingerprintIndex struct{ entries []indexEntry }

type indexEntry struct {
	hashHigh uint64
	hashLow  uint32
	sk       uint32 // 0 if the entry is free
}

// NewFingerprintIndex indexes up to count fingerprints, which fill passes to add. It omits any further ones, and those whose
// technical key exceeds 32 bits, which only costs their rows a table lookup. Each insertion is a cache miss, so they run in
// batches on another goroutine.
func NewFingerprintIndex(count int, fill func(add func(xxh3.Uint128, int64)) error) (*FingerprintIndex, error) {
	const batchSize, maxPendingBatches = 4096, 32
	x := &FingerprintIndex{entries: make([]indexEntry, count+count/2+1)}
	pending, free, done := make(chan []indexEntry, maxPendingBatches), make(chan []indexEntry, maxPendingBatches+2), make(chan struct{})
	go func() {
		defer close(done)
		native.AdviseHugePages(x.entries)
		clear(x.entries) // a new page that is read before it is written faults twice
		for batch := range pending {
			for group := range slices.Chunk(batch, prefetchCount) {
				x.insertBatch(group)
			}
			free <- batch[:0]
		}
	}()
	var batch []indexEntry
	err := fill(func(hash xxh3.Uint128, sk int64) {
		if count == 0 || sk <= 0 || sk > math.MaxUint32 {
			return
		}
		count, batch = count-1, append(batch, indexEntry{hash.Hi, uint32(hash.Lo), uint32(sk)})
		if len(batch) < batchSize {
			return
		}
		pending <- batch
		select {
		case batch = <-free:
		default:
			batch = make([]indexEntry, 0, batchSize)
		}
	})
	pending <- batch
	close(pending)
	<-done
	return x, err
}

func (x *FingerprintIndex) insertBatch(batch []indexEntry) {
	var indexes [prefetchCount]uint64
	for i := range batch {
		indexes[i] = x.computeStartIndex(batch[i].hashHigh)
	}
	x.prefetchEntries(indexes[:len(batch)])
	for _, p := range batch {
		*x.findEntry(p.hashHigh, p.hashLow) = p
	}
}

// prefetchCount is the number of entries that fit in the CPU's fastest caches.
const prefetchCount = 64

// prefetchEntries reads the entries at indexes in a loop without stores, so that their cache misses overlap.
func (x *FingerprintIndex) prefetchEntries(indexes []uint64) {
	var sink uint32
	for _, index := range indexes {
		sink |= x.entries[index].sk
	}
	runtime.KeepAlive(sink)
}

func (x *FingerprintIndex) computeStartIndex(high uint64) uint64 {
	index, _ := bits.Mul64(high, uint64(len(x.entries)))
	return index
}

// findEntry returns the entry that holds a hash, or the free entry for it.
func (x *FingerprintIndex) findEntry(high uint64, low uint32) *indexEntry {
	for index := x.computeStartIndex(high); ; index++ {
		if index == uint64(len(x.entries)) {
			index = 0
		}
		if s := &x.entries[index]; s.sk == 0 || s.hashHigh == high && s.hashLow == low {
			return s
		}
	}
}

// FindSKs is FindSK for each of items, with prefetching. getFields returns an item's hash and the address for its result.
func FindSKs[T any](x *FingerprintIndex, items []T, getFields func(*T) (*xxh3.Uint128, *int64)) {
	var indexes [prefetchCount]uint64
	for group := range slices.Chunk(items, prefetchCount) {
		for i := range group {
			hash, _ := getFields(&group[i])
			indexes[i] = x.computeStartIndex(hash.Hi)
		}
		x.prefetchEntries(indexes[:len(group)])
		for i := range group {
			hash, sk := getFields(&group[i])
			*sk = x.FindSK(*hash)
		}
	}
}

// FindSK returns the technical key with this fingerprint, or 0.
func (x *FingerprintIndex) FindSK(hash xxh3.Uint128) int64 {
	return int64(x.findEntry(hash.Hi, uint32(hash.Lo)).sk)
}
