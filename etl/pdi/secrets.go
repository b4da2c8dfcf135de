package pdi

import (
	"regexp"
	"slices"
	"strings"
)

const (
	secretPlaceholder  = "***"
	secretValueMessage = "its value may be a password, and is not copied"
)

var (
	secretNamePattern = regexp.MustCompile(`(?i)passw|passphrase|pwd|token|credential|secret(?:$|[^a])|pass(?:$|[^a-z])|(?:api|access|private)[ _.-]?key`)

	// secretPatterns match passwords in a query, its comments, or a URL. Redaction keeps each pattern's two groups.
	secretPatterns = func() (patterns []*regexp.Regexp) {
		const word, quoted = `(?:passw(?:or)?d|passphrase|pwd|\bpass|secret|token|(?:api|access)_?key)`, `N?'(?:[^']|'')*'|"[^"]*"`
		for _, pattern := range []string{
			`(--.*?` + word + `s?\b[ \t:=]*).+()`,
			`(?s)(/\*[^*]*?` + word + `s?\b[\s:=]*).*?(\*/)`,
			`(` + word + `["']?\s*(?::?=>?|:)\s*|identified\s+by\s+)(?:` + quoted + `|\{[^}]*\}|[^\s;&'")]+)()`,
			`(` + word + `\s+)(?:` + quoted + `)()`,
			`((?:de|en)crypt\w*\s*\((?:[^()',]|\([^()]*\))*,\s*)(?:` + quoted + `)()`,
			`(openrowset\s*\(\s*'[^']*'\s*,\s*'[^']*'\s*;\s*'[^']*'\s*;\s*)(?:` + quoted + `)()`,
			`(://[^/\s:@]*:|:(?:thin|oci):[^/\s:@]+/)\S*(@)`,
			`(Encrypted )[0-9a-f]{16,}()`,
		} {
			patterns = append(patterns, regexp.MustCompile("(?i)"+pattern))
		}
		return patterns
	}()
)

func redactSecrets(text string) string {
	for _, pattern := range secretPatterns {
		text = pattern.ReplaceAllString(text, "${1}"+secretPlaceholder+"${2}")
	}
	return text
}

// collectPasswords returns the values of the password options below e: variable references or literal passwords.
func (e *element) collectPasswords() []string {
	var found []string
	for _, child := range e.Children {
		if text := strings.TrimSpace(child.Content); text != "" && secretNamePattern.MatchString(child.XMLName.Local) {
			found = append(found, text)
		}
		found = append(found, child.collectPasswords()...)
	}
	return found
}

// isSecret reports whether a parameter or constant may be a password, based on its name, value and use.
func (p *Pipeline) isSecret(name, value string) bool {
	return secretNamePattern.MatchString(name) || redactSecrets(value) != value || p.passwordVariables[name]
}

// findSecrets records the file's passwords, so that their other occurrences can be masked.
func (p *Pipeline) findSecrets() {
	p.passwordVariables = map[string]bool{}
	p.secrets = p.root.collectPasswords()
	for _, m := range variablePattern.FindAllStringSubmatch(strings.Join(p.secrets, "\n"), -1) {
		p.passwordVariables[m[1]+m[2]] = true
	}
	for _, e := range p.root.findAll("info/parameters/parameter") {
		if p.isSecret(e.readText("name"), e.readText("default_value")) {
			p.secrets = append(p.secrets, e.readText("default_value"))
		}
	}
	const minSecretLength = 6 // a shorter text is as likely to be a flag, or a substring of a query
	p.secrets = slices.DeleteFunc(p.secrets, func(text string) bool { return len(text) < minSecretLength || findUnsetVariable(text) != "" })
}

// maskSecrets returns a query or a grid's rows without any password.
func (p *Pipeline) maskSecrets(text string) string {
	var pairs []string
	for _, secret := range p.secrets {
		pairs = append(pairs, secret, secretPlaceholder)
	}
	return redactSecrets(strings.NewReplacer(pairs...).Replace(text))
}
