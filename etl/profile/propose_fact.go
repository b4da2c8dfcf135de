package profile

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/registry"
	"dimly/etl/value"
)

var (
	idSuffixPattern  = regexp.MustCompile(`_?(id|key|code|number|num|no|nr|ref)$`)
	eventNounPattern = regexp.MustCompile(`(^|order|sale|transaction|txn|invoice|payment|event|receipt|ticket|booking|shipment|trip|line|detail|fact)$`)
	// otherDatePattern matches the names of dates that are not those of the event itself.
	otherDatePattern = regexp.MustCompile(`modif|updat|load|export|due|ship|deliver|return|birth|expir|cancel|^end|_end`)
)

// FactDraft is a fact job without links, and the column values from which its dimensions can be found.
type FactDraft struct {
	Job     *job.Job
	Samples map[string][]string // by the name of a key or field, some of its distinct cells
	// IDColumn is the field that identifies each row, or "". It is not a key yet, since it may be a dimension's key.
	IDColumn string
}

// DraftFactJob proposes the columns and the event date of a fact job. Its keys are those given, or those that the source declares.
func DraftFactJob(ctx context.Context, path string, p *Profile, keys []string) (*FactDraft, error) {
	j, err := ProposeJob(path, p, keys)
	if err != nil {
		return nil, err
	}
	table, err := registry.Open(ctx, job.ExpandVariables(path), source.Options{Settings: p.jobSource, ListsAllColumns: true})
	if err != nil {
		return nil, err
	}
	defer table.Close()
	entity := strings.TrimPrefix(j.Table, "dim_")
	j.Kind, j.Table = job.FactKind, "fact_"+strings.TrimPrefix(entity, "fact_")
	header := p.listColumnNames()
	if len(keys) == 0 && table.KeyColumns == nil && !j.Source.IsChangeFeed() {
		j.Keys, j.Fields = nil, nil
		for _, i := range listMappableColumns(header) {
			field := ProposeColumn(j, header, i, p.Columns[i].Type)
			field.Action = job.Insert
			j.Fields = append(j.Fields, field)
		}
	}
	draft, indexes := &FactDraft{Job: j, Samples: map[string][]string{}}, map[string]int{}
	bestDateScore := -1
	for _, column := range slices.Concat(j.Keys, j.Fields) {
		index, err := source.FindColumn(table.Header, column.ListSourceNames()[0])
		if err != nil || index < 0 || index >= len(p.Columns) {
			continue
		}
		indexes[column.Name] = index
		if score := scoreEventDate(column, entity, p.Columns[index]); score > bestDateScore {
			j.EventDate, bestDateScore = column.Name, score
		}
		if c := p.Columns[index]; len(j.Keys) == 0 && draft.IDColumn == "" && isRowIDName(column.Name, entity) && c.BlankCount == 0 &&
			!c.hasRoundedNumbers && (c.Type == value.Integer || c.Type == value.Text) && (c.IsEstimated || c.DistinctCount == p.RowCount) {
			draft.IDColumn = column.Name
		}
	}
	return draft, draft.scanValues(ctx, table, indexes)
}

// TrimIDSuffix returns a column's name without an ending such as _id.
func TrimIDSuffix(name string) string {
	return idSuffixPattern.ReplaceAllString(strings.ToLower(name), "")
}

// IsMeasure reports whether a column's name or type is that of a quantity, a date or a flag.
func IsMeasure(c job.Column) bool {
	return isMeasureName(c.Name) || c.Type != value.Integer && c.Type != value.Text
}

// isRowIDName reports whether name is that of the ID of an entity's own rows. One such as customer_id may be unique in one file by
// chance, and as the key it would replace a customer's earlier facts.
func isRowIDName(name, entity string) bool {
	stem := strings.ReplaceAll(TrimIDSuffix(name), "_", "")
	entity = strings.ReplaceAll(entity, "_", "")
	isEvent := stem == "" && name == "id" || stem != "" && eventNounPattern.FindString(stem) != "" && stem != "line"
	return scoreIDName(name) > 0 && (isEvent || stem != "" && (entity == stem || entity == stem+"s"))
}

// scoreEventDate rates a column as the date of an entity's rows. It is negative unless the column is a date.
func scoreEventDate(column job.Column, entity string, c ColumnProfile) (score int) {
	if column.Type != value.Date && column.Type != value.Timestamp {
		return -1
	}
	stem := strings.Trim(strings.NewReplacer("date", "", "time", "", "_at", "").Replace(column.Name), "_")
	isOwnDate := strings.Contains(entity, stem)
	if isOwnDate || !otherDatePattern.MatchString(column.Name) {
		score += 4
	}
	if c.BlankCount == 0 {
		score += 2
	}
	if isOwnDate || eventNounPattern.FindString(stem) != "" {
		score++
	}
	return score
}

// scanValues fills d.Samples, and clears d.IDColumn if any value repeats. indexes has each column's index in the table's header.
func (d *FactDraft) scanValues(ctx context.Context, table *source.Table, indexes map[string]int) error {
	const maxSampleCount, maxSampledRowCount = 500, 50_000
	seenIDs, rowCount := map[uint64]struct{}{}, 0
	type sampleKey struct{ name, cell string }
	isSampled := map[sampleKey]bool{}
	_, err := visitRows(ctx, table, 0, func(row source.Row) bool {
		if row.Err != nil {
			return true
		}
		rowCount++
		if d.IDColumn != "" {
			seenIDs[xxh3.HashString(row.Cells[indexes[d.IDColumn]])] = struct{}{}
			if len(seenIDs) < rowCount {
				d.IDColumn = ""
			}
		}
		if rowCount > maxSampledRowCount {
			return d.IDColumn != ""
		}
		for name, index := range indexes {
			if cell := row.Cells[index]; cell != "" && len(d.Samples[name]) < maxSampleCount && !isSampled[sampleKey{name, cell}] {
				cell = strings.Clone(cell)
				isSampled[sampleKey{name, cell}], d.Samples[name] = true, append(d.Samples[name], cell)
			}
		}
		return true
	}, func(source.Row) {})
	return err
}
