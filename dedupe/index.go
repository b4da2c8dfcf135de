package dedupe

// Index assigns sequential IDs to fingerprints. They are already hashes, so open addressing on their bits takes half the
// time and memory of a map.
type Index struct {
	fingerprints []Fingerprint
	slots        []slot // the length is a power of two, and the load factor at most 0.5
}

type slot struct {
	tag uint32 // the fingerprint's low bits, which determine the slot index
	id  uint32 // the ID plus 1; 0 marks an empty slot
}

// findSlot returns f's slot, or the empty slot to insert it in.
func (x *Index) findSlot(f Fingerprint) *slot {
	tag, mask := uint32(f.Lo), uint32(len(x.slots)-1)
	for i := tag; ; i++ {
		if s := &x.slots[i&mask]; s.id == 0 || s.tag == tag && x.fingerprints[s.id-1] == f {
			return s
		}
	}
}

// Find returns f's ID, or -1.
func (x *Index) Find(f Fingerprint) int {
	if len(x.slots) == 0 {
		return -1
	}
	return int(x.findSlot(f).id) - 1
}

// Add returns f's ID, assigning the next ID if f is new.
func (x *Index) Add(f Fingerprint) int {
	if 2*len(x.fingerprints) >= len(x.slots) {
		x.grow()
	}
	s := x.findSlot(f)
	if s.id == 0 {
		x.fingerprints = appendWithDoubledCapacity(x.fingerprints, f)
		*s = slot{uint32(f.Lo), uint32(len(x.fingerprints))}
	}
	return int(s.id) - 1
}

func (x *Index) grow() {
	old := x.slots
	x.slots = make([]slot, max(64, 2*len(old)))
	mask := uint32(len(x.slots) - 1)
	for _, s := range old {
		if s.id == 0 {
			continue
		}
		i := s.tag
		for x.slots[i&mask].id != 0 {
			i++
		}
		x.slots[i&mask] = s
	}
}

// unionFind is a disjoint-set forest of IDs. Singleton sets are not stored.
type unionFind map[int]unionNode

type unionNode struct{ parent, descendantCount int }

func (u unionFind) findRoot(id int) int {
	for {
		entry, ok := u[id]
		if !ok || entry.parent == id {
			return id
		}
		id = entry.parent
	}
}

func (u unionFind) getSetSize(id int) int { return 1 + u[u.findRoot(id)].descendantCount }

// union merges by size, which keeps findRoot fast without path compression.
func (u unionFind) union(a, b int) {
	a, b = u.findRoot(a), u.findRoot(b)
	if a == b {
		return
	}
	if u.getSetSize(a) < u.getSetSize(b) {
		a, b = b, a
	}
	u[a], u[b] = unionNode{a, u.getSetSize(a) + u.getSetSize(b) - 1}, unionNode{parent: a}
}
