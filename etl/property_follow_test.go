package etl_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/sample/seeded"
)

// starLink is a fact table's link, as the SQL checks need it.
type starLink struct{ table, keyColumn, matchColumn, dateColumn, missPolicy string }

// starSequence applies random writes to a dimension and its fact tables. referenceFixture gets only the dimension's writes.
type starSequence struct {
	*fixture
	rapidT           *rapid.T
	referenceFixture *fixture
	baseJob          string
	jobTexts         []string // of the dimension's journal entries
	links            []starLink
	factJobs         []*job.Job
	factLoads        [2]int          // the number of loads of each fact table
	existingTables   map[string]bool // a cache
	factTime         int
	isAfterReset     bool // no member is inferred until the next load
}

func newStarSequence(t *rapid.T) *starSequence {
	text := drawJob(t) + ", unknown_row: {a: Unknown}"
	if rapid.Bool().Draw(t, "integer key") {
		text = strings.Replace(text, "keys: [id", "keys: [{name: id, type: integer}", 1)
	}
	s := &starSequence{fixture: newFixture(t, text), rapidT: t, referenceFixture: newFixture(t, text), baseJob: text, existingTables: map[string]bool{}}
	pick := func(name string, from ...string) string { return rapid.SampledFrom(from).Draw(t, name) }
	drawLink := func(table, keyColumn, matchColumn, dateColumn string) string {
		link := starLink{table, keyColumn, matchColumn, dateColumn, pick("on_miss", "infer", "unknown", "infer", "refuse")}
		s.links = append(s.links, link)
		settings := "match: {" + matchColumn + ": id"
		if len(s.job.Keys) > 1 {
			settings += ", part: part"
		}
		if settings += "}"; dateColumn != "" {
			settings += ", date: " + dateColumn
		}
		return fmt.Sprintf("%s: {job: job.yaml, %s, on_miss: %s}", keyColumn, settings, link.missPolicy)
	}
	const fields = "fields: {id: {type: %s}, other: {type: text}, part: {type: text}, day: {type: timestamp}}"
	for i, settings := range []string{
		"table: sales, keys: [n], dimensions: {" + drawLink("sales", "sk", "id", "day") + ", " + drawLink("sales", "other_sk", "other", "") + "}",
		"table: visits, dimensions: {" + drawLink("visits", "sk", "id", "day") + "}",
	} {
		text := "{kind: fact, source: facts.csv, " + fmt.Sprintf(fields, pick("type", "text", "integer")) + ", " + settings + "}"
		j, err := job.Read(s.writeFile(fmt.Sprintf("facts%d.yaml", i), text))
		s.requireNoError(err)
		s.factJobs = append(s.factJobs, j)
	}
	return s
}

func (s *starSequence) hasTable(name string) bool {
	if !s.existingTables[name] {
		s.existingTables[name] = len(s.runSQL("SELECT 1 FROM sqlite_master WHERE name = '"+name+"'")) > 0
	}
	return s.existingTables[name]
}

// readTables returns the rows of the given tables, each prefixed by its table's name.
func (s *starSequence) readTables(names ...string) (rows []string) {
	for _, name := range names {
		if s.hasTable(name) {
			rows = append(rows, s.runSQL("SELECT '"+name+"', * FROM "+name)...)
		}
	}
	return rows
}

func (s *starSequence) readStar() []string { return s.readTables("dim", "sales", "visits") }

func (s *starSequence) assertStar(expected []string) {
	if actual := s.readStar(); !slices.Equal(actual, expected) && len(expected) > 0 {
		s.t.Fatalf("after the undo:\n%s\nexpected:\n%s", strings.Join(actual, "\n"), strings.Join(expected, "\n"))
	}
}

func (s *starSequence) setDimensionJob(text string) {
	s.setJob(text)
	s.referenceFixture.setJob(text)
}

// writeDimension runs write on both databases. It requires the preview's counts to be the write's, and those to be exact.
func (s *starSequence) writeDimension(write func(w *fixture, isDryRun bool) (etl.FactChanges, error)) (isWritten bool) {
	if _, err := write(s.referenceFixture, false); err != nil && fault.GetKind(err) != fault.Failure {
		return false
	}
	before := s.readTables("sales", "visits")
	previewed, err := write(s.fixture, true)
	s.requireNoError(err)
	written, err := write(s.fixture, false)
	s.requireNoError(err)
	changedCount := 0
	for i, row := range s.readTables("sales", "visits") {
		if row != before[i] {
			changedCount++
		}
	}
	if !reflect.DeepEqual(previewed, written) || written.CountRows() != changedCount {
		s.t.Fatalf("%d facts changed; the preview has %+v, and the write %+v", changedCount, previewed, written)
	}
	return true
}

func (s *starSequence) loadDimension() {
	rows := drawLoad(s.rapidT, s.job, drawTime(s.rapidT))
	var counts []etl.Counts
	isWritten := s.writeDimension(func(w *fixture, isDryRun bool) (etl.FactChanges, error) {
		run := map[bool]func(context.Context, etl.Request) (*etl.Report, error){true: etl.Preview, false: etl.Load}[isDryRun]
		report, err := run(context.Background(), w.newModelRequest(rows))
		if err != nil {
			return etl.FactChanges{}, err
		}
		counts = append(counts, report.Counts)
		return report.Facts, report.Close()
	})
	if len(slices.Compact(counts)) > 1 {
		s.t.Fatalf("inferred members changed the counts: %+v", counts)
	}
	if isWritten {
		s.jobTexts, s.isAfterReset = append(s.jobTexts, s.getJobText()), false
	}
}

func (s *starSequence) getJobText() string {
	if len(s.jobTexts) == 0 {
		return s.baseJob
	}
	return s.jobTexts[len(s.jobTexts)-1]
}

// rewriteDimension retracts the load with the given ID or, for 0, rebuilds under jobText.
func (s *starSequence) rewriteDimension(jobText string, retractedLoadID int) {
	s.setDimensionJob(jobText)
	var loadID int
	s.writeDimension(func(w *fixture, isDryRun bool) (etl.FactChanges, error) {
		report, err := etl.Rewrite(context.Background(), etl.RewriteRequest{Job: w.job, RetractedLoadID: retractedLoadID, IsDryRun: isDryRun})
		if err != nil {
			return etl.FactChanges{}, err
		}
		loadID = report.LoadID
		return report.Facts, nil
	})
	if loadID != 0 {
		s.jobTexts = append(s.jobTexts, jobText)
	}
	s.setDimensionJob(s.getJobText())
}

func (s *starSequence) drawChangedJob() string {
	changes := [][2]string{
		{": update", ": insert"}, {"a: insert", "a: update"}, {"intervals: daily, ", ""}, {"max_date: none, ", ""}, {"first_version_from: effective-date, ", ""},
		{"current_flag", "min_date: 2023-01-01, current_flag"},
	}
	text := s.baseJob
	for _, change := range rapid.SliceOfNDistinct(rapid.SampledFrom(changes), 0, 3, rapid.ID).Draw(s.rapidT, "changes") {
		text = strings.ReplaceAll(text, change[0], change[1])
	}
	aliases := rapid.SampledFrom([]string{"", "", "{from: 1, to: 2}", "{from: 4, to: 3}", "{from: 3, to: 4}, {from: 2, to: 4}"}).Draw(s.rapidT, "aliases")
	if aliases == "" || len(s.job.Keys) > 1 {
		return text
	}
	return text + ", aliases: [" + aliases + "]"
}

func (s *starSequence) undoDimension() {
	if !s.writeDimension(func(w *fixture, isDryRun bool) (etl.FactChanges, error) {
		result, err := etl.Undo(context.Background(), w.job, etl.UndoOptions{IsDryRun: isDryRun})
		return result.Facts, err
	}) {
		s.t.Fatalf("the undo was refused")
	}
	s.jobTexts = s.jobTexts[:len(s.jobTexts)-1]
	s.setDimensionJob(s.getJobText())
}

func (s *starSequence) resetDimension() {
	s.writeDimension(func(w *fixture, isDryRun bool) (etl.FactChanges, error) {
		result, err := etl.Reset(context.Background(), w.job, etl.ResetOptions{IsDryRun: isDryRun})
		return result.Facts, err
	})
	s.baseJob, s.jobTexts, s.isAfterReset = s.getJobText(), nil, true
	s.baseJob, _, _ = strings.Cut(strings.Replace(s.baseJob, "min_date: 2023-01-01, ", "", 1), ", aliases")
	s.setDimensionJob(s.baseJob)
}

func (s *starSequence) loadFacts(table int) {
	t, lines := s.rapidT, "n,id,other,part,day\n"
	drawKey := func() string {
		return rapid.SampledFrom([]string{"1", "2", "3", "4", "1", "2", ""}).Draw(t, "fact key")
	}
	for _, n := range rapid.SliceOfNDistinct(rapid.IntRange(1, 8), 1, 4, rapid.ID).Draw(t, "facts") {
		day := rapid.SampledFrom([]string{drawTime(t), "2024-01-05", "2022-06-01", "1850-01-01", ""}).Draw(t, "fact time")
		lines += fmt.Sprintf("%d,%s,%s,,%s\n", n, drawKey(), drawKey(), day)
	}
	s.writeFile("facts.csv", lines)
	s.factTime++
	report, err := etl.Load(context.Background(), etl.Request{Job: s.factJobs[table], LoadTime: fmt.Sprintf("2024-02-01 00:%02d:00", s.factTime)})
	if err != nil && fault.GetKind(err) != fault.Failure && slices.ContainsFunc(s.links, func(l starLink) bool { return l.missPolicy == "refuse" }) {
		return
	}
	s.requireNoError(err)
	s.requireNoError(report.Close())
	s.factLoads[table]++
}

func (s *starSequence) undoFacts(table int) {
	_, err := etl.Undo(context.Background(), s.factJobs[table], etl.UndoOptions{})
	s.requireNoError(err)
	s.factLoads[table]--
}

// buildLookupSQL returns the natural key of the fact f, and the condition that the row d of dim is valid at its date.
func (s *starSequence) buildLookupSQL(link starLink) (key, isValid string) {
	key = "CASE '' || f." + link.matchColumn + " WHEN '' THEN NULL"
	for _, alias := range s.job.Aliases {
		key += fmt.Sprintf(" WHEN '%s' THEN '%s'", alias.OldKey[0], alias.NewKey[0])
	}
	key += " ELSE '' || f." + link.matchColumn + " END"
	switch {
	case link.dateColumn == "":
		return key, "ifnull(d.valid_to, '9999') >= '9999'"
	case s.job.IntervalStyle == job.DailyIntervals:
		return key, "date(f.day) BETWEEN d.valid_from AND ifnull(d.valid_to, '9999')"
	}
	return key, "d.valid_from <= f.day AND f.day < ifnull(d.valid_to, '9999')"
}

// verifyStar checks each fact's key by SQL, and that dim is the reference table plus the inferred members that facts need.
func (s *starSequence) verifyStar() {
	if !s.hasTable("dim") {
		return
	}
	needed := "SELECT NULL AS id WHERE 0"
	for _, link := range s.links {
		if !s.hasTable(link.table) {
			continue
		}
		key, isValid := s.buildLookupSQL(link)
		s.assertRows(fmt.Sprintf("SELECT * FROM %s f WHERE %s <> ifnull((SELECT sk FROM dim d WHERE d.sk > 0 AND '' || d.id = %s AND %s), 0)",
			link.table, link.keyColumn, key, isValid))
		if link.missPolicy == "infer" {
			needed += fmt.Sprintf(" UNION SELECT %s FROM %s f WHERE %t OR f.day >= '%s'", key, link.table, link.dateColumn == "", s.job.MinDate)
		}
	}
	const isInferred = "sk IN (SELECT sk FROM _dimly_inferred WHERE is_placeholder)"
	const versions = "SELECT id, version, valid_from, valid_to, open, a, b, c FROM dim WHERE sk > 0 AND NOT " + isInferred + " ORDER BY 1, 2"
	if len(s.jobTexts) > 0 {
		s.assertRows(versions, s.referenceFixture.runSQL(versions)...)
	} else {
		s.assertRows(versions)
	}
	inferred := "SELECT id, version, valid_from, ifnull(valid_to, ''), open, coalesce(a, b, c) FROM dim WHERE " + isInferred + " ORDER BY 1"
	expected := s.runSQL(fmt.Sprintf("SELECT '' || id, 1, '%s', '%s', 1, NULL FROM (%s) "+
		"WHERE id NOT IN (SELECT '' || id FROM dim WHERE sk > 0 AND NOT %s) AND id NOT NULL ORDER BY 1",
		s.job.MinDate, s.job.MaxDate, needed, isInferred))
	if s.isAfterReset {
		actual := s.runSQL(inferred)
		expected = slices.DeleteFunc(expected, func(row string) bool { return !slices.Contains(actual, row) })
	}
	s.assertRows(inferred, expected...)
	delete(s.existingTables, "dim_recent") // it may have been dropped
	if s.job.RecentDayCount > 0 && s.hasTable("dim_recent") {
		const openRows = " WHERE sk > 0 AND open ORDER BY sk"
		s.assertRows("SELECT * FROM dim_recent"+openRows, s.runSQL("SELECT * FROM dim"+openRows)...)
	}
	_, _, err := s.openDimension().ScanViolations(context.Background(), func(p etl.Violation) error { return fmt.Errorf("%+v", p) })
	s.requireNoError(err)
}

func (s *starSequence) runOperation(operation string) {
	table := rapid.IntRange(0, 1).Draw(s.rapidT, "fact table")
	switch entryCount := len(s.jobTexts); {
	case operation == "undo" && entryCount > 0:
		s.undoDimension()
	case operation == "reset" && entryCount > 0:
		s.resetDimension()
	case operation == "rebuild" && entryCount > 0:
		s.rewriteDimension(s.drawChangedJob(), 0)
	case operation == "retract" && entryCount > 0:
		s.rewriteDimension(s.getJobText(), rapid.IntRange(1, entryCount).Draw(s.rapidT, "retracted"))
	case operation == "undo facts" && s.factLoads[table] > 0:
		s.undoFacts(table)
	case operation == "reset facts" && s.factLoads[table] > 0:
		_, err := etl.Reset(context.Background(), s.factJobs[table], etl.ResetOptions{})
		s.requireNoError(err)
		s.factLoads[table] = 0
	case strings.HasSuffix(operation, "facts"):
		s.loadFacts(table)
	default:
		s.loadDimension()
	}
}

func TestFactsKeepTheirAsOfKeys(t *testing.T) {
	operations := []string{"load", "load facts", "load", "load facts", "rebuild", "retract", "undo", "undo facts", "load", "reset", "reset facts"}
	seeded.CheckProperty(t, func(t *rapid.T) {
		s := newStarSequence(t)
		for _, operation := range rapid.SliceOfN(rapid.SampledFrom(operations), 4, 10).Draw(t, "operations") {
			before, entryCount, factLoads, wasAfterReset := s.readStar(), len(s.jobTexts), s.factLoads, s.isAfterReset
			s.runOperation(operation)
			s.verifyStar()
			if wasAfterReset || entryCount == 0 || rapid.IntRange(0, 3).Draw(t, "undo it") < 3 {
				continue
			}
			if len(s.jobTexts) > entryCount {
				s.undoDimension()
				s.assertStar(before)
			}
			for table := range factLoads {
				if s.factLoads[table] > factLoads[table] {
					s.undoFacts(table)
					s.assertStar(before)
				}
			}
			s.verifyStar()
		}
	})
}
