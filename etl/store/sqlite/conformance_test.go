package sqlite_test

import (
	"path/filepath"
	"testing"

	"dimly/etl/store/sqlite"
	"dimly/etl/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, sqlite.Store{}, func(t *testing.T) string { return filepath.Join(t.TempDir(), "warehouse.db") })
}
