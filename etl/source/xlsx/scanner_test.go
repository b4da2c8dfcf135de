package xlsx

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

// FuzzScanner compares the scanner with encoding/xml, at every alignment of its buffer.
func FuzzScanner(f *testing.F) {
	f.Add(`<?xml version="1.0"?><a><x:b r='1>' s = "&lt;">c&#xE9;<![CDATA[<]]><!-- <d> --><e/></x:b> <f r="2"/></a>`, uint8(5))
	f.Fuzz(func(t *testing.T, document string, bufferSize uint8) {
		s := &xmlScanner{reader: strings.NewReader(document), buffer: make([]byte, bufferSize)}
		var actual, expected []string
		for s.findChild(0); s.findChild(1); {
			actual = append(actual, s.getAttribute("r"), string(s.appendText(nil)))
		}
		decoder, depth := xml.NewDecoder(strings.NewReader(document)), 0
		for isDone := false; !isDone; {
			token, err := decoder.Token()
			switch token := token.(type) {
			case xml.StartElement:
				if depth++; depth == 2 {
					index := slices.IndexFunc(token.Attr, func(a xml.Attr) bool { return a.Name.Local == "r" && a.Name.Space != "xmlns" })
					expected = append(expected, append([]xml.Attr{{}}, token.Attr...)[index+1].Value, "")
				}
			case xml.EndElement:
				depth--
				isDone = depth == 0
			case xml.CharData:
				if depth >= 2 {
					expected[len(expected)-1] += string(token)
				}
			case xml.Directive:
				return
			}
			// A lone CR is normalized later, with the cell, and encoding/xml accepts references to surrogates.
			if err != nil || strings.Contains(document, "\r") || strings.Contains(strings.Join(expected, ""), "\ufffd") {
				return
			}
		}
		if s.err != nil || !slices.Equal(actual, expected) {
			t.Errorf("actual %q, %v; expected %q", actual, s.err, expected)
		}
	})
}
