package lessons

import (
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/value"
	"dimly/sample"
	"dimly/tui/component/theme"
)

func newFactsLesson() lesson {
	return lesson{"Facts find their version", "what the history is for", []lessonStep{
		{"Which version is an order about?", buildFactVersionPage},
		{"Look it up by date", buildLookupByDatePage},
		{"A lookup writes nothing", buildReadOnlyLookupPage},
		{"The report that it was all for", buildSalesReportPage},
	}}
}

// lookUpOrders returns the orders with their technical key, version and bank. If date is "", it uses the open versions.
func (t *sandboxTable) lookUpOrders(date string) sampleFile {
	var found sampleFile
	sink := &export.LookupSink{WriteHeader: func(names []string) { found.header = names }, WriteRow: func(values []value.Value) error {
		var cells []string
		for _, v := range values {
			cells = append(cells, display.FormatValue(v))
		}
		found.rows = append(found.rows, source.Row{Cells: cells})
		return nil
	}}
	request := etl.LookupRequest{File: filepath.Join(t.directory, sample.OrdersFile), DateColumn: date, AddedColumns: []string{"version", "bank"}}
	queryDimension(t, func(d *etl.Dimension) (etl.LookupResult, error) { return d.LookUpFacts(t.ctx, request, sink) })
	return found
}

func buildFactVersionPage(l *sandbox) page {
	t := l.getStoresTable("dim_store")
	t.loadFiles(sample.ListStoreExtracts()...)
	orders := l.readFile(sample.OrdersFile).filterStores(exampleStoreID)
	month := newWeeklyTimeline().addTrack("store "+exampleStoreID, t, exampleStoreID, "bank")
	for _, row := range orders.rows {
		month.markers = append(month.markers, timelineMarker{value.Time(orders.getCell(row, "order_date")), orders.getCell(row, "order_id")})
	}
	versions := len(t.readHistory(exampleStoreID))
	return page{
		newParagraph("Things that happen, such as orders, are called *facts*. An order names a store, but not a version of it."),
		addTitle(orders.name, orders.buildTable(">order_id", ">store_id", "order_date", ">amount").Render),
		month.renderTimeline,
		newParagraph("Join on store_id alone, and each of these %d orders meets all %d versions. That makes %d rows, and counts the money %d times.",
			len(orders.rows), versions, len(orders.rows)*versions, versions),
	}
}

func newLookupResultBlock(orders sampleFile) blockRenderer {
	const factColumnCount = 3
	table := orders.buildTable(">order_id", ">store_id", "order_date", ">sk", ">version", "bank")
	for _, row := range table.Rows {
		for c := factColumnCount; c < len(row.Cells); c++ {
			row.Cells[c].Style = theme.Added
		}
	}
	return addTitle("The orders, after the lookup", table.Render)
}

func buildLookupByDatePage(l *sandbox) page {
	t := l.getStoresTable("dim_store")
	return page{
		newParagraph("Each version has a number of its own, the *technical key* (surrogate key), or sk. A *lookup* gives each order the sk that was valid on its date."),
		addTitle("Store "+exampleStoreID, t.readVersions(exampleStoreID).BuildTable([]string{"sk", "version", "valid_from", "valid_to", "bank"}, "address").Render),
		newLookupResultBlock(t.lookUpOrders("order_date").filterStores(exampleStoreID)),
		newParagraph("Store the sk with the order. A join on it finds exactly one row."),
	}
}

func buildReadOnlyLookupPage(l *sandbox) page {
	t := l.getStoresTable("dim_store")
	before := t.readVersions()
	orders := t.lookUpOrders("order_date")
	after, misses := t.readVersions(), orders.filterRows("sk", "0")
	versionCount := len(t.readHistory(sample.UnknownStoreID))
	t.updateDemoView() // clears the focus key, because that store does not exist
	return page{
		newParagraph("One order names store %s, which is in no list. It gets sk 0, the table's *unknown row*, so a join does not lose it.", sample.UnknownStoreID),
		newLookupResultBlock(misses),
		newParagraph("Pentaho does a lookup with the same step as a load, by switching off “update the dimension”. dimly has that switch under Control."),
		newMisconceptionBlock("With ‘update the dimension’ off, the step just inserts.",
			"It writes nothing. After %d lookups, the table has gained *%d rows*, *%d rows differ*, and store %s has %d versions.",
			len(orders.rows), len(after.NewRows)-len(before.NewRows), countDifferingRows(before, after), sample.UnknownStoreID, versionCount),
	}
}

func sumAmountsByBank(orders sampleFile) map[string]float64 {
	sums := map[string]float64{}
	for _, row := range orders.rows {
		sums[orders.getCell(row, "bank")] += mustGet(strconv.ParseFloat(orders.getCell(row, "amount"), 64))
	}
	return sums
}

func buildSalesReportPage(l *sandbox) page {
	t := l.getStoresTable("dim_store")
	asOf, today := sumAmountsByBank(t.lookUpOrders("order_date")), sumAmountsByBank(t.lookUpOrders(""))
	report := newStaticTable("bank", ">with history", ">latest only", ">wrong by")
	for _, bank := range slices.Sorted(maps.Keys(asOf)) {
		correct, incorrect := int(math.Round(asOf[bank])), int(math.Round(today[bank]))
		if bank == display.NullSymbol {
			bank = "none known"
		}
		cells := appendRow(report, "", theme.Plain, bank, fault.FormatNumber(correct), fault.FormatNumber(incorrect), fault.FormatNumber(incorrect-correct))
		cells[1].Style = theme.Added
		if incorrect != correct {
			cells[3].Style = theme.Error
		}
	}
	return page{
		newParagraph("How much did we sell, by the bank that each store had at the time?"),
		addTitle("Four weeks of orders", report.Render),
		newParagraph("Without history, a store's old orders follow it to its new bank, and those of a closed store are lost. With history, this report is the same next year."),
	}
}
