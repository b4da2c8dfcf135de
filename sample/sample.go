// Package sample embeds the demo's data and jobs. All stores, banks and orders are fictional.
package sample

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

//go:embed data
var dataFiles embed.FS

// The store example: three weekly full extracts, and the orders of the four weeks from 2024-12-16.
// The extracts cross a new year, which shows what a field derived from load_date does each January.
const (
	StoresJobFile   = "stores.yaml"
	StoresWeek1File = "stores_2024-12-23.csv"
	StoresWeek2File = "stores_2024-12-30.csv"
	StoresWeek3File = "stores_2025-01-06.csv"
	OrdersFile      = "orders.csv"
	OrdersJobFile   = "orders.yaml"
)

// The zipper table example: a day's file holds only the users who are new or changed.
const (
	UsersJobFile  = "users.yaml"
	UsersDay1File = "users_2017-01-01.csv"
	UsersDay2File = "users_2017-01-02.csv"
	UsersDay3File = "users_2017-01-03.csv"
)

// The store_id of each store that demonstrates a behavior.
const (
	ThreeVersionStoreID = "101" // changes bank in week 2 and moves in week 3, with an order in each version
	InsertStoreID       = "102" // moves in week 2
	UpdateStoreID       = "103" // its employees change in week 2, and its phone in week 3
	PunchThroughStoreID = "104" // its year_opened is corrected in week 2
	AllActionsStoreID   = "105" // changes name, employees and phone at once in week 2
	Week3UpdateStoreID  = "106" // has two versions by week 2; employees and year_opened change in week 3
	ReopenedStoreID     = "108" // is missing from week 2, and back unchanged in week 3
	RemovedStoreID      = "190" // is missing from week 3
	AddedStoreID        = "301" // first appears in week 2
	UnknownStoreID      = "999" // has an order, but is in no extract
)

// The store_id of stores that resemble another store.
const (
	ActiveDuplicateStoreID   = "109" // Cycles Bélanger, which has orders
	InactiveDuplicateStoreID = "251" // CYCLES BELANGER, which has none
	TypoDuplicateStoreID     = "273" // Swichback Outfitters, for store 111
	SameNameStoreID          = "266" // another Juniper Wheels than store 107; both have orders
)

// ListStoreExtracts lists the store extracts in date order.
func ListStoreExtracts() []string { return []string{StoresWeek1File, StoresWeek2File, StoresWeek3File} }

// ExtractFiles writes every sample file into dir, which it creates if necessary. It never overwrites a file.
func ExtractFiles(dir string) error {
	files, err := fs.Sub(dataFiles, "data")
	if err == nil {
		err = os.CopyFS(dir, files)
	}
	if err != nil {
		return fmt.Errorf("cannot write the sample: %w", err)
	}
	return nil
}

// ExtractToTempDirectory writes every sample file into a new temporary directory, which the caller must remove.
func ExtractToTempDirectory() (dir string, err error) {
	if dir, err = os.MkdirTemp("", "dimly-demo-"); err != nil {
		return "", err
	}
	if err := ExtractFiles(dir); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}
