package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSavedDecisionRecordsKeyColumns(t *testing.T) {
	const text = "table: dim\nsource: in.csv\nkeys: [id] # the store\nsteps:\n  - dedupe: {by: [name]}\n"
	path := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	j, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	j.AddDecision(0, Decision{MergedKeys: []Key{{"1"}, {"2"}}})
	if err := j.Save(path); err != nil {
		t.Fatal(err)
	}
	if j, err = Read(path); err != nil {
		t.Fatal(err)
	}
	j.Keys[0].Name = "code"
	if err := j.Validate(); err == nil || !strings.Contains(err.Error(), "made for the key id") {
		t.Errorf("actual %v", err)
	}
}
