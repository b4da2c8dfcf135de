package csv

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"dimly/etl/fault"
	"dimly/etl/job"
)

// encodeVariants returns encodings of text that must all parse to the same table.
func encodeVariants(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"plain": text, "CRLF": crlf, "CR": strings.ReplaceAll(text, "\n", "\r"), "no final line end": strings.TrimSuffix(text, "\n"),
		"gzip": compressGzip(text), "BOM": "\ufeff" + text, "UTF-16": encodeUTF16(unicode.LittleEndian, unicode.UseBOM, crlf),
	}
}

func TestSyntaxSettings(t *testing.T) {
	mysql := job.Source{Escape: `\`, NullValues: []string{`\N`}}
	for name, c := range map[string]struct {
		settings       job.Source
		text, expected string
	}{
		"no quote":                {job.Source{Quote: job.NoQuote}, "id,a\n1,\"Big\n2,26\"\n3,\"x\"\n", `id|a / 1|"Big / 2|26" / 3|"x"`},
		"single quote":            {job.Source{Quote: "'"}, "'id';'a'\n1; 'O''Hara; \"x\"' \n2;it's\n3;'a\nb'\n", "id|a / 1|O'Hara; \"x\" / 2|it's / 3|a\nb"},
		"any multi-line cell":     {job.Source{Quote: `"`}, "id,a\n1,\"x\n2,y\"\n", "id|a / 1|x\n2,y"},
		"multi-line address":      {job.Source{}, "id,a,b\n1,\"Main St, Apt 4\nLima, Peru\",x\n", "id|a|b / 1|Main St, Apt 4\nLima, Peru|x"},
		"escape":                  {mysql, "id,a\n1,\"\\\"x\\\"\"\n2,a\\,b\n3,C:\\\\t\\emp\n4,a\\\nb\n5,\"\\\\\"\n", "id|a / 1|\"x\" / 2|a,b / 3|C:\\t\\emp / 4|a\nb / 5|\\"},
		"escaped null":            {mysql, "id,a\n1,\\N\n2,\\\\N\n\\N,\\N\n", `id|a / 1| / 2|\N / |`},
		"null values":             {job.Source{NullValues: []string{"NA", "NULL"}}, "id,NA\n1, NA\n2,\"NULL\"\n3,null\n", "id|NA / 1| / 2| / 3|null"},
		"comment":                 {job.Source{CommentPrefix: "#"}, "# a,\"b\nid,a\n# \"x\n1,\"p\n# q\"\n2,#r\n#end\n", "id|a / 1|p\n# q / 2|#r"},
		"long comment block":      {job.Source{CommentPrefix: "//"}, strings.Repeat("// x\n", 300) + "id,a\n1,b\n", "id|a / 1|b"},
		"commented header":        {job.Source{CommentPrefix: "#", HeaderRow: 1}, "#id,a\n#x\n1,b\n", "#id|a / 1|b"},
		"footer":                  {job.Source{FooterRowCount: 2, CommentPrefix: "#"}, "id,a\n1,b\nTotal,1\n\n# c\n\"End\n,\n", "id|a / 1|b"},
		"footer after many":       {job.Source{FooterRowCount: 1}, "id,a\n" + strings.Repeat("1,b\n", 20_000) + "end\n", "id|a" + strings.Repeat(" / 1|b", 20_000)},
		"no header":               {job.Source{IsHeaderless: true}, "1;2,5\n2;3,5\n", "column_1|column_2 / 1|2,5 / 2|3,5"},
		"named columns":           {job.Source{IsHeaderless: true, Columns: []string{"id", "a"}}, "Store list\n\n1,b\n2,c,d\n", "id|a / 1|b / !4 the row has 3 cells, but columns lists 2"},
		"Excel text":              {job.Source{}, "id,a\n=\"001\",\"=\"\"02\"\"\"\n3,=\"a\"&\"b\"\n", `id|a / 001|02 / 3|="a"&"b"`},
		"unset comment":           {job.Source{}, "id,a\n#1,b\n# north,\n#2,\n", "id|a / #1|b / !3 the line looks like a comment / #2|"},
		"units":                   {job.Source{}, "name,weight\ntext,kg\nHut,5\nDen,6\n", "name|weight / !2 the row looks like units or descriptions of the columns / Hut|5 / Den|6"},
		"note in the first row":   {job.Source{}, "name,a,b\nHut,TBD,TBD\nDen,2,3\nRim,3,4\n", "name|a|b / Hut|TBD|TBD / Den|2|3 / Rim|3|4"},
		"unset comments above":    {job.Source{}, "# a, b\n# made by,x\nid,name\n1,Hut\n", "id|name / 1|Hut"},
		"header as a comment":     {job.Source{}, "# made by x\n# id,name\n1,Hut\n", "# id|name / 1|Hut"},
		"signs as units":          {job.Source{}, "id,a\n,-\n1,2\n2,3\n", "id|a / !2 the row looks like units or descriptions of the columns / 1|2 / 2|3"},
		"short first row":         {job.Source{IsHeaderless: true, AllowsShortRows: true}, "Big Hut\nDen,b\nRim,c\n", "column_1|column_2 / Big Hut| / Den|b / Rim|c"},
		"unknown member first":    {job.Source{}, "id,a\nUNK,unknown\n1,2\n2,3\n", "id|a / UNK|unknown / 1|2 / 2|3"},
		"placeholder with a sign": {job.Source{}, "name,a\nHut,TBD (ask)\nDen,2\nRim,3\n", "name|a / Hut|TBD (ask) / Den|2 / Rim|3"},
		"numbered name":           {job.Source{}, "name,a\n#2 pencil,\n", "name|a / #2 pencil|"},
		"not units":               {job.Source{}, "id,name,n\nHQ,Hut,1\n1,Den,2\n2,Barn,3\n", "id|name|n / HQ|Hut|1 / 1|Den|2 / 2|Barn|3"},
	} {
		for variant, content := range encodeVariants(c.text) {
			for _, batchSize := range []int{1 + len(c.text)/50, 1 << 18} {
				if actual, err := readTable(t, content, c.settings, nil, batchSize); actual != c.expected || err != nil {
					t.Errorf("%s, %s: actual %.200q, %v", name, variant, actual, err)
				}
			}
		}
	}
}

func TestLinesAreNeverLostSilently(t *testing.T) {
	for name, c := range map[string]struct {
		settings        job.Source
		text            string
		expectedLine    int
		expectedSetting string
	}{
		"row above the header":  {job.Source{}, "A1,Hut\n\nid,name\nk3,Den\n", 1, "header_row"},
		"header sorted last":    {job.Source{}, "1,Hut\n2,Den\nid,name\n", 1, "header_row"},
		"text rows above":       {job.Source{}, "Title\nalpha,Hut\nid,name\nzeta,Den\n", 2, "header_row"},
		"adjacent stray quotes": {job.Source{}, "id,name\n1,\"Big\n2,26\"\n", 2, "quote"},
		"different columns":     {job.Source{}, "id,name,a\n1,\"Big,x\n2,Den,y\n3,Rim,26\"\n", 2, "quote"},
		"with an escape":        {job.Source{Escape: `\`}, "id,name\n1,\"Big\n2,Den\n3,26\"\n", 2, "quote"},
		"unclosed custom quote": {job.Source{Quote: "'"}, "id,name\n1,a\n2,'Big\n", 3, "quote"},
		"NUL padding":           {job.Source{}, "id,name\n1,Hut\n\x00\x00\x00", 3, ""},
		"NUL in the footer":     {job.Source{FooterRowCount: 1}, "id,name\n1,Hut\n2,D\x00\x00", 3, ""},
		"header among the rows": {job.Source{IsHeaderless: true}, "1,Hut\n2,Den\nid,name\n", 3, "header_row"},
		"missing footer":        {job.Source{FooterRowCount: 1}, "id,name\n1,Hut\n2,Den\n", 3, "footer_rows"},
	} {
		for variant, content := range encodeVariants(c.text) {
			_, err := readTable(t, content, c.settings, []string{"id", "name"}, 1<<18)
			if f, ok := errors.AsType[*fault.Error](err); !ok || f.Kind != fault.Refused || f.Line != c.expectedLine || f.Setting != c.expectedSetting {
				t.Errorf("%s, %s: actual %v", name, variant, err)
			}
		}
	}
}

func TestTitlesWithTheTableWidthAreSkipped(t *testing.T) {
	for _, title := range []string{"Store list,January\n", "Report:,Stores\n", "Stores, north\n", "Exported,2024-01-31\n", "Report,Stores\n\n", "Stores,\n"} {
		actual, err := readTable(t, title+"id,name\nS1,Hut\n", job.Source{}, []string{"id", "name"}, 1<<18)
		if actual != "id|name / S1|Hut" || err != nil {
			t.Errorf("%q: actual %q, %v", title, actual, err)
		}
	}
}

func TestHeaderlessDetection(t *testing.T) {
	for text, expected := range map[string]bool{
		"12,Hut\n14,Den\n": true, "Report\n\n1;Hut\n2;Den\n": true, "Hut,1989\nDen,1983\n": true, "A1,Hut\nB2,Den\n": true, "Hut,Lima\nDen,Lima\n": true,
		"Hut,a@b.org\nDen,c@d.org\n": true, "Hut,2000\nDen,350\n": true, "1,Hut,unknown\n2,Den,5\n": true,
		"name,city\nHut,Lima\n": false, "country,2023,2024\nPeru,5,6\n": false, "id,2023\n1,5\n": false, "name,q1\nHut,5\n": false,
		"country,2023\nPeru,5\n": false, "region,Q1\nNorth,A1\nSouth,A3\n": false, "name,address1\nAnn,Main1\n": false,
		"country,2024-01-31\nPeru,5\n": false, ",0,1\n0,5,6\n": false, "name,line1\nHut,12 Main St\n": false,
	} {
		if actual := getCSVTable(openTable(t, text)).IsHeaderless(); actual != expected {
			t.Errorf("%q: actual %v", text, actual)
		}
	}
}

func TestTextPreambleIsNotDetectedAsHeader(t *testing.T) {
	_, err := readTable(t, "Report,Stores\nOwner,Ann\n\ncode,name\nAA,Lima\nBB,Oslo\n", job.Source{}, nil, 1<<18)
	if f, ok := errors.AsType[*fault.Error](err); !ok || !strings.Contains(f.Hint, "header_row under source to 4") {
		t.Errorf("actual %v", err)
	}
}
