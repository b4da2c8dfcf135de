package dimension

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/RoaringBitmap/roaring/v2"

	"dimly/etl/fault"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// Change is one thing that a load did to a key. Its Fields are those that differ or, for a new key, all.
type Change struct {
	report.RowChange
	Label value.Value // the member's label column, as the load left it
	Time  value.Time  // when it takes effect; "" if that is the load's time or unknown
}

// Changes reads one load's changes, with the new keys last. Later loads do not alter them. It is safe for concurrent use.
type Changes struct {
	Entry LoadEntry

	dimension     *Dimension
	load          journal.Load
	recordNumbers *roaring.Bitmap
	laterWrites   atomic.Pointer[laterWriteIndex] // cached between transactions
}

// OpenChanges opens the load with the given ID.
func (d *Dimension) OpenChanges(ctx context.Context, load int) (*Changes, error) {
	c := &Changes{dimension: d}
	err := runRead(ctx, d, func(s store.PastReader, m *store.Metadata) (err error) {
		if err := checkLoadID(m, load); err != nil {
			return err
		}
		c.load = m.Loads[load-1]
		c.Entry = NewLoadEntry(m.Rule, &c.load)
		c.recordNumbers, err = s.GetJournal().ReadTableChanges(load)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Len returns the number of keys that the load changed.
func (c *Changes) Len() int { return int(c.recordNumbers.GetCardinality()) + c.load.NewKeyCount }

// scanKeys calls visit, in one transaction, with the changes of each key from the index start until end.
func (c *Changes) scanKeys(ctx context.Context, start, end, labelIndex int, visit func([]Change) error) error {
	return runRead(ctx, c.dimension, func(s store.PastReader, m *store.Metadata) error {
		if len(m.Loads) < c.load.ID || m.Loads[c.load.ID-1].RunTime != c.load.RunTime {
			return fault.New(fault.Failure, "load %d has been undone", c.load.ID).WithCause(store.ErrStale)
		}
		reader, err := c.newChangeReader(ctx, s, labelIndex)
		if err != nil {
			return err
		}
		recordCount := int(c.recordNumbers.GetCardinality())
		for i := start; i < end; i++ {
			var changes []Change
			if i >= recordCount {
				changes, err = reader.readNewKey(i - recordCount)
			} else if number, selectErr := c.recordNumbers.Select(uint32(i)); selectErr != nil {
				err = selectErr
			} else {
				changes, err = reader.readRecord(int(number))
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if err := visit(changes); err != nil {
				return err
			}
		}
		return nil
	})
}

// ReadPage returns one change for each of up to limit keys, starting at offset. Of a key's several changes it returns the last.
func (c *Changes) ReadPage(offset, limit int) (page []report.RowChange, err error) {
	start := max(offset, 0)
	err = c.scanKeys(context.Background(), start, start+min(limit, c.Len()-start), -1, func(changes []Change) error {
		change := changes[len(changes)-1]
		if changes[0].Outcome == report.New {
			change = changes[0]
		}
		if len(changes) > 1 {
			change.Reason = "one of " + fault.FormatCount(len(changes), "change") + " to this key, which `dimly changes` lists"
		}
		page = append(page, change.RowChange)
		return nil
	})
	return page, err
}

// ScanChanges calls visit for every change. Those of one key are adjacent, in time order. labelColumn is the name of the
// column for Change.Label, or "" for none.
func (c *Changes) ScanChanges(ctx context.Context, labelColumn string, visit func(Change) error) (err error) {
	labelIndex := -1
	if labelColumn != "" {
		if labelIndex, err = c.dimension.findColumn(labelColumn); err != nil {
			return err
		}
	}
	return c.scanKeys(ctx, 0, c.Len(), labelIndex, func(changes []Change) error {
		for _, change := range changes {
			if err := visit(change); err != nil {
				return err
			}
		}
		return nil
	})
}

// ResolveLabelColumn returns the table's name for the column name or, if name is "", the load's most name-like text field.
// It returns "" if there is none.
func (c *Changes) ResolveLabelColumn(name string) (string, error) {
	if name != "" {
		index, err := c.dimension.findColumn(name)
		if err != nil {
			return "", err
		}
		return c.dimension.columns[index].Name, nil
	}
	bestScore := 0
	for i, column := range c.load.Columns {
		index := slices.IndexFunc(c.dimension.columns, func(other schema.Column) bool { return other.Name == column })
		if index < 0 || c.load.Types[i] != value.Text || c.dimension.columns[index].Role == schema.RoleKey {
			continue
		}
		if score := scoreLabelColumn(column, c.dimension.job.Table); score > bestScore {
			name, bestScore = column, score
		}
	}
	return name, nil
}

// scoreLabelColumn returns how likely it is that column holds the names of the members of table, or 0 if it is unlikely.
func scoreLabelColumn(column, table string) int {
	normalize := func(text string) string {
		return strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) }), "")
	}
	column, table = normalize(column), normalize(table)
	subject, hasSuffix := strings.CutSuffix(column, "name")
	switch {
	case slices.Contains([]string{"name", "fullname", "displayname", "nom", "nombre", "nome", "naam", "名称", "名前"}, column):
		return 5
	case hasSuffix && strings.Contains(table, subject):
		return 4
	case slices.Contains([]string{"title", "label"}, column) || len(column) > len("dim") && strings.Contains(table, column):
		return 3
	case hasSuffix || strings.HasPrefix(column, "name"):
		return 2
	case slices.Contains([]string{"company", "security", "customer", "product", "description"}, column):
		return 1
	}
	return 0
}

// ChangeCounts counts changes by outcome and by field. Its zero value is empty.
type ChangeCounts struct {
	ByOutcome map[report.Outcome]int
	ByField   map[string]map[report.Outcome]int // without new keys, whose fields had no value to change
}

// AddChange counts change.
func (c *ChangeCounts) AddChange(change Change) {
	if c.ByOutcome == nil {
		c.ByOutcome, c.ByField = map[report.Outcome]int{}, map[string]map[report.Outcome]int{}
	}
	c.ByOutcome[change.Outcome]++
	if change.Outcome == report.New {
		return
	}
	for _, field := range change.Fields {
		if c.ByField[field.Name] == nil {
			c.ByField[field.Name] = map[report.Outcome]int{}
		}
		c.ByField[field.Name][change.Outcome]++
	}
}

// CountChanges counts the load's changes. Dimension.ListLoads has the counts of every load without a scan.
func (c *Changes) CountChanges(ctx context.Context) (counts ChangeCounts, err error) {
	err = c.ScanChanges(ctx, "", func(change Change) error {
		counts.AddChange(change)
		return nil
	})
	return counts, err
}
