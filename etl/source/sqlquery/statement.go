package sqlquery

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/value"
)

const variablePattern = `\$\{[^}]*\}?`

// buildStatement returns the query of o.Settings with its variables replaced, and without a final semicolon. It refuses what
// is not one query. That gives a clear error early; the read-only transaction is what prevents writes.
func buildStatement(d dialect, o source.Options) (string, error) {
	times := map[string]value.Time{
		"${at}":      cmp.Or(o.LoadTime, value.NewTime(time.Now().Truncate(time.Second))),
		"${last_at}": cmp.Or(o.PreviousLoadTime, "1900-01-01"),
	}
	variables := regexp.MustCompile(variablePattern)
	for _, variable := range variables.FindAllString(o.Settings.Query, -1) {
		if times[variable] == "" {
			return "", newQueryError("the query has the unknown variable %s", fault.Quote(variable)).
				WithHint("A query may use ${at} and ${last_at}. Replace any other variable with its value.")
		}
	}
	var statement strings.Builder
	var hasKeyword, hasEnded bool
	for _, token := range splitTokens(d, o.Settings.Query) {
		switch {
		case isBlankToken(token):
		case token == ";":
			hasEnded = true
			continue
		case hasEnded:
			return "", newQueryError("there is more after the query's semicolon").WithHint("A source is one statement. Use WITH for intermediate results.")
		case !hasKeyword && token != "(":
			if hasKeyword = slices.Contains([]string{"SELECT", "WITH", "VALUES", "TABLE"}, strings.ToUpper(token)); !hasKeyword {
				return "", newNotReadOnlyError()
			}
		case times[token] != "":
			token = "'" + token + "'"
		}
		if !hasEnded {
			statement.WriteString(variables.ReplaceAllStringFunc(token, func(variable string) string { return string(times[variable]) }))
		}
	}
	if !hasKeyword {
		return "", newQueryError("the query is empty").WithHint("Write a SELECT statement, or set table.")
	}
	return statement.String(), nil
}

// splitTokens splits sql into literals, variables, words, runs of spaces and single characters.
func splitTokens(d dialect, sql string) (tokens []string) {
	pattern := regexp.MustCompile(`^(?s:` + d.literalPattern + `|` + variablePattern + `|[\pL\w]+(?:\$+[\pL\w]+)*|\s+|.)`)
	for sql != "" {
		token := pattern.FindString(sql)
		if len(token) > 1 && token[0] == '$' && token[len(token)-1] == '$' { // PostgreSQL's $tag$, which a regexp cannot pair
			if body, _, isClosed := strings.Cut(sql[len(token):], token); isClosed {
				token += body + token
			}
		}
		tokens, sql = append(tokens, token), sql[len(token):]
	}
	return tokens
}

func isBlankToken(token string) bool {
	return strings.TrimSpace(token) == "" || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*") || token[0] == '#'
}

func newQueryError(format string, args ...any) *fault.Error {
	return fault.New(fault.Usage, format, args...).WithSetting("query")
}

// newRejectedQueryError reports the database's own message.
func newRejectedQueryError(message string) *fault.Error {
	return newQueryError("the query failed: %s", value.SanitizeForTerminal(message)).
		WithHint("Correct the source's query or table, or the user's privileges.")
}

func newNotReadOnlyError() error {
	return newQueryError("a source's query may only read").WithHint("Write one SELECT statement that changes and locks nothing. Nothing was written.")
}

func newParameterError() error {
	return newQueryError("the query has a parameter").WithHint("Replace it with a value, ${at} or ${last_at}.")
}
