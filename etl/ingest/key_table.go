package ingest

import "github.com/zeebo/xxh3"

// keyTable is an open-addressing hash set of natural keys, by their 128-bit hashes, at about 36 bytes each.
type keyTable struct {
	slots      []uint64 // a hash's top 32 bits, then its entry's index + 1
	chunks     [][]keyEntry
	entryCount int
}

// keyEntry is the rest of a key's hash, and the caller's line and payload.
type keyEntry struct {
	hashLow  uint64
	hashHigh uint32
	line     int32
	payload  uint64
}

const entriesPerChunk = 1 << 12

func (t *keyTable) getEntry(index int) *keyEntry {
	return &t.chunks[index/entriesPerChunk][index%entriesPerChunk]
}

// getProbeStart returns the index at which probing starts. It uses only the hash bits that a slot stores.
func (t *keyTable) getProbeStart(slot uint64) int {
	return int(slot >> 32 * uint64(len(t.slots)) >> 32)
}

// findOrInsert returns a key's entry, and whether it is new.
func (t *keyTable) findOrInsert(hash xxh3.Uint128) (*keyEntry, bool) {
	if t.entryCount*4 >= len(t.slots)*3 {
		t.grow()
	}
	index := t.getProbeStart(hash.Hi)
	for ; t.slots[index] != 0; index = (index + 1) & (len(t.slots) - 1) {
		if t.slots[index]>>32 != hash.Hi>>32 {
			continue
		}
		if e := t.getEntry(int(uint32(t.slots[index])) - 1); e.hashLow == hash.Lo && e.hashHigh == uint32(hash.Hi) {
			return e, false
		}
	}
	if t.entryCount%entriesPerChunk == 0 {
		t.chunks = append(t.chunks, make([]keyEntry, entriesPerChunk))
	}
	e := t.getEntry(t.entryCount)
	t.entryCount++
	t.slots[index], e.hashLow, e.hashHigh = hash.Hi>>32<<32|uint64(t.entryCount), hash.Lo, uint32(hash.Hi)
	return e, true
}

func (t *keyTable) grow() {
	old := t.slots
	t.slots = make([]uint64, max(2*len(old), 1024))
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		index := t.getProbeStart(slot)
		for t.slots[index] != 0 {
			index = (index + 1) & (len(t.slots) - 1)
		}
		t.slots[index] = slot
	}
}
