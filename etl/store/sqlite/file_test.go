package sqlite

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dimly/etl/load"
)

func TestReadOnlyDatabaseSkipsARerunAndRefusesANewLoad(t *testing.T) {
	directory := t.TempDir()
	database, source := filepath.Join(directory, "test.db"), filepath.Join(directory, "test.csv")
	requireNoError(t, os.WriteFile(source, []byte("id,name\n1,x\n"), 0o600))
	request := load.Request{Job: parseJob(t, database, "a"), Files: []string{source}, LoadTime: "2024-01-01"}
	first, err := load.Run(t.Context(), Store{}, request)
	requireNoError(t, err)
	defer first.Close()
	requireNoError(t, os.Chmod(database, 0o444))

	rerun, err := load.Run(t.Context(), Store{}, request)
	requireNoError(t, err)
	defer rerun.Close()
	if rerun.EarlierLoadID != 1 {
		t.Errorf("expected EarlierLoadID 1, actual %d", rerun.EarlierLoadID)
	}
	request.LoadTime = "2024-01-02"
	if _, err := load.Run(t.Context(), Store{}, request); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("expected a read-only error, actual %v", err)
	}
}
