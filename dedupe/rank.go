package dedupe

import (
	"encoding/binary"
	"math"
	"strings"
)

// Rank is a row's sort keys, one for each keep rule in order, built by the Append functions. Within a rule, numbers rank
// above texts, and texts above empty cells.
type Rank string

// A sort key is a length byte, a class byte, and bytes that compare greater for a better value.
const (
	classEmpty byte = iota
	classText
	classNumber
	maxSortKeyLength = math.MaxUint8
)

// AppendEmpty appends the sort key of an empty cell.
func AppendEmpty(rank []byte) []byte { return append(rank, 1, classEmpty) }

// AppendNumber appends the sort key of n. exact is its value if it is an integer, which a float may round.
func AppendNumber(rank []byte, n float64, exact int64, preferLowest bool) []byte {
	bits := math.Float64bits(n)
	if n < 0 {
		bits = ^bits
	} else {
		bits |= 1 << 63
	}
	start := len(rank)
	rank = binary.BigEndian.AppendUint64(append(rank, 0, classNumber), bits)
	if math.Abs(n) >= 1<<53 {
		rank = binary.BigEndian.AppendUint64(rank, uint64(exact)^1<<63)
	}
	return finishSortKey(rank, start, preferLowest)
}

// AppendText appends the sort key of the first 250 bytes of text.
func AppendText(rank []byte, text string, preferLowest bool) []byte {
	start := len(rank)
	rank = append(append(rank, 0, classText), text[:min(len(text), maxSortKeyLength-5)]...)
	return finishSortKey(append(rank, 0), start, preferLowest) // the 0 terminator keeps a prefix ordered correctly when the bytes are inverted
}

func finishSortKey(rank []byte, start int, preferLowest bool) []byte {
	rank[start] = byte(len(rank) - start - 1)
	for i := start + 2; preferLowest && i < len(rank); i++ {
		rank[i] = ^rank[i]
	}
	return rank
}

// compare returns which rank is better (positive for r), and the index of the deciding rule. On a tie, rule is the rule
// count.
func (r Rank) compare(other Rank) (sign, rule int) {
	for ; r != "" && other != ""; rule++ {
		n, m := 1+int(r[0]), 1+int(other[0])
		sign = strings.Compare(string(r[1:n]), string(other[1:m]))
		if sign != 0 {
			break
		}
		r, other = r[n:], other[m:]
	}
	return sign, rule
}
