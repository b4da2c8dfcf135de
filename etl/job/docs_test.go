package job

import (
	"os"
	"strings"
	"testing"
)

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/job.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range New().listSettings() {
		if !strings.Contains(string(page), "`"+s.name+"`") {
			t.Errorf("docs/job.md lacks %s", s.name)
		}
	}
}
