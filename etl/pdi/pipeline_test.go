package pdi

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"dimly/etl/fault"
)

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// buildCustomDimension builds a dimension step with the key id, and further children of its fields element.
func buildCustomDimension(settings string, fields ...string) string {
	return buildStep("DimensionLookup:dim", buildOptions(settings+"|table=dim|update=Y"), buildElement("fields", append(fields, buildGrid("key", "name=id|lookup=id"))...))
}

func buildTableInput(sql string) string {
	return buildStep("TableInput:Read stores", buildOptions("sql="+sql+"|limit=0"))
}

func TestDimensionOptions(t *testing.T) {
	connection := buildGrid("connection", "name=dw|type=SQLITE|database=${Internal.Entry.Current.Directory}/dw.db")
	parameters := buildElement("info", buildElement("parameters", buildGrid("parameter", "name=TABLE|default_value=dim_store")))
	step := buildCustomDimension("table=${TABLE}|connection=dw|min_year=1950|max_year=2099|use_start_date_alternative=N|start_date_alternative=sysdate",
		buildGrid("key", "name=chain|lookup=chain_code"), buildGrid("date", "name=seen|from=starts|to=ends"),
		buildGrid("field", "name=a|lookup=a|update=Insert", "name=b|lookup=size|update=Update", "name=c|lookup=c|update=Punch through", "name=d|lookup=d|update=Y",
			"lookup=latest|update=LastVersion", "lookup=born|update=DateInserted", "lookup=touched|update=DateInsertedOrUpdated"),
		buildGrid("return", "name=tk|creation_method=autoinc|version=v"))
	input := buildCSVInput("in.csv", "id:Integer", "chain", "a", "b:BigNumber", "c:Date|format=dd.MM.yyyy", "d:Timestamp|format=yyyy-MM-dd HH:mm:ss", "seen:Date|format=dd.MM.yyyy")
	const expected = `database: dw.db
table: dim_store
source:
  path: in.csv
  delimiter: ","
  date_format: DD.MM.YYYY
keys:
  - {name: chain_code, from: chain}
  - {name: id, type: integer}
fields:
  a: insert
  size: {action: update, from: b, type: decimal}
  c: {action: punch-through, type: date}
  d: {action: punch-through, type: timestamp}
technical_key: {name: tk, method: autoincrement}
version: v
valid_from: starts
valid_to: ends
current_flag: latest
inserted_at: born
updated_at: touched
effective_date: seen
min_date: 1950-01-01
max_date: 2099-12-31 23:59:59.999
`
	if actual := mustImport(t, buildKTR(parameters, connection, chainSteps(input, step))).Job.FormatYAML(); actual != expected {
		t.Errorf("got:\n%s", actual)
	}
}

func TestStartDatesAndKeyMethods(t *testing.T) {
	const alternative = "use_start_date_alternative=Y|start_date_alternative="
	dateField := buildGrid("date", "name=seen")
	for _, c := range []struct{ settings, fields, expected string }{
		{alternative + "column_value|start_date_field_name=seen", dateField, "effective_date: seen\nfirst_version_from: effective-date"},
		{alternative + "column_value|start_date_field_name=seen", "", "effective_date: seen\nfirst_version_from: effective-date"},
		{alternative + "sysdate", "", "first_version_from: effective-date"},
		{alternative + "pipeline_start", "", "first_version_from: effective-date"},
		{"unknown_row_check_disabled=Y", buildGrid("return", "name=tk|creation_method=sequence"), "unknown_row: false"},
		{"commit=1", buildGrid("return", "name=tk"), "{name: tk, method: table-max}"},
	} {
		r := mustImport(t, buildKTR(chainSteps(buildTableInput("q"), buildCustomDimension(c.settings, c.fields))))
		assertContains(t, r.Job.FormatYAML(), c.expected)
		if r.Job.CheckLoadable() != nil {
			t.Error(r.Job.CheckLoadable())
		}
	}
	for _, c := range []struct{ settings, fields, expectedReason string }{
		{alternative + "column_value|start_date_field_name=opened", dateField, "column_value opened"},
		{alternative + "null", "", "null"},
		{alternative + "trans_start", "", "trans_start"},
		{"table=${T}", "", "${T}"},
		{"commit=1", buildGrid("return", "creation_method=uuid"), "uuid"},
		{"commit=1", buildGrid("field", "name=a|lookup=a|update=Aktualisieren"), "Aktualisieren"},
		{"commit=1", buildGrid("field", "lookup=a|update=DateUpdated", "lookup=b|update=DateInsertedOrUpdated"), `"b" is not filled`},
	} {
		assertUnresolved(t, mustImport(t, buildKTR(chainSteps(buildTableInput("q"), buildCustomDimension(c.settings, c.fields)))), "dim", c.expectedReason)
	}
	// PDI uses the run's start time if the date field is missing, and Hop fails.
	steps := chainSteps(buildCSVInput("in.csv", "id"), buildCustomDimension("commit=1", dateField))
	if r := mustImport(t, buildKTR(steps)); r.Job.EffectiveDate != "" || r.Job.CheckLoadable() != nil {
		t.Error(r.Text)
	}
	assertUnresolved(t, mustImport(t, buildHPL(steps)), "dim", `"seen"`)
}

func TestFileInputs(t *testing.T) {
	textInput := func(settings string, fields ...string) string {
		return buildStep("TextFileInput:in", buildOptions(settings+`|separator=;|enclosure="|header=Y`), buildGrid("file", "name=in.csv|type=CSV|compression=None"),
			buildFields(fields...))
	}
	t.Run("Text file input matches by position", func(t *testing.T) {
		input := textInput("encoding=Cp1252|nr_headerlines=2", "name=id", "name=b|nullif=-", "name=a|type=Number|decimal=,|group=.|nullif=n/a|ifnull=0,5",
			"name=p|type=Number|decimal=.", "name=q|type=Number|decimal=,", "name=d|type=Date|format=MM/dd/yyyy", "name=e|type=Date|format=dd/MM/yyyy")
		r := mustImport(t, buildKTR(chainSteps(input, buildDimension("", "a", "b", "p", "q", "d", "e"))),
			"in.csv", "Stores\nNo;a;b;p;q;d;e\n1;S\xe3o;1.200;1.200;1,200;01/02/2024;01/02/2024\n2;-;n/a\n")
		assertRows(t, r, "1|1200|São|1.2|1.2|2024-01-02|2024-02-01; 2|0.5|||||")
	})
	t.Run("null if ignores case", func(t *testing.T) {
		input := textInput("limit=0", "name=id", "name=a|nullif=Null", "name=b|type=Number|decimal=,|nullif=N/A|ifnull=0")
		assertRows(t, mustImport(t, buildKTR(chainSteps(input, buildDimension("", "a", "b"))), "in.csv", "id;a;b\n1;NULL;n/a\n2;null;1,5\n3;nulls;\n"), "1||0; 2||1.5; 3|nulls|0")
	})
	t.Run("CSV file input matches by name first in PDI", func(t *testing.T) {
		steps := chainSteps(buildCSVInput("in.csv", "id", "a", "b"), buildDimension("", "a", "b"))
		assertRows(t, mustImport(t, buildKTR(steps), "in.csv", "No,b,a\n1,x,y\n"), "1|y|x")
		assertRows(t, mustImport(t, buildHPL(steps), "in.csv", "No,b,a\n1,x,y\n"), "1|x|y")
	})
	for settings, reason := range map[string]string{
		"separator=::": `"::"`, "enclosure=''": "enclosure", "escapechar=ab": "escape", "footer=Y|nr_footerlines=${N}": "nr_footerlines",
		"limit=5": "limit", "encoding=Klingon": "Klingon", "line_wrapped=Y": "wrapped", "file_type=x|filename=other.csv": "2 files",
	} {
		assertUnresolved(t, mustImport(t, buildKTR(chainSteps(textInput(settings, "name=id", "name=a"), buildDimension("", "a")))), "in", reason)
	}
	assertUnresolved(t, mustImport(t, buildKTR(chainSteps(textInput("limit=0", "name=id", "name=a|repeat=Y"), buildDimension("", "a")))), "in", "row above")
	assertUnresolved(t, mustImport(t, buildKTR(chainSteps(textInput("rownum=Y|rownum_field=n", "name=id"), buildDimension("", "n")))), "in", "row's number")
}

func TestPaths(t *testing.T) {
	for _, rawText := range []string{`C:\Users\ann\in.csv`, "/no/such/folder/in.csv", "${DATA}/in.csv", "%%Internal.Transformation.Filename.Directory%%/in.csv", "in.csv"} {
		input := buildStep("CsvInput", buildOptions("filename="+rawText+"|separator=$[09]|header=Y"), buildFields("name=id"))
		if r := mustImport(t, buildKTR(chainSteps(input, buildDimension(""))), "in.csv", "id\n1\n"); r.Job.Source.Path != "in.csv" || r.Job.Source.Delimiter != "\t" {
			t.Errorf("%s gives %+v", rawText, r.Job.Source)
		}
	}
	t.Run("a Hop project, from outside", func(t *testing.T) {
		writeFixtures(t, buildHPL(chainSteps(buildCSVInput("${PROJECT_HOME}/in.csv", "id"), buildDimension(buildOptions("connection=dw")))))
		project, _ := os.Getwd()
		if err := os.MkdirAll("metadata/rdbms", 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile("metadata/rdbms/dw.json", []byte(`{"rdbms": {"SQLITE": {"databaseName": "${PROJECT_HOME}/dw.db"}}}`), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Chdir("metadata")
		p, err := Read("../p.ktr")
		if err != nil {
			t.Fatal(err)
		}
		r, err := p.Import("")
		if err != nil {
			t.Fatal(err)
		}
		project = filepath.ToSlash(project)
		if r.Job.Database != project+"/dw.db" || r.Job.Source.Path != project+"/in.csv" {
			t.Error(r.Text)
		}
	})
}

func TestExportedInputs(t *testing.T) {
	lookupOnly := buildStep("DimensionLookup", buildOptions("table=dim|update=N"), buildElement("fields", buildGrid("key", "name=id|lookup=id")))
	r := mustImport(t, buildKTR(chainSteps(buildTableInput("SELECT id\r\nFROM stores -- \x7f\ntable: other"), lookupOnly)))
	assertContains(t, r.Text, "# Read stores: save the result of its query as read_stores.csv", "#     SELECT id\n#     FROM stores -- ␡\n#     table: other\n")
	grid := buildStep("DataGrid", buildFields("name=id|type=Integer", "name=a|type=String"), buildElement("data", buildElement("line", buildOptions("item=1|item=x, y"))))
	assertContains(t, mustImport(t, buildHPL(chainSteps(grid, buildDimension("", "a")))).Text, "#     id,a\n#     1,\"x, y\"\n", "{name: id, type: integer}")
	excel := buildStep("ExcelInput", buildFields("name=id|type=Number"))
	assertContains(t, mustImport(t, buildKTR(chainSteps(excel, buildDimension("", "a")))).Text, "this ExcelInput step as excelinput.csv", "type: decimal")
}

func TestNoPasswordIsCopied(t *testing.T) {
	secrets := buildElement("info", buildElement("parameters", buildGrid("parameter", "name=DB_PASSWORD|default_value=hunter2a", "name=KEY|default_value=hunter2b",
		"name=URL|default_value=jdbc:mysql://h/db?password=hunter2"))) +
		buildGrid("connection", "name=dw|type=SQLITE|database=dw.db?password=hunter2|username=ann|password=Encrypted hunter2", "name=b|password=${KEY}", "name=c|password=hunter2c")
	dimension := buildDimension(buildOptions("connection=dw"), "a", "api_token")
	for _, steps := range [][]string{
		{buildTableInput("SELECT * FROM dblink('host=h password=hunter2', 'PWD=\"hunter2\";'), '${DB_PASSWORD}', 'mysql://ann:hunter2@h/db'")},
		{buildTableInput("SELECT 1 -- the password is hunter2\n/* login ann\n pwd: hunter2 */, f('hunter2a', 'hunter2b', 'hunter2c')")},
		{buildTableInput(`PASSWORD 'it''s hunter2', '{"password": "hunter2"}', 'Pwd={a;hunter2}', 'jdbc:oracle:thin:ann/hunter2@h', AES_DECRYPT(unhex(c), 'hunter2')`)},
		{buildTableInput("SELECT * FROM OPENROWSET('SQLNCLI', 'h'; 'ann'; 'hunter2', 'q')")},
		{buildStep("DataGrid", buildFields("name=id", "name=a", "name=api_token"),
			buildElement("data", buildElement("line", buildOptions("item=1|item=ftp://ann:hunter2@h|item=hunter2"))))},
		{buildStep("CsvInput", buildOptions("filename=in.csv;password=hunter2|header=Y"))},
		{buildStep("CsvInput", buildOptions("filename=ftp://ann:a@hunter2@h|header=Y"))},
		{buildTableInput("q"), buildStep("ReplaceString", buildFields("in_stream_name=a|replace_string=${KEY}|replace_by_string=${URL}"))},
		{buildTableInput("q"), buildStep("Constant", buildFields("name=a|type=String|nullif=https://ann:hunter2@h/"))},
		{buildTableInput("q"), buildStep("FilterRows",
			buildElement("compare", buildElement("condition", buildOptions("leftvalue=api_token|function=="), buildElement("value", buildOptions("text=hunter2")))))},
		{buildTableInput("q"), buildStep("Formula", buildGrid("formula", `field_name=api_token|formula_string="hunter2"|value_type=String`))},
		{buildTableInput("q"), buildStep("Calculator", buildGrid("calculation", "field_name=api_token|calc_type=CONSTANT|field_a=hunter2|value_type=String"))},
		{buildStep("CsvInput", buildOptions("filename=sftp://ann:hunter2@h/in.csv|header=Y"))},
		{buildStep("CsvInput", buildOptions("filename=ftp://ann:hunter2@h|header=Y"))},
		{buildTableInput("q"), buildStep("Constant", buildFields("name=api_token|type=String|nullif=hunter2"))},
		{buildTableInput("q"), buildStep("ReplaceString", buildFields("in_stream_name=a|replace_string=x|replace_by_string=${DB_PASSWORD}"))},
	} {
		r := mustImport(t, buildKTR(secrets, chainSteps(append(steps, dimension)...)))
		if all := fmt.Sprint(r.Text, r.Notes, r.Exports); strings.Contains(all, "hunter2") {
			t.Error(all)
		}
	}
}

func TestPipelineTopology(t *testing.T) {
	input, dimension := buildCSVInput("in.csv", "id", "a"), buildDimension("", "a")
	line := chainSteps(input, buildStep("Dummy"), dimension)
	assertUnresolved(t, mustImport(t, buildKTR(chainSteps(input, buildStep("ScriptValueMod:Tidy"), dimension))), "Tidy", "ScriptValueMod")
	assertUnresolved(t, mustImport(t, buildKTR(line, buildCSVInput("more.csv"), buildHop("more.csv", "Dummy"))), "Dummy", "more.csv")
	assertUnresolved(t, mustImport(t, buildKTR(line, buildStep("TableOutput"), buildHop("Dummy", "TableOutput"))), "Dummy", "round-robin")
	errorHop := func(to string) string {
		return buildElement("step_error_handling", buildGrid("error", "source_step=Dummy|target_step="+to+"|is_enabled=Y"))
	}
	assertUnresolved(t, mustImport(t, buildKTR(line, errorHop("dim"))), "Dummy", "rows that fail")
	for xml, remark := range map[string]string{
		line + buildStep("TableOutput") + buildHop("Dummy", "TableOutput") + errorHop("TableOutput"):                                               "bad_rows",
		line + buildStep("TableOutput") + buildHop("dim", "TableOutput"):                                                                           "# TableOutput: left out",
		line + buildStep("RowGenerator") + buildElement("order", buildGrid("hop", "from=RowGenerator|to=dim|enabled=N")):                           "# RowGenerator: left out",
		chainSteps(input, buildStep("Dummy", buildOptions("distribute=N")), dimension) + buildStep("WriteToLog") + buildHop("Dummy", "WriteToLog"): "# WriteToLog: left out",
	} {
		r := mustImport(t, buildKTR(xml), "in.csv", "id,a\n1,x\n")
		assertRows(t, r, "1|x")
		assertContains(t, r.Text, remark)
	}
}

func TestSeveralDimensions(t *testing.T) {
	first := buildStep("DimensionLookup:region", buildOptions("table=dim_region|update=N"),
		buildElement("fields", buildGrid("key", "name=a|lookup=code"), buildGrid("date", "name=on day"), buildGrid("field", "name=label|lookup=name|update=String"),
			buildGrid("return", "name=region_tk")))
	writeFixtures(t, buildKTR(chainSteps(buildCSVInput("in.csv", "id", "a:Integer", "on day"), first, buildDimension("", "a", "region_tk"))))
	for _, name := range []string{"", "nope"} {
		if _, err := importStep(name); fault.GetKind(err) != fault.Usage {
			t.Fatalf("%q: %v", name, err)
		} else {
			assertContains(t, err.Error(), `"region" looks up "dim_region"`, `"dim" updates "dim"`, "--step")
		}
	}
	r, err := importStep("DIM")
	if err != nil {
		t.Fatal(err)
	}
	assertUnresolved(t, r, "region", "dimly lookup")
	if r, err = importStep("region"); err != nil {
		t.Fatal(err)
	}
	assertUnresolved(t, r, "region", "only looks up")
	if expected := "dimly lookup p.yaml in.csv --key code=a --date 'on day' --take name"; r.LookupCommand != expected || !strings.Contains(r.Text, expected) {
		t.Errorf("%s\n%s", r.LookupCommand, r.Text)
	}
	// The command runs no steps, so it must not be given the file that they start from.
	upper := buildStep("StringOperations", buildFields("in_stream_name=a|lower_upper=upper"))
	r = mustImport(t, buildKTR(chainSteps(buildCSVInput("in.csv", "a", "on day"), upper, first)))
	assertContains(t, r.Text, "dimly lookup p.yaml region.csv --key code=a", "# StringOperations: not carried over")
}

func TestPipelineEncodings(t *testing.T) {
	body := buildKTR(chainSteps(buildTableInput("q"), buildDimension("", "região")))
	utf16XML, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + body)
	for _, xml := range []string{"\ufeff" + body, utf16XML, `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.ReplaceAll(body, "ã", "\xe3")} {
		assertContains(t, mustImport(t, xml).Text, "região: insert")
	}
}

func TestInvalidPipelines(t *testing.T) {
	// Each lookup reads the step before it twice, so following them all would double the work each time.
	lookupGraph := buildTableInput("q")
	for i, last := 0, "Read stores"; i < 40; i++ {
		name, side := fmt.Sprint("l", i), fmt.Sprint("d", i)
		lookupGraph += buildStep("Dummy:"+side) + buildStep("StreamLookup:"+name, buildOptions("from="+side), buildElement("lookup", buildGrid("key", "name=id|field=id"))) +
			buildHop(last, side) + buildHop(last, name) + buildHop(side, name)
		last = name
	}
	for xml, expected := range map[string]string{
		"id,a\n1,2\n":                       "not the XML",
		"<transformation>\n<step>\n</oops>": "line 3",
		"<job/>":                            "not a PDI transformation",
		buildKTR(buildTableInput("q")):      "no Dimension lookup/update step",
		buildKTR(chainSteps(buildStep("Dummy"), buildDimension("")), buildHop("dim", "Dummy")):                       "loop",
		buildKTR(chainSteps(buildTableInput("q"), buildStep("DimensionLookup", buildOptions("table=dim|update=Y")))): "no keys",
		buildKTR(lookupGraph, buildDimension(""), buildHop("l39", "dim")):                                            "the limit",
		buildKTR(strings.Repeat("<step/>", maxStepCount+1)):                                                          "the limit",
		strings.Repeat(" ", maxFileSize+1):                                                                           "at most",
	} {
		writeFixtures(t, xml)
		if _, err := importStep(""); err == nil || fault.GetKind(err) != fault.Usage || !strings.Contains(err.Error(), expected) {
			t.Errorf("expected %q, got %v", expected, err)
		}
	}
}
