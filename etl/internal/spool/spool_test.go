package spool_test

import (
	"strconv"
	"strings"
	"testing"

	"dimly/etl/internal/spool"
)

func TestListReadsItemsFromMemoryAndDisk(t *testing.T) {
	const itemCount = 6000 // about 28 MB, which does not stay in memory
	item := func(i int) string { return strings.Repeat(strconv.Itoa(i), i%7*400) }
	var list spool.List
	defer list.Close()
	for i := range itemCount {
		if err := list.Append([]byte(item(i))); err != nil {
			t.Fatal(err)
		}
		for _, index := range []int{i, i / 2, i * 7919 % (i + 1)} {
			if actual, err := list.Get(index); err != nil || actual != item(index) {
				t.Fatalf("item %d of %d has %d bytes, expected %d: %v", index, list.Len(), len(actual), len(item(index)), err)
			}
		}
	}
}
