package journal

import (
	"iter"
	"maps"
	"math/bits"
	"slices"
)

const pageBits = 16

type bitsetPage [1 << pageBits / 64]uint64

// SKSet is a set of technical keys. In memory it is an uncompressed bitset, for fast random insertion. It is stored as one
// compressed bitmap per page, so that one key's history reads one page per load.
type SKSet struct {
	densePages  []*bitsetPage         // pages 0 to maxDensePageCount-1, by number
	sparsePages map[int64]*bitsetPage // any others, as an adopted table may have
}

const maxDensePageCount = 1 << 16

func (s *SKSet) getPage(number int64, shouldCreate bool) *bitsetPage {
	if uint64(number) < uint64(len(s.densePages)) && s.densePages[number] != nil {
		return s.densePages[number]
	}
	if p := s.sparsePages[number]; p != nil || !shouldCreate {
		return p
	}
	p := new(bitsetPage)
	if uint64(number) < maxDensePageCount {
		s.densePages = append(s.densePages, make([]*bitsetPage, max(0, int(number)+1-len(s.densePages)))...)
		s.densePages[number] = p
		return p
	}
	if s.sparsePages == nil {
		s.sparsePages = map[int64]*bitsetPage{}
	}
	s.sparsePages[number] = p
	return p
}

// Add adds sk, and reports whether it is new.
func (s *SKSet) Add(sk int64) bool {
	word, bit := &s.getPage(sk>>pageBits, true)[uint16(sk)/64], uint64(1)<<(sk&63)
	previous := *word
	*word |= bit
	return previous&bit == 0
}

// Contains reports whether sk is in the set.
func (s *SKSet) Contains(sk int64) bool {
	p := s.getPage(sk>>pageBits, false)
	return p != nil && p[uint16(sk)/64]&(1<<(sk&63)) != 0
}

// AddAll adds the keys of other.
func (s *SKSet) AddAll(other *SKSet) {
	for number, otherPage := range other.iteratePages() {
		ownPage := s.getPage(number, true)
		for i, word := range otherPage {
			ownPage[i] |= word
		}
	}
}

// Intersects reports whether the sets share a key.
func (s *SKSet) Intersects(other *SKSet) bool {
	for number, otherPage := range other.iteratePages() {
		ownPage := s.getPage(number, false)
		for i := 0; ownPage != nil && i < len(ownPage); i++ {
			if ownPage[i]&otherPage[i] != 0 {
				return true
			}
		}
	}
	return false
}

// Len returns the number of keys in the set.
func (s *SKSet) Len() (n int) {
	for _, p := range s.iteratePages() {
		for _, word := range p {
			n += bits.OnesCount64(word)
		}
	}
	return n
}

func (s *SKSet) iteratePages() iter.Seq2[int64, *bitsetPage] {
	return func(yield func(int64, *bitsetPage) bool) {
		for number, p := range s.densePages {
			if p != nil && !yield(int64(number), p) {
				return
			}
		}
		for _, number := range slices.Sorted(maps.Keys(s.sparsePages)) {
			if !yield(number, s.sparsePages[number]) {
				return
			}
		}
	}
}

// IterateDifference yields the keys of s that other lacks.
func (s *SKSet) IterateDifference(other *SKSet) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for number, p := range s.iteratePages() {
			excluded := other.getPage(number, false)
			for i, word := range p {
				if excluded != nil {
					word &^= excluded[i]
				}
				for ; word != 0; word &= word - 1 {
					if !yield(number<<pageBits + int64(i*64+bits.TrailingZeros64(word))) {
						return
					}
				}
			}
		}
	}
}
