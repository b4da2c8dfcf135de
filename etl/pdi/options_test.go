package pdi

import (
	"regexp"
	"strings"
	"testing"
)

// buildDefaultSteps has a step of each supported type that writes or selects by the field a, with the options that the tools save by default.
func buildDefaultSteps() map[string]string {
	const common = "distribute=Y|copies=1|description=text|"
	save := func(stepType, settings string, children ...string) string {
		return buildStep(stepType, buildOptions(common+settings), buildGrid("partitioning", "method=none"), buildGrid("GUI", "xloc=1|yloc=2|draw=Y"), strings.Join(children, ""))
	}
	return map[string]string{
		"SelectValues": save("SelectValues", "", buildElement("fields", buildOptions("select_unspecified=N"), buildGrid("meta",
			"name=a|type=String|length=9|precision=-2|date_format_lenient=false|date_format_locale=en_US|storage_type=normal|roundingType=half_even"))),
		"ReplaceString":    save("ReplaceString", "", buildFields("in_stream_name=a|use_regex=no|replace_string=q|set_empty_string=N|whole_word=no|is_unicode=no")),
		"StringOperations": save("StringOperations", "", buildFields("in_stream_name=a|trim_type=none|init_cap=no|pad_char=0|pad_len=3|digits=none")),
		"Formula":          save("Formula", "", buildGrid("formula", "field_name=b|formula_string=[a]|value_type=String|value_length=9|replace_field=a")),
		"ValueMapper":      save("ValueMapper", "field_to_use=a", buildFields("source_value=q|target_value=r|empty_string_equals_null=Y")),
		"IfNull":           save("IfNull", "selectFields=Y|replaceAllByValue=0", buildFields("name=a|value=q|set_empty_string=N")),
		"FilterRows": save("FilterRows", "send_true_to=dim", buildElement("compare",
			buildCondition("negated=N|operator=-|leftvalue=a|function=IS NOT NULL", "name=constant|type=String|text=q|length=-1|isnull=N|mask=#"))),
		"SortRows": save("SortRows", "directory=/tmp|prefix=out|sort_size=1000|compress=N|unique_rows=N",
			buildFields("name=a|ascending=Y|case_sensitive=N|collator_enabled=N|collator_strength=0|presorted=N")),
		"UniqueRowsByHashSet": save("UniqueRowsByHashSet", "store_values=Y|reject_duplicate_row=N", buildFields("name=a")),
	}
}

func TestUnknownOptionsAreUnresolved(t *testing.T) {
	innermostEnd := regexp.MustCompile(`</(?:field|meta|formula|condition)>`)
	for stepType, step := range buildDefaultSteps() {
		t.Run(stepType, func(t *testing.T) {
			assertRows(t, importSteps(t, "id a", "1,x", "a", step), "1|x")
			for _, index := range []int{innermostEnd.FindStringIndex(step)[0], strings.LastIndex(step, "</step>")} {
				withOption := func(content string) string { return step[:index] + buildElement("new_option", content) + step[index:] }
				assertUnresolved(t, importSteps(t, "id a", "1,x", "a", withOption("Y")), stepType, "new_option")
				assertRows(t, importSteps(t, "id a", "1,x", "a", withOption("N")), "1|x")
			}
		})
	}
	assertUnresolved(t, importSteps(t, "id a:String|new_option=Y", "1,x", "a"), "in.csv", "new_option")
	assertUnresolved(t, mustImport(t, buildKTR(chainSteps(buildTableInput("q"), buildDimension(buildOptions("new_option=Y"))))), "dim", "new_option")
	assertUnresolved(t, importSteps(t, "id a", "1,x", "a", buildStep("SortRows", buildOptions("copies=2|unique_rows=Y"), buildFields("name=a"))), "SortRows", "copies")
}

func TestUnknownValuesAreUnresolved(t *testing.T) {
	const unknownValue = "perhaps"
	enumOption := regexp.MustCompile(`<(type|value_type|use_regex|whole_word|is_unicode|set_empty_string|trim_type|init_cap|digits|selectFields|negated|` +
		`function|ascending|case_sensitive|unique_rows|select_unspecified|precision|roundingType|method)>[^<]*`)
	for stepType, step := range buildDefaultSteps() {
		for _, match := range enumOption.FindAllStringSubmatchIndex(step, -1) {
			if strings.HasSuffix(step[:match[1]], stepType) || stepType == "FilterRows" && step[match[2]:match[3]] == "type" { // IS NOT NULL has no operand
				continue
			}
			r := importSteps(t, "id a", "1,x", "a", step[:match[3]+1]+unknownValue+step[match[1]:])
			if !strings.Contains(strings.ToLower(strings.Join(r.Job.UnresolvedFeatures, "\n")), unknownValue) {
				t.Errorf("%s accepts an unknown %s: %q", stepType, step[match[2]:match[3]], r.Job.UnresolvedFeatures)
			}
		}
	}
	isFirst := buildCondition("leftvalue=id|function==", "text=1")
	filter := buildStep("FilterRows", buildElement("compare", buildConditionGroup("", isFirst, buildCondition("operator=NAND|function=TRUE", ""))))
	assertUnresolved(t, importSteps(t, "id a", "1,x", "a", filter), "FilterRows", "nand")
}

func TestUnusedOutputsDoNotBlock(t *testing.T) {
	script := func(code string) string {
		scripts := buildElement("jsScripts", buildGrid("jsScript", "jsScript_script="+code))
		return buildStep("ScriptValueMod", buildOptions("compatible=N"), scripts, buildFields("name=b|rename=b"))
	}
	databaseLookup := func(settings string) string {
		return buildStep("DBLookup", buildElement("lookup", buildOptions(settings), buildGrid("value", "name=a|rename=b")))
	}
	for stepType, step := range map[string]string{
		"TableOutput":      buildStep("TableOutput", buildOptions("table=staging|return_field=b")),
		"Sequence":         buildStep("Sequence", buildOptions("valuename=b|start_at=1")),
		"ScriptValueMod":   script("var b = a + 1"),
		"DBLookup":         databaseLookup("eat_row_on_failure=N"),
		"StringCut":        buildStep("StringCut", buildFields("in_stream_name=a|out_stream_name=b|cut_to=1")),
		"StringOperations": buildStep("StringOperations", buildFields("in_stream_name=a|out_stream_name=b|digits=some", "in_stream_name=a|trim_type=both")),
	} {
		assertRows(t, importSteps(t, "id a", "1,x", "a", step), "1|x")
		assertUnresolved(t, importSteps(t, "id a", "1,x", "b", step), stepType, `"b"`)
	}
	r := importSteps(t, "id a", "1,x", "a", buildStep("InsertUpdate"))
	assertRows(t, r, "1|x")
	assertContains(t, r.Text, "# InsertUpdate: left out")
	for stepType, step := range map[string]string{
		"ScriptValueMod": script("var b = 1; if (a == null) trans_Status = SKIP_TRANSFORMATION"),
		"DBLookup":       databaseLookup("eat_row_on_failure=Y"),
		"StringCut":      buildStep("StringCut", buildFields("in_stream_name=a|cut_to=1")),
		"TableOutput":    buildStep("TableOutput", buildOptions("ignore_errors=Y")),
		"SampleRows":     buildStep("SampleRows", buildOptions("linenumfield=b")),
	} {
		assertUnresolved(t, importSteps(t, "id a", "1,x", "a", step), stepType, "not carried over")
	}
}

// The tools save every option, whether or not the user has changed it.
func TestSavedDefaultsAreSupported(t *testing.T) {
	const fieldOptions = "|currency=$|decimal=.|group=,|length=-1|precision=-1|trim_type=none"
	textInput := buildStep("TextFileInput:in", buildOptions(`accept_filenames=N|passing_through_fields=N|separator=,|enclosure="|enclosure_breaks=N|`+
		"header=Y|nr_headerlines=1|footer=N|nr_footerlines=1|line_wrapped=N|nr_wraps=1|layout_paged=N|nr_lines_per_page=80|nr_lines_doc_header=0|"+
		"noempty=Y|include=N|rownum=N|rownumByFile=N|format=mixed|length=Characters|add_to_result_filenames=Y|limit=0|error_ignored=N|"+
		"bad_line_files_extension=warning|error_line_files_extension=error|line_number_files_extension=line|date_format_lenient=Y|date_format_locale=en_US"),
		buildGrid("file", "name=in.csv|file_required=Y|include_subfolders=N|type=CSV|compression=None"),
		buildFields("name=id|type=Integer|format=#|position=-1|repeat=N"+fieldOptions, "name=a|type=String"+fieldOptions))
	reference := buildStep("CsvInput:ref", buildOptions(`filename=in.csv|include_filename=N|separator=,|enclosure="|header=Y|buffer_size=50000|`+
		"lazy_conversion=Y|add_filename_result=N|parallel=N|newline_possible=N|format=mixed"), buildFields("name=id|type=Integer"+fieldOptions, "name=a"))
	steps := chainSteps(textInput,
		buildStep("StreamLookup", buildOptions("from=ref|input_sorted=N|preserve_memory=Y|sorted_list=N|integer_pair=N"),
			buildElement("lookup", buildGrid("key", "name=id|field=id"), buildGrid("value", "name=a|rename=b|type=None"))),
		buildStep("Calculator", buildOptions("failIfNoFile=Y"), buildGrid("calculation", "field_name=c|calc_type=UPPER_CASE|field_a=b|value_type=None|value_length=9|remove=N")),
		buildStep("ConcatFields", buildOptions(`separator=-|enclosure="|enclosure_forced=N|enclosure_fix_disabled=N|`+
			`header=N|footer=N|format=DOS|compression=None|create_parent_folder=Y`),
			buildGrid("file", "servlet_output=N|do_not_open_new_file_init=Y|append=N|add_to_result_filenames=Y|pad=N|fast_dump=N|splitevery=0"),
			buildFields("name=a|type=String"+fieldOptions, "name=c|type=String"+fieldOptions), buildGrid("ConcatFields", "targetFieldName=d|targetFieldLength=50")),
		buildStep("SortRows", buildFields("name=id|ascending=Y")),
		buildStep("Unique", buildOptions("count_rows=N|count_field=n|reject_duplicate_row=N"), buildFields("name=id|case_insensitive=N")),
		buildDimension(buildOptions("schema=public|commit=100|cache_size=5000|preload_cache=N|use_start_date_alternative=N|start_date_alternative=sysdate|useBatch=Y"), "d"))
	for _, buildFile := range []func(...string) string{buildKTR, buildHPL} {
		assertRows(t, mustImport(t, buildFile(steps, reference, buildHop("ref", "StreamLookup")), "in.csv", "id,a\n1,x\n"), "1|x-X")
	}
}

func TestParallelCopiesOfStatelessStepsAreAccepted(t *testing.T) {
	for _, stepType := range []string{"SelectValues", "IfNull"} {
		step := strings.Replace(buildDefaultSteps()[stepType], "<copies>1<", "<copies>4<", 1)
		assertRows(t, importSteps(t, "id a", "1,x", "a", step), "1|x")
	}
}

func TestPercentMaskIsUnresolved(t *testing.T) {
	assertUnresolved(t, importSteps(t, "id a:Number|format=#.#%", "1,15%", "a"), "in.csv", "#.#%")
	assertRows(t, importSteps(t, "id a b:Number|format=#.#%", "1,x,15%", "a"), "1|x")
}

func TestSchemaDefinitionIsUnresolvedOnlyIfItReplacesTheFields(t *testing.T) {
	importInput := func(ignoreFields string) *Result {
		options := buildOptions(`separator=,|enclosure="|header=Y|schemaDefinition=stores|ignoreFields=` + ignoreFields)
		input := buildStep("TextFileInput2:in", options, buildGrid("file", "name=in.csv"), buildFields("name=id|type=String", "name=a|type=String"))
		return mustImport(t, buildHPL(chainSteps(input, buildDimension("", "a"))), "in.csv", "id,a\n1,x\n")
	}
	assertRows(t, importInput("N"), "1|x")
	assertUnresolved(t, importInput("Y"), "in", "ignoreFields")
}

func TestScriptOutputs(t *testing.T) {
	buildScript := func(options, field string) string {
		return buildStep("ScriptValueMod", buildOptions(options), buildFields(field))
	}
	assertRows(t, importSteps(t, "id a", "1,x", "a", buildScript("compatible=N", "name=a|rename=b|replace=N")), "1|x")
	assertUnresolved(t, importSteps(t, "id a", "1,x", "a", buildScript("compatible=N", "name=a|rename=b|replace=Y")), "ScriptValueMod", `"a"`)
	assertUnresolved(t, importSteps(t, "id a", "1,x", "a", buildScript("compatible=N", "name=b|rename=a|replace=Y")), "ScriptValueMod", `"a"`)
	// A missing compatible tag enables the mode in PDI, and Hop has no such mode.
	assertUnresolved(t, importSteps(t, "id a", "1,x", "a", buildScript("", "name=b")), "ScriptValueMod", "not carried over")
	assertRows(t, importStepsAs(t, buildHPL, "id a", "1,x", "a", buildScript("", "name=b")), "1|x")
}

func TestHopBlockingStepIsOmitted(t *testing.T) {
	assertRows(t, importStepsAs(t, buildHPL, "id a", "1,x", "a", buildStep("BlockUntilTransformsFinish")), "1|x")
}

func TestVariableInOutputNameIsExpanded(t *testing.T) {
	parameters := buildElement("info", buildElement("parameters", buildGrid("parameter", "name=FIELD|default_value=b")))
	steps := chainSteps(buildTableInput("q"), buildStep("RegexEval", buildOptions("resultfieldname=${FIELD}")), buildDimension("", "b"))
	assertUnresolved(t, mustImport(t, buildKTR(parameters, steps)), "RegexEval", `"b"`)
}

func TestInvalidFlagsAreUnresolved(t *testing.T) {
	assertUnresolved(t, importSteps(t, "id a", "1,x", "a", buildStep("TableOutput", buildOptions("ignore_errors=perhaps"))), "TableOutput", "not carried over")

	dimension := strings.Replace(buildDimension("", "a"), "<update>Y<", "<update>perhaps<", 1)
	r := mustImport(t, buildKTR(chainSteps(buildTableInput("q"), dimension)))
	assertUnresolved(t, r, "dim", `the value "perhaps" of the option update`)
	if r.LookupCommand != "" || len(r.Job.UnresolvedFeatures) != 1 {
		t.Errorf("expected one unresolved entry and no lookup command, got:\n%s", r.Text)
	}
}

func TestCurrencyMaskAddsNote(t *testing.T) {
	for _, mask := range []string{"$#,##0.00", "¤#,##0.00"} {
		note := `the mask "` + mask + `" of "a" has a currency symbol`
		assertContains(t, importSteps(t, "id a:Number|format="+mask, "1,5", "a").Text, "# in.csv: "+note)
		conversion := buildStep("SelectValues", buildElement("fields", buildGrid("meta", "name=a|type=Number|conversion_mask="+mask)))
		assertContains(t, importSteps(t, "id a", "1,5", "a", conversion).Text, "# SelectValues: "+note)
	}
	if r := importSteps(t, "id a:Number|format=#.#|currency=$", "1,5", "a"); strings.Contains(r.Text, "currency") {
		t.Errorf("unexpected note:\n%s", r.Text)
	}
}
