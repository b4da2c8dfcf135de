package sqlite

import (
	"regexp"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/schema"
	"dimly/etl/value"
)

// schemaObject is an index, a trigger, a view, or a table with a foreign key.
type schemaObject struct {
	kind, name, table, sql string
	tokens                 []token
}

// listUserObjects returns the objects that dimly did not create and that may depend on a table,
// directly or through a view, in the order of their creation.
func (d *Dimension) listUserObjects(table string) ([]schemaObject, error) {
	rows, err := d.conn.QueryRows(`SELECT type, name, tbl_name, sql FROM sqlite_master
WHERE sql IS NOT NULL AND name NOT LIKE '\_dimly\_%' ESCAPE '\' AND (type <> 'table' OR sql LIKE '%REFERENCES%') ORDER BY rowid`)
	if err != nil {
		return nil, err
	}
	var objects []schemaObject
	for _, row := range rows {
		o := schemaObject{kind: row[0].Raw(), name: row[1].Raw(), table: row[2].Raw(), sql: row[3].Raw()}
		isOnTable := schema.EqualNames(o.table, table)
		if o.kind == "index" && (!isOnTable || isGeneratedIndex(o, d.Job.Table)) || o.kind == "table" && isOnTable {
			continue
		}
		o.tokens = tokenizeSQL(o.sql)
		if o.kind == "table" {
			o.tokens = selectReferenceTokens(o.tokens)
		}
		objects = append(objects, o)
	}
	sources := []string{table}
	isUnrelated := func(o schemaObject) bool {
		return !slices.ContainsFunc(sources, func(name string) bool { return containsNameToken(o.tokens, name) })
	}
	for count := 0; count != len(sources); {
		count = len(sources)
		for _, o := range objects {
			if o.kind == "view" && !containsName(sources, o.name) && !isUnrelated(o) {
				sources = append(sources, o.name)
			}
		}
	}
	return slices.DeleteFunc(objects, isUnrelated), nil
}

func selectReferenceTokens(tokens []token) []token {
	var selected []token
	for i := 1; i < len(tokens); i++ {
		if !tokens[i-1].isKeyword("REFERENCES") {
			continue
		}
		end := i + 1
		if end < len(tokens) && tokens[end].isKeyword("(") {
			end += slices.IndexFunc(tokens[end:], func(t token) bool { return t.isKeyword(")") })
		}
		selected = append(selected, tokens[i:end]...)
	}
	return selected
}

// isGeneratedIndex reports whether o has the name and the form of an index that dimly creates on the named table.
func isGeneratedIndex(o schemaObject, table string) bool {
	base := strings.TrimRight(o.name, "0123456789")
	return strings.Contains(o.sql, "INDEX "+quoteName(o.name)+` ON "`) &&
		slices.ContainsFunc([]string{"key", "empty_parts", "from", "to", "sk"}, func(suffix string) bool { return schema.EqualNames(base, "idx_"+table+"_"+suffix) })
}

func (o schemaObject) usesColumn(column string) bool {
	if containsNameToken(o.tokens, column) {
		return true
	}
	// SELECT * depends on the column count where its result is matched by position.
	hasStar, isPositional := false, o.kind == "trigger" || o.kind == "view" && len(o.tokens) > 3 && o.tokens[3].isKeyword("(")
	for i := 1; i < len(o.tokens); i++ {
		hasStar = hasStar || o.tokens[i].isKeyword("*") && o.tokens[i-1].isKeyword("SELECT", "DISTINCT", "ALL", ",", ".")
		isPositional = isPositional || o.tokens[i].isKeyword("UNION", "INTERSECT", "EXCEPT")
	}
	return hasStar && isPositional
}

// listColumnDependents describes the objects, and the table's other definitions, that may need a column.
func listColumnDependents(column string, objects []schemaObject, definitions []tableElement) []string {
	var dependents []string
	for _, o := range objects {
		if o.usesColumn(column) {
			dependents = append(dependents, "the "+o.kind+" "+fault.Quote(o.name))
		}
	}
	for _, d := range definitions {
		switch {
		case d.columnName == "" && containsNameToken(tokenizeSQL(d.sql), column):
			dependents = append(dependents, "the constraint "+fault.Quote(d.sql))
		case !schema.EqualNames(d.columnName, column) && containsNameToken(tokenizeSQL(d.constraints), column):
			dependents = append(dependents, "the column "+fault.Quote(d.columnName))
		}
	}
	return dependents
}

// SQLite keeps a schema only as SQL text. These functions read as much of it as altering a table needs.

// token is a word, a quoted name, a string or one punctuation character.
type token struct {
	text                   string // without quotes
	isQuoted               bool
	startOffset, endOffset int // byte offsets in the statement
}

func (t token) isKeyword(keywords ...string) bool {
	return !t.isQuoted && containsName(keywords, t.text)
}

func containsName(names []string, name string) bool { return schema.FindName(names, name) >= 0 }

var tokenPattern = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?(?:\*/|$)|"(?:[^"]|"")*"|'(?:[^']|'')*'|` + "`(?:[^`]|``)*`" + `|\[[^\]]*\]|[\w$[:^ascii:]]+|\S`)

func tokenizeSQL(sql string) []token {
	var tokens []token
	for _, span := range tokenPattern.FindAllStringIndex(sql, -1) {
		t := token{text: sql[span[0]:span[1]], startOffset: span[0], endOffset: span[1]}
		switch {
		case strings.HasPrefix(t.text, "--") || strings.HasPrefix(t.text, "/*"):
			continue
		case len(t.text) > 1 && strings.ContainsAny(t.text[:1], "\"'`["):
			closing := t.text[len(t.text)-1:]
			t.text, t.isQuoted = strings.ReplaceAll(t.text[1:len(t.text)-1], closing+closing, closing), true
		}
		tokens = append(tokens, t)
	}
	return tokens
}

// tableElement is a column or a table constraint in a CREATE TABLE statement.
type tableElement struct {
	columnName  string // "" for a table constraint
	sql         string
	constraints string // what follows a column's name and type
}

// parseCreateTable returns a table's definitions, and the options after them, such as STRICT.
func parseCreateTable(sql string) (definitions []tableElement, options string) {
	tokens := tokenizeSQL(sql)
	depth, first := 0, 0
	for i, t := range tokens {
		if depth == 1 && i > first && t.isKeyword(",", ")") {
			definitions = append(definitions, parseDefinition(sql, tokens[first:i]))
			first, options = i+1, sql[t.endOffset:]
		}
		switch {
		case t.isKeyword("(") && depth == 0:
			depth, first = 1, i+1
		case t.isKeyword("("):
			depth++
		case t.isKeyword(")"):
			depth--
		}
	}
	return definitions, options
}

func isStrictTable(sql string) bool {
	return containsNameToken(tokenizeSQL(sql[strings.LastIndex(sql, ")")+1:]), "STRICT")
}

func parseDefinition(sql string, tokens []token) tableElement {
	end := tokens[len(tokens)-1].endOffset
	d := tableElement{sql: sql[tokens[0].startOffset:end]}
	if tokens[0].isKeyword("CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN") {
		return d
	}
	d.columnName = tokens[0].text
	for _, t := range tokens[1:] {
		if t.isKeyword("CONSTRAINT", "PRIMARY", "NOT", "NULL", "UNIQUE", "CHECK", "DEFAULT", "COLLATE", "REFERENCES", "GENERATED", "AS") {
			d.constraints = " " + sql[t.startOffset:end]
			break
		}
	}
	return d
}

// containsNameToken reports whether any token could be the given name. SQLite accepts a string as a name.
func containsNameToken(tokens []token, name string) bool {
	return slices.ContainsFunc(tokens, func(t token) bool { return schema.EqualNames(t.text, name) })
}

func formatLiteral(v value.Value) string {
	switch v.Kind() {
	case value.KindNull:
		return "NULL"
	case value.KindText:
		return "'" + strings.ReplaceAll(v.Raw(), "'", "''") + "'"
	default:
		return v.String()
	}
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteNames(names []string) []string { return mapSlice(names, quoteName) }

func mapSlice[In, Out any](items []In, convert func(In) Out) []Out {
	converted := make([]Out, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

var literalPattern = regexp.MustCompile(`(?i)^(?:x?'(?:[^']|'')*'|[-+]?[\d.]+|null|true|false)$`)

// buildEditConditions returns, by stored column that isSelected accepts, the SQL condition that the owner has set its cell.
// The condition is "" if a trigger or a computed default may have set the cell.
func (d *Dimension) buildEditConditions(isSelected func(column int) bool) ([]string, error) {
	objects, err := d.listUserObjects(d.Job.Table)
	if err != nil {
		return nil, err
	}
	columns, err := d.conn.QueryRows("SELECT name, ifnull(dflt_value, 'NULL') FROM pragma_table_info(?)", value.Str(d.Job.Table))
	conditions := make([]string, len(columns))
	for c, column := range columns {
		name, defaultSQL := column[0].Raw(), column[1].Raw()
		isTriggerTarget := slices.ContainsFunc(objects, func(o schemaObject) bool { return schema.EqualNames(o.table, d.Job.Table) && o.assignsColumn(name) })
		if isSelected(c) && !isTriggerTarget && literalPattern.MatchString(defaultSQL) {
			conditions[c] = quoteName(name) + " IS NOT NULL AND " + quoteName(name) + " IS NOT " + defaultSQL
		}
	}
	return conditions, err
}

// assignsColumn reports whether o is a trigger with a SET clause that may assign to column.
func (o schemaObject) assignsColumn(column string) bool {
	isAfterSet := false
	for i := 1; o.kind == "trigger" && i < len(o.tokens); i++ {
		previous := o.tokens[i-1]
		isAfterSet = previous.isKeyword("SET") || isAfterSet && !previous.isKeyword(";")
		if isAfterSet && previous.isKeyword("SET", ",", "(") && schema.EqualNames(o.tokens[i].text, column) {
			return true
		}
	}
	return false
}
