package display

import (
	"testing"

	"dimly/etl/value"
)

func TestFormatters(t *testing.T) {
	for _, c := range []struct{ actual, expected string }{
		{FormatEstimate(12_345, false), "12,345"},
		{FormatEstimate(12_345, true), "about 12,000"},
		{FormatKey([]value.Value{value.Int(1), {}, value.Str("a\x1b")}), "1 · ∅ · a␛"},
		{FormatTime("2025-01-06 12:30:45.123"), "2025-01-06 12:30:45"},
		{FormatSentence("émile is late"), "Émile is late"},
		{FormatSentence("store_id repeats"), "store_id repeats"},
		{FormatShellCommand([]string{"dimly", "région/a.csv", "k=v", "", "it's", "$x y"}), `dimly région/a.csv k=v '' 'it'\''s' '$x y'`},
	} {
		if c.actual != c.expected {
			t.Errorf("actual %q, expected %q", c.actual, c.expected)
		}
	}
}
