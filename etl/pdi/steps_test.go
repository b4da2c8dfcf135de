package pdi

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl/formula"
	"dimly/etl/value"
	"dimly/sample/seeded"
)

// importSteps imports in.csv → steps → a dimension of the mapped fields. header lists the input's fields, as for
// buildCSVInput.
func importSteps(t *testing.T, header, rows, mapped string, steps ...string) *Result {
	t.Helper()
	return importStepsAs(t, buildKTR, header, rows, mapped, steps...)
}

func importStepsAs(t *testing.T, file func(...string) string, header, rows, mapped string, steps ...string) *Result {
	t.Helper()
	fields := strings.Fields(header)
	var names []string
	for _, f := range fields {
		name, _, _ := strings.Cut(f, ":")
		names = append(names, name)
	}
	steps = append(append([]string{buildCSVInput("in.csv", fields...)}, steps...), buildDimension("", strings.Fields(mapped)...))
	return mustImport(t, file(chainSteps(steps...)), "in.csv", strings.Join(names, ",")+"\n"+rows+"\n")
}

func TestReplaceInString(t *testing.T) {
	for _, c := range []struct{ rule, input, expected string }{
		{"replace_string=st|replace_by_string=X", "Stop st", "Xop X"},
		{"replace_string=st|replace_by_string=X|case_sensitive=yes", "Stop st", "Stop X"},
		{"replace_string=st|replace_by_string=X|whole_word=yes", "Stop ST", "Stop X"},
		{"replace_string=st.|replace_by_string=X|whole_word=yes", "st. St.a", "st. Xa"},
		{"replace_string=a.|replace_by_string=X|set_empty_string=Y", "ba.ab", "bab"},
		{"replace_string=são|replace_by_string=X", "São SÃO", "X SÃO"},
		{"replace_string=são|replace_by_string=X|is_unicode=yes", "São SÃO", "X X"},
		{`replace_string=a|replace_by_string=[$0\$1]`, "bA", "b[A$1]"},
		{`use_regex=yes|replace_string=(\d)-(\d)|replace_by_string=$20$1`, "1-2", "201"},
		{`use_regex=yes|replace_string=\p{Punct}\|\u00e9\|\h|replace_by_string=_`, "a$é b«", "a___b«"},
		{`use_regex=yes|is_unicode=yes|replace_string=\W|replace_by_string=_`, "é-a", "é_a"},
		{"replace_string=a|replace_by_string=b", "", ""},
		{"use_regex=yes|replace_string=(.*)|replace_by_string=$1!", "abc", "abc!!"},
		{"use_regex=yes|replace_string=^(.*)$|replace_by_string=$1!", "abc", "abc!"},
		{"use_regex=yes|replace_string=x*|replace_by_string=-", "aXb", "-a--b-"},
		{"use_regex=yes|replace_string=(.*)|replace_by_string=$1!", "", ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			assertRows(t, importSteps(t, "id a", "1,"+c.input, "a", buildStep("ReplaceString", buildFields("in_stream_name=a|"+c.rule))), "1|"+c.expected)
		})
	}
	t.Run("rules apply in order, and an output field keeps the input", func(t *testing.T) {
		rules := buildFields("in_stream_name=a|replace_string=x|replace_by_string=y", "in_stream_name=A|out_stream_name=b|replace_string=y|replace_by_string=z")
		assertRows(t, importSteps(t, "id a", "1,xy", "a b", buildStep("ReplaceString", rules)), "1|yy|zz")
	})
	for rule, reason := range map[string]string{
		"use_regex=yes|replace_string=a(?=b)":          "only Java has",
		"use_regex=yes|replace_string=[a-z&&[^b]]":     "character class",
		"replace_string=a|replace_field_by_string=id":  "replacing by the field",
		"replace_string=a|replace_by_string=${SUFFIX}": "${SUFFIX}",
	} {
		assertUnresolved(t, importSteps(t, "id a", "1,a", "a", buildStep("ReplaceString", buildFields("in_stream_name=a|"+rule))), "ReplaceString", reason)
	}
}

func TestStringOperations(t *testing.T) {
	for _, c := range []struct{ rule, input, expected string }{
		{"trim_type=both|lower_upper=upper", " a  b ", "A  B"},
		{"lower_upper=lower|padding_type=left|pad_char=X|pad_len=4", "AB", "XXab"},
		{"padding_type=right|pad_char=0|pad_len=4", "12", "1200"},
		{"padding_type=right|pad_char=0|pad_len=1", "12", "12"},
		{"padding_type=left|pad_char=0|pad_len=4", "", ""},
		{"init_cap=yes", "o'NEIL 3RD a_b", "O'Neil 3rd A_b"},
		{"digits=digits_only", "(555) 01-2", "555012"},
		{"digits=remove_digits|remove_special_characters=espace", "a1 b2", "ab"},
		{"remove_special_characters=crlf", "\"a\r\nb\"", "ab"},
		{"remove_special_characters=tab|mask_xml=none", "a\tb", "ab"},
		{"digits=only|mask_xml=None|init_cap=N", "(555) 01-2", "555012"},
		{"digits=remove|remove_special_characters=space", "a1 b2", "ab"},
		{"remove_special_characters=line feed (LF)", "\"a\nb\"", "ab"},
		{"remove_special_characters=carriage return  & line feed", "\"a\r\nb\"", "ab"},
		{"trim_type=aucun|lower_upper=majuscule|padding_type=gauche|pad_char=0|pad_len=8|mask_xml=Aucun", "straße", "0STRASSE"},
		{"trim_type=both|trim_characters=CUSTOM|trim_custom_characters=0-]", "0-a0b]", "a0b"},
		{"trim_type=left|trim_characters=CUSTOM|trim_custom_characters=0", "00700", "700"},
		{"trim_type=none|trim_characters=CUSTOM|trim_custom_characters=0", "00700", "00700"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			assertRows(t, importSteps(t, "id a", "1,"+c.input, "a", buildStep("StringOperations", buildFields("in_stream_name=a|"+c.rule))), "1|"+c.expected)
		})
	}
	t.Run("every row reads the input", func(t *testing.T) {
		rules := buildFields("in_stream_name=a|digits=remove_digits", "in_stream_name=a|out_stream_name=b|digits=digits_only", "in_stream_name=a|out_stream_name=c|lower_upper=upper")
		assertRows(t, importSteps(t, "id a", "1,x1", "a b c", buildStep("StringOperations", rules)), "1|x|1|X1")
	})
	assertUnresolved(t, importSteps(t, "id a", "1,a", "a", buildStep("StringOperations", buildFields("in_stream_name=a|mask_xml=cdata"))), "StringOperations", "cdata")
}

func TestSelectValues(t *testing.T) {
	selectValues := func(parts ...string) string { return buildStep("SelectValues", buildElement("fields", parts...)) }
	upper := buildStep("StringOperations", buildFields("in_stream_name=b|lower_upper=upper"))
	t.Run("a swap", func(t *testing.T) {
		r := importSteps(t, "id a b", "1,x,y", "a b", selectValues(buildGrid("field", "name=a|rename=b", "name=b|rename=a"), buildOptions("select_unspecified=Y")))
		assertRows(t, r, "1|y|x")
		if len(r.Job.Steps) > 0 {
			t.Errorf("renaming added steps: %s", r.Job.FormatYAML())
		}
	})
	t.Run("a copy is independent", func(t *testing.T) {
		copied := selectValues(buildGrid("field", "name=id", "name=a", "name=a|rename=b"))
		assertRows(t, importSteps(t, "id a b", "1,x,y", "a b", copied, upper), "1|x|X")
		assertRows(t, importSteps(t, "id a b", "1,x,y", "a b", copied, buildStep("ReplaceString", buildFields("in_stream_name=a|replace_string=x|replace_by_string=z"))), "1|z|x")
	})
	t.Run("a removed name can be reused", func(t *testing.T) {
		assertRows(t, importSteps(t, "id a b", "1,x,y", "a", selectValues(buildGrid("remove", "name=a"), buildGrid("meta", "name=b|rename=a|type=-"))), "1|y")
		assertUnresolved(t, importSteps(t, "id a", "1,x", "a", selectValues(buildGrid("remove", "name=a"))), "dim", `"a" is not made`)
	})
	for _, c := range []struct{ sourceField, input, targetOptions, expected string }{
		{"a", "02/01/2024", "type=Date|conversion_mask=dd/MM/yyyy", "2024-01-02"},
		{"a", `"1.234,5"`, "type=Number|decimal_symbol=,", "1234.5"},
		{"a", "007", "type=Integer", "7"},
		{"a", "t", "type=Boolean", "0"},
		{"a", "yes", "type=Boolean", "1"},
		{"a:Number", "-2.5", "type=Integer", "-2"},
		{"a:BigNumber", "2.9", "type=Integer", "2"},
		{"a:Integer", "007", "type=String|conversion_mask=#", "7"},
		{"a:Integer", "-7", "type=String|conversion_mask=000", "-007"},
		{"a:Boolean", "1", "type=String", "Y"},
		{"a:Date|format=yyyy-MM-dd", "2024-01-02", "type=String|conversion_mask=dd.MM.yyyy", "02.01.2024"},
		{"a:Date|format=dd.MM.yyyy", "02.01.2024", "type=String", "02.01.2024"},
		{"a:Boolean|length=5", "1", "type=String", "true"},
		{"a:Number|precision=1", "2.665", "precision=-1", "2.665"},
		{"a:Number|precision=1", "2.665", "precision=-2", "2.7"},
		{"a:Number", "2.665", "precision=2", "2.66"},
		{"a:Number", "-2.675", "precision=2", "-2.68"},
	} {
		t.Run(c.sourceField+" "+c.targetOptions, func(t *testing.T) {
			assertRows(t, importSteps(t, "id "+c.sourceField, "1,"+c.input, "a", selectValues(buildGrid("meta", "name=a|"+c.targetOptions))), "1|"+c.expected)
		})
	}
	assertRows(t, importSteps(t, "id a:Number|precision=1", "1,2.665", "a", selectValues(buildGrid("field", "name=id", "name=a|precision=-1"))), "1|2.665")
	assertUnresolved(t, importSteps(t, "id a:Integer|length=5", "1,7", "a", selectValues(buildGrid("meta", "name=a|type=String"))), "SelectValues", "may pad")
	assertUnresolved(t, importSteps(t, "id a", "1,x", "a", selectValues(buildGrid("meta", "name=a|type=Date|conversion_mask=dd/mm/yyyy"))), "SelectValues", "dd/mm/yyyy")
}

func buildCondition(settings, constant string) string {
	return buildElement("condition", buildOptions(settings), buildElement("value", buildOptions(constant)))
}

func buildConditionGroup(settings string, members ...string) string {
	return buildElement("condition", buildOptions(settings), buildElement("conditions", members...))
}

func TestFilterRows(t *testing.T) {
	const header, rows = "id a n:Integer b", "1,x,1,x\n2,X,10,\n3,,,\n4,y;z,2,a\n5,1.0,9,1"
	is := func(operator, id string) string {
		return buildCondition("operator="+operator+"|leftvalue=id|function==", "type=String|text="+id)
	}
	for expected, conditions := range map[string][]string{
		"1": {buildCondition("leftvalue=a|function==", "type=String|text=x"), buildCondition("leftvalue=a|function=REGEXP", "text=[a-z]"),
			buildCondition("leftvalue=n|function==", "type=Integer|text= 01")},
		"2; 3; 4; 5": {buildCondition("leftvalue=a|function=<>", "type=String|text=x"), buildCondition("negated=Y|leftvalue=a|function=STARTS WITH", "text=x")},
		"1; 3":       {buildCondition("leftvalue=a|function==|rightvalue=b", ""), buildConditionGroup("", is("-", "1"), is("XOR", "3"))},
		"1; 4":       {buildCondition("leftvalue=a|function=IN LIST", `text=x;y\;z`)},
		"1; 3; 4":    {buildCondition("leftvalue=n|function=<", "type=Integer|text=9"), buildCondition("leftvalue=n|function=<=", "type=Number|text=2.5")},
		"2; 3; 5":    {buildCondition("leftvalue=a|function=<", "type=String|text=a")},
		"2; 5":       {buildCondition("leftvalue=n|function=>=", "type=String|text=9")},
		"2; 4; 5":    {buildCondition("leftvalue=a|function=>|rightvalue=b", "")},
		"3": {buildCondition("leftvalue=a|function=IS NULL", ""), buildCondition("leftvalue=n|function==", "type=Integer|isnull=Y"),
			buildCondition("negated=Y|leftvalue=n|function=IS NOT NULL", "")},
		"4": {buildCondition("leftvalue=a|function=LIKE", "text=?;%"), buildCondition("leftvalue=a|function=ENDS WITH", "text=z"),
			buildCondition("leftvalue=a|function=CONTAINS", "text=;")},
		"2": {buildConditionGroup("", is("-", "1"), is("OR", "2"), is("AND", "2")), buildConditionGroup("", is("-", "1"), is("OR", "2"), is("AND NOT", "1")),
			buildCondition("leftvalue=n|function=ENDS WITH", "text=0")},
		"1; 2": {buildConditionGroup("", is("-", "1"), buildConditionGroup("operator=OR", is("-", "2"), is("AND", "2")))},
		"3; 4; 5": {buildConditionGroup("negated=Y", buildCondition("leftvalue=a|function==", "text=x"),
			buildCondition("operator=OR|leftvalue=n|function=>", "type=Integer|text=9"))},
		"1; 2; 3; 4; 5": {buildCondition("function=TRUE", ""), buildConditionGroup("", is("-", "1"), is("OR NOT", "1"))},
	} {
		for _, condition := range conditions {
			assertRows(t, importSteps(t, header, rows, "", buildStep("FilterRows", buildElement("compare", condition))), expected)
		}
	}
	t.Run("NULL is the least value in PDI, and fails < and <= in Hop", func(t *testing.T) {
		for function, expected := range map[string][2]string{"<": {"1; 3", "1"}, "<=": {"1; 2; 3; 5", "1; 2"}, ">": {"4", "4"}, ">=": {"2; 4; 5", "2; 4; 5"}} {
			filter := buildStep("FilterRows", buildElement("compare", buildCondition("leftvalue=a|rightvalue=b|function="+function, "")))
			const header, rows = "id a:Integer b:Integer", "1,1,2\n2,2,2\n3,,2\n4,1,\n5,,"
			assertRows(t, importSteps(t, header, rows, "", filter), expected[0])
			assertRows(t, importStepsAs(t, buildHPL, header, rows, "", filter), expected[1])
		}
	})
	t.Run("a descending sort inverts the comparison", func(t *testing.T) {
		filter := buildStep("FilterRows", buildElement("compare", buildCondition("leftvalue=n|function=>", "type=Integer|text=1")))
		assertUnresolved(t, importSteps(t, header, rows, "", buildStep("SortRows", buildFields("name=n|ascending=N")), filter), "FilterRows", "descending")
	})
	t.Run("the false branch", func(t *testing.T) {
		filter := buildStep("FilterRows", buildOptions("send_true_to=bin|send_false_to=dim"), buildElement("compare", buildCondition("leftvalue=n|function=>", "type=Integer|text=1")))
		xml := buildKTR(chainSteps(buildCSVInput("in.csv", "id", "n:Integer"), filter, buildDimension("")), buildStep("Dummy:bin"), buildHop("FilterRows", "bin"))
		assertRows(t, mustImport(t, xml, "in.csv", "id,n\n1,1\n2,2\n3,\n"), "1; 3")
	})
	t.Run("dates", func(t *testing.T) {
		for _, constant := range []string{"text=2024/02/01 00:00:00.000|mask=dd.MM.yyyy", "text=01.02.2024|mask=dd.MM.yyyy"} {
			filter := buildStep("FilterRows", buildElement("compare", buildCondition("leftvalue=d|function=>=", "type=Date|"+constant)))
			assertRows(t, importSteps(t, "id d:Date|format=dd/MM/yyyy", "1,02/01/2024\n2,01/02/2024", "", filter), "2")
		}
	})
}

func TestCalculator(t *testing.T) {
	const header = "id i:Integer j:Integer x:Number s t none d:Date|format=dd/MM/yyyy u:Date|format=yyyy-MM-dd'T'HH:mm"
	const row = "1,7,2,-2.5,Ann,lee 2,,31/01/2024,2024-01-28T18:05"
	for calculation, expected := range map[string]string{
		"DIVIDE i j Number": "3", "DIVIDE x j Number": "-1.25", "ADD i x": "5", "ADD x i": "4.5", "ADD s t": "Annlee 2", "ADD s i": "Ann7", "ADD s none": "", "ADD s d": "Ann31/01/2024",
		"SUBTRACT i j": "5", "MULTIPLY x j Integer": "-5", "REMAINDER i j": "1", "SQUARE x -": "6.25", "SQUARE_ROOT i -": "3", "ABS x -": "2.5",
		"PERCENT_1 j i": "28", "PERCENT_2 x j": "-2.45", "PERCENT_3 i j": "7", "CEIL x -": "-2", "FLOOR x -": "-3",
		"ROUND_1 x -": "-2", "ROUND_STD_1 x -": "-3", "ROUND_2 x j": "-2.5", "ROUND_STD_2 x j": "-2.5",
		"NVL none s": "Ann", "COPY_FIELD i - String": "7", "UPPER_CASE s -": "ANN", "LOWER_CASE s -": "ann", "INIT_CAP t -": "Lee 2",
		"STRING_LEN s -": "3", "STRING_LEN none -": "0", "GET_ONLY_DIGITS t -": "2", "REMOVE_DIGITS t -": "lee",
		"YEAR_OF_DATE d -": "2024", "QUARTER_OF_DATE d -": "1", "MONTH_OF_DATE d -": "1", "DAY_OF_MONTH d -": "31", "DAY_OF_YEAR u -": "28",
		"DAY_OF_WEEK u -": "1", "HOUR_OF_DAY u -": "18", "MINUTE_OF_HOUR u -": "5", "SECOND_OF_MINUTE u -": "0",
		"ADD_DAYS d j": "2024-02-02", "ADD_MONTHS d j": "2024-03-31", "REMOVE_TIME_FROM_DATE u -": "2024-01-28", "DATE_DIFF d u": "2", "DATE_DIFF u d": "-2", "DATE_DIFF d d": "0",
	} {
		t.Run(calculation, func(t *testing.T) {
			p := append(strings.Fields(calculation), "None")
			step := buildStep("Calculator", buildGrid("calculation", "field_name=r|calc_type="+p[0]+"|field_a="+p[1]+"|field_b="+strings.Trim(p[2], "-")+"|value_type="+p[3]))
			assertRows(t, importSteps(t, header, row, "r", step), "1|"+expected)
		})
	}
	t.Run("a space in a temporary is kept", func(t *testing.T) {
		step := buildStep("Calculator", buildGrid("calculation",
			"field_name=gap|calc_type=CONSTANT|field_a= |value_type=String|remove=Y", "field_name=first|calc_type=ADD|field_a=s|field_b=gap|remove=Y",
			"field_name=r|calc_type=ADD3|field_a=first|field_b=t|field_c=s"))
		assertRows(t, importSteps(t, header, row, "r", step), "1|Ann lee 2Ann")
	})
	t.Run("a duplicate name", func(t *testing.T) {
		assertRows(t, importSteps(t, header, row, "s s_1", buildStep("Calculator", buildGrid("calculation", "field_name=s|calc_type=UPPER_CASE|field_a=s"))), "1|Ann|ANN")
	})
	t.Run("an unsupported calculation blocks only if it is used", func(t *testing.T) {
		step := buildStep("Calculator", buildGrid("calculation", "field_name=sound|calc_type=SOUNDEX|field_a=s", "field_name=r|calc_type=UPPER_CASE|field_a=sound"))
		assertUnresolved(t, importSteps(t, header, row, "r", step), "Calculator", "SOUNDEX")
		r := importSteps(t, header, row, "s", step)
		assertRows(t, r, "1|Ann")
		if !strings.Contains(r.Text, "# Calculator: left out") {
			t.Error(r.Text)
		}
	})
}

func TestFormula(t *testing.T) {
	const header, row = "id i:Integer x:Number s none gap:Integer d:Date|format=dd/MM/yyyy", "1,7,2.5,Ann,,,31/01/2024"
	for _, c := range []struct{ formula, valueType, expectedPDIRows, expectedHopRows string }{
		{"YEAR(NOW()) - [i]", "Integer", "2017", "2017"},
		{"=year(TODAY())-YEAR([d])", "Integer", "0", "0"},
		{"[i] / 2", "Integer", "3", "4"},
		{"1 + [i] * (2 - [x]) - -1", "Number", "-1.5", "-1.5"},
		{"[i] - (2 - 1) + 50% + -2^2", "Number", "10.5", "10.5"},
		{`[s] & " ""x"" \ " & [i] + 1`, "String", `Ann "x" \ 8`, `Ann "x" \ 8`},
		{`[s] & [none]`, "String", "", "Ann"},
		{`[gap] + 1`, "Integer", "", "1"},
		{`IF([s] = "ANN"; "same"; "other")`, "String", "other", "same"},
		{`IF(AND([i] > 5; OR([x] <> 2.5; NOT(ISBLANK([s]))); TRUE()); 1; 0)`, "Integer", "1", "1"},
		{`CONCATENATE(UPPER(LEFT([s])); MID([s]; 2; 1); RIGHT("a b"; 2); LEN([s]))`, "String", "An b3", "An b3"},
		{`SUBSTITUTE(TRIM(" a  b "); " "; "_")`, "String", "a_b", "a_b"},
		{`INT(-[x]) + ABS(-1) + VALUE("4")`, "Integer", "2", "2"},
		{`[d] + 1`, "Date", "2024-02-01", "2024-02-01"},
		{`[d] - DATE(2024; 1; 1)`, "Integer", "30", "30"},
		{`[i] >= 7`, "Boolean", "1", "1"},
		{`IF([gap] > 5; "big"; "small")`, "String", "", "small"},
		{`IF(NOT([gap] > 5); "small"; "big")`, "String", "", "small"},
		{`IF(OR([gap] > 5; [i] > 5); "big"; "small")`, "String", "", "big"},
		{`IF(OR([i] > 5; [gap] > 5); "big"; "small")`, "String", "big", "big"},
		{`IF(AND([gap] > 5; [i] < 5); "big"; "small")`, "String", "", "small"},
		{`IF(AND([i] < 5; [gap] > 5); "big"; "small")`, "String", "small", "small"},
		{`IF(OR(ISBLANK([gap]); [gap] > 5); "big"; "small")`, "String", "big", "big"},
		{`IF([i] > 5; "big"; [none])`, "String", "big", "big"},
	} {
		t.Run(c.formula, func(t *testing.T) {
			assertRows(t, importSteps(t, header, row, "r", buildStep("Formula", buildGrid("formula", "field_name=r|formula_string="+c.formula+"|value_type="+c.valueType))), "1|"+c.expectedPDIRows)
			code := map[string]string{"Number": "1", "String": "2", "Date": "3", "Boolean": "4", "Integer": "5"}[c.valueType]
			step := buildStep("Formula", buildElement("formulas", buildGrid("formula", "field_name=r|formula="+strings.ReplaceAll(c.formula, ";", ",")+"|value_type="+code)))
			assertRows(t, importStepsAs(t, buildHPL, header, row, "r", step), "1|"+c.expectedHopRows)
		})
	}
	t.Run("a field is replaced", func(t *testing.T) {
		step := buildStep("Formula", buildGrid("formula", "field_name=a|formula_string=[i]*2|replace_field=i", "field_name=b|formula_string=[i]+1|replace_field=i",
			"field_name=r|formula_string=[i]"))
		assertRows(t, importSteps(t, header, row, "i r", step), "1|15|15")
	})
	for rawText, reason := range map[string]string{
		`TEXT([d]; "yyyy")`: `"TEXT"`, "[i] +": "ends unexpectedly", "[i] [x]": "not understood", `[s] & [d]`: "joins a date", "[nope]": `"nope"`,
		strings.Repeat("(", 20_000): "too long",
	} {
		assertUnresolved(t, importSteps(t, header, row, "r", buildStep("Formula", buildGrid("formula", "field_name=r|formula_string="+rawText))), "Formula", reason)
	}
}

func TestSortAndUnique(t *testing.T) {
	const header, rows = "id:Integer a n:Integer", "1,9,5\n2,b,1\n01,10,\n2,B,3\n1,9,7"
	sortRows := func(keys ...string) string { return buildStep("SortRows", buildFields(keys...)) }
	unique, byID := buildStep("Unique", buildFields("name=id|case_insensitive=N")), "name=id|ascending=Y|case_sensitive=N"
	for expected, steps := range map[string][]string{
		"1|9|5; 2|b|1; 1|10|; 2|B|3; 1|9|7": {sortRows(byID), buildStep("Unique")},
		"1|9|5; 2|b|1":                      {sortRows(byID), unique},
		"2|B|3; 1|9|7":                      {sortRows(byID, "name=n|ascending=N"), unique},
		"2|b|1; 1|10|":                      {sortRows(byID, "name=n|ascending=Y"), unique},
		"1|10|; 2|B|3":                      {sortRows("name=a|ascending=Y"), buildStep("UniqueRowsByHashSet", buildFields("name=id"))},
		"1|9|5; 2|b|1; 1|10|":               {buildStep("SortRows", buildOptions("unique_rows=Y"), buildFields("name=a|case_sensitive=N"))},
	} {
		assertRows(t, importSteps(t, header, rows, "a n", steps...), expected)
	}
	assertRows(t, importSteps(t, "id a", "1,\n2,\n3,x", "a", sortRows("name=a"), buildStep("Unique", buildFields("name=a|case_insensitive=N"))), "1|; 3|x")
	assertUnresolved(t, importSteps(t, header, rows, "a", unique), "Unique", "next to the first")
	assertUnresolved(t, importSteps(t, header, rows, "a", sortRows("name=a", byID), unique), "Unique", "next to the first")
	assertUnresolved(t, importSteps(t, header, rows, "a", sortRows("name=a"), buildStep("Unique", buildFields("name=a|case_insensitive=Y"))), "Unique", "next to the first")
}

func TestStreamLookup(t *testing.T) {
	lookup := buildStep("StreamLookup", buildOptions("from=ref"), buildElement("lookup",
		buildGrid("key", "name=code|field=k"), buildGrid("value", "name=name|rename=region|default=none|type=String", "name=rate|type=Number")))
	pipeline := func(between ...string) *Result {
		reference := chainSteps(append(append([]string{buildCSVInput("ref.csv", "k:Integer", "name", "rate:Number|decimal=,")}, between...), buildStep("Dummy:ref"))...)
		xml := buildKTR(reference, buildHop("ref", "StreamLookup"), chainSteps(buildCSVInput("in.csv", "id", "code", "name"), lookup, buildDimension("", "name", "region", "rate")))
		return mustImport(t, xml, "in.csv", "id,code,name\n1,07,a\n2,8,b\n3,9,c\n4,,d\n", "ref.csv", "k,name,rate\n7,West,\"1,5\"\n007,East,2\n8,,3\n,Nowhere,\n")
	}
	assertRows(t, pipeline(), "1|a|East|2; 2|b||3; 3|c|none|; 4|d|Nowhere|")
	assertRows(t, pipeline(buildStep("SortRows", buildFields("name=name|ascending=Y"))), "1|a|West|1.5; 2|b||3; 3|c|none|; 4|d|Nowhere|")
	assertUnresolved(t, pipeline(buildStep("GroupBy")), "GroupBy", "not carried over")
}

func TestConstantsAndSystemInfo(t *testing.T) {
	constants := buildStep("Constant", buildFields("name=d|type=Date|format=dd/MM/yyyy|nullif=01/10/2017", "name=n|type=Integer|nullif=-3", "name=e|type=String",
		"name=b|type=Boolean|nullif=Y"))
	clock := buildStep("SystemInfo", buildFields("name=now|type=system date (fixed)", "name=today|type=today 00:00:00", "name=host|type=Hostname"))
	assertRows(t, importSteps(t, "id", "1", "d n e b now today", constants, clock), "1|2017-10-01|-3||1|2024-06-01 10:30:00|2024-06-01")
	assertUnresolved(t, importSteps(t, "id", "1", "host", clock), "SystemInfo", "Hostname")
	for code, expected := range map[string]string{
		"today start": "2024-06-01", "yesterday start": "2024-05-31", "tomorrow start": "2024-06-02", "today end": "2024-06-01 23:59:59.999",
		"last month start": "2024-05-01", "this month end": "2024-06-30 23:59:59.999", "prev year end": "2023-12-31 23:59:59.999", "next year start": "2025-01-01",
	} {
		assertRows(t, importSteps(t, "id", "1", "r", buildStep("SystemInfo", buildFields("name=r|type="+code))), "1|"+expected)
	}
}

func TestBooleanMask(t *testing.T) {
	const header, rows = "id a:Boolean|format=Ja/Nein", "1,Ja\n2,Nein\n3,"
	assertRows(t, importStepsAs(t, buildHPL, header, rows, "a"), "1|1; 2|0; 3|")
	assertRows(t, importSteps(t, header, rows, "a"), "1|0; 2|0; 3|")
	assertRows(t, importStepsAs(t, buildHPL, "id a:Boolean|format=0/1", "1,0\n2,1", "a"), "1|1; 2|0")
	assertRows(t, importStepsAs(t, buildHPL, header, rows, "a", buildStep("SelectValues", buildElement("fields", buildGrid("meta", "name=a|type=String")))), "1|Ja; 2|Nein; 3|")
	assertRows(t, importStepsAs(t, buildHPL, "id", "1", "b", buildStep("Constant", buildFields("name=b|type=Boolean|format=Ja/Nein|nullif=Ja"))), "1|1")
}

func TestTextLiteralRoundTrip(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		rawText := rapid.StringOf(rapid.SampledFrom([]rune("\\\"'nt`a$ \n\t"))).Draw(t, "text")
		program, err := formula.Compile(newTextLiteral(rawText).code, formula.Env{})
		if err != nil {
			t.Fatal(err)
		}
		if actual, _ := program.NewRunner().Eval(nil); actual != value.NormalizeCell(rawText) {
			t.Fatalf("%s gives %q", newTextLiteral(rawText).code, actual)
		}
	})
}
