package asof

import (
	"cmp"
	"runtime"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// Query selects the version of an encoded key at a time, or with scd.OpenEnd, its open version.
type Query struct {
	Key  []byte // nil matches nothing
	Time value.Time

	IsKeyKnown bool // ResolveQueries sets it if the key has a version at any time

	keyHash          xxh3.Uint128
	lastVersionIndex int64
}

// Index resolves queries from many goroutines. It starts with the table's own index, and reads the versions into memory once
// that is the cheaper way.
type Index struct {
	addedColumnIndexes []int
	isOpenOnly         bool

	mu               sync.Mutex
	store            store.RowStore // nil once the versions are in memory
	rowCount         int64          // an estimate
	storeLookupCount int64

	lastVersionIndexes *journal.FingerprintIndex // by the hash of a key: the 1-based index of its last version
	versions           []indexedVersion
	addedValues        []value.Value
}

type indexedVersion struct {
	startTime, endTime value.Time
	technicalKey       int64
	nextIndex          int32 // the 1-based index of another version of the key, or 0
}

func (q *Query) matchesInterval(from, to value.Time) bool {
	return store.MatchesTime(q.Time, from, to)
}

// IndexOptions configures an Index.
type IndexOptions struct {
	AddedColumnIndexes []int // the table's columns to return after the technical key
	SourceSize         int64 // of the facts in bytes, or 0 if it is unknown
	IsOpenOnly         bool  // every query's Time is scd.OpenEnd, and Query.IsKeyKnown is not needed
}

// NewIndex returns an index of a dimension, valid until its transaction ends or writes to it.
func NewIndex(s store.RowStore, o IndexOptions) (x *Index, err error) {
	x = &Index{addedColumnIndexes: o.AddedColumnIndexes, isOpenOnly: o.IsOpenOnly, store: s}
	if x.rowCount, err = s.EstimateRowCount(); err != nil {
		return nil, err
	}
	const bytesPerRow = 4 // the fact file size per table row at which a full scan costs as much as the lookups
	if o.SourceSize < x.rowCount*bytesPerRow || s.GetCodec().HasCollatedKeys() {
		return x, s.PrepareLookups()
	}
	return x, x.readVersions()
}

func (x *Index) readVersions() error {
	s := x.store
	keyColumns := s.GetMetadata().Layout.Keys
	at, keyCount := value.Time(""), len(keyColumns)
	if x.isOpenOnly {
		at = scd.OpenEnd
	}
	capacity := min(x.rowCount, 1<<24) // the estimate is too high if an adopted table's technical keys are sparse
	x.store, x.versions = nil, make([]indexedVersion, 0, capacity)
	hashes := make([]xxh3.Uint128, 0, capacity)
	var key []byte
	err := s.ScanSpans(at, slices.Concat(keyColumns, x.addedColumnIndexes), func(span store.Span) error {
		key = value.AppendAll(key[:0], span.Values[:keyCount])
		hashes, x.addedValues = append(hashes, xxh3.Hash128(key)), append(x.addedValues, span.Values[keyCount:]...)
		x.versions = append(x.versions, indexedVersion{startTime: span.From, endTime: span.To, technicalKey: span.SK})
		return nil
	})
	return cmp.Or(err, x.linkVersions(hashes))
}

// linkVersions indexes the versions by their keys' hashes, and chains those of one key from the last to the first.
func (x *Index) linkVersions(hashes []xxh3.Uint128) (err error) {
	x.lastVersionIndexes, err = journal.NewFingerprintIndex(len(hashes), func(add func(xxh3.Uint128, int64)) error {
		for i, hash := range hashes {
			add(hash, int64(i+1))
		}
		return nil
	})
	for i, hash := range hashes {
		if last := int(x.lastVersionIndexes.FindSK(hash)) - 1; last != i {
			x.versions[i].nextIndex, x.versions[last].nextIndex = x.versions[last].nextIndex, int32(i+1)
		}
	}
	return err
}

// ResolveQueries appends to results, for each query, the technical key of its version and the added columns.
func (x *Index) ResolveQueries(results []value.Value, queries []Query) ([]value.Value, error) {
	width, start := 1+len(x.addedColumnIndexes), len(results)
	results = append(results, make([]value.Value, width*len(queries))...)
	for i := range queries {
		results[start+i*width] = value.Int(0)
	}
	if isResolved, err := x.queryStore(queries, results[start:]); isResolved || err != nil {
		return results, err
	}
	x.findLastVersions(queries)
	for i := range queries {
		q, result := &queries[i], results[start+i*width:][:width]
		q.IsKeyKnown = q.Key != nil && q.lastVersionIndex > 0
		for n := int32(q.lastVersionIndex); n > 0 && q.IsKeyKnown; n = x.versions[n-1].nextIndex {
			if v := &x.versions[n-1]; q.matchesInterval(v.startTime, v.endTime) {
				result[0] = value.Int(v.technicalKey)
				copy(result[1:], x.addedValues[int(n-1)*len(x.addedColumnIndexes):])
				break
			}
		}
	}
	return results, nil
}

// findLastVersions sets each query's lastVersionIndex. Each step is a separate loop, so that its cache misses overlap.
func (x *Index) findLastVersions(queries []Query) {
	for i := range queries {
		queries[i].keyHash = xxh3.Hash128(queries[i].Key)
	}
	journal.FindSKs(x.lastVersionIndexes, queries, func(q *Query) (*xxh3.Uint128, *int64) { return &q.keyHash, &q.lastVersionIndex })
	var prefetchSum int64
	for i := range queries {
		if n := queries[i].lastVersionIndex; n > 0 {
			prefetchSum += x.versions[n-1].technicalKey + int64(len(x.versions[n-1].startTime))
		}
	}
	runtime.KeepAlive(prefetchSum)
}

// queryStore resolves queries through the table's index, or reports false if the versions are in memory.
func (x *Index) queryStore(queries []Query, results []value.Value) (isResolved bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.store == nil {
		return false, nil
	}
	const rowsPerLookup = 8 // a scan reads this many rows in the time of one lookup
	x.storeLookupCount += int64(len(queries))
	if x.storeLookupCount*rowsPerLookup > x.rowCount && !x.store.GetCodec().HasCollatedKeys() {
		return false, x.readVersions()
	}
	for i := 0; i < len(queries) && err == nil; i++ {
		if queries[i].Key != nil {
			err = x.readMember(&queries[i], results[i*(1+len(x.addedColumnIndexes)):])
		}
	}
	return true, err
}

func (x *Index) readMember(q *Query, result []value.Value) error {
	key, err := value.DecodeAll(nil, string(q.Key))
	if err != nil {
		return err
	}
	m, err := x.store.ReadMember(key)
	q.IsKeyKnown = len(m.Rows) > 0
	for _, row := range m.Rows {
		if q.matchesInterval(row.From, row.To) {
			result[0] = value.Int(row.SK)
			for i, c := range x.addedColumnIndexes {
				result[1+i] = row.Values[c]
			}
		}
	}
	return err
}
