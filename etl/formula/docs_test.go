package formula

import (
	"os"
	"strings"
	"testing"
)

func TestEveryFunctionIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/steps.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range ListFunctions() {
		if row := "| `" + f.Usage + "` | " + f.Help + " |\n"; !strings.Contains(string(page), row) {
			t.Errorf("docs/steps.md lacks\n%s", row)
		}
	}
}
