package job

import (
	"slices"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

// sourceLine is a line of a job file, split where its comment starts.
type sourceLine struct{ code, comment string }

func (l sourceLine) String() string { return l.code + l.comment }

func (l sourceLine) hasCode() bool { return strings.TrimSpace(l.code) != "" }

// getKeyName returns the line's mapping key or column name, which identifies the line across edits.
func (l sourceLine) getKeyName() string {
	code := strings.TrimPrefix(strings.TrimLeft(l.code, " -"), "{name: ")
	if end := strings.IndexAny(code, ":,}"); end >= 0 {
		code = code[:end]
	}
	return strings.Trim(code, ` "'`)
}

func splitLines(text string) []sourceLine {
	var lines []sourceLine
	for code := range strings.Lines(text) {
		lines = append(lines, sourceLine{code: strings.TrimSuffix(code, "\n")})
	}
	index := 0
	for _, t := range lexer.Tokenize(text) {
		if t.Type != token.CommentType {
			continue
		}
		// The lexer's line number can be too low after a multi-line scalar, so search forward from it.
		comment := "#" + t.Value
		for i := max(index, t.Position.Line-1); i < len(lines); i++ {
			if code, ok := strings.CutSuffix(lines[i].code, comment); ok {
				lines[i], index = sourceLine{code, comment}, i+1
				break
			}
		}
	}
	return lines
}

// updateText returns raw, a previous version of the job file, updated to match j. It rewrites only the
// changed settings, and preserves every comment.
func (j *Job) updateText(raw []byte) string {
	before, doc, err := parseDocument(raw)
	lines := splitLines(doc.text)
	if err == nil && before.Kind == j.Kind {
		text := j.updateSettings(before, doc.root, lines)
		if after, _, err := parseDocument([]byte(text)); err == nil && after.FormatYAML() == j.FormatYAML() {
			return text
		}
	}
	// A document in flow style, or with aliases across settings, cannot be updated per setting.
	return joinLines(extractComments(lines)) + j.FormatYAML()
}

func (j *Job) updateSettings(before *Job, root *node, lines []sourceLine) string {
	old, current, defaults := before.listSettings(), j.listSettings(), j.listDefaultSettings()
	var out []sourceLine
	index := 0
	for i, item := range root.items {
		start, end := item.line-1, len(lines)
		if i+1 < len(root.items) {
			end = root.items[i+1].line - 1
		}
		if start < index || end <= start || end > len(lines) {
			return ""
		}
		for end > start+1 && !lines[end-1].hasCode() {
			end--
		}
		block := lines[start:end]
		if k := slices.IndexFunc(current, func(s setting) bool { return s.name == item.name }); k >= 0 && current[k].yamlValue != old[k].yamlValue {
			block = rewriteSetting(block, current[k])
		}
		out, index = slices.Concat(out, lines[index:start], block), end
	}
	out = append(out, lines[index:]...)
	for k, s := range current {
		if root.findChild(s.name) == nil && s.yamlValue != defaults[k].yamlValue {
			out = insertSetting(out, s)
		}
	}
	return joinLines(out)
}

// insertSetting replaces the commented-out example of s with s, or appends s if there is no example.
func insertSetting(lines []sourceLine, s setting) []sourceLine {
	example := "# " + s.name + ": " + s.example
	i := slices.IndexFunc(lines, func(l sourceLine) bool { return l.String() == appendComment(example, "# "+s.help) })
	if i < 0 {
		return append(lines, rewriteSetting(nil, s)...)
	}
	return slices.Replace(lines, i, i+1, rewriteSetting([]sourceLine{{appendComment(s.name+":", ""), "# " + s.help}}, s)...)
}

// rewriteSetting returns the lines of the changed setting s. Each comment in old stays on the line with the
// same key name or, if that line was removed, moves above the setting.
func rewriteSetting(old []sourceLine, s setting) []sourceLine {
	if s.yamlValue == "" {
		return extractComments(old)
	}
	old = slices.Clone(old)
	var out []sourceLine
	for text := range strings.SplitSeq(s.name+":"+s.yamlValue, "\n") {
		newLine := sourceLine{code: text}
		i := slices.IndexFunc(old, func(l sourceLine) bool { return strings.TrimSpace(l.code) == strings.TrimSpace(text) })
		if i < 0 {
			i = slices.IndexFunc(old, func(l sourceLine) bool { return l.hasCode() && l.getKeyName() == newLine.getKeyName() })
		}
		if i >= 0 {
			top := i
			for top > 0 && !old[top-1].hasCode() {
				top--
			}
			out = append(out, old[top:i]...)
			newLine.comment = old[i].comment
			if newLine.comment != "" {
				newLine.code += strings.Repeat(" ", max(len(old[i].code)-len(text), 2))
			}
			old = slices.Delete(old, top, i+1)
		}
		out = append(out, newLine)
	}
	return append(extractComments(old), out...)
}

// extractComments returns the comments of lines, one per line.
func extractComments(lines []sourceLine) []sourceLine {
	var out []sourceLine
	for _, l := range lines {
		if l.comment != "" {
			out = append(out, sourceLine{comment: l.comment})
		}
	}
	return out
}

func joinLines(lines []sourceLine) string {
	return strings.Join(mapSlice(lines, func(l sourceLine) string { return l.String() + "\n" }), "")
}
