package tui_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"dimly/tui"
	"dimly/tui/internal/driver"
)

// openStarWithLateFile opens the directory of a loaded star, whose store job has week 2 pending.
func openStarWithLateFile(t *testing.T) *driver.Driver {
	u := openWithFacts(t, ".", week1File, week3File)
	driver.WriteFile(t, "job.yaml", strings.Replace(storeJobYAML, week1File, "stores_*.csv", 1))
	return u.PressKeys("r")
}

// openLargeStar opens ten tables: two fact tables that share some of seven dimensions, and a calendar.
func openLargeStar(t *testing.T) *driver.Driver {
	files := map[string]string{"members_2025-01-06.csv": "id,name\n1,Alder\n", "events_2025-01-07.csv": "id,day\n1,2025-01-07\n"}
	for table, dimensions := range map[string]string{"sales": "store customer product promotion employee", "stock": "product store supplier warehouse"} {
		links := "  date_key: {calendar: dim_date}\n"
		for name := range strings.FieldsSeq(dimensions) {
			links += fmt.Sprintf("  %s_sk: {job: %s.yaml, match: id}\n", name, name)
			files[name+".yaml"] = "table: dim_" + name + "\nsource: members_*.csv\nkeys: [id]\nfields: {name: insert}\n"
		}
		files[table+".yaml"] = "kind: fact\ntable: fact_" + table + "\nsource: events_*.csv\nevent_date: day\nfields: {id: text, day: date}\ndimensions:\n" + links
	}
	driver.SetUpDirectory(t, files)
	loadHeadless(t, readJob(t, "store.yaml"), "members_2025-01-06.csv")
	return driver.OpenPath(t, ".")
}

func TestStarRunsWhatIsNew(t *testing.T) {
	u := openStarWithLateFile(t).AssertContains("+ 1 new file").PressKeys("n").AssertContains("re-keys 2 facts", "up to date")
	assertStoredRows(t, salesByBankSQL, "Guardian|107", "none|10")
	u.PressKeys("enter").AssertContains("Load them anyway?").PressKeys("down enter").AssertContains("Ran 1 load")
	assertStoredRows(t, salesByBankSQL, "Guardian|40", "Primary|55", "none|22")
	u.PressKeys("esc").AssertNotContains("new file").PressKeys("n enter").AssertContains("There is nothing to load")
}

func TestStarPreviewsAgainIfFileChanged(t *testing.T) {
	u := openLargeStar(t).PressKeys("n")
	driver.WriteFile(t, "events_2025-01-08.csv", "id,day\n1,2025-01-08\n")
	u.PressKeys("enter").AssertContains("Nothing was loaded")
	assertStoredRows(t, "SELECT name FROM sqlite_master WHERE name GLOB 'fact_*'")
	u.PressKeys("enter").AssertContains("Ran 10 loads")
	assertStoredRows(t, "SELECT count(*) FROM fact_sales WHERE store_sk > 0 AND customer_sk > 0", "2")
}

func TestStarOpensTablesAndReturns(t *testing.T) {
	for _, location := range []string{".", "warehouse.db"} {
		u := setUpLoadedFacts(location, "enter")(t).AssertContains("8 Rows", "1 of 5")
		u.PressKeys("* left enter").AssertContains("8 Versions", "Alder & Sons").PressKeys("1 esc").AssertContains("3 tables", "╔ dim_store")
		u.PressKeys("right right enter").AssertContains("20250101").PressKeys("* esc").AssertContains("8 Rows")
		u.PressKeys("*").ClickText("dim_store").ClickText("dim_store").AssertContains("8 Versions")
	}
}

func TestStarShowsBrokenJob(t *testing.T) {
	setUpOrders(t)
	driver.WriteFile(t, "job.yaml", storeJobYAML+"missing_key: keep\n")
	u := driver.OpenPath(t, ".").AssertContains("! error").AssertAllSizes().PressKeys("left enter").AssertContains("missing_key")
	u.PressKeys("esc n").AssertContains("would fail", "skipped").PressKeys("enter").AssertContains("There is nothing to load")
}

func TestStarIsBuiltInEmptyDirectory(t *testing.T) {
	setUpFixture(t)
	driver.WriteFile(t, ordersFile, orderRows)
	if err := os.Mkdir("star", 0o700); err != nil {
		t.Fatal(err)
	}
	u := driver.OpenPath(t, "star").AssertContains("no jobs yet").PressKeys("a").SubmitText("../stores_*.csv")
	u.PressKeys("* enter enter").AssertContains("dim_stores", "+ 3 new files", "No fact table yet")
	u.PressKeys("F").SubmitText("../"+ordersFile).PressKeys("* enter enter").AssertContains("fact_orders", "+ 1 new file")
	u.PressKeys("n enter").AssertContains("Ran 4 loads")
	assertEqual(t, queryDatabase(t, "star/warehouse.db", "SELECT count(*) FROM fact_orders"), "5")
}

func TestDemoShowsOrdersAsFacts(t *testing.T) {
	setUpFixture(t)
	u := driver.Start(t, tui.Options{IsDemo: true}).PressKeys("6 7 enter *").AssertContains("demo", "fact_orders", "store_sk", "dim_store")
	u.PressKeys("n enter").AssertContains("Ran").PressKeys("esc right enter").AssertContains("demo", "8 Rows", "5001")
}

func TestPickerOpensDirectoryAndPrefersSources(t *testing.T) {
	u := setUpLoadedFacts("job.yaml", "O")(t).SubmitText(".").AssertContains("3 tables").PressKeys("F").SubmitText("orders")
	u.AssertContains(ordersFile+" → fact_orders_2", "5 Links")
}
