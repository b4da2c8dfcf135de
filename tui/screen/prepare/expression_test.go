package prepare

import (
	"testing"

	"dimly/etl/formula"
)

func TestFindTrailingWordAndEnclosingFunction(t *testing.T) {
	for _, c := range []struct{ text, expectedWord, expectedFunction string }{
		{"a + ci", "ci", ""},
		{"upper(préno", "préno", "upper"},
		{"left(trim(a), ", "", "left"},
		{"round((a + b) * ", "", "round"},
		{`concat(a, "ci`, "", "concat"},
		{`concat(a, ")", ci`, "ci", "concat"},
		{"len(`Store N", "`Store N", "len"},
		{"`Store Name`", "", ""},
		{"len(a) > 1", "", ""},
	} {
		fn, _ := findEnclosingFunction(c.text)
		if word := getTrailingWord(c.text); word != c.expectedWord || fn.Name() != c.expectedFunction {
			t.Errorf("%s: the word is %q in %q, expected %q in %q", c.text, word, fn.Name(), c.expectedWord, c.expectedFunction)
		}
	}
}

func TestOperatorCompletionsAreValidExpressions(t *testing.T) {
	for _, operator := range listOperatorCompletions() {
		if err := formula.Check(operator.label); err != nil {
			t.Error(err)
		}
	}
}
