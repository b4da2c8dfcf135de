package job

import (
	"fmt"
	"strings"
	"testing"

	"dimly/etl/fault"
)

const minimalJobText = "table: t\nsource: x.csv\nkeys: [id]\n"

// repeatWithIndex repeats format n times, substituting the index for %d.
func repeatWithIndex(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func TestJobAboveLimitIsRejected(t *testing.T) {
	var nested string
	for i := range 40 {
		nested += strings.Repeat(" ", i) + "a:\n"
	}
	for expectedMessage, text := range map[string]string{
		"256 KiB":         strings.Repeat("#\n", MaxFileSize),
		"1,900 columns":   "fields:\n" + repeatWithIndex("  f%d: insert\n", MaxColumnCount),
		"32 deep":         nested,
		"16,000 settings": repeatWithIndex("k%d:\n", 20_000),
		"2,048 bytes":     strings.Repeat("x", 100_000) + ": [" + strings.Repeat("a,", 40_000) + "]",
		"50,000 values":   "fields:\n  a: {from: &l [" + strings.Repeat("a,", 1000) + "a]}\n" + repeatWithIndex("  f%d: {from: *l}\n", 100),
	} {
		if _, err := Parse([]byte(minimalJobText+text), "job.yaml"); fault.GetKind(err) != fault.Usage || !strings.Contains(err.Error(), expectedMessage) {
			t.Errorf("expected a refusal with %q, actual %v", expectedMessage, err)
		}
	}
}

func TestJobWithMaxColumnsIsWithinLimits(t *testing.T) {
	const field = "field_%d: {action: insert, from: [a, b], type: integer}"
	for _, fields := range []string{"\n" + repeatWithIndex("  "+field+"\n", MaxColumnCount-1), " {" + repeatWithIndex(field+", ", MaxColumnCount-1) + "}"} {
		if j := mustParse(t, minimalJobText+"fields:"+fields); len(j.Fields) != MaxColumnCount-1 {
			t.Errorf("actual %d fields", len(j.Fields))
		}
	}
}
