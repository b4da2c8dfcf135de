package asof

import (
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// Result is one fact's lookup in one link.
type Result struct {
	Key    int64 // a technical key or a date_key; 0 unless Status is Matched
	Status Status
}

// Resolver looks facts up in all the links of a fact table. It is for one goroutine.
type Resolver struct {
	Links []store.OpenLink

	lookups     []linkLookup               // by link
	missingKeys map[string]map[string]bool // by dimension table
	years       map[string]map[int]bool    // by calendar table

	results       []Result
	queries       []Query
	technicalKeys []value.Value
	cells         []value.Value
	keyBuffer     []byte
}

type linkLookup struct {
	matcher *Matcher
	index   *Index // nil if the dimension has no table
	rule    scd.Rule
}

// NewResolver opens a fact table's links. sourceSize is IndexOptions.SourceSize.
func NewResolver(table store.FactTable, sourceSize int64) (*Resolver, error) {
	links, err := table.OpenLinks()
	if err != nil {
		return nil, err
	}
	r := &Resolver{Links: links, lookups: make([]linkLookup, len(links)), missingKeys: map[string]map[string]bool{}, years: map[string]map[int]bool{}}
	factJob := table.GetMetadata().Job
	mapped := slices.Concat(factJob.Keys, factJob.Fields)
	for i, link := range links {
		if link.IsCalendar() {
			r.years[link.Table] = map[int]bool{}
			continue
		}
		r.missingKeys[link.Table] = map[string]bool{}
		aliases, err := r.openIndex(i, sourceSize)
		if err != nil {
			return nil, err
		}
		var types []value.Type
		for _, index := range link.MatchIndexes {
			types = append(types, mapped[index].Type)
		}
		r.lookups[i].matcher = NewMatcher(link.DimensionJob, types, aliases)
	}
	return r, nil
}

// openIndex sets the index and the rule of a link, and returns its dimension's aliases. Links to one dimension share an index.
func (r *Resolver) openIndex(linkIndex int, sourceSize int64) (job.AliasMap, error) {
	link, lookup := &r.Links[linkIndex], &r.lookups[linkIndex]
	if link.Dimension == nil {
		return link.DimensionJob.BuildAliasMap(), nil
	}
	aliases, err := link.Dimension.PrepareFactLookups()
	if err != nil {
		return nil, err
	}
	lookup.rule = link.Dimension.GetMetadata().Rule
	lookup.index = r.lookups[slices.IndexFunc(r.Links, func(other store.OpenLink) bool { return other.Dimension == link.Dimension })].index
	if lookup.index == nil {
		lookup.index, err = NewIndex(link.Dimension, IndexOptions{SourceSize: sourceSize})
	}
	return aliases, err
}

// Resolve returns the result of each link for each of rows, by row and then by link, valid until the next call. A row holds a
// fact's keys and then its fields.
func (r *Resolver) Resolve(rows [][]value.Value) ([]Result, error) {
	r.results = slices.Grow(r.results[:0], len(rows)*len(r.Links))[:len(rows)*len(r.Links)]
	for i := range r.Links {
		if r.Links[i].IsCalendar() {
			r.resolveDays(i, rows)
		} else if err := r.resolveVersions(i, rows); err != nil {
			return nil, err
		}
	}
	return r.results, nil
}

func (r *Resolver) resolveDays(linkIndex int, rows [][]value.Value) {
	link := &r.Links[linkIndex]
	years := r.years[link.Table]
	for n, row := range rows {
		result := Result{Status: Empty}
		if day := value.Time(row[link.DateIndex].Raw()).Day(); day != "" {
			result.Status = Unmatched // only another client can have stored an invalid date
			if t := day.ToTime(); !t.IsZero() || day == "0001-01-01" {
				result, years[t.Year()] = Result{Key: store.ComputeDateKey(t)}, true
			}
		}
		r.results[n*len(r.Links)+linkIndex] = result
	}
}

func (r *Resolver) resolveVersions(linkIndex int, rows [][]value.Value) (err error) {
	link, lookup := &r.Links[linkIndex], &r.lookups[linkIndex]
	r.queries, r.keyBuffer = r.queries[:0], r.keyBuffer[:0]
	for n, row := range rows {
		query, status := r.buildQuery(link, lookup, row)
		r.queries, r.results[n*len(r.Links)+linkIndex] = append(r.queries, query), Result{Status: status}
	}
	if lookup.index == nil {
		r.technicalKeys = make([]value.Value, len(rows))
	} else if r.technicalKeys, err = lookup.index.ResolveQueries(r.technicalKeys[:0], r.queries); err != nil {
		return err
	}
	for n := range r.queries {
		query, result := &r.queries[n], &r.results[n*len(r.Links)+linkIndex]
		switch {
		case query.Key == nil:
		case r.technicalKeys[n].Int() != 0:
			result.Key = r.technicalKeys[n].Int()
		case link.MissPolicy == job.InferOnMiss && !query.IsKeyKnown && (query.Time == scd.OpenEnd || query.Time >= link.DimensionJob.MinDate):
			result.Status, r.missingKeys[link.Table][string(query.Key)] = Inferred, true
		default:
			result.Status = Unmatched
		}
	}
	return nil
}

func (r *Resolver) buildQuery(link *store.OpenLink, lookup *linkLookup, row []value.Value) (query Query, status Status) {
	query.Time = scd.OpenEnd
	if link.DateIndex >= 0 {
		if query.Time = lookup.rule.TruncateTime(value.Time(row[link.DateIndex].Raw())); query.Time == "" {
			return query, Empty
		}
	}
	r.cells = r.cells[:0]
	for _, index := range link.MatchIndexes {
		r.cells = append(r.cells, row[index])
	}
	start := len(r.keyBuffer)
	if r.keyBuffer, status = lookup.matcher.AppendKey(r.keyBuffer, r.cells); status == Matched {
		query.Key = r.keyBuffer[start:]
	}
	return query, status
}

// ListRequirements returns what the rows that have been resolved require of their dimensions and calendars.
func (r *Resolver) ListRequirements() store.FactRequirements {
	needs := store.FactRequirements{MissingKeys: map[string][]string{}, Years: map[string][]int{}}
	for table, keys := range r.missingKeys {
		needs.MissingKeys[table] = slices.Sorted(maps.Keys(keys))
	}
	for table, years := range r.years {
		needs.Years[table] = slices.Sorted(maps.Keys(years))
	}
	return needs
}

// StoredLookup is the lookup of a stored fact in one link.
type StoredLookup struct {
	Result
	Row       store.FactRow
	Values    []value.Value // the row's keys and fields
	Link      *store.OpenLink
	LinkIndex int
}

// IsStale reports whether the stored key differs from the lookup's.
func (s StoredLookup) IsStale() bool { return s.Row.Cells[s.Link.ColumnIndex] != value.Int(s.Key) }

// ScanStoredFacts calls visit for each link of the facts with the given IDs, or of all if ids is nil. visit may write to table.
func (r *Resolver) ScanStoredFacts(table store.FactTable, ids *roaring64.Bitmap, visit func(StoredLookup) error) error {
	mappedIndexes := table.GetMetadata().Layout.MappedIndexes
	return table.ScanBatches(ids, func(rows []store.FactRow) error {
		values := make([][]value.Value, len(rows))
		for n, row := range rows {
			values[n] = schema.SelectColumns(row.Cells, mappedIndexes)
		}
		results, err := r.Resolve(values)
		for i := 0; i < len(results) && err == nil; i++ {
			n, linkIndex := i/len(r.Links), i%len(r.Links)
			err = visit(StoredLookup{results[i], rows[n], values[n], &r.Links[linkIndex], linkIndex})
		}
		return err
	})
}
