package ingest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/source"
	"dimly/etl/transform"
	"dimly/etl/value"
)

// recordingSink records each call as a string.
type recordingSink struct{ events []string }

func formatValues(encoded string) string {
	values, _ := value.DecodeAll(nil, encoded)
	cells := make([]string, len(values))
	for i, v := range values {
		cells[i] = v.String()
	}
	return strings.Join(cells, "|")
}

func (s *recordingSink) addEvent(format string, args ...any) error {
	s.events = append(s.events, fmt.Sprintf(format, args...))
	return nil
}

func (s *recordingSink) Observe(rows []Row) error {
	var texts []string
	for _, row := range rows {
		if row.Kind == Deleted {
			texts = append(texts, "delete "+formatValues(row.Key()))
		} else {
			texts = append(texts, formatValues(row.EncodedValues))
		}
	}
	return s.addEvent("%s", strings.Join(texts, " then "))
}

func (s *recordingSink) Drop(row *Row) error {
	kindNames := map[RowKind]string{Filtered: "filtered", Merged: "merged", Repeated: "repeated", Rejected: "bad"}
	return s.addEvent("%s %s:%d", kindNames[row.Kind], row.Err.File, row.Err.Line)
}

func (s *recordingSink) Flush() error { return nil }
func (s *recordingSink) RetainKey(key string) error {
	return s.addEvent("retain %s", formatValues(key))
}
func (s *recordingSink) DropMergedKey(key string) error {
	return s.addEvent("drop merged %s", formatValues(key))
}

// openFiles writes contents as 1.csv, 2.csv and so on, and opens them for a job with settings and the key id.
func openFiles(t *testing.T, settings string, contents ...string) (*Files, Options) {
	t.Helper()
	t.Chdir(t.TempDir())
	j, err := job.Parse([]byte("table: dim\nsource: 1.csv\nkeys: [id]\n"+settings), "job.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var inputs []Input
	for i, content := range contents {
		inputs = append(inputs, Input{Location: fmt.Sprintf("%d.csv", i+1)})
		if err := os.WriteFile(inputs[i].Location, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	files := NewFiles(j, inputs, transform.BuildSourceOptions(j))
	if err := files.OpenAll(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(files.Close)
	return files, Options{Job: j, LoadDate: "2024-06-01", EncodeSortTime: value.NewTime}
}

// readEvents reads files as a load does, with at most one restart, and returns the sink's events.
func readEvents(t *testing.T, files *Files, options Options) (string, *Summary, error) {
	t.Helper()
	sink := &recordingSink{}
	summary, err := files.Read(t.Context(), options, sink)
	if errors.Is(err, ErrRestart) {
		sink = &recordingSink{events: []string{"restart"}}
		summary, err = files.Read(t.Context(), options, sink)
	}
	return strings.Join(sink.events, "; "), summary, err
}

const (
	textField    = "fields: {a: insert}\n"
	decimalField = "fields: {a: {action: insert, type: decimal}}\n"
)

func TestSinkEvents(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		contents []string
		expected string
	}{
		"values are typed":            {decimalField, []string{"id,a\n01,2.50\n2,\n"}, "01|2.5; 2|"},
		"identical rows across files": {textField, []string{"id,a\n1,x\n", "a,id\ny,2\nx,1\n"}, "1|x; 2|y; repeated 2.csv:3"},
		"a bad row retains its key":   {decimalField, []string{"id,a\n1,x\n2,y\n2,5\n"}, "bad 1.csv:2; bad 1.csv:3; 2|5; retain 1"},
		"a rounded key is bad":        {textField, []string{"id,a\n4.00638E+12,x\n2,y\n"}, "bad 1.csv:2; 2|y"},
		"a totals row is bad":         {decimalField, []string{"id,a\n1,5\n2,6\nTotal,11\n"}, "1|5; 2|6; bad 1.csv:4; retain Total"},
		"a deletion's fields are not parsed": {
			decimalField + "delete_when: op == 'D'", []string{"id,a,op\n1,x,D\n2,5,U\n"}, "delete 1; 2|5"},
		"filter and dedupe": {
			textField + `steps: [{filter: a != "z"}, {dedupe: {by: [a]}}]`, []string{"id,a\n1,x\n2,x\n3,z\n"},
			"1|x; merged 1.csv:3; filtered 1.csv:4; drop merged 2"},
		"dated rows are grouped by key in time order": {
			textField + "effective_date: d", []string{"id,a,d\n1,y,2024-02-01\n2,z,2024-01-01\n1,x,2024-01-01\n1,y,2024-02-01\n"},
			"repeated 1.csv:5; 1|x|2024-01-01 then 1|y|2024-02-01; 2|z|2024-01-01"},
		"one file's format resolves another's": {decimalField, []string{"id;a\n1;1.234\n", "id;a\n2;0,5\n"}, "restart; 1|1234; 2|0.5"},
	} {
		t.Run(name, func(t *testing.T) {
			files, options := openFiles(t, c.settings, c.contents...)
			actual, _, err := readEvents(t, files, options)
			if err != nil || actual != c.expected {
				t.Errorf("actual %q, %v; expected %q", actual, err, c.expected)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct{ settings, content, expectedSetting, expectedText string }{
		"conflicting rows":   {textField, "id,a\n1,x\n2,y\n1,z\n", "keys", `lines 2 and 4: a is "x" and "z"`},
		"missing column":     {textField, "id,b\n1,x\n", "fields", `the file has no column "a"`},
		"ambiguous number":   {decimalField, "id;a\n1;1.234\n", "decimal", "may be 1234 or 1.234"},
		"grouped bad rows":   {decimalField, "id,a\n1,5\n2,x\n3,y\n4,6\n", "bad_rows", "(and 1 row like it: line 4)"},
		"currency sign":      {decimalField, "id,a\n1,$5\n", "steps", `find: "$"`},
		"unskippable no key": {textField + "bad_rows: skip\nmissing_keys: close", "id,a\n,x\n2,y\n", "", "cannot be skipped"},
	} {
		t.Run(name, func(t *testing.T) {
			files, options := openFiles(t, c.settings, c.content)
			_, summary, err := readEvents(t, files, options)
			refusal, _ := errors.AsType[*fault.Error](err)
			if err == nil {
				refusal = summary.Refusal
			}
			if refusal == nil {
				t.Fatalf("expected a refusal, actual %v", err)
			}
			text := refusal.Message + strings.Join(refusal.Details, "\n") + refusal.Hint
			if refusal.Setting != c.expectedSetting || !strings.Contains(text, c.expectedText) {
				t.Errorf("actual setting %q, text %q", refusal.Setting, text)
			}
		})
	}
}

func TestSummaryDescribesFiles(t *testing.T) {
	files, options := openFiles(t, decimalField, "Store list\nid;a;extra\n1;2,5;x\n2;3;y\n")
	_, summary, err := readEvents(t, files, options)
	if err != nil {
		t.Fatal(err)
	}
	checksums, err := files.ComputeChecksums(t.Context())
	if err != nil || !slices.Equal(summary.Files, []journal.SourceFile{{Name: "1.csv", Checksum: checksums[0], LineCount: 4}}) {
		t.Errorf("actual files %+v, checksums %q, %v", summary.Files, checksums, err)
	}
	if summary.RowCount != 2 || !slices.Equal(summary.IgnoredColumns, []string{"extra"}) || summary.Formats.Get("a").DecimalMark != "," ||
		!slices.Equal(summary.Notes, []string{`Skipped 1 line of 1.csv (title), line 1: "Store list".`}) {
		t.Errorf("actual %+v", summary)
	}
}

func TestPriorFormatResolvesAmbiguousColumn(t *testing.T) {
	files, options := openFiles(t, decimalField, "id;a\n1;1.234\n")
	options.PriorFormats = source.Formats{"a": {DecimalMark: ","}}
	actual, _, err := readEvents(t, files, options)
	if err != nil || actual != "restart; 1|1234" {
		t.Errorf("actual %q, %v", actual, err)
	}
}

func TestKnownRowsAreOnlyCounted(t *testing.T) {
	files, options := openFiles(t, textField, "id,a\n1,x\n2,y\n1,x\n")
	options.MatchedKeys, options.FetchedKeys = &journal.SKSet{}, &journal.SKSet{}
	options.MatchStoredRows = func(rows []Row) {
		for i := range rows {
			if rows[i].Line != 3 {
				rows[i].TechnicalKey = 7
			}
		}
	}
	actual, summary, err := readEvents(t, files, options)
	if err != nil || actual != "2|y; repeated 1.csv:4" || summary.UnchangedCount != 1 || summary.RowCount != 3 {
		t.Errorf("actual %q, %+v, %v", actual, summary, err)
	}
}

func TestRowOverride(t *testing.T) {
	for isOnlyRow, expected := range map[bool]string{false: "1|x; 2|edited", true: "2|edited"} {
		files, options := openFiles(t, textField, "id,a\n1,x\n2,y\n")
		files.OverrideRow(source.Row{Line: 3, Cells: []string{"2", " edited "}}, isOnlyRow)
		actual, _, err := readEvents(t, files, options)
		if err != nil || actual != expected {
			t.Errorf("actual %q, %v; expected %q", actual, err, expected)
		}
	}
}

func TestDuplicatesAreFoundAcrossBatches(t *testing.T) {
	const keyCount = 40_000
	var rows strings.Builder
	for i := range keyCount {
		fmt.Fprintf(&rows, "%d,Store %d\n", i, i)
	}
	files, options := openFiles(t, textField, "id,a\n"+rows.String()+rows.String())
	actual, summary, err := readEvents(t, files, options)
	if err != nil {
		t.Fatal(err)
	}
	if repeatCount := strings.Count(actual, "repeated"); repeatCount != keyCount || summary.RowCount != 2*keyCount {
		t.Errorf("actual %d repeats in %d rows", repeatCount, summary.RowCount)
	}
}
