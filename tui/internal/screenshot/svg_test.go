package main

import (
	"encoding/xml"
	"strings"
	"testing"
)

func TestRenderSVGPreservesStylesAndEscapesText(t *testing.T) {
	document := renderSVG([]frame{{"\x1b[1m<a>\x1b[m  é & b\n\x1b[7mon\x1b[m\x1b[48;2;1;2;3m \x1b[m──", 1}, {"later", 3}}, 12, 2)
	if err := xml.Unmarshal([]byte(document), new(struct{})); err != nil {
		t.Fatal(err)
	}
	for _, expected := range []string{
		`class="b">&lt;a&gt;<`,
		`x="45" y="15" textLength="45">é &amp; b<`,
		`<path d="M0 20h18v20h-18z" fill="` + defaultForeground, `fill="` + defaultBackground + `">on<`,
		`<path d="M18 20h9v20h-9z" fill="#010203"/>`,
		`<path d="M27 30h18v1h-18z"/>`,
		`id="f0" opacity="1"`, `id="f1" opacity="0"`, "25.00%{opacity:1}",
	} {
		if !strings.Contains(document, expected) {
			t.Errorf("the SVG does not contain %s:\n%s", expected, document)
		}
	}
}
