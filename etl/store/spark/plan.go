package spark

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

const cachedPlanName = "_dimly_plan"

// loadParams holds the parameters of a load's templates. Its strings are SQL.
type loadParams struct {
	*layout
	TargetTable string // the table to write
	Properties  string
	HasView     bool

	PlanTable, PlanProperties string // without properties, the plan is only cached

	AsOfTime, ClockTime, LoadID, LastSK string
	FutureThreshold                     string // 24 hours after ClockTime
	LastUndatedTimeBucket               string // the time bucket of the last load whose rows had no times of their own
	SnapshotSortTimes                   string // the sort times of the earlier snapshots
	DeletePredicate, EffectiveDate      string // of a source table's row
	BatchCount                          int    // of a file's rows

	FiltersUnchanged, KeepsUnchanged, UsesBroadcast, IsPlanned, KeepsValues, AddsUnknownRow, IsScheduled bool
	ListedRowLimit, DroppedRowLimit, MassCloseMinKeys, MassCloseRatio                                    int

	IsCorrection     bool // an earlier load has the same time
	MayShareRowTimes bool // a load of another time may have supplied rows dated at this load's time
	HasLaterLoads    bool // a dated load has a later time

	SameBucketLoadCount int  // the earlier loads of this load's time bucket
	IsLaterInBucket     bool // one of those has an earlier sort time

	loadTime value.Time // as in load.Report.LoadTime
}

// plan implements store.Plan.
type plan struct {
	loadParams
	store.PlanCounts
	insertedCount, updatedCount int // the versions that it inserts and updates
	supersededCount             int // the tombstones that it writes with a superseded row
	dimension                   *dimension
	journalEntry                *journal.Load
	batchBuffer                 bytes.Buffer
}

// NewPlan implements store.Planner.
func (s *dimension) NewPlan(entry *journal.Load, futureThreshold value.Time) store.Plan {
	p := &plan{dimension: s, journalEntry: entry, loadParams: loadParams{
		layout: s.layout, PlanTable: cachedPlanName, AsOfTime: quoteString(string(entry.SortTime)), ClockTime: formatTimestamp(entry.RunTime), LoadID: strconv.Itoa(entry.ID),
		FutureThreshold: quoteString(string(futureThreshold)), AddsUnknownRow: s.Job.HasUnknownRow && !s.manifest.HasUnknownRow, loadTime: s.buildRule().TruncateTime(entry.SortTime),
	}}
	var undated value.Time
	var snapshots []string
	for _, load := range s.loads {
		if !load.IsDated {
			undated = s.buildRule().TruncateTime(load.SortTime)
		}
		p.IsCorrection = p.IsCorrection || load.SortTime == entry.SortTime
		p.HasLaterLoads = p.HasLaterLoads || load.IsDated && load.SortTime > entry.SortTime
		p.MayShareRowTimes = p.MayShareRowTimes || load.IsDated && load.SortTime != entry.SortTime && max(load.SortTime, load.LatestTime) >= entry.SortTime
		if s.buildRule().TruncateTime(load.SortTime) == p.loadTime {
			p.SameBucketLoadCount++
			p.IsLaterInBucket = p.IsLaterInBucket || load.SortTime < entry.SortTime
		}
		if load.IsSnapshot {
			snapshots = append(snapshots, quoteString(string(load.SortTime)))
		}
	}
	p.LastUndatedTimeBucket, p.SnapshotSortTimes, p.OutcomeCounts = quoteString(string(undated)), strings.Join(snapshots, ", "), map[string]int{}
	return p
}

// ReadTable implements store.Plan.
func (p *plan) ReadTable(ctx context.Context) (table store.SourceTable, err error) {
	if table.UnusedColumns, err = p.bindTable(ctx); err != nil {
		return table, err
	}
	row, err := p.dimension.conn.queryRow(ctx, renderSQL("hash table", p))
	if err != nil {
		return table, err
	}
	table.RowCount, table.Checksum = row.getInt(0), row[1].Raw()
	return table, nil
}

// GetCounts implements store.Plan.
func (p *plan) GetCounts() *store.PlanCounts { return &p.PlanCounts }

// CollectRows implements store.Plan.
func (p *plan) CollectRows(ctx context.Context, rowCount int, keepUnchanged bool) error {
	if err := p.flushBatch(ctx); err != nil {
		return err
	}
	// Filtering unchanged rows scans the whole table again, which is faster only if the load has many rows.
	const minShare, maxBroadcastKeys = 4, 2_000_000
	p.FiltersUnchanged, p.KeepsUnchanged = p.BackingTable != "" && (p.IsSnapshot() || rowCount*minShare > p.dimension.manifest.VersionCount), keepUnchanged
	if len(p.Job.ScopeColumns) > 0 {
		if err := p.dimension.conn.execStatement(ctx, renderSQL("cache scope", p)); err != nil {
			return err
		}
	}
	if err := p.dimension.conn.execStatement(ctx, renderSQL("cache input", p)); err != nil {
		return err
	}
	var observedCount int
	err := p.dimension.conn.runQuery(ctx, renderSQL("count input", p), func(r resultRow) error {
		switch kind, count := r[0].Raw(), r.getInt(1); kind {
		case "unchanged":
			return nil
		case "duplicate":
			p.OutcomeCounts["duplicates"] = count
		case "bad":
			p.OutcomeCounts["rejected"], p.KeylessRowCount = count, r.getInt(2)
		case store.OutcomeConflict:
			p.OutcomeCounts[store.OutcomeConflict] = count
		default:
			observedCount += count
			p.journalEntry.LatestTime = max(p.journalEntry.LatestTime, value.Time(r[4].Raw()))
			if earliest := value.Time(r[3].Raw()); p.IsDated() && (p.journalEntry.EarliestTime == "" || earliest < p.journalEntry.EarliestTime) {
				p.journalEntry.EarliestTime = earliest
			}
		}
		return nil
	})
	p.UsesBroadcast = observedCount <= maxBroadcastKeys
	return err
}

// ApplyRule implements store.Plan.
func (p *plan) ApplyRule(ctx context.Context, keepValues bool) error {
	p.KeepsValues = keepValues
	templateName, rule := "plan in order", p.buildRule()
	mayOverlap := func(load journal.Load) bool {
		return load.IsDated || rule.TruncateTime(load.SortTime) >= rule.TruncateTime(p.journalEntry.SortTime)
	}
	if p.IsDated() || p.dimension.manifest.HasSupersededRows || slices.ContainsFunc(p.dimension.loads, mayOverlap) {
		templateName = "plan"
	}
	if s := p.dimension; s.lock != nil {
		s.planTable = s.generateTableName(p.journalEntry.ID)
		p.PlanTable, p.PlanProperties = s.qualifyName(s.planTable), formatProperty(ownerKey, s.planTable)
	}
	if err := p.dimension.conn.execStatement(ctx, renderSQL(templateName, p)); err != nil {
		return err
	}
	p.IsPlanned = true
	err := p.dimension.conn.runQuery(ctx, renderSQL("count plan", p), func(r resultRow) error {
		p.OutcomeCounts[r[0].Raw()] = r.getInt(1)
		counters := []*int{
			&p.ContradictionCount, &p.RemovedVersionCount, &p.MultiVersionKeyCount, &p.insertedCount, &p.updatedCount, &p.MergedKeyCount, &p.FutureRowCount,
			&p.IgnoredChangeCount, &p.supersededCount,
		}
		for i, counter := range counters {
			*counter += r.getInt(2 + i)
		}
		return nil
	})
	if err != nil || p.OutcomeCounts["closed"] == 0 {
		return err
	}
	p.OpenKeyCount, err = p.dimension.conn.queryInt(ctx, "SELECT string(open) FROM ("+renderSQL("count open", p)+")")
	return err
}

// ListChanges implements store.Plan.
func (p *plan) ListChanges(ctx context.Context, limit, droppedLimit int, visit func(store.PlannedChange) error) error {
	p.ListedRowLimit, p.DroppedRowLimit = limit, droppedLimit
	return p.dimension.conn.runQuery(ctx, renderSQL("list changes", p), func(r resultRow) error {
		change := store.PlannedChange{
			Outcome: r[0].Raw(), Kind: store.RowKind(r[1].Raw()), SortTime: value.Time(r[2].Raw()), LineNumber: r.getInt(3), RejectionReason: r[4].Raw(),
			Effect: scd.Effect{IsSuperseded: r.isTrue(5), IsCorrection: r.isTrue(6), IsReopened: r.isTrue(7)},
		}
		cells, keyCount := r[9:], len(p.Keys)
		for i, c := range p.Keys {
			change.Key = append(change.Key, c.decodeCell(cells[i]))
		}
		after, before := make([]value.Value, len(p.Job.Fields)), make([]value.Value, len(p.Job.Fields))
		for i, c := range p.Fields {
			if c.IsMapped {
				after[c.JobIndex-keyCount], before[c.JobIndex-keyCount] = c.decodeCell(cells[keyCount+2*i]), c.decodeCell(cells[keyCount+2*i+1])
			}
		}
		if change.Kind == store.RowObserved {
			change.NewValues = after
		}
		if r.isTrue(8) {
			change.Effect.OldValues = before
		}
		return visit(change)
	})
}

// WriteResult implements store.Plan. It writes the next table and verifies its row count.
func (p *plan) WriteResult(ctx context.Context) error {
	s, last := p.dimension, p.dimension.manifest
	lastSK, err := p.readLastSK(ctx)
	if err != nil {
		return err
	}
	p.LastSK, p.journalEntry.FirstSK, p.journalEntry.LastSK = strconv.FormatInt(lastSK, 10)+"L", lastSK+1, lastSK+int64(p.insertedCount)
	next := manifest{
		Loads: append(slices.Clone(s.loads), *p.journalEntry), LastSK: max(last.LastSK, p.journalEntry.LastSK), VersionCount: last.VersionCount + p.insertedCount - p.RemovedVersionCount,
		HasUnknownRow: last.HasUnknownRow || p.AddsUnknownRow, UndoCounts: undoCounts{RemovedCount: p.insertedCount, RestoredCount: p.updatedCount + p.RemovedVersionCount},
	}
	next.HasSupersededRows = last.HasSupersededRows || p.supersededCount > 0
	next.Jobs = append(slices.Clone(last.Jobs), s.Job.FormatYAML())
	if len(s.loads) > 0 {
		next.EarlierTables = append([]string{s.currentTable}, last.EarlierTables[:min(len(last.EarlierTables), maxUndoCount-1)]...)
	}
	expectedDelta := p.insertedCount - p.RemovedVersionCount
	if p.AddsUnknownRow {
		expectedDelta++
	}
	return s.stageTable(ctx, next, func(table string) error {
		p.TargetTable = table
		if err := s.conn.execStatement(ctx, renderSQL("write table", p)); err != nil {
			return err
		}
		actualDelta, err := s.conn.queryInt(ctx, "SELECT string(n) FROM ("+renderSQL("row count delta", p)+")")
		if err == nil && actualDelta != expectedDelta {
			return fault.New(fault.Failure, "the new table has %d rows more than the last, where %d were planned", actualDelta, expectedDelta).
				WithLocation(s.Job.Database, 0).WithHint("Nothing was loaded. Try again.")
		}
		return err
	})
}

// KeepsSuperseded reports whether a day's last row is retained when its key is deleted by the end of that day.
func (s *loadParams) KeepsSuperseded() bool { return s.IsDaily() && s.IsDated() || s.FillsFromDay() }

func (p *plan) readLastSK(ctx context.Context) (int64, error) {
	if p.Job.KeyMethod != job.TableMax {
		return p.dimension.manifest.LastSK, nil
	}
	maxSK, err := p.dimension.conn.queryInt(ctx, "SELECT string(max(sk)) FROM "+renderSQL("backing table", p))
	return int64(maxSK), err
}
