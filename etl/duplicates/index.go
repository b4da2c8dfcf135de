package duplicates

import (
	"cmp"
	"context"
	"slices"

	"dimly/dedupe"
	"dimly/etl/source"
	"dimly/etl/transform"
)

// MaxGroupRowCount is the limit on a group's listed rows. As many kept rows may be listed in addition.
const MaxGroupRowCount = 100

// lineGroup is a duplicate group, stored as line numbers.
type lineGroup struct {
	stepIndex       int // the dedupe step that formed the group, or -1 for the rows of one key and date
	lineNumbers     []int
	rowCount        int
	firstRow        rowFingerprint
	firstKeptRow    rowFingerprint
	hasDifferences  bool // the rows differ in valuesHash or, for a step's set, in identityHash
	hasMultipleKeys bool
	hasDroppedRow   bool
	isUndecided     bool
}

// rowFingerprint holds a row's hashes. They only classify rows into lists, so 64 bits are sufficient.
type rowFingerprint struct {
	line                     int
	identityHash, valuesHash uint64
	isKept                   bool
}

// setMember is a row's membership in a dedupe step's set.
type setMember struct {
	id          setID
	row         rowFingerprint // valuesHash holds the hash of the key
	isUndecided bool
}

type setID struct{ stepIndex, setIndex int }

type fingerprintBatch struct {
	rows         []rowFingerprint
	setMembers   []setMember
	countsByKind [transform.Rejected + 1]int
}

func (g *lineGroup) addRow(row rowFingerprint) {
	g.rowCount++
	if g.rowCount == 1 {
		g.firstRow = row
	}
	if g.rowCount <= MaxGroupRowCount || row.isKept && len(g.lineNumbers) < 2*MaxGroupRowCount {
		g.lineNumbers = append(g.lineNumbers, row.line)
	}
}

// addKeyRow adds a row that has the group's key and effective date.
func (g *lineGroup) addKeyRow(row rowFingerprint) {
	g.addRow(row)
	g.hasDifferences = g.hasDifferences || row.valuesHash != g.firstRow.valuesHash
	if row.isKept && !g.firstKeptRow.isKept {
		g.firstKeptRow = row
	}
	g.isUndecided = g.isUndecided || row.isKept && row.valuesHash != g.firstKeptRow.valuesHash
}

func (g *lineGroup) addSetMember(member setMember) {
	g.addRow(member.row)
	g.hasDifferences = g.hasDifferences || member.row.identityHash != g.firstRow.identityHash
	g.hasMultipleKeys = g.hasMultipleKeys || member.row.valuesHash != g.firstRow.valuesHash
	g.hasDroppedRow, g.isUndecided = g.hasDroppedRow || !member.row.isKept, member.isUndecided
}

type groupIndex struct {
	firstRows map[uint64]compactFingerprint // by identityHash
	keyGroups map[uint64]*lineGroup
	setGroups map[setID]*lineGroup
}

// compactFingerprint is a rowFingerprint in 16 bytes, because one is stored for every key.
type compactFingerprint struct {
	valuesHash uint64
	line       int // negative if the row is dropped
}

func (x *groupIndex) addBatch(b *fingerprintBatch) {
	for _, row := range b.rows {
		first, isRepeated := x.firstRows[row.identityHash]
		if !isRepeated {
			first = compactFingerprint{row.valuesHash, row.line}
			if !row.isKept {
				first.line = -row.line
			}
			x.firstRows[row.identityHash] = first
			continue
		}
		g := x.keyGroups[row.identityHash]
		if g == nil {
			g = &lineGroup{stepIndex: -1}
			g.addKeyRow(rowFingerprint{max(first.line, -first.line), row.identityHash, first.valuesHash, first.line > 0})
			x.keyGroups[row.identityHash] = g
		}
		g.addKeyRow(row)
	}
	for _, member := range b.setMembers {
		g := x.setGroups[member.id]
		if g == nil {
			g = &lineGroup{stepIndex: member.id.stepIndex}
			x.setGroups[member.id] = g
		}
		g.addSetMember(member)
	}
}

func (d *Review) buildIndex(ctx context.Context) error {
	x := groupIndex{map[uint64]compactFingerprint{}, map[uint64]*lineGroup{}, map[setID]*lineGroup{}}
	_, err := transform.ScanRows(ctx, d.file, d.newFingerprinter, func(b *fingerprintBatch) error {
		x.addBatch(b)
		d.DroppedCount += b.countsByKind[transform.Duplicate]
		d.FilteredCount += b.countsByKind[transform.Filtered]
		d.BadRowCount += b.countsByKind[transform.Rejected]
		d.RowCount += b.countsByKind[transform.Kept]
		return nil
	})
	d.RowCount += d.DroppedCount + d.FilteredCount + d.BadRowCount
	for _, g := range x.keyGroups {
		g.isUndecided = g.isUndecided && !d.job.Source.IsChangeFeed() // the later event wins
		if g.hasDifferences {
			d.groupsByList[RepeatedKeys] = append(d.groupsByList[RepeatedKeys], g)
		} else {
			d.groupsByList[IdenticalRows] = append(d.groupsByList[IdenticalRows], g)
		}
	}
	for _, g := range x.setGroups {
		if g.hasMultipleKeys {
			d.groupsByList[SimilarKeys] = append(d.groupsByList[SimilarKeys], g)
		} else if g.hasDifferences && g.hasDroppedRow { // one key at several dates
			d.groupsByList[RepeatedKeys] = append(d.groupsByList[RepeatedKeys], g)
		}
	}
	for _, list := range d.groupsByList {
		slices.SortFunc(list, func(a, b *lineGroup) int {
			return cmp.Or(a.firstRow.line-b.firstRow.line, b.stepIndex-a.stepIndex)
		})
	}
	// Consecutive steps can form the same group. Retain the last step's, which determines the result.
	d.groupsByList[SimilarKeys] = slices.CompactFunc(d.groupsByList[SimilarKeys], func(a, b *lineGroup) bool { return slices.Equal(a.lineNumbers, b.lineNumbers) })
	return err
}

func (d *Review) newFingerprinter() func(*fingerprintBatch, source.Row) {
	runner, matcher := d.file.NewRunner(), dedupe.NewMatcher(dedupe.MatchExact)
	identity, compared := d.file.NewExtractor(d.listIdentityColumns()), d.file.NewExtractor(d.listComparedColumns())
	var members []transform.SetMember
	runner.SetMemberCallback(func(m transform.SetMember) { members = append(members, m) })
	hashValues := func(values []string) uint64 {
		fingerprint, _ := matcher.ComputeKey(values)
		return fingerprint.Lo
	}
	maxBatchSize := 0
	return func(b *fingerprintBatch, row source.Row) {
		if row.Err != nil {
			b.countsByKind[transform.Rejected]++
			return
		}
		members = members[:0]
		cells, result := runner.Run(row.Line, row.Cells)
		parts := identity(cells)
		if result.Kind == transform.Kept && cmp.Or(parts[:len(d.job.Keys)]...) == "" {
			result.Kind = transform.Rejected // it has no key
		}
		b.countsByKind[result.Kind]++
		fingerprint := rowFingerprint{row.Line, hashValues(parts), hashValues(compared(cells)), result.Kind == transform.Kept}
		if fingerprint.isKept || result.Kind == transform.Duplicate && fingerprint.identityHash != 0 {
			if b.rows == nil {
				b.rows = make([]rowFingerprint, 0, maxBatchSize)
			}
			b.rows = append(b.rows, fingerprint)
			maxBatchSize = max(maxBatchSize, len(b.rows))
		}
		for _, m := range members {
			memberRow := rowFingerprint{row.Line, fingerprint.identityHash, m.Row.KeyHash, !m.Result.IsDropped}
			b.setMembers = append(b.setMembers, setMember{setID{m.StepIndex, m.SetIndex}, memberRow, m.IsUndecided})
		}
	}
}
