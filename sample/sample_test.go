package sample

import (
	"encoding/csv"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func extractSample(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "demo")
	if err := ExtractFiles(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func readRecords(t *testing.T, dir, name string) [][]string {
	t.Helper()
	f, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	rows, err := csv.NewReader(f).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestExtractFilesWritesAllFilesAndNeverOverwrites(t *testing.T) {
	dir := extractSample(t)
	for _, name := range slices.Concat(ListStoreExtracts(), []string{UsersDay1File, UsersDay2File, UsersDay3File, StoresJobFile, UsersJobFile, OrdersFile, OrdersJobFile}) {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode()&0o200 == 0 {
			t.Errorf("%s is missing or read-only: %v", name, err)
		}
	}
	if err := ExtractFiles(dir); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second Extract gave %v", err)
	}
}

// describeChange describes how store id differs between two extracts.
func describeChange(before, after [][]string, id string) string {
	hasID := func(row []string) bool { return row[0] == id }
	oldIndex, newIndex := slices.IndexFunc(before, hasID), slices.IndexFunc(after, hasID)
	switch {
	case oldIndex < 0 && newIndex < 0:
		return "absent"
	case oldIndex < 0:
		return "appears"
	case newIndex < 0:
		return "leaves"
	}
	var columns []string
	for i, name := range before[0] {
		if before[oldIndex][i] != after[newIndex][i] {
			columns = append(columns, name)
		}
	}
	return strings.Join(columns, " ")
}

func TestStoreConstantsMatchExtractChanges(t *testing.T) {
	dir := extractSample(t)
	week1, week2, week3 := readRecords(t, dir, StoresWeek1File), readRecords(t, dir, StoresWeek2File), readRecords(t, dir, StoresWeek3File)
	for id, expected := range map[string][2]string{
		ThreeVersionStoreID: {"bank", "address"},
		InsertStoreID:       {"address", ""},
		UpdateStoreID:       {"employees", "phone"},
		PunchThroughStoreID: {"year_opened", ""},
		AllActionsStoreID:   {"name employees phone", ""},
		Week3UpdateStoreID:  {"bank", "year_opened employees"},
		ReopenedStoreID:     {"leaves", "appears"},
		RemovedStoreID:      {"", "leaves"},
		AddedStoreID:        {"appears", ""},
		UnknownStoreID:      {"absent", "absent"},
	} {
		if actual := [2]string{describeChange(week1, week2, id), describeChange(week2, week3, id)}; actual != expected {
			t.Errorf("store %s: actual %q, expected %q", id, actual, expected)
		}
	}
}

func TestOnlyActiveStoresHaveOrders(t *testing.T) {
	orders := map[string]int{}
	for _, row := range readRecords(t, extractSample(t), OrdersFile) {
		orders[row[1]]++
	}
	for id, active := range map[string]bool{
		ThreeVersionStoreID: true, ActiveDuplicateStoreID: true, SameNameStoreID: true, UnknownStoreID: true,
		InactiveDuplicateStoreID: false, TypoDuplicateStoreID: false,
	} {
		if (orders[id] > 0) != active {
			t.Errorf("store %s has %d orders", id, orders[id])
		}
	}
}
