package source

import "testing"

func TestFindColumn(t *testing.T) {
	header := []string{"Store ID", "city", "City", "bank_name", "Bank Name", "", "Sales %", "Größe"}
	for _, c := range []struct {
		names        []string
		expected     int
		expectsError bool
	}{
		{names: []string{"store_id"}},
		{names: []string{" STOREID "}},
		{names: []string{"none", "Bank name"}, expected: 4},
		{names: []string{"BANK_NAME"}, expected: 3},
		{names: []string{"gro\u0308ße"}, expected: 7},
		{names: []string{"sales", "", "_"}, expected: -1},
		{names: []string{"city"}, expected: -1, expectsError: true},
		{names: []string{"BankName"}, expected: -1, expectsError: true},
	} {
		if actual, err := FindColumn(header, c.names...); actual != c.expected || (err != nil) != c.expectsError {
			t.Errorf("Find(%q) = %d, %v", c.names, actual, err)
		}
	}
}
