package tui_test

import (
	"archive/zip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dimly/tui"
	"dimly/tui/internal/driver"
)

// writeWorkbook writes a workbook from pairs of a sheet's name and its rows as unquoted CSV.
func writeWorkbook(t *testing.T, path string, sheets ...[2]string) {
	t.Helper()
	const (
		namespace     = `xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"`
		relationships = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	)
	var content strings.Builder
	archive := zip.NewWriter(&content)
	addPart := func(name, text string) {
		part, _ := archive.Create(name) // a strings.Builder cannot fail
		_, _ = io.WriteString(part, text)
	}
	var sheetList, targetList string
	for i, sheet := range sheets {
		sheetList += fmt.Sprintf(`<sheet name="%s" sheetId="%d" r:id="s%d"/>`, sheet[0], i+1, i)
		targetList += fmt.Sprintf(`<Relationship Id="s%d" Type="%s/worksheet" Target="s%d.xml"/>`, i, relationships, i)
		rows := strings.NewReplacer(",", `</t></is></c><c t="inlineStr"><is><t>`, "\n", `</t></is></c></row><row><c t="inlineStr"><is><t>`).
			Replace(strings.TrimSpace(sheet[1]))
		addPart(fmt.Sprintf("xl/s%d.xml", i),
			`<worksheet `+namespace+`><sheetData><row><c t="inlineStr"><is><t>`+rows+`</t></is></c></row></sheetData></worksheet>`)
	}
	addPart("_rels/.rels", `<Relationships><Relationship Id="w" Type="`+relationships+`/officeDocument" Target="xl/workbook.xml"/></Relationships>`)
	addPart("xl/workbook.xml", `<workbook `+namespace+` xmlns:r="`+relationships+`"><sheets>`+sheetList+`</sheets></workbook>`)
	addPart("xl/_rels/workbook.xml.rels", "<Relationships>"+targetList+"</Relationships>")
	_ = archive.Close()
	driver.WriteFile(t, path, content.String())
}

func setUpSources(t *testing.T) {
	t.Helper()
	setUpFixture(t)
	writeWorkbook(t, "book_2025-01-13.xlsx",
		[2]string{"Banks", "Bank,Rating\nGuardian,1\nReserve,2\nPrimary,3"}, [2]string{"Stores", driver.ReadFile(t, week2File)})
	queryDatabase(t, "staging.db", `CREATE TABLE banks (bank TEXT, rating INTEGER); INSERT INTO banks VALUES ('Guardian', 1), ('Reserve', 2);
		CREATE TABLE shops (store_id INTEGER, city TEXT); INSERT INTO shops VALUES (1, 'Lima'), (2, 'Oslo')`)
}

func TestSheetIsChosenFromAListAndSaved(t *testing.T) {
	setUpSources(t)
	u := driver.OpenPath(t, "").MoveToOption("book_").PressKeys("enter").AssertContains("Which sheet").PressKeys("enter").AssertContains("Rating")
	u.PressKeys("t").SubmitText("stores").AssertContains("book_2025-01-13.xlsx[Stores]", "row Store ID", "自転車の店")
	u.PressKeys("r").AssertContains("Header row", "Format").AssertNotContains("Separator", "Encoding").PressKeys("esc")
	u.PressKeys("6 n enter 8").AssertContains("load 1, row 2").PressKeys("s").SubmitText("new")
	assertContains(t, driver.ReadFile(t, "new.yaml"), "sheet: Stores", "phone")
}

func TestJobWithoutASheetShowsTheSheetThatItLoads(t *testing.T) {
	setUpSources(t)
	u := driver.OpenPath(t, "job.yaml").PressKeys("o").SubmitText("book").AssertContains("Sheet Stores", "自転車の店").AssertNotContains("edited")
	u.PressKeys("6").AssertContains("+ 3 new")
}

func TestLoadUsesTheQueryRowsOfItsPreview(t *testing.T) {
	setUpSources(t)
	u := driver.OpenPath(t, "staging.db").AssertContains("Which table", "banks").SubmitText("shops").AssertContains("Lima", "dim_shops")
	u.PressKeys("t").SubmitText("query").SubmitText("SELECT town FROM shops").AssertContains("no such column")
	u.PressKeys("e ctrl+u").SubmitText("SELECT store_id, upper(city) AS town FROM shops").AssertContains("LIMA", "staging.db[query]")
	u.PressKeys("6 d").SubmitText("2025-01-06")
	queryDatabase(t, "staging.db", "UPDATE shops SET city = 'Rome'")
	u.PressKeys("n enter s").SubmitText("new").PressKeys("y")
	assertEqual(t, u.GetClipboardText(), "dimly load new.yaml --at 2025-01-06")
	saved := readJob(t, "new.yaml")
	assertStoredRows(t, "SELECT town FROM "+saved.Table+" WHERE sk > 0 ORDER BY 1", "LIMA", "OSLO")
	assertEqual(t, saved.Source.Path+" "+saved.Source.Table+saved.Source.Query, "staging.db SELECT store_id, upper(city) AS town FROM shops")
}

func TestDatabasePromptListsDimensionsAndOtherTables(t *testing.T) {
	openLoadedJob(t, week1File)
	queryDatabase(t, "warehouse.db", "CREATE TABLE regions (code TEXT, label TEXT); INSERT INTO regions VALUES ('N', 'North')")
	driver.OpenPath(t, "warehouse.db").AssertContains("dim_store", "A new one").PressKeys("enter").AssertContains("Alder Cycles")
	driver.OpenPath(t, "warehouse.db").PressKeys("down enter").SubmitText("regions").AssertContains("North", "dim_regions")
}

func TestAddressWithAPasswordIsHiddenAndRefused(t *testing.T) {
	setUpFixture(t)
	const address = "postgres://ann:hunter2@127.0.0.1/db"
	config := t.TempDir()
	u := driver.Start(t, tui.Options{ConfigDirectory: config}).PressKeys("o").TypeText("postgres://ann:hunter2").AssertNotContains("hunter")
	u.SubmitText("@127.0.0.1/db").AssertContains("contains a password").AssertNotContains("hunter")
	driver.Start(t, tui.Options{Path: address, ConfigDirectory: config}).AssertContains("contains a password").AssertNotContains("hunter")
	if _, err := os.Stat(filepath.Join(config, "recent")); err == nil {
		t.Fatal("the address was added to the recent list")
	}
	t.Setenv("STAGING_URL", address)
	driver.WriteFile(t, "job.yaml", strings.Replace(storeJobYAML, week1File, `{database: "${STAGING_URL}", table: shops}`, 1))
	driver.OpenPath(t, "job.yaml").AssertContains("contains a password").AssertNotContains("hunter").PressKeys("6").AssertNotContains("hunter")
}

func TestJobWithoutSourcePromptsForSource(t *testing.T) {
	setUpSources(t)
	driver.WriteFile(t, "job.yaml", "{table: dim, keys: [store_id], fields: {city: insert}}")
	u := driver.OpenPath(t, "job.yaml").AssertContains("names no source").PressKeys("6 o").SubmitText("staging.db").SubmitText("shops")
	u.AssertContains("+ 2 new").PressKeys("z").AssertContains("names no source")

	driver.WriteFile(t, "job.yaml", "{table: dim, source: {query: SELECT * FROM shops}, keys: [store_id], fields: {city: insert}}")
	driver.OpenPath(t, "job.yaml").AssertContains("no database").PressKeys("o").SubmitText("staging.db").AssertContains("Lima").PressKeys("s")
	assertEqual(t, readJob(t, "job.yaml").Source.Path, "staging.db")
}

func TestMultiTableFeedPromptsForTable(t *testing.T) {
	buildEvent := func(table, city string) string {
		return `{"database":"shop","table":"` + table + `","type":"INSERT","isDdl":false,"es":1736121600000,"ts":1736121600000,"pkNames":["id"],` +
			`"data":[{"id":"1","city":"` + city + `"}]}` + "\n"
	}
	driver.SetUpDirectory(t, map[string]string{"feed.jsonl": buildEvent("stores", "Lima") + buildEvent("depots", "Oslo")})
	u := driver.OpenPath(t, "feed.jsonl").PressKeys("e").SubmitText("depots").AssertContains("record", "Oslo", "Format canal-json").AssertNotContains("Lima")
	u.PressKeys("6").AssertContains("+ 1 new").PressKeys("s").SubmitText("new")
	assertContains(t, driver.ReadFile(t, "new.yaml"), "format: canal-json", "table: depots")
}

func TestLookupsReadATableOrASheet(t *testing.T) {
	setUpSources(t)
	loadHeadless(t, readJob(t, "job.yaml"), week1File)
	u := driver.OpenPath(t, "job.yaml").PressKeys("2 a").MoveToOption("ookup").PressKeys("enter")
	u.SubmitText("staging.db").SubmitText("shops").AssertContains("staging.db shops", "Store ID = their store_id")

	u = driver.OpenPath(t, "job.yaml").PressKeys("4").MoveToOption("Update the dimension").PressKeys("space n o")
	u.SubmitText("staging.db").SubmitText("shops").AssertContains("2 rows found", "Oslo")
	u.PressKeys("o").SubmitText("book").SubmitText("stores").AssertContains("2 rows found", "1 missed").AssertNotContains("edited")
}

func TestUncertainHeaderPromptPrecedesJobProposal(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{"people.csv": "Alder,Lima\nBirch,Oslo\nCedar,Rome\nDogwood,Paris\n"})
	u := driver.OpenPath(t, "people.csv").AssertContains("Is the first row the header?").PressKeys("esc 6").AssertNotContains("+ 3 new")
	u.PressKeys("e enter").AssertContains("+ 4 new")
	driver.OpenPath(t, "people.csv").PressKeys("down enter 6").AssertContains("+ 3 new")
}

func TestStoredJobReadsAFeedAndThenAFile(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{
		"a_2025-01-01.csv": "id,city\n1,Rome\n2,Oslo\n",
		"b_2025-02-01.csv": "id,city\n1,Bern\n2,Oslo\n",
		"feed.jsonl": `{"database":"shop","table":"stores","type":"UPDATE","isDdl":false,"es":1736121600000,"pkNames":["id"],` +
			`"data":[{"id":"1","city":"Lima"}]}` + "\n",
	})
	driver.OpenPath(t, "a_2025-01-01.csv").PressKeys("6 n enter")
	driver.OpenPath(t, "feed.jsonl").AssertContains("Loaded before").PressKeys("enter").AssertContains("Rome → Lima").PressKeys("n enter")
	driver.OpenPath(t, "b_2025-02-01.csv").AssertContains("Loaded before").PressKeys("enter").AssertContains("Lima → Bern")
}
