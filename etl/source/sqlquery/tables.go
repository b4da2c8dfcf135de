package sqlquery

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// table is a table or a view.
type table struct {
	schema, name      string
	isInDefaultSchema bool // name alone refers to it
}

func (t table) formatName() string {
	if t.isInDefaultSchema {
		return t.name
	}
	return t.schema + "." + t.name
}

func (t table) quoteName(quote string) string {
	return quoteText(t.schema, quote) + "." + quoteText(t.name, quote)
}

func quoteText(text, quote string) string {
	return quote + strings.ReplaceAll(text, quote, quote+quote) + quote
}

// ListTables returns the tables and views of the database at location, without dimly's and the system's. Those of the default
// schema are first, and the others are named schema.table.
func ListTables(ctx context.Context, location string) (names []string, err error) {
	err = withConnection(ctx, location, func(c connection) error {
		tables, err := queryTables(c)
		names = formatTableNames(tables)
		return err
	})
	return names, err
}

func queryTables(c connection) ([]table, error) {
	var defaultTables, otherTables []table
	err := c.runQuery(c.getDialect().tableQuery, func([]column) {}, func(cells [][]byte) error {
		switch t := (table{schema: string(cells[0]), name: string(cells[1]), isInDefaultSchema: string(cells[2]) == "1"}); {
		case strings.HasPrefix(t.name, "_dimly_"):
		case t.isInDefaultSchema:
			defaultTables = append(defaultTables, t)
		default:
			otherTables = append(otherTables, t)
		}
		return nil
	})
	compareNames := func(a, b table) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.formatName()), strings.ToLower(b.formatName())), cmp.Compare(a.formatName(), b.formatName()))
	}
	slices.SortFunc(defaultTables, compareNames)
	slices.SortFunc(otherTables, compareNames)
	return append(defaultTables, otherTables...), err
}

func formatTableNames(tables []table) []string {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.formatName()
	}
	return names
}

// findTable returns the table that name refers to: exactly, or else ignoring letter case.
func findTable(c connection, name string) (table, error) {
	tables, err := queryTables(c)
	if err != nil {
		return table{}, err
	}
	for _, isEqual := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		matches := slices.DeleteFunc(slices.Clone(tables), func(t table) bool {
			return !isEqual(name, t.formatName()) && !isEqual(name, t.schema+"."+t.name)
		})
		if len(matches) == 1 {
			return matches[0], nil
		}
		if len(matches) > 1 {
			return table{}, fault.New(fault.Usage, "%s matches several tables: %s", fault.Quote(name), fault.FormatNames(formatTableNames(matches))).
				WithSetting("table").WithHint("Write the name in its exact letter case, or set query.")
		}
	}
	return table{}, newNoTableError(name, formatTableNames(tables))
}

func newNoTableError(name string, tableNames []string) error {
	err := fault.New(fault.Usage, "there is no table %s", fault.Quote(name))
	if name == "" {
		err = fault.New(fault.Usage, "the source is a database, but names no table or query")
	}
	err.Setting = "table"
	if len(tableNames) == 0 {
		return err.WithHint("The database has no tables that this user can see. Check the source's database.")
	}
	if nearest := fault.FindNearestName(name, tableNames); nearest != "" && name != "" {
		return err.WithHint("Did you mean %s?", fault.Quote(nearest))
	}
	return err.WithHint("Set query under source, or table to one of: %s.", value.SanitizeForTerminal(fault.FormatNames(tableNames)))
}

func listKeyColumns(c connection, t table) (names []string, err error) {
	var index int
	err = c.runQuery(c.getDialect().buildKeyQuery(t), func(columns []column) {
		index = slices.IndexFunc(columns, func(column column) bool { return strings.EqualFold(column.name, "column_name") })
	}, func(cells [][]byte) error {
		names = append(names, value.NormalizeCell(string(cells[index])))
		return nil
	})
	return names, err
}
