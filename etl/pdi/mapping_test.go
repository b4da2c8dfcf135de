package pdi

import "testing"

func TestValueMapper(t *testing.T) {
	const header, rows = "id a n:Integer", "1,M,01\n2,m,2\n3,,\n4,F,4"
	mappings := []string{"source_value=M|target_value=first", "source_value=M|target_value=male", "source_value=F"}
	for _, c := range []struct {
		settings, outputFields string
		extraMapping           []string
		expected               string
	}{
		{"field_to_use=a", "a", nil, "1|male; 2|m; 3|; 4|"},
		{"field_to_use=a|target_field=b", "b", nil, "1|male; 2|; 3|; 4|"},
		{"field_to_use=a|non_match_default=other", "a", nil, "1|male; 2|other; 3|; 4|"},
		{"field_to_use=a|target_field=b|non_match_default=other", "a b", []string{"target_value=blank"}, "1|M|male; 2|m|other; 3||blank; 4|F|"},
	} {
		step := buildStep("ValueMapper", buildOptions(c.settings), buildFields(append(c.extraMapping, mappings...)...))
		assertRows(t, importSteps(t, header, rows, c.outputFields, step), c.expected)
		assertRows(t, importStepsAs(t, buildHPL, header, rows, c.outputFields, step), c.expected)
	}
	integers := buildFields("source_value=1|target_value=10", "source_value=02|target_value=20")
	assertRows(t, importSteps(t, header, rows, "n", buildStep("ValueMapper", buildOptions("field_to_use=n"), integers)), "1|10; 2|2; 3|; 4|4")
	for settings, expected := range map[string]string{
		"target_type=Integer|keep_original_value_on_non_match=N":                    "1|10; 2|20; 3|; 4|",
		"target_type=String|keep_original_value_on_non_match=Y|non_match_default=0": "1|10; 2|20; 3|; 4|4",
	} {
		assertRows(t, importStepsAs(t, buildHPL, header, rows, "n", buildStep("ValueMapper", buildOptions("field_to_use=n|"+settings), integers)), expected)
	}
}

func TestConcatFields(t *testing.T) {
	const header, rows = "id a b n:Integer|format=# d:Date|format=dd.MM.yyyy", "1,Mary Ann,\"O\"\"Hara\",07,31.01.2024\n2,,Lee,,"
	concat := func(settings string, fields ...string) string {
		return buildStep("ConcatFields", buildOptions(settings), buildFields(fields...), buildGrid("ConcatFields", "targetFieldName=r|targetFieldLength=0"))
	}
	for _, c := range []struct{ step, expectedPDIRows, expectedHopRows string }{
		{concat("separator=-", "name=a", "name=b", "name=n|type=Integer"), `1|Mary Ann-O"Hara-7; 2|-Lee-`, `1|Mary Ann-O"Hara-7; 2|-Lee-`},
		{concat("separator=, ", "name=a|nullif=?|trim_type=both", "name=d|type=Date"), "1|Mary Ann, 31.01.2024; 2|?,", "1|Mary Ann, 31.01.2024; 2|?,"},
		{concat("separator=", "name=n|type=Integer|format=000", "name=d|type=Date|format=yyyyMMdd"), "1|00720240131; 2|", "1|731.01.2024; 2|"},
		{concat("separator=/", "name=b|length=4", "name=id"), `1|O"Ha/1; 2|Lee /2`, `1|O"Hara/1; 2|Lee/2`},
		{concat(`separator= |enclosure="|enclosure_fix_disabled=N`, "name=a", "name=b"), `1|"Mary Ann" "O""Hara"; 2|Lee`, `1|Mary Ann O"Hara; 2|Lee`},
		{concat("separator=;"), `1|1;Mary Ann;O"Hara;7;31.01.2024; 2|2;;Lee;;`, `1|1;Mary Ann;O"Hara;7;31.01.2024; 2|2;;Lee;;`},
	} {
		assertRows(t, importSteps(t, header, rows, "r", c.step), c.expectedPDIRows)
		assertRows(t, importStepsAs(t, buildHPL, header, rows, "r", c.step), c.expectedHopRows)
	}
	assertRows(t, importSteps(t, header, rows, "r", concat("separator=,|enclosure='|enclosure_forced=Y", "name=a", "name=id")), "1|'Mary Ann','1'; 2|,'2'")
	assertRows(t, importStepsAs(t, buildHPL, header, rows, "r", concat("separator=,|enclosure='|force_enclosure=Y", "name=a", "name=id")), "1|'Mary Ann','1'; 2|'','2'")
	assertRows(t, importStepsAs(t, buildHPL, header, rows, "r", concat("separator=,|skip_value_empty=Y", "name=a", "name=id")), "1|Mary Ann,1; 2|2")
	assertUnresolved(t, importSteps(t, header, rows, "a", concat("header=Y", "name=a")), "ConcatFields", "adds rows")
	replacing := buildStep("ConcatFields", buildFields("name=b", "name=n"), buildGrid("ConcatFields", "targetFieldName=b|removeSelectedFields=Y"))
	assertRows(t, importSteps(t, header, rows, "b", replacing), `1|O"Hara7; 2|Lee`)
}

func TestIfNull(t *testing.T) {
	const header, rows = "id a n:Number|decimal=, d:Date|format=dd.MM.yyyy", "1,x,\"1,5\",31.01.2024\n2,,,"
	const firstRow = "1|x|1.5|2024-01-31; "
	byType := buildElement("valuetypes", buildGrid("valuetype", "name=String|value=?", "name=Date|value=1900-01-02|mask=yyyy-MM-dd", "name=Timestamp|value=x"))
	byField := buildFields("name=a|value=none", "name=n|value=0,5", "name=d|value=03.02.1900")
	for mode, expected := range map[string]string{
		"selectFields=Y":        "2|none|0.5|1900-02-03",
		"selectValuesType=Y":    "2|?||1900-01-02",
		"replaceAllByValue=0":   "2|0|0|",
		"replaceAllByValue=N/A": "2|N/A||",
	} {
		step := buildStep("IfNull", buildOptions(mode), byType, byField)
		assertRows(t, importSteps(t, header, rows, "a n d", step), firstRow+expected)
		assertRows(t, importStepsAs(t, buildHPL, header, rows, "a n d", step), firstRow+expected)
	}
	t.Run("an empty string is not NULL in a formula", func(t *testing.T) {
		ifNull := buildStep("IfNull", buildOptions("selectFields=Y"), buildFields("name=a|set_empty_string=Y"))
		assertRows(t, importSteps(t, header, rows, "a r", ifNull, buildStep("Formula", buildGrid("formula", `field_name=r|formula_string=[a] & "!"`))), "1|x|x!; 2||!")
	})
	t.Run("the columns of a query", func(t *testing.T) {
		importWithMode := func(mode string) *Result {
			t.Setenv("SOURCE_DATABASE", "read_stores.csv")
			return mustImport(t, buildKTR(chainSteps(buildTableInput("q"), buildStep("IfNull", buildOptions(mode), byType), buildDimension("", "a"))), "read_stores.csv", "id,a\n1,\n2,x\n")
		}
		assertRows(t, importWithMode("replaceAllByValue=?"), "1|?; 2|x")
		assertUnresolved(t, importWithMode("selectValuesType=Y"), "IfNull", "its type")
	})
}
