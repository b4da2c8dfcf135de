package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readJob(t *testing.T, text string) *Job {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	j, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func saveJob(t *testing.T, j *Job, path string) string {
	t.Helper()
	if err := j.Save(path); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestSaveKeepsCommentsAndLayout(t *testing.T) {
	const before = `# Weekly stores
keys: [ id ]   # from the till
table:   'dim #1'
source: a.csv

# What we track
fields:
  # legal name
  name: insert   # ask Ana
  fax: update # obsolete
  city: insert
current_flag: now # for reports
# the end
`
	const after = `# Weekly stores
keys: [ id ]   # from the till
table:   'dim #1'
source: a.csv

# What we track
# obsolete
fields:
  city: insert
  # legal name
  name: update   # ask Ana
# for reports
# the end
missing_keys: close
`
	j := readJob(t, before)
	if actual := saveJob(t, j, j.Path); actual != before {
		t.Errorf("an unchanged job became\n%s", actual)
	}
	j.Fields[0].Action, j.CurrentFlag, j.MissingKeyPolicy = Update, "", CloseMissingKeys
	j.Fields = []Column{j.Fields[2], j.Fields[0]}
	if actual := saveJob(t, j, j.Path); actual != after {
		t.Errorf("got\n%s", actual)
	}
}

func TestSaveKeepsTheCommentsOfAFlowFile(t *testing.T) {
	j := readJob(t, "# top\n{table: old, source: a.csv, keys: [id]} # side\n")
	j.Table = "dim"
	if actual := saveJob(t, j, j.Path); actual != "# top\n# side\n"+minimalJob {
		t.Errorf("got\n%s", actual)
	}
}

func TestSaveReplacesCommentedExample(t *testing.T) {
	j := mustParse(t, minimalJob)
	j.Dir = t.TempDir()
	saveJob(t, j, filepath.Join(j.Dir, "job.yaml"))
	j.CurrentFlag, j.BadRowPolicy = "open", SkipBadRows
	if actual := saveJob(t, j, j.Path); actual != j.FormatCommentedYAML() {
		t.Errorf("got\n%s", actual)
	}
}

func TestSaveToOtherDirectoryUpdatesPaths(t *testing.T) {
	j := readJob(t, minimalJob)
	source, dir := j.ResolveSource(), filepath.Join(j.Dir, "jobs")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	text := saveJob(t, j, filepath.Join(dir, "copy.yaml"))
	if !strings.Contains(text, "source: ../a.csv\n") || !strings.Contains(text, "database: ../warehouse.db\n") || j.ResolveSource() != source {
		t.Errorf("actual %s in %s", text, j.Dir)
	}
}

func TestSaveNeverOverwritesData(t *testing.T) {
	j := readJob(t, minimalJob)
	source, link := j.ResolvePath("a.csv"), j.ResolvePath("link.yaml")
	if err := os.WriteFile(source, []byte("id\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(source, link); err != nil {
		t.Skip(err)
	}
	for _, path := range []string{source, link, j.ResolvePath("warehouse.db"), j.ResolvePath("none/job.yaml")} {
		if err := j.Save(path); err == nil || j.Path == path {
			t.Errorf("saved to %s", path)
		}
	}
	if text, _ := os.ReadFile(source); string(text) != "id\n" {
		t.Errorf("the source became %q", text)
	}
}

func TestHeaderCommentsAreWrittenAsComments(t *testing.T) {
	j := mustParse(t, minimalJobText)
	j.HeaderComments = []string{"Export this:\r\n  SELECT 1", "", "x\rtable: other"}
	text := saveJob(t, j, filepath.Join(t.TempDir(), "job.yaml"))
	if !strings.Contains(text, "\n# Export this:\n#   SELECT 1\n#\n") || mustParse(t, text).Table != "t" {
		t.Errorf("actual %s", text)
	}
}
