package tui_test

import (
	"fmt"
	"strings"
	"testing"

	"dimly/etl"
	"dimly/tui/internal/driver"
)

const (
	ordersFile = "orders_2025-01-25.csv"
	// Store 3 is absent on 2025-01-14, order 4 names no store, and store 9 is in no file.
	orderRows = "Order ID,Store ID,Sold,Amount\n1,1,2025-01-07,40\n2,1,2025-01-14,55\n3,3,2025-01-14,12\n4,,2025-01-21,7\n5,9,2025-01-21,3\n"

	orderJobYAML = `kind: fact
table: fact_orders
source: orders_*.csv
keys: [{name: order_id, type: integer}]
event_date: sold
fields: {store_id: integer, sold: date, amount: integer}
dimensions:
  store_sk: {job: job.yaml, match: store_id}
  date_key: {calendar: dim_date}
`
	salesByBankSQL = "SELECT ifnull(bank, 'none'), sum(amount) FROM fact_orders LEFT JOIN dim_store ON sk = store_sk GROUP BY 1 ORDER BY 1"
)

// setUpOrders adds the orders and their job to the fixture, and loads storeFiles.
func setUpOrders(t *testing.T, storeFiles ...string) {
	t.Helper()
	setUpFixture(t)
	driver.WriteFile(t, ordersFile, orderRows)
	driver.WriteFile(t, "orders.yaml", orderJobYAML)
	loadHeadless(t, readJob(t, "job.yaml"), storeFiles...)
}

// openOrders opens the orders job at Source, before its first load.
func openOrders(t *testing.T) *driver.Driver {
	setUpOrders(t, week1File, week2File, week3File)
	return driver.OpenPath(t, "orders.yaml").PressKeys("1")
}

// openWithFacts opens path after storeFiles and the orders have been loaded.
func openWithFacts(t *testing.T, path string, storeFiles ...string) *driver.Driver {
	setUpOrders(t, storeFiles...)
	loadHeadless(t, readJob(t, "orders.yaml"), ordersFile)
	return driver.OpenPath(t, path)
}

func setUpLoadedFacts(path, keys string) func(*testing.T) *driver.Driver {
	return func(t *testing.T) *driver.Driver {
		return openWithFacts(t, path, week1File, week2File, week3File).PressKeys(keys)
	}
}

func listFactScreenCases() []screenCase {
	setUpNewFacts := func(keys string) func(*testing.T) *driver.Driver {
		return func(t *testing.T) *driver.Driver { return openOrders(t).PressKeys(keys) }
	}
	return []screenCase{
		{"fact-mapping", setUpNewFacts("3 j")},
		{"fact-control", setUpNewFacts("4")},
		{"links", setUpNewFacts("5")},
		{"links-rows", setUpNewFacts("5 tab enter")},
		{"links-match", setUpNewFacts("5 m up")},
		{"links-empty", setUpNewFacts("5 x x")},
		{"fact-preview", setUpNewFacts("6")},
		{"fact-load", setUpNewFacts("6 n enter")},
		{"fact-rows", setUpLoadedFacts("orders.yaml", "8")},
		{"version-facts", setUpLoadedFacts("job.yaml", "8 [ F")},
		{"star", setUpLoadedFacts(".", "")},
		{"star-large", openLargeStar},
		{"star-run", func(t *testing.T) *driver.Driver { return openStarWithLateFile(t).PressKeys("n") }},
	}
}

func TestFileBecomesFactTable(t *testing.T) {
	setUpFixture(t)
	loadHeadless(t, readJob(t, "job.yaml"), week1File, week2File, week3File)
	driver.WriteFile(t, ordersFile, strings.Replace(orderRows, "Store ID", "Shop", 1))
	u := driver.OpenPath(t, ordersFile).PressKeys("F").AssertContains("fact_orders", "5 Links", "8 Rows")
	u.PressKeys("z").AssertContains("8 Versions").PressKeys("F 5 x x x").AssertContains("link to nothing yet")
	u.PressKeys("D g").MoveToOption("sold").PressKeys("enter a enter").AssertContains("The field that matches store_id")
	u.PressKeys("g").MoveToOption("shop").PressKeys("enter").AssertContains("✓ 2 matched", "∅ 1 empty", "! 2 unmatched")
	u.PressKeys("a").MoveToOption("calendar").PressKeys("enter enter").AssertContains("date_key", "✓ 5 matched")
	u.PressKeys("6 n enter").AssertContains("Load 1 is done", "store_sk → dim_store").PressKeys("s enter")
	assertStoredRows(t, salesByBankSQL, "Guardian|40", "Primary|55", "none|22")
	assertContains(t, driver.ReadFile(t, "fact_orders.yaml"), "kind: fact", "event_date: sold", "store_sk: {job: job.yaml, match: {shop: store_id}}", "calendar: dim_date")
	u.PressKeys("Q").AssertContains("store_bank", "Alder Cycles").PressKeys("esc 9 u down enter").AssertContains("Load 1 is undone")
	u.PressKeys("8").AssertNotContains("2025-01-07")
}

func TestLinkCountsFollowEachEdit(t *testing.T) {
	u := openOrders(t).PressKeys("5").AssertContains("! 2 unmatched", "2025-01-14").AssertNotContains("2025-01-07")
	u.PressKeys("tab").AssertContains("2025-01-07").PressKeys("tab").AssertContains("1 of 1", "2025-01-21")
	u.PressKeys("m up").AssertContains("✓ 3 matched", "∅ 0 empty").PressKeys("esc").AssertContains("✓ 2 matched").AssertNotContains("edited")
	u.PressKeys("u").MoveToOption("infer").PressKeys("enter").AssertContains("+ 1 inferred", "! 1 unmatched")
	u.PressKeys("u up enter 6").AssertContains("on_miss is refuse").PressKeys("e").AssertContains("! 2 unmatched")
	u.PressKeys("r").SubmitText("shop_sk").PressKeys("3 j x").AssertContains("A link or the event date reads this column")
	u.PressKeys("r").SubmitText("shop").PressKeys("s 5").AssertContains("✓ 2 matched")
	assertContains(t, driver.ReadFile(t, "orders.yaml"), "shop_sk: {job: job.yaml, match: {shop: store_id}, on_miss: refuse}")
}

func TestLinkCountsOfLoadedFile(t *testing.T) {
	setUpLoadedFacts("orders.yaml", "5")(t).AssertContains("✓ 2 matched", "! 2 unmatched")
}

func TestLinksSampleLargeFile(t *testing.T) {
	setUpOrders(t, week1File)
	var rows strings.Builder
	for id := 6; id <= 100_000; id++ {
		fmt.Fprintf(&rows, "%d,2,2025-01-08,1\n", id)
	}
	driver.WriteFile(t, ordersFile, orderRows+rows.String())
	u := driver.OpenPath(t, "orders.yaml").PressKeys("5").AssertContains("the first", "! 1 unmatched")
	u.PressKeys("c").AssertContains("100,000 rows", "✓ 99,998 matched").AssertNotContains("the first")
}

func TestKeylessFactsAreAppended(t *testing.T) {
	u := openOrders(t).PressKeys("3 i").AssertContains("every row is appended").PressKeys("6").AssertContains("+ 5 new")
	u.PressKeys("n enter n").AssertContains("1 of 5").PressKeys("u").AssertContains("store_sk is 0", "1 of 3")
}

func TestKeylessCorrectionKeepsItsLoadDate(t *testing.T) {
	setUpOrders(t, week1File)
	driver.WriteFile(t, "undated.csv", orderRows)
	driver.WriteFile(t, "keyless.yaml", strings.NewReplacer("orders_*.csv", "undated.csv", "keys: [{name: order_id, type: integer}]\n", "").Replace(orderJobYAML))
	if _, err := etl.Load(t.Context(), etl.Request{Job: readJob(t, "keyless.yaml"), LoadTime: "2025-02-01"}); err != nil {
		t.Fatal(err)
	}
	u := driver.OpenPath(t, "keyless.yaml").PressKeys("5 u").MoveToOption("infer").PressKeys("enter 6")
	u.AssertContains("2025-02-01", "from the load that read this file", "5 unchanged").PressKeys("n enter").AssertNotContains("What date")
}

func TestVersionListsItsFacts(t *testing.T) {
	u := setUpLoadedFacts("job.yaml", "8 F")(t).AssertContains("Facts of 1, version 3", "No fact has this version")
	u.PressKeys("esc enter h F").AssertContains("version 2", "2025-01-14", "1 of 1").AssertNotContains("2025-01-07")
	u.PressKeys("esc h F").AssertContains("version 1", "2025-01-07", "1 of 1")
}

func TestDimensionChangesCountRekeyedFacts(t *testing.T) {
	const note = "re-keys 2 facts in fact_orders"
	u := openWithFacts(t, "job.yaml", week1File, week3File).PressKeys("8 o").SubmitText(week2File).AssertContains(note)
	u.PressKeys("n enter down enter").AssertContains("Load 3 is done")
	assertStoredRows(t, salesByBankSQL, "Guardian|40", "Primary|55", "none|22")
	u.PressKeys("9 u").AssertContains(note).PressKeys("esc X").AssertContains(note).PressKeys("esc x").AssertContains(note)
	u.PressKeys("esc 3 j u down enter esc j u down enter").AssertContains("re-keys 1 fact in fact_orders")
}

func TestLookupLeadsToFactJob(t *testing.T) {
	u := openLookup(t).PressKeys("d").MoveToOption("sold").PressKeys("enter F").AssertContains("5 Links", "✓ 2 matched", "! 1 unmatched")
	u.PressKeys("6 n enter down enter").AssertContains("Load 1 is done")
	assertStoredRows(t, "SELECT bank FROM fact_sales JOIN dim_store ON sk = store_sk WHERE sk > 0 ORDER BY sold", "Guardian", "Primary")
}

func TestFactsReachDimensionThroughLookupStep(t *testing.T) {
	setUpOrders(t, week1File, week2File)
	driver.WriteFile(t, "buyers.csv", "buyer_id,Store ID\nann,1\nbob,2\n")
	driver.WriteFile(t, "visits_2025-01-25.csv", "buyer_id,day\nann,2025-01-07\nann,2025-01-14\nbob,2025-01-14\n")
	u := driver.OpenPath(t, "visits_2025-01-25.csv").PressKeys("F 2 a").MoveToOption("lookup").PressKeys("enter").SubmitText("buyers")
	u.MoveToOption("Take").PressKeys("enter").SubmitText("Store").PressKeys("ctrl+s 5 a enter").AssertContains("store_sk", "✓ 3 matched")
	u.PressKeys("6 n enter")
	assertStoredRows(t, "SELECT bank FROM fact_visits JOIN dim_store ON sk = store_sk ORDER BY buyer_id, day", "Guardian", "Primary", "Reserve")
}

func TestVersionListsFactsThatSpellItsKeyAsText(t *testing.T) {
	setUpOrders(t, week1File)
	driver.WriteFile(t, ordersFile, "Order ID,Store ID,Sold,Amount\n1,1,2025-01-07,40\n2,001,2025-01-08,55\n3,+1,2025-01-09,12\n4,2,2025-01-10,7\n")
	driver.WriteFile(t, "orders.yaml", strings.Replace(orderJobYAML, "store_id: integer", "store_id: text", 1))
	loadHeadless(t, readJob(t, "orders.yaml"), ordersFile)
	driver.OpenPath(t, "job.yaml").PressKeys("8 F").AssertContains("1 of 3", "001", "+1").AssertNotContains("2025-01-10")
}
