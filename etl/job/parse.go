package job

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// MaxFileSize is the limit on a job file, in bytes.
const MaxFileSize = 256 << 10

// Read parses and validates the job file at path.
func Read(path string) (*Job, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	j, err := Parse(text, path)
	if err != nil {
		return nil, err
	}
	j.Path, j.Dir = path, filepath.Dir(path)
	return j, nil
}

// readFile reads at most MaxFileSize+1 bytes, which is enough to detect an oversized file.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Usage, "no such job file").WithLocation(path, 0).WithCause(err).
			WithHint("To start one from a data file: dimly init FILE > job.yaml")
	}
	var text []byte
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.New(fault.Usage, "cannot read the job file: %w", failed.Err).WithLocation(path, 0)
	}
	return text, err
}

// Parse parses and validates text. name is the file name for its errors.
func Parse(text []byte, name string) (*Job, error) {
	j, _, err := parseDocument(text)
	if located, ok := errors.AsType[*fault.Error](err); ok {
		located.File = name
	}
	return j, err
}

// yamlDocument is a job file's decoded text and syntax tree.
type yamlDocument struct {
	text string
	root *node
}

func parseDocument(raw []byte) (*Job, yamlDocument, error) {
	var doc yamlDocument
	var err error
	if doc.text, err = decodeText(raw); err != nil {
		return nil, doc, err
	}
	if doc.root, err = parseYAML(doc.text); err != nil {
		return nil, doc, err
	}
	if err := checkExpandedSize(doc.root); err != nil {
		return nil, doc, err
	}
	if doc.root.kind != mapNode {
		return nil, doc, newNotJobError("this is not a job file, which has settings such as table, source and keys")
	}
	j := New()
	readers, err := j.buildReaders(doc.root)
	if err != nil {
		return nil, doc, err
	}
	for _, item := range doc.root.items {
		if j.Source.buildReaders()[item.name] != nil && readers[item.name] == nil {
			return nil, doc, item.newError("%s belongs under source", item.name).WithHint("Write it like source: {path: stores.csv, encoding: windows-1252}")
		}
	}
	if err := doc.root.readMap(readers); err != nil {
		return nil, doc, err
	}
	if err := j.readUnknownLabels(doc.root); err != nil {
		return nil, doc, err
	}
	j.SyncPreviousTypes()
	j.AddLinkedFields()
	if err := j.Validate(); err != nil {
		if located, ok := errors.AsType[*fault.Error](err); ok && located.Line == 0 {
			located.Line = doc.root.findErrorLine(located)
		}
		return nil, doc, err
	}
	return j, doc, nil
}

func newNotJobError(problem string) *fault.Error {
	return fault.New(fault.Usage, "%s", problem).WithHint("To start a job from a data file: dimly init FILE > job.yaml")
}

func decodeText(raw []byte) (string, error) {
	if len(raw) > MaxFileSize {
		return "", newNotJobError("a job file can be at most " + strconv.Itoa(MaxFileSize>>10) + " KiB, and this is larger")
	}
	// Windows PowerShell writes UTF-16 for `dimly init > job.yaml`.
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return "", newNotJobError("this is not a job file, which is text")
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) {
			return "", fault.New(fault.Usage, "this is not UTF-8 text").WithLocation("", i+1).WithHint("Save the job file as UTF-8.")
		}
	}
	return strings.Join(lines, "\n"), nil
}

// findErrorLine returns the line of the setting that the validation error err refers to, or 0.
func (n *node) findErrorLine(err *fault.Error) int {
	found := n.findChild(err.Setting)
	if source := n.findChild("source"); found == nil && source != nil {
		found = source.findChild(err.Setting)
	}
	if found == nil {
		return 0
	}
	if field := found.findChild(err.Column); field != nil {
		return field.line
	}
	return found.line
}

func (s *Source) readYAML(n *node) error {
	if n.kind == scalarNode {
		return readText(&s.Path)(n)
	}
	if database := n.findChild("database"); database != nil {
		switch {
		case n.findChild("path") != nil:
			return database.newError("the source has both a database and a path").WithHint("Remove one of them.")
		case n.findChild("query") == nil && n.findChild("table") == nil:
			return database.newError("a source database needs a query or a table").WithHint("Write it like source: {database: staging.db, table: stores}")
		}
	}
	return n.readMap(s.buildReaders())
}

func (s *Source) buildReaders() map[string]nodeReader {
	return map[string]nodeReader{
		"path":        readText(&s.Path),
		"format":      readChoice(&s.Format, ListFormats()...),
		"sheet":       readText(&s.Sheet),
		"database":    readText(&s.Path),
		"query":       readOptionalText(&s.Query),
		"table":       readOptionalText(&s.Table),
		"where":       readOptionalText(&s.WhereCondition),
		"encoding":    readOptionalText(&s.Encoding),
		"delimiter":   readText(&s.Delimiter),
		"decimal":     readText(&s.DecimalMark),
		"date_format": readOptionalText(&s.DateFormat),
		"short_rows":  readBool(&s.AllowsShortRows),
		"header_row":  s.readHeaderRow,
		"columns":     readTexts(&s.Columns),
		"quote":       s.readQuote,
		"escape":      readOptionalText(&s.Escape),
		"null_values": readTexts(&s.NullValues),
		"comment":     s.readComment,
		"footer_rows": s.readFooterRows,
	}
}

// buildReaders returns the readers that keys and fields share, plus read under name.
func (c *Column) buildReaders(name string, read nodeReader) map[string]nodeReader {
	return map[string]nodeReader{name: read, "from": readTexts(&c.SourceNames), "type": readChoice(&c.Type, value.ListTypes()...)}
}

func (j *Job) readKeys(n *node) error {
	for _, item := range n.listItems() {
		key := Column{Type: value.Text}
		var err error
		if item.kind == mapNode {
			err = item.readMap(key.buildReaders("name", readText(&key.Name)))
		} else {
			err = readText(&key.Name)(item)
		}
		if err != nil {
			return err
		}
		j.Keys = append(j.Keys, key)
	}
	return nil
}

func (j *Job) readFields(n *node) error {
	if n.kind != mapNode && !n.isNone() {
		return n.newError("fields takes an action for each column").WithHint("Write it like fields: {name: insert, phone: update}.")
	}
	for _, item := range n.items {
		field := Column{Name: item.name, Type: value.Text, Action: Insert}
		action := readChoice(&field.Action, listActions()...)
		var err error
		if item.kind == mapNode {
			readers := field.buildReaders("action", action)
			readers["of"], readers["optional"], readers["ignore_null"] = readText(&field.TrackedField), readBool(&field.IsOptional), readBool(&field.IgnoresNull)
			err = item.readMap(readers)
		} else {
			short := *item
			short.name = "action"
			err = action(&short)
		}
		if located, ok := errors.AsType[*fault.Error](err); ok {
			return located.WithColumn(field.Name).WithSetting("fields")
		}
		j.Fields = append(j.Fields, field)
	}
	return nil
}

func (j *Job) readTechnicalKey(n *node) error {
	if n.kind == scalarNode {
		return readText(&j.TechnicalKey)(n)
	}
	return n.readMap(map[string]nodeReader{"name": readText(&j.TechnicalKey), "method": readChoice(&j.KeyMethod, listKeyMethods()...)})
}

func readTime(target *value.Time, isOptional bool) nodeReader {
	return func(n *node) error {
		if isOptional && (n.isNone() && !n.isEmpty() || n.text == "none") {
			*target = ""
			return nil
		}
		var text string
		if err := readText(&text)(n); err != nil {
			return err
		}
		t, err := value.ParseTime(text)
		if err != nil {
			return n.newError("%s: %w", n.name, err)
		}
		*target = value.NewTime(t)
		return nil
	}
}

func readDays(target *int) nodeReader {
	return skipNone(func(n *node) error {
		unit := strings.TrimLeft(n.text, "0123456789")
		days, err := strconv.Atoi(strings.TrimSuffix(n.text, unit))
		unit = strings.TrimSpace(unit)
		if err != nil || days < 1 || !slices.Contains([]string{"", "d", "day", "days"}, strings.ToLower(unit)) {
			return n.newError("%s must be a number of days, such as 90d, not %s", n.name, fault.Quote(n.text))
		}
		*target = days
		return nil
	})
}
