package job

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
)

// PasswordVariable is the environment variable that holds the password for a Spark server.
const PasswordVariable = "DIMLY_HIVE_PASSWORD"

// SparkAddress is a schema on a Spark Thrift server.
type SparkAddress struct {
	User, Host string
	Port       int
	Schema     string
	UsesTLS    bool
	CAPath     string // the path of the trusted certificates, or "" for the system's
}

// ParseSparkAddress parses j.Database as a URL. Its errors omit the URL, which may contain a password.
func (j *Job) ParseSparkAddress() (SparkAddress, *fault.Error) {
	invalidAddress := newSettingError("database", "the database is neither a file nor the address of a Spark server").
		WithHint("Write it like hive://user@host:10000/schema, with ?tls=true or ?ca=FILE for TLS. A password goes in %s.", PasswordVariable)
	u, err := url.Parse(j.ResolveDatabase())
	if err != nil || u.Scheme != "hive" || u.Hostname() == "" || u.Fragment != "" {
		return SparkAddress{}, invalidAddress
	}
	if _, has := u.User.Password(); has {
		return SparkAddress{}, newSettingError("database", "the database's address contains a password").WithHint("Remove it, and set %s in the environment.", PasswordVariable)
	}
	s := SparkAddress{User: u.User.Username(), Host: u.Hostname(), Schema: cmp.Or(strings.TrimPrefix(u.Path, "/"), "default")}
	if s.Port, err = strconv.Atoi(cmp.Or(u.Port(), "10000")); err != nil || !isValidSparkName(s.Schema) {
		return SparkAddress{}, invalidAddress
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return SparkAddress{}, invalidAddress
	}
	for name, values := range options {
		switch {
		case name == "tls" && slices.Equal(values, []string{"true"}):
		case name == "ca" && len(values) == 1 && values[0] != "":
			s.CAPath = j.ResolvePath(values[0])
		default:
			return SparkAddress{}, invalidAddress
		}
		s.UsesTLS = true
	}
	return s, nil
}

// isValidSparkName reports whether a metastore accepts name for a schema or a table.
func isValidSparkName(name string) bool { return regexp.MustCompile(`^\w+$`).MatchString(name) }

func (j *Job) checkSpark() *fault.Error {
	if !IsAddress(j.ResolveDatabase()) {
		if j.Source.IsClusterTable() {
			return newSettingError("source", "a source table needs a database").
				WithHint("Set database under source to the one that has the table. For a table on Spark, set the job's, as in database: hive://host:10000/schema.")
		}
		return j.checkSourceTable()
	}
	if _, err := j.ParseSparkAddress(); err != nil {
		return err
	}
	const maxTableNameLength = 100 // a metastore allows 128, including the suffixes of dimly's auxiliary tables
	switch {
	case !isValidSparkName(j.Table) || len(j.Table) > maxTableNameLength || strings.Contains(strings.ToLower(j.Table), "__dimly_"):
		return newSettingError("table", "%s cannot name a table on Spark", fault.Quote(j.Table)).
			WithHint("Use up to %d letters, digits and underscores, without __dimly_. The schema goes in database.", maxTableNameLength)
	case j.KeyMethod == Autoincrement:
		return newSettingError("technical_key", "Spark has no autoincrement").WithHint("Use the method sequence or table-max.")
	case j.IndexesDates:
		return newSettingError("index_dates", "Spark has no indexes").WithHint("Remove index_dates.")
	case len(j.Aliases) > 0:
		return newSettingError("aliases", "aliases are not available on Spark").WithHint("Remove them, and replace the old keys in the source.")
	case len(j.ScopeColumns) > 0 && j.GetEffectiveDate() != "":
		return newSettingError("close_within", "on Spark, close_within is not available for dated rows").
			WithHint("Remove effective_date, or load the whole snapshot.")
	case j.RecentDayCount > 0:
		return newSettingError("recent", "recent is not available on Spark").WithHint("Remove it, and make a view of the versions that you need.")
	}
	mappedNames := mapSlice(slices.Concat(j.Keys, j.Fields), func(c Column) string { return c.Name })
	for _, name := range slices.Concat(j.ListControlNames(), mappedNames) {
		// A Spark session would expand ${...} in any query that references the column.
		if strings.Contains(name, "${") {
			return newSettingError("fields", "on Spark, a column's name cannot contain ${").WithColumn(name).
				WithHint("Choose another name. A key or field can keep its source column with from.")
		}
	}
	return j.checkSourceTable()
}

func (j *Job) checkSourceTable() *fault.Error {
	s := j.Source
	parts := strings.Split(s.Table, ".")
	switch {
	case !s.IsClusterTable() && s.WhereCondition != "":
		return newSettingError("where", "where chooses the rows of a source table on Spark").WithHint("To leave out other rows, use a query or a filter step.")
	case !s.IsClusterTable():
	case !s.Equal(Source{Table: s.Table, WhereCondition: s.WhereCondition}):
		return newSettingError("source", "a source table takes no setting but where").WithHint("Remove the path and the settings for reading a file.")
	case len(parts) > 3 || slices.ContainsFunc(parts, func(part string) bool { return !isValidSparkName(part) }):
		return newSettingError("source", "%s is not the name of a table", fault.Quote(s.Table)).WithHint("Write it like ods.user_updates.")
	case len(j.Steps) > 0:
		return newSettingError("steps", "steps cannot run on a source table, since its rows do not pass through dimly").
			WithHint("Do their work in a view on the cluster, and name the view as the source table.")
	}
	return nil
}
