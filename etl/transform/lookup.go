package transform

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"dimly/dedupe"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/registry"
	"dimly/etl/value"
)

// lookup is a lookup step's file, which the files of a load share.
type lookup struct {
	table               *source.Table
	pipeline            *Pipeline // the file's own steps
	matchParts          []keyPart
	outputColumnIndexes []int
	checksum            string
	index               lookupIndex
	exampleMatchValue   string // the first match value in the file

	// For a note in the summary, since a lookup that matches no row is rarely intended.
	hasMatched          atomic.Bool
	firstUnmatchedValue atomic.Pointer[string]
}

func (f *File) bindLookup(ctx context.Context, step int, settings job.LookupSettings) error {
	o := f.newOperation(step)
	sourceColumns, lookupColumns := splitColumnPairs(settings.JoinColumns)
	matched, err := f.resolveColumns(sourceColumns...)
	if err != nil {
		return err
	}
	if f.index == 0 {
		if err := f.openLookup(ctx, step, settings, matched, lookupColumns); err != nil {
			return err
		}
	}
	l, parts, first := f.pipeline.lookups[step], f.buildMatchParts(f, matched, matched), len(f.columnNames)
	for i, name := range f.pipeline.job.Steps[step].ListOutputColumns() {
		if containsColumn(f.columnNames, name) {
			return fault.New(fault.Usage, "the rows have a column %s already", fault.Quote(name)).
				WithHint("Give the new one another name, as in take: {other_name: Column} or count: other_name.")
		}
		var taken column
		if i < len(l.outputColumnIndexes) {
			taken = l.pipeline.files[0].columns[l.outputColumnIndexes[i]]
		}
		f.markColumnSet(f.addColumn(name), taken.origin, taken.dependsOnLoadDate || slices.ContainsFunc(matched, f.UsesLoadDate) || filtersByLoadDate(settings.Steps, l.pipeline.files[0]))
	}
	o.newAction = func(r *Runner) rowAction {
		matcher, values, taken := dedupe.NewMatcher(dedupe.MatchExact), make([]string, len(parts)), r.cells[first:first+len(l.outputColumnIndexes)]
		return func() bool {
			fingerprint, _ := matcher.ComputeKey(extractKeyParts(values, parts, r.cells))
			count, conflicting := l.index.findRows(fingerprint, taken)
			if conflicting != nil {
				r.rejectRow(step, f.columnNames[matched[0]], l.newConflictError(conflicting, count, values))
			}
			if settings.CountColumn != "" {
				r.cells[first+len(taken)] = strconv.Itoa(count)
			}
			l.recordResult(count > 0, values)
			return count > 0
		}
	}
	return nil
}

func (l *lookup) recordResult(isHit bool, values []string) {
	switch {
	case l.hasMatched.Load():
	case isHit:
		l.hasMatched.Store(true)
	case l.firstUnmatchedValue.Load() == nil && strings.Join(values, "") != "":
		unmatched := fault.Quote(strings.Join(values, ", "))
		l.firstUnmatchedValue.Store(&unmatched)
	}
}

// describeMismatch contrasts unmatched with a value from the lookup file.
func (l *lookup) describeMismatch(unmatched string) string {
	if l.exampleMatchValue == "" {
		return l.table.Name + " has nothing to match"
	}
	return fmt.Sprintf("the rows have values such as %s, and %s such as %s", unmatched, l.table.Name, fault.Quote(l.exampleMatchValue))
}

// buildMatchParts returns how one side's columns are compared: in the job's types for sourceColumns. The two files may format
// dates and decimals differently, so those need inference.
func (f *File) buildMatchParts(side *File, columns, sourceColumns []int) []keyPart {
	types, parts := f.getMappedTypes(), make([]keyPart, len(columns))
	for i, columnIndex := range columns {
		t, from := types[sourceColumns[i]], side.columns[columnIndex].origin
		typed := newCanonicalizer(side.findFormatTable([]int{columnIndex}), t)
		if from != nil && (t == value.Date || t == value.Timestamp || t == value.Decimal) {
			typed = newReaderCanonicalizer(f.getDeferredParser(from, t, true), t)
		}
		parts[i] = keyPart{columnIndex, func(cell string) string { return trimZeroFraction(typed(cell)) }}
	}
	return parts
}

// trimZeroFraction makes 934.0 match 934 in a text column too. Data frames export an id column that way if it has NULLs.
func trimZeroFraction(cell string) string {
	if whole, found := strings.CutSuffix(cell, ".0"); found && whole != "" && isPlainInteger(whole) {
		return whole
	}
	return cell
}

func splitColumnPairs(pairs []job.ColumnPair) (sourceColumns, lookupColumns []string) {
	for _, pair := range pairs {
		sourceColumns, lookupColumns = append(sourceColumns, pair.Column), append(lookupColumns, pair.LookupColumn)
	}
	return sourceColumns, lookupColumns
}

// openLookup opens a step's file and binds its nested steps. Its columns are compared in the types of sourceColumns.
func (f *File) openLookup(ctx context.Context, step int, settings job.LookupSettings, sourceColumns []int, lookupColumns []string) error {
	_, taken := splitColumnPairs(settings.OutputColumns)
	p := f.pipeline
	table, err := registry.Open(ctx, p.job.ResolvePath(settings.File.Path), source.Options{
		Settings: settings.File, ExpectedColumns: listInputColumns(settings.Steps, slices.Concat(lookupColumns, taken)), LoadTime: p.loadDate,
		RequiresOneMatch: true,
	})
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.Usage, "there is no file %s", p.job.ResolvePath(settings.File.Path)).WithCause(err).
			WithHint("A lookup's path starts from the job file's directory.")
	}
	if err != nil {
		return err
	}
	table.PriorFormats = f.table.PriorFormats.SelectByPrefix(p.buildFormatPrefix(step))
	lookupJob := &job.Job{Path: p.job.Path, Dir: p.job.Dir, Steps: settings.Steps}
	l := &lookup{table: table, pipeline: &Pipeline{job: lookupJob, loadDate: p.loadDate, isNested: true}}
	l.index.conflicts = map[int]*lookupConflict{}
	p.lookups[step] = l
	if err := l.pipeline.bindTables(ctx, []*source.Table{table}); err != nil {
		return err
	}
	file := l.pipeline.files[0]
	matched, err := file.resolveColumns(lookupColumns...)
	if err != nil {
		return err
	}
	l.matchParts = f.buildMatchParts(file, matched, sourceColumns)
	l.outputColumnIndexes, err = file.resolveColumns(taken...)
	return err
}

type lookupRows struct {
	fingerprints      []dedupe.Fingerprint
	lineNumbers       []int
	cells             []string // those of outputColumnIndexes, in row-major order
	exampleMatchValue string
	err               error
}

// buildIndex indexes the file. Any bad row refuses it, since skipping one would silently change the counts.
func (l *lookup) buildIndex(ctx context.Context) error {
	if err := l.pipeline.runPrepasses(ctx); err != nil {
		return err
	}
	sum, err := ScanRows(ctx, l.pipeline.files[0], l.newWorker, func(rows *lookupRows) error {
		for i, fingerprint := range rows.fingerprints {
			l.index.addRow(fingerprint, rows.lineNumbers[i], rows.cells[i*len(l.outputColumnIndexes):][:len(l.outputColumnIndexes)])
		}
		l.exampleMatchValue = cmp.Or(l.exampleMatchValue, rows.exampleMatchValue)
		return rows.err
	})
	l.checksum = sum.Checksum
	return err
}

func (l *lookup) newWorker() func(*lookupRows, source.Row) {
	r, matcher, values := l.pipeline.files[0].NewRunner(), dedupe.NewMatcher(dedupe.MatchExact), make([]string, len(l.matchParts))
	return func(rows *lookupRows, row source.Row) {
		if rows.err != nil {
			return
		}
		if row.Err != nil {
			rows.err = row.Err
			return
		}
		cells, result := r.Run(row.Line, row.Cells)
		if result.Kind == Rejected {
			rows.err = fault.New(fault.Refused, "its %s", result.Reason).WithLocation(l.table.Name, row.Line).WithColumn(result.ColumnName).
				WithHint("Correct the row, or drop it with a filter among the lookup's own steps.")
		}
		if result.Kind != Kept {
			return
		}
		if fingerprint, _ := matcher.ComputeKey(extractKeyParts(values, l.matchParts, cells)); fingerprint != (dedupe.Fingerprint{}) {
			if rows.exampleMatchValue == "" {
				rows.exampleMatchValue = strings.Join(values, ", ")
			}
			rows.fingerprints, rows.lineNumbers = append(rows.fingerprints, fingerprint), append(rows.lineNumbers, row.Line)
			for _, columnIndex := range l.outputColumnIndexes {
				rows.cells = append(rows.cells, cells[columnIndex])
			}
		}
	}
}

func (l *lookup) newConflictError(c *lookupConflict, count int, matched []string) error {
	return fmt.Errorf("%s matches %s of %s that disagree on %s: %s has %s and %s has %s; "+
		"match more columns, or give the lookup a filter or dedupe step",
		fault.Quote(strings.Join(matched, ", ")), fault.FormatCount(count, "row"), l.table.Name,
		value.SanitizeForTerminal(l.pipeline.files[0].columnNames[l.outputColumnIndexes[c.columnIndex]]),
		fault.FormatLine(l.table.Name, c.lineNumbers[0]), fault.Quote(c.cells[0]), fault.FormatLine(l.table.Name, c.lineNumbers[1]), fault.Quote(c.cells[1]))
}

// lookupIndex holds one entry for each match value of a lookup file, without pointers for the garbage collector to scan.
type lookupIndex struct {
	index      dedupe.Index
	entries    []indexEntry
	cells      strings.Builder         // length-prefixed
	conflicts  map[int]*lookupConflict // by entry
	firstCells []string                // scratch buffer for addRow
}

// indexEntry summarizes the rows that have one match value.
type indexEntry struct {
	rowCount, lineNumber uint32
	cellOffset           int // of its first row, in lookupIndex.cells
}

// lookupConflict is the first two rows of an entry that differ.
type lookupConflict struct {
	columnIndex int // an index into outputColumnIndexes
	lineNumbers [2]int
	cells       [2]string
}

const lengthPrefixSize = 4

func (m *lookupIndex) addRow(fingerprint dedupe.Fingerprint, line int, cells []string) {
	id := m.index.Add(fingerprint)
	if id == len(m.entries) {
		m.entries = append(m.entries, indexEntry{1, uint32(line), m.cells.Len()})
		for _, cell := range cells {
			var length [lengthPrefixSize]byte
			binary.LittleEndian.PutUint32(length[:], uint32(len(cell)))
			m.cells.Write(length[:])
			m.cells.WriteString(cell)
		}
		return
	}
	e := &m.entries[id]
	e.rowCount++
	m.firstCells = append(m.firstCells[:0], cells...)
	m.readCells(e, m.firstCells)
	for i, cell := range cells {
		if cell != m.firstCells[i] && m.conflicts[id] == nil {
			m.conflicts[id] = &lookupConflict{i, [2]int{int(e.lineNumber), line}, [2]string{strings.Clone(m.firstCells[i]), strings.Clone(cell)}}
		}
	}
}

func (m *lookupIndex) readCells(e *indexEntry, cells []string) {
	rest := m.cells.String()[e.cellOffset:]
	for i := range cells {
		end := lengthPrefixSize + int(binary.LittleEndian.Uint32([]byte(rest[:lengthPrefixSize])))
		cells[i], rest = rest[lengthPrefixSize:end], rest[end:]
	}
}

// findRows counts the rows that match fingerprint, and fills in cells unless those rows conflict.
func (m *lookupIndex) findRows(fingerprint dedupe.Fingerprint, cells []string) (int, *lookupConflict) {
	id := m.index.Find(fingerprint)
	if id < 0 {
		return 0, nil
	}
	e, c := &m.entries[id], m.conflicts[id]
	if c == nil {
		m.readCells(e, cells)
	}
	return int(e.rowCount), c
}
