package pdi

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

var variablePattern = regexp.MustCompile(`\$\{([^{}]+)\}|%%([^%]+)%%|\$\[(09|1[fF]|01|[2-7][0-9a-fA-F])\]`)

// readVariables returns the variables that the file defines, except possible passwords.
func (p *Pipeline) readVariables() map[string]string {
	vars := map[string]string{"PROJECT_HOME": p.findProjectDir()}
	for _, name := range []string{"Entry.Current.Directory", "Entry.Current.Folder", "Transformation.Filename.Directory", "Pipeline.Filename.Folder"} {
		vars["Internal."+name] = p.dir
	}
	for _, e := range p.root.findAll("info/parameters/parameter") {
		if name, value := e.readText("name"), e.readText("default_value"); value != "" && !p.isSecret(name, value) {
			vars[name] = value
		}
	}
	return vars
}

// expandVariables substitutes the defined variables, and hexadecimal characters such as $[09].
func (p *Pipeline) expandVariables(text string) string {
	const maxExpandedLength = 64 << 10
	remaining := maxExpandedLength
	for range 2 { // a parameter's default may reference the pipeline's directory
		text = variablePattern.ReplaceAllStringFunc(text, func(rawText string) string {
			m := variablePattern.FindStringSubmatch(rawText)
			if char, err := url.PathUnescape("%" + m[3]); err == nil {
				return char
			}
			value := p.variables[m[1]+m[2]]
			remaining -= len(value)
			if remaining < 0 {
				return rawText
			}
			return cmp.Or(value, rawText)
		})
	}
	return text
}

// findUnsetVariable returns the first variable left in expanded text, or "".
func findUnsetVariable(text string) string { return variablePattern.FindString(text) }

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// findProjectDir returns the directory of the Hop project that contains the pipeline, or else the pipeline's directory.
func (p *Pipeline) findProjectDir() string {
	for dir := p.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if pathExists(filepath.Join(dir, "project-config.json")) || pathExists(filepath.Join(dir, "metadata", "rdbms")) {
			return dir
		}
	}
	return p.dir
}

// resolvePath returns the path for a job to use, relative to the working directory, and whether it is the pipeline's
// original path. A path that exists only on the author's machine resolves to the same file name in the pipeline's directory.
func (p *Pipeline) resolvePath(rawText string) (resolved string, isOriginalPath bool) {
	name := strings.ReplaceAll(strings.TrimSpace(p.expandVariables(rawText)), `\`, "/")
	name = strings.TrimPrefix(strings.TrimPrefix(name, "file://"), "file:")
	name = regexp.MustCompile(`(?s)(?:\?|;\s*[\w .]+=).*`).ReplaceAllString(name, "") // options, which may hold a password
	isRemote := strings.Contains(name, ":") && filepath.VolumeName(name) == "" || findUnsetVariable(name) != ""
	resolved = filepath.FromSlash(name)
	if !filepath.IsAbs(resolved) {
		resolved = filepath.Join(p.dir, resolved)
	}
	base := path.Base(variablePattern.ReplaceAllString(name[strings.LastIndex(name, "/")+1:], "$1$2"))
	if isRemote { // strip the user and password before the host
		base = base[strings.LastIndex(base, "@")+1:]
	}
	siblingPath := filepath.Join(p.dir, base)
	isOriginalPath = !isRemote && (pathExists(resolved) || pathExists(filepath.Dir(resolved)) && !pathExists(siblingPath))
	if !isOriginalPath {
		resolved = siblingPath
	}
	// The path stays absolute unless the pipeline is in the working directory, so that the job works wherever it is saved.
	if workingDir, err := os.Getwd(); err == nil && workingDir == p.dir {
		if relative, err := filepath.Rel(workingDir, resolved); err == nil && filepath.IsLocal(relative) {
			resolved = relative
		}
	}
	return filepath.ToSlash(resolved), isOriginalPath
}

// connection is what an import uses of a database connection.
type connection struct {
	kind     string // its type, in upper case
	database string
	setupSQL string // the statements that it runs after connecting
}

// findConnection returns the named connection, or the zero value if it is not found.
func (p *Pipeline) findConnection(name string) connection {
	for _, e := range p.root.findAll("connection") {
		if !strings.EqualFold(e.readText("name"), name) {
			continue
		}
		found := connection{kind: strings.ToUpper(e.readCode("type")), database: e.readText("database")}
		for _, attribute := range e.findAll("attributes/attribute") {
			if attribute.readText("code") == "SQL_CONNECT" {
				found.setupSQL = attribute.readText("attribute")
			}
		}
		return found
	}
	var stored struct {
		RDBMS map[string]struct {
			DatabaseName string
			Attributes   struct {
				SetupSQL string `json:"SQL_CONNECT"`
			}
		}
	}
	raw, err := os.ReadFile(filepath.Join(p.findProjectDir(), "metadata", "rdbms", filepath.Base(name)+".json"))
	if err == nil && json.Unmarshal(raw, &stored) == nil {
		for kind, settings := range stored.RDBMS {
			return connection{kind, settings.DatabaseName, settings.Attributes.SetupSQL}
		}
	}
	return connection{}
}

// toIdentifier returns text as a name for a file or column.
func toIdentifier(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) })
	return cmp.Or(strings.Join(words, "_"), "data")
}
