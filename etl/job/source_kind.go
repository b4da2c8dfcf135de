package job

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"dimly/etl/fault"
)

// Format is the encoding of a source file.
type Format string

// The values of format. Without one, the file's content decides.
const (
	CSVFormat      Format = "csv"
	WorkbookFormat Format = "xlsx"
	ParquetFormat  Format = "parquet"
	JSONFormat     Format = "json" // JSON Lines, or one array
	CanalFormat    Format = "canal-json"
	DebeziumFormat Format = "debezium-json"
)

// ListFormats returns every Format.
func ListFormats() []Format {
	return []Format{CSVFormat, WorkbookFormat, ParquetFormat, JSONFormat, CanalFormat, DebeziumFormat}
}

// The columns that a change feed has besides its table's. The operation is insert, update, read or DeleteOperation.
const (
	EventTimeColumn = "dimly_event_time"
	OperationColumn = "dimly_operation"
	DeleteOperation = "delete"
)

// IsChangeFeed reports whether the source's rows are change events.
func (s Source) IsChangeFeed() bool { return s.Format == CanalFormat || s.Format == DebeziumFormat }

// IsClusterTable reports whether the source is a table on Spark, whose rows do not pass through dimly.
func (s Source) IsClusterTable() bool { return s.Table != "" && s.Path == "" && !s.IsChangeFeed() }

// IsQuery reports whether the source is a query or a table, of the database at Path.
func (s Source) IsQuery() bool {
	return s.Query != "" || s.Table != "" && s.Path != "" && !s.IsChangeFeed()
}

// GetEffectiveDate returns the column that dates each row, or "": effective_date, or else a change feed's event time.
func (j *Job) GetEffectiveDate() string {
	if j.EffectiveDate == "" && j.Source.IsChangeFeed() {
		return EventTimeColumn
	}
	return j.EffectiveDate
}

// GetDeleteWhen returns the condition that makes a row a deletion, or "": delete_when, and a change feed's delete events.
func (j *Job) GetDeleteWhen() string {
	const isDeleteEvent = OperationColumn + ` == "` + DeleteOperation + `"`
	switch {
	case !j.Source.IsChangeFeed():
		return j.DeleteWhen
	case j.DeleteWhen == "":
		return isDeleteEvent
	}
	return isDeleteEvent + " or (" + j.DeleteWhen + ")"
}

// IsAddress reports whether location is a server URL rather than a file path.
func IsAddress(location string) bool { return strings.Contains(location, "://") }

// ResolvePath expands the environment variables that are set, and joins a relative path to j.Dir.
// It returns "", "-", absolute paths and URLs otherwise unchanged.
func (j *Job) ResolvePath(path string) string { return j.joinPath(ExpandVariables(path)) }

func (j *Job) joinPath(path string) string {
	if path == "" || path == "-" || filepath.IsAbs(path) || IsAddress(path) {
		return path
	}
	return filepath.Join(j.Dir, path)
}

// ResolveDatabase returns the resolved path or address of the job's database.
func (j *Job) ResolveDatabase() string { return j.ResolvePath(j.Database) }

// ResolveSource returns the resolved path, pattern or address of the job's source, or "".
func (j *Job) ResolveSource() string { return j.ResolvePath(j.Source.Path) }

var variablePattern = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)

// ExpandVariables replaces each ${NAME} by that environment variable. It keeps one that is unset or empty, for CheckVariables.
func ExpandVariables(location string) string {
	return variablePattern.ReplaceAllStringFunc(location, func(reference string) string {
		return cmp.Or(os.Getenv(reference[len("${"):len(reference)-len("}")]), reference)
	})
}

// CheckVariables fails if the expanded location of a setting still refers to an environment variable.
func CheckVariables(setting, location string) *fault.Error {
	if match := variablePattern.FindStringSubmatch(location); match != nil {
		return newSettingError(setting, "the environment variable %s is not set", match[1]).WithHint("Set it, or write the value in %s.", setting)
	}
	return nil
}

// CheckSourceLocation applies CheckSourceAddress and CheckVariables to the expanded location of a source.
func CheckSourceLocation(location string) *fault.Error {
	return cmp.Or(CheckSourceAddress(location), CheckVariables("source", location))
}

// CheckSourceAddress refuses the address of a source database that has a password. Its errors omit the address.
func CheckSourceAddress(location string) *fault.Error {
	if !IsAddress(location) {
		// These are the drivers' own notations, as in host=h password=p and user:p@tcp(h)/db.
		if regexp.MustCompile(`(?i)(^|[\s;/])(password|pwd)\s*=|:.*@(tcp|unix)\(`).MatchString(location) {
			return NewPasswordError()
		}
		return nil
	}
	scheme, rest, _ := strings.Cut(location, "://")
	// The text is searched, since a password with / or # in it would make url.Parse fail or misplace it.
	user := rest[:max(strings.LastIndex(rest, "@"), 0)]
	unescaped, _ := url.QueryUnescape(rest)
	if strings.Contains(user, ":") || strings.Contains(strings.ToLower(rest+unescaped), "password=") {
		return NewPasswordError()
	}
	if !slices.Contains([]string{"postgres", "postgresql", "mysql", "mariadb"}, scheme) && !variablePattern.MatchString(scheme) {
		return newSettingError("source", "the source is neither a file nor the address of a PostgreSQL or MySQL database").
			WithHint("Write it like postgres://user@host/db or mysql://user@host/db. Download a file first.")
	}
	return nil
}

// NewPasswordError returns the error for a source address that has a password.
func NewPasswordError() *fault.Error {
	return newSettingError("source", "the source's address contains a password").
		WithHint("Remove it. Set PGPASSWORD or use ~/.pgpass for PostgreSQL, and set MYSQL_PWD for MySQL.")
}

// validateFormatAndLocation checks the settings that select a format or a database's rows.
func (s Source) validateFormatAndLocation() error {
	if s.Format != "" {
		if err := checkChoice("format", s.Format, ListFormats()...); err != nil {
			return err
		}
	}
	if s.Query != "" && s.Table != "" {
		return newSettingError("query", "the source has both a query and a table").WithHint("Remove one of them.")
	}
	if err := CheckSourceAddress(s.Path); err != nil {
		return err
	}
	return nil
}
