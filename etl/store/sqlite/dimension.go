package sqlite

import (
	"runtime"

	"github.com/zeebo/xxh3"

	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// Dimension implements store.RowStore and store.Querier.
type Dimension struct {
	*Tx
	metadata store.Metadata

	Job     *job.Job // in effect, with an adopted table's own date limits
	Layout  *tableLayout
	Loads   []journal.Load // oldest first
	Renames schema.Renames // that the load makes

	state                  dimensionState
	table                  tableInfo
	lastSK                 int64
	lookupCount            int  // by natural key
	isLinked               bool // a fact table has opened it, only to read it
	isRebuild              bool
	retypedColumns         map[int]string // by column index, the declared types that this transaction replaces
	suspendedIndexSQL      []string
	isInferringConventions bool // an adopted table's conventions are not in the journal yet

	recentRenames    schema.Renames // in order, those that the table of recent versions has yet to follow
	restoreRecentSQL []string       // run once that table has been filled again
	formerTableName  string         // the table's name in the journal, if it has been renamed since
	lastLoadColumns  []string       // that load's Columns, before any rename
	writeState
	foreignKeys
	placeholderCache
	rekeyer *factRekeyer // nil unless a write may affect facts or inferred members

	sourceKeys map[xxh3.Uint128]string // by the hash of a folded key, its spelling in the load
}

// getMode returns the transaction's mode, as it applies to the dimension.
func (d *Dimension) getMode() store.Mode {
	if d.isLinked {
		return store.ModeRead
	}
	return d.mode
}

func (d *Dimension) usesCallerJob() bool { return d.Tx.usesCallerJob() && !d.isLinked }

// tuneCache counts a lookup and adjusts the page cache. The cache starts small, since reusing its pages is much faster than
// touching new memory, and grows once lookups revisit pages. By default dirty pages may fill 90% of it and evict the
// B-trees' interior pages for every key; flushing them periodically halves the reads.
func (d *Dimension) tuneCache() error {
	const largeLookupCount = 50_000
	flushInterval := 128
	d.lookupCount++
	if d.lookupCount > largeLookupCount {
		flushInterval = 2048
	}
	switch {
	case d.isLinked: // the fact table sizes the cache
	case d.lookupCount == largeLookupCount:
		return d.conn.Enqueue("PRAGMA cache_size = -22528")
	case d.lookupCount%flushInterval == 0 && d.isWAL:
		return d.conn.Enqueue(native.FlushCacheStatement)
	}
	return nil
}

// enableParallelSort makes SQLite sort index entries in threads. The library emulates those, which is tested only on Linux.
// cache_size is also the size of each sorted run.
func (d *Dimension) enableParallelSort() error {
	if runtime.GOOS != "linux" {
		return nil
	}
	return d.conn.ExecAll("PRAGMA threads = 2", "PRAGMA cache_size = -2048")
}

func (d *Dimension) buildRule() scd.Rule {
	rule := schema.BuildRule(d.Job, d.Layout.formats[d.Layout.FromIndex].getPrecision())
	d.Layout.ConfigureRule(d.Job, &rule)
	rule.Loads = journal.ListSummaries(d.Loads)
	if rule.IsDaily {
		rule.Precision = 0 // only the day is stored
	}
	added, reader := make([]bool, len(rule.Actions)), journal.NewReader(d, d.Loads, d.Layout.Names, rule)
	for i := range d.Loads {
		load := &d.Loads[i]
		if load.StartTime != rule.TruncateTime(load.SortTime) && !load.HasConvertedTimes {
			rule.LatestMinDate = max(rule.LatestMinDate, load.StartTime)
		}
		for _, c := range d.Layout.Fields {
			added[c] = added[c] || load.IsEffective() && !scd.AlwaysStatesValue(reader.GetActions(load.ID)[c])
		}
	}
	for _, c := range d.Layout.Fields {
		if added[c] || d.table.exists && c >= d.Layout.StoredColumnCount {
			rule.AddedColumnIndexes = append(rule.AddedColumnIndexes, c)
		}
	}
	return rule
}

// GetJournal implements store.RowReader.
func (d *Dimension) GetJournal() *journal.Reader {
	return journal.NewReader(d, d.Loads, d.Layout.Names, d.metadata.Rule)
}

// GetCodec implements store.RowReader.
func (d *Dimension) GetCodec() store.RowCodec { return d.Layout }

// IsEmpty implements store.RowReader.
func (d *Dimension) IsEmpty() bool { return d.table.isEmpty }

// isAdopting reports whether this is the first load into a table that another tool made.
func (d *Dimension) isAdopting() bool { return d.table.exists && d.state.id == 0 }

// GetMetadata implements store.Dimension.
func (d *Dimension) GetMetadata() *store.Metadata { return &d.metadata }

// AllocateSK implements store.RowWriter.
func (d *Dimension) AllocateSK() int64 {
	d.lastSK++
	return d.lastSK
}

// GetLastSK implements store.RowWriter.
func (d *Dimension) GetLastSK() int64 { return d.lastSK }

func (d *Dimension) readLastSK() error {
	d.lastSK = 0
	if d.Job.KeyMethod != job.TableMax {
		d.lastSK = d.state.lastSK
	} else if d.state.HasInferredKeys && d.table.exists { // these stay reserved for their natural keys
		reserved, err := d.conn.QueryValue("SELECT max(sk) FROM _dimly_inferred WHERE dimension = ?", d.prependID()...)
		if err != nil {
			return err
		}
		d.lastSK = reserved.Int()
	}
	if !d.table.exists {
		return nil
	}
	highest, err := d.conn.QueryValue("SELECT max(" + d.Layout.quoteColumn(d.Layout.SKIndex) + ") FROM " + d.Layout.quotedTable)
	d.lastSK = max(d.lastSK, highest.Int())
	if err != nil || d.Job.KeyMethod == job.TableMax || !d.table.hasSequences {
		return err
	}
	highest, err = d.conn.QueryValue("SELECT seq FROM sqlite_sequence WHERE name = ? COLLATE NOCASE", value.Str(d.Job.Table))
	d.lastSK = max(d.lastSK, highest.Int())
	return err
}
