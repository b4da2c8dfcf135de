package tui_test

import (
	"testing"

	"dimly/tui/internal/driver"
)

// None of these steps connects, so the test needs no Spark.
func TestSourceTableShowsPlaceholder(t *testing.T) {
	setUpFixture(t)
	driver.WriteFile(t, "table.yaml", `{database: "hive://127.0.0.1/dw", table: dim, source: {table: ods.stores, where: "day = 1"}, keys: [store_id], fields: {bank: update}}`)
	u := driver.OpenPath(t, "table.yaml")
	for _, step := range []string{"5", "3", "2", "1"} {
		u.PressKeys(step).AssertContains("ods.stores", "day = 1", "store_id", "bank", "to preview a load").AssertAllSizes()
	}
	u.PressKeys("w").AssertContains("does not support what-if")
	u.PressKeys("Q").AssertContains("does not support the SQL pane")
	u.PressKeys("o").SubmitText(week1File).AssertContains("Alder Cycles")
}
