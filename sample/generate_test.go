package sample_test

import (
	"slices"
	"testing"

	"dimly/sample"
)

func TestChangeStoresModifiesOnlyReturnedStores(t *testing.T) {
	before, after := sample.NewStoreGenerator(500), sample.NewStoreGenerator(500)
	changed := after.ChangeStores(40)
	for store := range after.Len() {
		if row := after.GenerateRow(store); len(row) != len(after.GetHeader()) || slices.Equal(row, before.GenerateRow(store)) == slices.Contains(changed, store) {
			t.Errorf("store %d went from %q to %q", store, before.GenerateRow(store), row)
		}
	}
	if len(changed) != 40 {
		t.Errorf("%d stores changed, expected 40", len(changed))
	}
}
