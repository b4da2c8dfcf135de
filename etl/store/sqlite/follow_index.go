package sqlite

// A link's index finds the facts of a natural key. A text column that matches a numeric key can spell it in many ways. Its index
// has the number of each cell of plain digits, after a flag that groups the other cells, which Go then parses.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dimly/etl/asof"
	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// buildIrregularFlag returns the expression that is 1 if a cell to be parsed as a number is not plain digits, or "" if none is parsed.
func buildIrregularFlag(matches []store.FactMatch) string {
	var conditions []string
	for _, m := range matches {
		if m.IsParsedAsNumber {
			conditions = append(conditions, fmt.Sprintf("%[1]s GLOB '*[^0-9]*' OR length(%[1]s) NOT BETWEEN 1 AND 18", quoteName(m.Column)))
		}
	}
	if len(conditions) == 0 {
		return ""
	}
	return "ifnull(" + strings.Join(conditions, " OR ") + ", 0)"
}

func castIndexedCell(m store.FactMatch, cell string) string {
	if m.IsParsedAsNumber {
		return "CAST(" + cell + " AS INTEGER)"
	}
	return cell
}

// listIndexExpressions returns the columns of a link's index, as SQL.
func listIndexExpressions(matches []store.FactMatch) []string {
	expressions := mapSlice(matches, func(m store.FactMatch) string { return castIndexedCell(m, quoteName(m.Column)) })
	if flag := buildIrregularFlag(matches); flag != "" {
		return append([]string{flag}, expressions...)
	}
	return expressions
}

// canSearch reports whether a link's index finds a part of a natural key by its value.
func canSearch(m store.FactMatch, key job.Column) bool {
	if m.IsParsedAsNumber {
		return key.Type.IsNumber()
	}
	return m.Type == key.Type || m.Type.IsNumber() && key.Type.IsNumber() || m.Type == value.Integer && key.Type == value.Text
}

// buildSearchConditions returns the conditions that find facts by a key's parts, and by their own cells.
func (d *Dimension) buildSearchConditions(matches []store.FactMatch) (byKey, byCells string) {
	var keyTerms, cellTerms []string
	if flag := buildIrregularFlag(matches); flag != "" {
		keyTerms, cellTerms = []string{flag + " = 0"}, []string{flag + " = 1"}
	}
	for i, m := range matches {
		column, parameter := quoteName(m.Column), fmt.Sprint("?", i+1)
		keyTerms = append(keyTerms, castIndexedCell(m, column)+" IS "+parameter)
		cellTerms = append(cellTerms, castIndexedCell(m, column)+" IS "+castIndexedCell(m, parameter), column+" IS "+parameter)
		if m.Type == value.Integer && d.Job.Keys[i].Type == value.Text { // by its affinity, the cell 7 would equal the key 007
			keyTerms = append(keyTerms, "CAST("+column+" AS TEXT) IS "+parameter)
		}
	}
	return strings.Join(keyTerms, " AND "), strings.Join(cellTerms, " AND ")
}

func (d *Dimension) usesIndex(query string) (bool, error) {
	plan, err := d.conn.QueryRows("EXPLAIN QUERY PLAN " + query)
	return err == nil && strings.HasPrefix(plan[0][3].Raw(), "SEARCH"), err
}

// prepareLink sets a link's queries, and reads the raw keys that its index cannot find by their key.
func (d *Dimension) prepareLink(link *rekeyedLink) (err error) {
	table, rowID, date := "main."+quoteName(link.FactTable), quoteName(job.FactRowColumn), formatLiteral(value.Str(string(scd.OpenEnd)))
	if link.DateColumn != "" {
		date = quoteName(link.DateColumn)
	}
	selection := "SELECT " + rowID + ", " + quoteName(link.KeyColumn) + ", " + date + " FROM " + table + " WHERE "
	columns := mapSlice(link.Matches, func(m store.FactMatch) string { return quoteName(m.Column) })
	list, isRawKey := strings.Join(columns, ", "), "1"
	isSearchable := slices.EqualFunc(link.Matches, d.Job.Keys, canSearch) && !d.Layout.HasCollatedKeys()
	if isSearchable {
		byKey, byCells := d.buildSearchConditions(link.Matches)
		if isSearchable, err = d.usesIndex(selection + byKey); isSearchable {
			link.keySQL, link.rawKeySQL, isRawKey = selection+byKey, selection+byCells, cmp.Or(buildIrregularFlag(link.Matches), "0")
		}
	}
	if !isSearchable && err == nil {
		byCells := strings.Join(columns, " IS ? AND ") + " IS ?"
		link.rawKeySQL = selection + byCells
		if isSearchable, err = d.usesIndex(link.rawKeySQL); !isSearchable && err == nil { // as after its index was dropped with SQL
			keys := d.newTempTableName("_dimly_fact_keys_")
			link.rawKeySQL = selection + rowID + " IN (SELECT " + rowID + " FROM " + keys + " WHERE " + byCells + ")"
			err = d.conn.ExecAll("CREATE TEMP TABLE "+keys+" AS SELECT "+list+", "+rowID+" FROM "+table, "CREATE INDEX temp."+keys+"_index ON "+keys+" ("+list+")")
		}
	}
	if err != nil {
		return err
	}
	query := "SELECT DISTINCT " + list + " FROM " + table
	if d.rekeyer.checksAllFacts {
		if err := d.scanFactKeys(link, query, func(key string, _ []value.Value) { d.rekeyer.uncheckedKeys[key] = true }); err != nil {
			return err
		}
	}
	link.rawKeys = map[string][]string{}
	return d.scanFactKeys(link, query+" WHERE "+isRawKey+" = 1", func(key string, cells []value.Value) {
		link.rawKeys[key] = append(link.rawKeys[key], string(value.AppendAll(nil, cells)))
	})
}

// scanFactKeys calls visit for each row of query, with the key that its cells convert to, or noKey.
func (d *Dimension) scanFactKeys(link *rekeyedLink, query string, visit func(key string, cells []value.Value)) error {
	matcher := asof.NewMatcher(d.Job, mapSlice(link.Matches, func(m store.FactMatch) value.Type { return m.Type }), nil)
	var buffer []byte
	return d.conn.Query(query, nil, func(statement *native.Statement) error {
		cells := statement.ReadValues()
		buffer, _ = matcher.AppendKey(buffer[:0], cells)
		visit(d.Layout.foldEncodedKey(string(buffer)), cells)
		return nil
	})
}
