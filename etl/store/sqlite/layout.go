package sqlite

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"dimly/etl/job"
	"dimly/etl/schema"
	"dimly/etl/value"
)

// tableLayout adds to schema.Layout how SQLite names and stores each column.
type tableLayout struct {
	*schema.Layout

	job                  *job.Job
	quotedTable          string
	quotedNames          []string // by column
	writtenColumnIndexes []int    // all but the unmapped columns that have a default
	checksumSeeds        []uint64
	formats              []columnFormat
	openThreshold        value.Time // an end at or after this time means open
	timeCache            map[value.Value]value.Time

	reencodesDates bool // a rebuild changes intervals or max_date, so no stored date is kept
	mayHaveEdits   bool // a load compares cells that other clients may have written

	isAdopted                bool
	minDateCell, maxDateCell *value.Value  // an adopted table's cells for the minimum and maximum date, or nil
	intervalGap              time.Duration // its ends are this long before the next start

	lossyColumnIndexes     []int    // the mapped columns that may store another value than they are given
	convertedColumnIndexes []int    // outside an adopted table, those that store it in another storage class
	keyCollations          []string // by key; nil if they compare as Go does
}

// newLayout returns a usable layout even if schema.NewLayout returns an error.
func newLayout(j *job.Job, stored []tableColumn) (*tableLayout, error) {
	columns, err := schema.NewLayout(j, mapSlice(stored, func(c tableColumn) string { return c.name }))
	l := &tableLayout{Layout: columns, job: j, quotedTable: quoteName(j.Table), timeCache: map[value.Value]value.Time{}}
	l.formats, l.quotedNames = make([]columnFormat, len(l.Names)), quoteNames(l.Names)
	l.computeSeeds(l.Names)
	for c := range l.Names {
		if l.IsNamedByJob(c) || !stored[c].hasDefault {
			l.writtenColumnIndexes = append(l.writtenColumnIndexes, c)
		}
	}
	l.openThreshold = computeOpenThreshold(j)
	return l, err
}

func computeOpenThreshold(j *job.Job) value.Time { return cmp.Or(j.MaxDate, "9999-12-31").Day() }

// computeSeeds seeds the fingerprints and the checksums with the given name for each column.
func (l *tableLayout) computeSeeds(names []string) {
	l.ComputeSeed(l.job, names)
	l.checksumSeeds = mapSlice(names, xxh3.HashString)
}

func (l *tableLayout) quoteColumn(c int) string { return l.quotedNames[c] }

func (l *tableLayout) joinColumns(columns []int) string {
	return strings.Join(mapSlice(columns, l.quoteColumn), ", ")
}

func (l *tableLayout) listColumnIndexes() []int {
	columns := make([]int, len(l.Names))
	for c := range columns {
		columns[c] = c
	}
	return columns
}

// buildMemberCondition returns the condition that excludes the unknown row.
func (l *tableLayout) buildMemberCondition() string {
	if l.isAdopted {
		return fmt.Sprintf("ifnull(%s NOT BETWEEN %d AND 0, 1)", l.quoteColumn(l.SKIndex), minUnknownSK)
	}
	return l.quoteColumn(l.SKIndex) + " IS NOT 0"
}

// minUnknownSK is the lowest technical key that is reserved for rows such as "unknown" and "not applicable".
const minUnknownSK = -9

// computeChecksum hashes a stored row. It skips NULLs, so that adding a column does not change the result.
func (l *tableLayout) computeChecksum(cells []value.Value) uint32 {
	var sum uint64
	var buffer [128]byte
	cells = l.convertCells(cells)
	for _, c := range l.writtenColumnIndexes {
		if v := cells[c]; !v.IsNull() {
			if l.isAdopted && l.Types[c] == value.Decimal && strings.Contains(v.Raw(), "e") {
				v = columnFormat{}.decodeValue(v, value.Decimal) // a TEXT column stores 0.0000001 as 1.0e-07
			}
			if l.isAdopted {
				v = value.Str(v.String()) // the column's affinity may turn a number into text
			}
			sum += xxh3.HashSeed(v.Append(buffer[:0]), l.checksumSeeds[c])
		}
	}
	return uint32(sum)
}
