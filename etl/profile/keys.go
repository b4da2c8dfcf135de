package profile

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
)

// findKeys sets p.Keys to the declared key, or the first unique candidate, or else to the highest-ranked column.
func (p *Profile) findKeys(ctx context.Context, table *source.Table, maxRows, distinctRowCount int) error {
	ranked := p.rankKeyColumns(table.Header)
	if len(ranked) == 0 {
		return nil
	}
	if table.KeyColumns != nil {
		p.Keys, p.IsKeyUnique = table.KeyColumns, true
		return nil
	}
	if p.jobSource.IsChangeFeed() { // its keys repeat
		name := table.Header[ranked[0]]
		p.Keys, p.IsKeyUnique = []string{name}, scoreIDName(name) > 0
		return nil
	}
	key := ranked[:1]
	for _, candidate := range p.listKeyCandidates(ranked, distinctRowCount) {
		first := p.Columns[candidate[0]]
		p.IsKeyUnique = len(candidate) == 1 && !first.IsEstimated && first.DistinctCount == p.RowCount
		if !p.IsKeyUnique {
			var err error
			if p.IsKeyUnique, err = isUniqueKey(ctx, table, maxRows, candidate); err != nil {
				return err
			}
		}
		if p.IsKeyUnique {
			key = candidate
			break
		}
	}
	for _, i := range slices.Sorted(slices.Values(key)) {
		p.Keys = append(p.Keys, p.Columns[i].Name)
	}
	return nil
}

// scoreIDName rates from 0 to 2 how strongly header suggests an identifier.
func scoreIDName(header string) int {
	words := strings.Split(NormalizeName(header), "_")
	first, last := words[0], words[len(words)-1]
	switch {
	case first == "id" || slices.Contains([]string{"id", "key", "pk"}, last):
		return 2
	case slices.Contains([]string{"zip", "postal", "post", "phone", "fax"}, first):
		return 0
	case slices.Contains([]string{"code", "no", "nr", "num", "number", "ref", "sku", "symbol", "ticker", "isbn", "ean", "uuid"}, last),
		strings.HasSuffix(last, "id") && !slices.Contains([]string{"paid", "valid", "void", "grid", "bid"}, last):
		return 1
	}
	return 0
}

// columnRole classifies a column by its values. A higher role ranks higher as a key.
type columnRole int

const (
	measureRole columnRole = iota
	nameRole
	codeRole
)

func (c *ColumnStats) classifyRole(typ value.Type, samples []string) columnRole {
	text := strings.Join(samples, "")
	switch {
	case isMeasureName(c.name):
		return measureRole
	case typ == value.Integer && c.integerRange.isSequence() && !value.IsYear(c.integerRange.minValue):
		return codeRole
	case typ != value.Text || !strings.ContainsFunc(text, unicode.IsLetter):
		return measureRole
	case !strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || unicode.IsLetter(r) && !unicode.IsUpper(r) }):
		return codeRole
	}
	return nameRole
}

// rankKeyColumns returns the indexes of the uniquely named columns, in descending order of suitability as a key.
func (p *Profile) rankKeyColumns(header []string) []int {
	ranked, scores := listMappableColumns(header), make([]int, len(header))
	for _, i := range ranked {
		if c := p.Columns[i]; c.BlankCount < p.RowCount || p.RowCount == 0 {
			role := c.role
			if i == 0 && c.Type != value.Decimal && role == measureRole && !isMeasureName(c.Name) {
				role = codeRole // the first column of an export is usually its ID
			}
			scores[i] = 1 + int(role)
			if nameScore := scoreIDName(c.Name); nameScore > 0 {
				scores[i] = 1 + int(codeRole) + nameScore
			}
		}
	}
	slices.SortStableFunc(ranked, func(a, b int) int { return scores[b] - scores[a] })
	return ranked
}

// listMappableColumns returns the indexes of the non-empty names that occur once in header, ignoring case. It omits the
// columns that describe a change event.
func listMappableColumns(header []string) []int {
	useCounts := map[string]int{}
	for _, name := range header {
		useCounts[strings.ToLower(name)]++
	}
	var columns []int
	for i, name := range header {
		if name != "" && name != job.EventTimeColumn && name != job.OperationColumn && useCounts[strings.ToLower(name)] == 1 {
			columns = append(columns, i)
		}
	}
	return columns
}

// listKeyCandidates returns the columns and column pairs with enough distinct values to be keys, in rank order.
func (p *Profile) listKeyCandidates(ranked []int, distinctRowCount int) [][]int {
	const maxCandidates, maxPairedColumns = 8, 6 // each candidate may require a scan of the file
	usable := slices.DeleteFunc(slices.Clone(ranked), func(i int) bool {
		c := p.Columns[i]
		isMeasure := c.Type == value.Boolean || c.Type == value.Decimal
		// A few blank IDs indicate invalid rows, and do not disqualify the column.
		const minRowsPerBlank = 20
		hasBlanks := c.BlankCount > 0 && (scoreIDName(c.Name) == 0 || p.RowCount <= 2 || c.BlankCount > max(p.RowCount/minRowsPerBlank, 1))
		return hasBlanks || c.hasRoundedNumbers || isMeasure && scoreIDName(c.Name) == 0
	})
	isNearlyUnique := func(distinct int) bool { return 10*distinct >= 8*distinctRowCount }
	var ids, others, pairs [][]int
	for n, i := range usable {
		switch c := p.Columns[i]; {
		case !isNearlyUnique(c.DistinctCount) || !c.IsEstimated && p.RowCount == distinctRowCount && c.DistinctCount+c.BlankCount < p.RowCount:
		case scoreIDName(c.Name) > 0:
			ids = append(ids, []int{i})
		default:
			others = append(others, []int{i})
		}
		for _, k := range usable[:min(n, maxPairedColumns)] {
			if n < 2*maxPairedColumns && isNearlyUnique(p.Columns[i].DistinctCount*p.Columns[k].DistinctCount) {
				pairs = append(pairs, []int{k, i})
			}
		}
	}
	// If an ID is nearly unique, prefer it with a qualifying column to an unrelated unique column,
	// such as an address.
	if len(usable) > 0 && scoreIDName(p.Columns[usable[0]].Name) == 2 && isNearlyUnique(p.Columns[usable[0]].DistinctCount) {
		pairs = slices.DeleteFunc(pairs, func(pair []int) bool { return pair[0] != usable[0] })
		others, pairs = pairs, others
	}
	return slices.Concat(ids[:min(len(ids), maxCandidates)], others[:min(len(others), maxCandidates)], pairs[:min(len(pairs), 2*maxCandidates)])
}

// isUniqueKey reports whether all rows that are equal in the columns of key are identical.
func isUniqueKey(ctx context.Context, table *source.Table, maxRows int, key []int) (bool, error) {
	rowHashByKey := map[uint64]uint32{}
	isUnique := true
	_, err := visitRows(ctx, table, maxRows, func(row source.Row) bool {
		if row.Err != nil || len(key) == 1 && row.Cells[key[0]] == "" {
			return true
		}
		var keyHash, rowHash uint64
		for i, cell := range row.Cells {
			hash := xxh3.HashString(cell)
			rowHash = combineHashes(rowHash, hash)
			if slices.Contains(key, i) {
				keyHash = combineHashes(keyHash, hash)
			}
		}
		before, seen := rowHashByKey[keyHash]
		rowHashByKey[keyHash] = uint32(rowHash)
		isUnique = !seen || before == uint32(rowHash)
		return isUnique
	}, func(source.Row) {})
	return isUnique, err
}
