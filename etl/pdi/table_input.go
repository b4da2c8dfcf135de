package pdi

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
)

// convertTableInput makes the step's query the source. Whatever would give it other rows than in the pipeline is unresolved.
func (s *stream) convertTableInput() {
	e := s.currentStep
	rawQuery := strings.TrimSpace(strings.ReplaceAll(e.readText("sql"), "\r\n", "\n"))
	limit := strings.TrimSpace(s.expandVariables(e.readText("limit")))
	hasLimit := strings.Trim(limit, "0") != ""
	if rawQuery == "" || !s.dimensionStep.mayBeEnabled("update") && s.factJob == nil { // a job's source is not the input of dimly lookup
		s.requestExport("the result of its query", rawQuery)
		if hasLimit {
			s.addNote(e, "it reads only %s rows, so export only those", limit)
		}
		return
	}
	s.hasUnlistedFields = true
	s.source = job.Source{Path: s.convertConnection(), Query: s.convertQuery(rawQuery)}
	if hasLimit {
		s.addUnresolved("it reads only %s rows; add that limit to the query", limit)
	}
	if len(e.inputs) > 0 || e.readText("lookup") != "" {
		s.addUnresolved("another step supplies its query's parameters; replace each with a value, a subquery, ${at} or ${last_at}")
	}
}

func (s *stream) convertQuery(rawQuery string) string {
	query, unsetVariable := rawQuery, ""
	if s.currentStep.readFlag("variables_active") {
		query = s.expandVariables(rawQuery)
		unsetVariable = findUnsetVariable(query)
	}
	if query != rawQuery {
		s.addNote(s.currentStep, "its query has the default values of its variables; change them if the pipeline was run with others")
	}
	switch {
	case unsetVariable != "":
		s.addUnresolved("its query has the variable %s, which has no value here; replace it with a value, ${at} or ${last_at}", s.maskSecrets(unsetVariable))
	case strings.Contains(query, "${"):
		s.addUnresolved("its query has ${ as plain text, and in a job that starts a variable; rewrite it")
	}
	maskedQuery := s.maskSecrets(query)
	if maskedQuery != query {
		s.addUnresolved("part of its query may be a password, and is replaced by %s; restore it or remove it", secretPlaceholder)
	}
	return maskedQuery
}

// convertConnection returns the path of the step's SQLite database, or else a variable for its address.
func (s *stream) convertConnection() string {
	e := s.currentStep
	name := s.expandVariables(e.readText("connection"))
	found := s.findConnection(name)
	if strings.TrimSpace(found.setupSQL) != "" {
		s.addUnresolved("the connection %s runs SQL after connecting, and a job does not; make the query independent of it", fault.Quote(name))
	}
	if found.kind == "SQLITE" && found.database != "" {
		path, isOriginalPath := s.resolvePath(found.database)
		if !isOriginalPath {
			s.addNote(e, "its database is not on this machine; copy it to %s", path)
		}
		return path
	}
	variable := s.allocateAddressVariable(name)
	advice := "the address of its database, like postgres://user@host/db or mysql://user@host/db, or a SQLite file"
	if !slices.Contains([]string{"", "POSTGRESQL", "MYSQL", "MARIADB", "SQLITE", "GENERIC"}, found.kind) {
		advice = "a file of its query's rows, since dimly has no driver for " + found.kind
	}
	s.addNote(e, "set the environment variable %s to %s; or write that in its place in the job", variable, advice)
	return "${" + variable + "}"
}

// allocateAddressVariable returns the name of an environment variable that is distinct for each connection.
func (im *importer) allocateAddressVariable(connectionName string) string {
	connectionName = strings.ToUpper(connectionName)
	if im.addressVariables[connectionName] == "" {
		words := regexp.MustCompile(`[A-Z0-9]+`).FindAllString("SOURCE "+cmp.Or(connectionName, "DATABASE"), -1)
		variable := strings.Join(words, "_")
		for n := 2; slices.Contains(slices.Collect(maps.Values(im.addressVariables)), variable); n++ {
			variable = strings.Join(words, "_") + "_" + strconv.Itoa(n)
		}
		im.addressVariables[connectionName] = variable
	}
	return im.addressVariables[connectionName]
}
