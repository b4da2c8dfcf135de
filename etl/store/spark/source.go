package spark

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/source"
	"dimly/etl/store"
	"dimly/etl/value"
)

const (
	maxBatchBytes = 4 << 20
	maxLoadBytes  = 128 << 20 // of one load's rows, which Spark's driver holds in memory until the load ends
)

// SendRow implements store.Plan.
func (p *plan) SendRow(ctx context.Context, kind store.RowKind, at value.Time, line int, encoded string) error {
	values, err := value.DecodeAll(nil, encoded)
	if err != nil {
		return err
	}
	values = values[:min(len(values), len(p.schemaLayout.MappedIndexes))] // a dated row ends in its sort time
	cells := make([]*string, 3+len(values))
	cells[0] = new(string(kind))
	if at != "" {
		cells[1] = new(string(at))
	}
	if line > 0 {
		cells[2] = new(strconv.Itoa(line))
	}
	unstated := ""
	for i, v := range values {
		c := p.Columns[p.schemaLayout.MappedIndexes[i]]
		if c.MayBeUnstated && (v == scd.NewUnstatedValue() || c.ignoresNull && v.IsNull()) {
			unstated += c.FormatUnstatedToken()
			continue
		}
		if kind != store.RowSkipped && !c.canStore(v) {
			return fault.New(fault.Refused, "%s has more digits than Spark can store", v.Quote()).WithColumn(c.Name).WithHint("Round it, or give the column the type text.")
		}
		if !v.IsNull() {
			cells[3+i] = new(v.String())
		}
	}
	if unstated != "" {
		cells = append(cells, &unstated)
	}
	if err := json.NewEncoder(&p.batchBuffer).Encode(cells); err != nil || p.batchBuffer.Len() < maxBatchBytes {
		return err
	}
	return p.flushBatch(ctx)
}

func (p *plan) flushBatch(ctx context.Context) error {
	if p.batchBuffer.Len() == 0 {
		return nil
	}
	if (p.BatchCount+1)*maxBatchBytes > maxLoadBytes {
		return fault.New(fault.Refused, "one load can send Spark at most %d MB of rows", maxLoadBytes>>20).
			WithHint("Put the file in a table of the cluster, and name that as the source: {table: schema.name}.")
	}
	data := base64.StdEncoding.EncodeToString(bytes.TrimSuffix(p.batchBuffer.Bytes(), []byte("\n")))
	p.batchBuffer.Reset()
	p.BatchCount++
	return p.dimension.conn.execStatement(ctx, renderSQL("create batch", batchParams{Index: p.BatchCount - 1, EncodedRows: data}))
}

// batchParams holds the parameters of the template "create batch".
type batchParams struct {
	Index       int
	EncodedRows string // base64
}

// sourceColumn is a column of a source table. Its type is "" if it is not known, and its name if it does not exist.
type sourceColumn struct{ name, sqlType string }

// QualifySource returns the qualified name of the job's source table.
func (s *loadParams) QualifySource() string {
	parts := strings.Split(s.Job.Source.Table, ".")
	if len(parts) == 1 {
		return s.qualifyName(parts[0])
	}
	for i := range parts {
		parts[i] = quoteName(parts[i])
	}
	return strings.Join(parts, ".")
}

// ExpandWhere returns the source's where setting, with the load's time for ${at}. A scheduler substitutes that itself.
func (s *loadParams) ExpandWhere() string {
	if s.IsScheduled {
		return s.Job.Source.WhereCondition
	}
	return strings.ReplaceAll(s.Job.Source.WhereCondition, "${at}", string(s.loadTime))
}

// bindTable finds the job's columns in its source table, and returns those that it does not use.
func (p *plan) bindTable(ctx context.Context) (unused []string, err error) {
	rows, err := p.dimension.conn.queryRows(ctx, "DESCRIBE QUERY SELECT * FROM "+p.QualifySource())
	if hasErrorClass(err, "TABLE_OR_VIEW_NOT_FOUND") {
		return nil, fault.New(fault.Usage, "there is no source table %s", p.Job.Source.Table).WithLocation(p.Job.Database, 0).WithSetting("source")
	}
	if err != nil {
		return nil, err
	}
	var header []string
	for _, row := range rows {
		header = append(header, row[0].Raw())
	}
	unused = slices.Clone(header)
	err = p.bindColumns(func(c job.Column) (sourceColumn, error) {
		names := c.ListSourceNames()
		index, err := source.FindColumn(header, names...)
		if err != nil || index < 0 && c.IsOptional {
			return sourceColumn{}, err
		}
		if index < 0 {
			return sourceColumn{}, fault.New(fault.Refused, "the table has no column %s", fault.Quote(names[0])).WithLocation(p.Job.Source.Table, 0).
				WithDetails("its columns are: " + value.SanitizeForTerminal(strings.Join(header, ", "))).WithSetting("fields").WithHint("If it was renamed, give the new name with from.")
		}
		unused = slices.DeleteFunc(unused, func(name string) bool { return name == header[index] })
		return sourceColumn{header[index], strings.ToUpper(rows[index][1].Raw())}, nil
	})
	return unused, err
}

func (s *loadParams) bindColumns(find func(job.Column) (sourceColumn, error)) (err error) {
	mapped := slices.Concat(s.Job.Keys, s.Job.Fields)
	for _, c := range s.ListValueColumns() {
		if c.IsMapped && c.TrackedField == nil && err == nil {
			c.sourceColumn, err = find(mapped[c.JobIndex])
		}
	}
	if s.IsDated() && err == nil {
		var date sourceColumn
		date, err = find(job.Column{Name: s.Job.EffectiveDate})
		s.EffectiveDate = (&column{Type: value.Timestamp, SQLType: getSQLType(value.Timestamp), sourceColumn: date}).ConvertCell(date.selectCell())
	}
	s.DeletePredicate = "false"
	if s.Job.DeleteWhen == "" || err != nil {
		return err
	}
	column, texts, err := parseDeleteWhen(s.Job)
	if err != nil {
		return err
	}
	operation, err := find(job.Column{Name: column})
	s.DeletePredicate = "coalesce(CAST(" + operation.selectCell() + " AS STRING) IN (" + strings.Join(texts, ", ") + "), false)"
	return err
}

// parseDeleteWhen accepts the two forms of delete_when that have the same meaning in SQL as for a file.
func parseDeleteWhen(j *job.Job) (column string, texts []string, err error) {
	const quoted = `(?:"[^"\\]+"|'[^'\\]+')`
	match := regexp.MustCompile(`^\s*(\w+)\s*(?:==\s*` + quoted + `|\sin\s*\[\s*` + quoted + `(?:\s*,\s*` + quoted + `)*\s*\])\s*$`).FindStringSubmatch(j.DeleteWhen)
	if match == nil {
		return "", nil, fault.New(fault.Usage, `with a source table, delete_when must be like op == "D" or op in ["D", "X"]`).WithLocation(j.Path, 0).WithSetting("delete_when").
			WithHint("For any other test, add a column to a view on the cluster, and name the view as the source table.")
	}
	for _, literal := range regexp.MustCompile(quoted).FindAllString(j.DeleteWhen, -1) {
		texts = append(texts, quoteString(literal[1:len(literal)-1]))
	}
	return match[1], texts, nil
}

// selectCell returns SQL for the column's value, with text trimmed and empty text as NULL.
func (c sourceColumn) selectCell() string {
	if c.name == "" {
		return "CAST(NULL AS STRING)"
	}
	if c.sqlType != "" && !strings.HasPrefix(c.sqlType, "STRING") && !strings.Contains(c.sqlType, "CHAR(") {
		return quoteName(c.name)
	}
	return "nullif(btrim(CAST(" + quoteName(c.name) + " AS STRING), " + quoteString(" \t\r\n\u00a0") + "), '')"
}

// SelectCell returns SQL for the column's value in a source table.
func (c *column) SelectCell() string { return c.sourceColumn.selectCell() }

// SelectRawCell is SelectCell without trimming. It casts to STRING, since Spark cannot hash a map.
func (c *column) SelectRawCell() string {
	if c.sourceColumn.name == "" {
		return "0" // hashes unlike any cell
	}
	return "CAST(" + quoteName(c.sourceColumn.name) + " AS STRING)"
}

// ConvertCell returns SQL that converts cell to the column's type, or to NULL if the conversion is lossy.
func (c *column) ConvertCell(cell string) string {
	asText := "CAST(" + cell + " AS STRING)"
	if c.Type == value.Date || c.Type == value.Timestamp {
		// As in a file, and in many partition names, a date may have the format 20240131.
		asText = "regexp_replace(" + asText + ", " + quoteString(`^(\d{4})(\d\d)(\d\d)$`) + ", " + quoteString("$1-$2-$3") + ")"
	}
	tryCast := func(sqlType, expression string) string { return "try_cast(" + expression + " AS " + sqlType + ")" }
	keepIf := func(converted, predicate string) string { return "IF(" + predicate + ", " + converted + ", NULL)" }
	const wideType = "DECIMAL(38, 18)"
	switch converted := tryCast(c.SQLType, asText); {
	case c.Type == value.Decimal:
		// Up to 15 digits always round-trip; more do only if they are the double's exact text. Spark would parse 12F as 12.
		return keepIf(converted+" + 0", asText+" RLIKE '^[-+0-9.eE]+$' AND abs("+converted+") < double('Infinity') AND (length("+asText+") <= 15 OR string("+converted+") = "+asText+
			" OR "+tryCast(wideType, "string("+converted+")")+" = "+tryCast(wideType, asText)+")")
	case c.sourceColumn.sqlType == c.SQLType:
		return cell
	case c.Type == value.Integer:
		return keepIf(tryCast("BIGINT", tryCast(wideType, asText)), tryCast(wideType, asText)+" % 1 = 0")
	case c.Type == value.Date:
		return keepIf(converted, "length("+asText+") >= 8 AND "+tryCast("TIMESTAMP", asText)+" = "+tryCast("TIMESTAMP", converted))
	case c.Type == value.Timestamp:
		return keepIf(converted, asText+` RLIKE '^[0-9]{4}-[0-9]+-[0-9]' AND NOT `+asText+` RLIKE '[.][0-9]{6}0*[1-9]'`)
	default:
		return converted
	}
}
