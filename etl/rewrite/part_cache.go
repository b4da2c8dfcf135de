package rewrite

import "dimly/etl/journal"

// partCache keeps the first parts that are read of earlier loads. A rewrite reads key records in no order, and each read from
// the store waits for all of its queued statements.
type partCache struct {
	journal.PartStore
	partsByID map[partID]string
	byteCount int
}

type partID struct {
	loadID int
	kind   journal.PartKind
	number int64
}

// ReadPart implements journal.PartStore.
func (c *partCache) ReadPart(loadID int, kind journal.PartKind, number int64) (string, error) {
	const maxByteCount = 48 << 20
	id := partID{loadID, kind, number}
	if data, isCached := c.partsByID[id]; isCached {
		return data, nil
	}
	data, err := c.PartStore.ReadPart(loadID, kind, number)
	if err == nil && c.byteCount+len(data) <= maxByteCount {
		c.partsByID[id], c.byteCount = data, c.byteCount+len(data)
	}
	return data, err
}
