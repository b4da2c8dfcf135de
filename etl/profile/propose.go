package profile

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
)

// ProposeJob returns a job that loads the profiled file, with every field as Insert. keys names the
// key columns, and defaults to p.Keys. A column whose name is empty or duplicated is omitted.
func ProposeJob(path string, p *Profile, keys []string) (*job.Job, error) {
	if len(p.Columns) > job.MaxColumnCount {
		return nil, fault.New(fault.Refused, "the file has %s, and a job can map at most %s",
			fault.FormatCount(len(p.Columns), "column"), fault.FormatCount(job.MaxColumnCount, "column")).WithLocation(path, 0).
			WithHint("Write a job that names only the columns that you need.")
	}
	header := p.listColumnNames()
	if len(keys) == 0 {
		keys = p.Keys
	}
	keyColumns, err := findKeyColumns(path, header, keys)
	if err != nil {
		return nil, err
	}
	j := job.New()
	j.Table, j.Source = proposeTableName(path, p.jobSource.Table), p.jobSource
	j.Source.Path = path
	columns, controlNames, usedNames := make([]job.Column, len(header)), j.ListControlNames(), map[string]bool{}
	for i := range header {
		columns[i] = buildColumn(header, i, p.Columns[i].Type, controlNames, usedNames)
		usedNames[columns[i].Name] = true
	}
	for _, i := range keyColumns {
		key := columns[i]
		// As numbers, 3.2 and 3.20 would be one key.
		if key.Type == value.Decimal || key.Type == value.Boolean || p.Columns[i].Format.DecimalMark != "" {
			key.Type = value.Text
		}
		j.Keys = append(j.Keys, key)
	}
	for _, i := range listMappableColumns(header) {
		if field := columns[i]; !slices.Contains(keyColumns, i) {
			field.Action = job.Insert
			j.Fields = append(j.Fields, field)
		}
	}
	if err := j.Validate(); err != nil {
		return nil, err
	}
	return j, nil
}

func findKeyColumns(path string, header, keys []string) ([]int, error) {
	if len(keys) == 0 {
		return nil, fault.New(fault.Refused, "no column has a name of its own").WithLocation(path, 0).
			WithHint("Give each column a different name in the header.")
	}
	var columns []int
	for _, key := range keys {
		i, err := source.FindColumn(header, key)
		if err != nil {
			return nil, err
		}
		if i < 0 {
			const maxListedNames = 30
			names := make([]string, min(len(header), maxListedNames))
			for k := range names {
				names[k] = fault.Quote(header[k])
			}
			return nil, fault.New(fault.Usage, "there is no column %s to be the key", fault.Quote(key)).WithLocation(path, 0).
				WithSetting("keys").WithHint("The columns include %s.", strings.Join(names, ", "))
		}
		if !slices.Contains(columns, i) {
			columns = append(columns, i)
		}
	}
	return columns, nil
}

// ProposeColumn returns a column that loads header[index], with a name that j does not use yet. It has no action.
func ProposeColumn(j *job.Job, header []string, index int, t value.Type) job.Column {
	usedNames := map[string]bool{}
	for _, c := range slices.Concat(j.Keys, j.Fields) {
		usedNames[strings.ToLower(c.Name)] = true
	}
	return buildColumn(header, index, t, j.ListControlNames(), usedNames)
}

// buildColumn maps header[index] to a table column whose name is in neither controlNames nor usedNames.
func buildColumn(header []string, index int, t value.Type, controlNames []string, usedNames map[string]bool) job.Column {
	base := cmp.Or(NormalizeName(header[index]), "column_"+strconv.Itoa(index+1))
	// Also avoid shadowing SQLite's rowid aliases.
	if base == "rowid" || base == "oid" || slices.Contains(controlNames, base) {
		base = "source_" + base
	}
	c := job.Column{Name: base, Type: t}
	for n := 2; usedNames[c.Name]; n++ {
		c.Name = base + "_" + strconv.Itoa(n)
	}
	if !ResolvesToColumn(header, c.Name, index) {
		c.SourceNames = []string{header[index]}
	}
	return c
}

// ResolvesToColumn reports whether a job's reference to name selects header[column].
func ResolvesToColumn(header []string, name string, column int) bool {
	found, err := source.FindColumn(header, name)
	return err == nil && found == column
}

// fileNameStampPattern matches the date or copy number that distinguishes exports of the same table.
var fileNameStampPattern = regexp.MustCompile(`(^|_)(\d+(t\d+z?)?|copy)(_\d+)*$|^\d+(_\d+)*_|\d{4,}(_\d+)*$`)

// proposeTableName names the dimension after its source's table, if there is one, or its file: stores_2024-01-31.csv gives dim_stores.
func proposeTableName(path, sourceTable string) string {
	name := filepath.Base(path)
	if job.IsAddress(path) {
		name, _, _ = strings.Cut(name, "?")
	}
	if sourceTable != "" {
		name = sourceTable[strings.LastIndex(sourceTable, ".")+1:]
	}
	if strings.EqualFold(filepath.Ext(name), ".gz") {
		name = name[:len(name)-len(".gz")]
	}
	name = fileNameStampPattern.ReplaceAllString(NormalizeName(strings.TrimSuffix(name, filepath.Ext(name))), "")
	if name == "dim" || strings.HasPrefix(name, "dim_") {
		return name
	}
	return "dim_" + cmp.Or(name, "data")
}

// NormalizeName converts header to snake case: BankName gives bank_name.
// It is empty if the header has no letter or digit.
func NormalizeName(header string) string {
	runes := []rune(value.NormalizeCell(header))
	var words []string
	var word []rune
	flush := func() {
		if len(word) > 0 {
			words, word = append(words, strings.ToLower(string(word))), nil
		}
	}
	for i, r := range runes {
		if !unicode.In(r, unicode.L, unicode.N, unicode.M) {
			flush()
			continue
		}
		if i > 0 && unicode.IsUpper(r) {
			// startsWord detects the capital that follows an acronym, as in HTTPServer, but not the plural in IDs.
			rest := runes[i+1:]
			startsWord := len(rest) > 1 && unicode.IsLower(rest[0]) && (rest[0] != 's' || unicode.IsLower(rest[1]))
			if unicode.IsLower(runes[i-1]) || startsWord {
				flush()
			}
		}
		word = append(word, r)
	}
	flush()
	return strings.Join(words, "_")
}
