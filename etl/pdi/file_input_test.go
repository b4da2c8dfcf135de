package pdi

import "testing"

func TestFileLayouts(t *testing.T) {
	buildFilters := func(filters ...string) string { return buildElement("filters", buildGrid("filter", filters...)) }
	const hashFilter = "filter_string=Base64: Iw==|filter_position=0|filter_is_last_line=N|filter_is_positive=N"
	importFile := func(t *testing.T, options, filters, content string) *Result {
		input := buildStep("TextFileInput:in", buildOptions(options+`|separator=;|enclosure="|header=Y|nr_footerlines=1`), filters,
			buildGrid("file", "name=in.csv"), buildFields("name=id", "name=a"))
		return mustImport(t, buildKTR(chainSteps(input, buildDimension("", "a"))), "in.csv", content)
	}
	for name, c := range map[string]struct{ options, filters, content, expected string }{
		"no header":                {"header=N", "", "x;y\n2;z\n", "x|y; 2|z"},
		"no header, extra columns": {"header=N", "", "1;x;more\n2;y;more\n", "1|x; 2|y"},
		"single quotes":            {"enclosure='", "", "id;a\n1;'x;y'\n2;\"z\"\n", `1|x;y; 2|"z"`},
		"no enclosure":             {"enclosure=", "", "id;a\n1;\"x\"\n", `1|"x"`},
		"escape":                   {`escapechar=^`, "", "id;a\n1;x^;y\n2;\"^\"z^^\"\n", `1|x;y; 2|"z^`},
		"escape before a letter":   {"escapechar=^", "", "id;a\n1;x^y\n", "1|x^y"},
		"footer":                   {"footer=Y|nr_footerlines=2", "", "id;a\n1;x\n2;y\ntotal;2\nend\n", "1|x; 2|y"},
		"comments":                 {"limit=0", buildFilters(hashFilter), "id;a\n# note\n1;x\n#2;y\n", "1|x"},
		"commented header":         {"limit=0", buildFilters(hashFilter), "#id;a\n1;x\n#2;y\n3;z\n", "1|x; 3|z"},
	} {
		t.Run(name, func(t *testing.T) { assertRows(t, importFile(t, c.options, c.filters, c.content), c.expected) })
	}
	for _, filters := range [][]string{
		{"filter_string=#|filter_position=-1"}, {"filter_string=REM|filter_position=0"}, {"filter_is_positive=Y|" + hashFilter},
		{"filter_is_last_line=Y|" + hashFilter}, {hashFilter, "filter_string=//|filter_position=0"},
	} {
		assertUnresolved(t, importFile(t, "limit=0", buildFilters(filters...), "id;a\n1;x\n"), "in", "line filter")
	}
}
