package sample

import (
	"fmt"
	"math/rand/v2"
	"strconv"
)

// StoreGenerator generates synthetic store rows for large files. It uses 3 bytes per store, and is deterministic.
type StoreGenerator struct {
	editCounts   [][3]uint8 // per store: the number of address, sales and phone changes
	randomSource *rand.Rand
}

// NewStoreGenerator returns a generator of storeCount stores.
func NewStoreGenerator(storeCount int) *StoreGenerator {
	return &StoreGenerator{editCounts: make([][3]uint8, storeCount), randomSource: rand.New(rand.NewPCG(1, 2))}
}

// GetHeader returns the column names of GenerateRow.
func (*StoreGenerator) GetHeader() []string {
	return []string{"store_id", "name", "business_type", "bank", "year_opened", "annual_sales",
		"employees", "address", "city", "state", "postal_code", "phone"}
}

// Len returns the number of stores.
func (g *StoreGenerator) Len() int { return len(g.editCounts) }

// AddStores appends storeCount new stores.
func (g *StoreGenerator) AddStores(storeCount int) {
	g.editCounts = append(g.editCounts, make([][3]uint8, storeCount)...)
}

// ChangeStores modifies storeCount random stores, and returns their indexes. Half get a new address, a quarter new sales, and a
// quarter a new phone.
func (g *StoreGenerator) ChangeStores(storeCount int) []int {
	changed := g.randomSource.Perm(g.Len())[:min(storeCount, g.Len())]
	for _, store := range changed {
		g.editCounts[store][max(g.randomSource.IntN(4)-1, 0)]++
	}
	return changed
}

// FormatID returns a store's natural key.
func (*StoreGenerator) FormatID(store int) string { return fmt.Sprintf("S%08d", store+1) }

// GenerateRow returns the current row of store. About a third of the rows require CSV quoting, and as many contain accents.
func (g *StoreGenerator) GenerateRow(store int) []string {
	var source rand.PCG
	source.Seed(uint64(store), 7)
	randomInt := func(limit int) int { return int(source.Uint64() % uint64(limit)) }
	randomChoice := func(from ...string) string { return from[randomInt(len(from))] }
	edits := g.editCounts[store]
	city := [...][2]string{
		{"Portland", "OR"}, {"Montréal", "QC"}, {"Leeds", "WYK"}, {"Köln", "NW"}, {"Adelaide", "SA"}, {"Tacoma", "WA"}, {"Nantes", "PDL"},
	}[randomInt(7)]
	return []string{
		g.FormatID(store),
		randomChoice("Alder", "Beacon", "Café Azul", "Driftwood", "Evergreen", "Foundry", "Granite Peak", "Harbourside") + " " +
			randomChoice("Cycles", "Outfitters", "Wheels, Ltd.", "Sports", "Bike Supply", "Repairs") + " " + strconv.Itoa(randomInt(10000)),
		randomChoice("BM", "BS", "OS"),
		randomChoice("", "Cascade Savings", "First Mutual", "Harbor & Main Trust", "Northland Credit", "Union Commercial"),
		strconv.Itoa(1965 + randomInt(58)),
		strconv.Itoa(150_000 + randomInt(3_000_000) + 1000*int(edits[1])),
		strconv.Itoa(2 + randomInt(95)),
		strconv.Itoa(1+randomInt(9000)+int(edits[0])) + " " + randomChoice("Mill Lane", "Station Road", "Cedar Ave., Unit 12", "Market Street", "Orchard Way", "Quai du Port"),
		city[0], city[1],
		fmt.Sprintf("%05d", randomInt(100_000)),
		fmt.Sprintf("%d-555-%04d", 200+randomInt(800), (randomInt(10000)+int(edits[2]))%10000),
	}
}
