package formula

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/sample/seeded"
)

func TestUnicodeWordClasses(t *testing.T) {
	for _, c := range []struct{ pattern, replacement, text, expected string }{
		{`\bAv\b`, "Avenida", "Av Avó Av", "Avenida Avó Avenida"},
		{`\bR\b\.?|\bSt\.?$`, "#", "R. Régua, ÉSt St.", "# Régua, ÉSt #"},
		{`(?i)\bévora\b`, "E", "ÉVORA, xévora", "E, xévora"},
		{`\b(\w)(\w*)\b`, "$2$1", "São João", "ãoS oãoJ"},
		{`\B.`, "", "São João", "S J"},
		{`\b`, "|", "é à", "|é| |à|"},
		{`\W`, "", "São João!", "SãoJoão"},
		{`[\W_]+`, "-", "São_ João", "São-João"},
		{`[^\w ]`, "", "Açaí, 東京!", "Açaí 東京"},
		{`\\w|\Q\w!\E`, "x", `é \w`, "é x"},
	} {
		r, err := NewReplacer(Replacement{SearchText: c.pattern, ReplacementText: c.replacement, IsRegex: true})
		if err != nil {
			t.Fatal(err)
		}
		if actual, err := r.Replace(c.text); actual != c.expected || err != nil {
			t.Errorf("%s in %q: got %q, %v; expected %q", c.pattern, c.text, actual, err, c.expected)
		}
	}
}

// On ASCII text, package regexp is the reference for the marked pattern.
func TestMarkedPatternMatchesRegexp(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		parts := []string{"a", "ab", "(?i:B)", ".", " ", `\.`, "[^a]", `\w+`, `(a|ab)`, `(\W)b?`, "a+?", `\d{1,2}`, `(?:a\b|b)`}
		edges := rapid.SampledFrom([]string{"", `\b`, `\B`})
		text := rapid.SampledFrom([]string{"", "^", "(?m)^"}).Draw(t, "start") + edges.Draw(t, "before") +
			strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3).Draw(t, "parts"), "") + rapid.SampledFrom([]string{`\b`, `\B`, `\b$`, `\b.*`}).Draw(t, "end")
		p, err := compilePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, cell := range rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("aab1 .\n")), 0, 8, -1), 10, 10).Draw(t, "cells") {
			if actual, expected := p.findMarkedMatches(cell, -1), p.plainRegexp.FindAllStringSubmatchIndex(cell, -1); !reflect.DeepEqual(actual, expected) {
				t.Fatalf("%s in %q: got %v, expected %v", text, cell, actual, expected)
			}
		}
	})
}
