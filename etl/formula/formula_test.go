package formula

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/sample/seeded"
)

func newFixture() (Env, []string) {
	env := Env{LoadDate: "2025-06-01 10:30:00"}
	var cells []string
	for _, column := range [][2]string{
		{"op", "D"}, {"orders", "10"}, {"nine", "9"}, {"price", "19.99"}, {"opened", "1996"}, {"none", ""},
		{"Store ID", "007"}, {"seven", "7"}, {"ten", "10.0"}, {"Região", "São  Jorge"}, {"day", "2024-01-31"},
		{"seen", "2024-01-31T00:00:00Z"}, {"active", "yes"}, {"in", "x"}, {"a`b", "tick"}, {"count", "3"}, {"and", "y"},
	} {
		env.Columns, cells = append(env.Columns, column[0]), append(cells, column[1])
	}
	return env, cells
}

func evaluateExpression(text string) (string, error) {
	env, cells := newFixture()
	p, err := Compile(text, env)
	if err != nil {
		return "", err
	}
	return p.NewRunner().Eval(cells)
}

// expressionCases holds an expression, an arrow and its value on each line.
const expressionCases = `
orders > 0 → true
LENGTH(ifNull(none, op)) → 1
op == "D" → true
op = 'D' AND orders <> 3 → true
year(load_date) - int(opened) → 29
YEAR(Load_Date()) - opened → 29
price * 1.1 → 21.989
0.1 + 0.2 == 0.3 → true
orders + nine → 19
orders / 4 → 2.5
orders / 3 → 3.33333333333333
orders / 3 * 3 → 10
9007199254740993 + orders → 9007199254741003
-orders % 3 → -1
-0 * orders → 0
2 ^ 10 + 4 ** 0.5 → 1026
1e3 + .5 → 1000.5
orders > nine → true
orders > "9" → true
text(orders) > "9" → false
text(orders) > text(nine) → false
left(orders, 2) > nine → true
left(orders, 2) > "9" → true
orders == ten → true
ten == "10" → false
ten == 10 → true
store_id == seven → false
StoreID == 7 → true
store_id → 007
1 < nine < orders → true
op < região → true
none + 1 →
none + "x" →
upper(none) →
upper("Hauptstraße ﬁ") → HAUPTSTRASSE FI
lower("ΟΔΟΣ ΣΟΦΟΣ") → οδος σοφος
none > 0 →
not none > 0 →
none == none →
none != "D" →
none > 0 or true → true
none > 0 or false →
none > 0 and false → false
none > 0 and true →
none == null → true
none is null → true
none IS NOT NULL → false
op != "" → true
none == "" → true
isNull(none + 1) → true
(none ?? 0) + 1 → 1
op + (none ?? "") → D
coalesce(none, left(op, 0), "n/a") → n/a
coalesce(none, null) →
(none ?? "0") + 1 → 1
nullIf(op, "D") →
orders / nullIf(nine, 9) →
not op == "D" → false
not orders + 1 > 20 and true → true
(not none > 0) is null → true
!active → false
active == true → true
op in ["I", "D"] → true
op NOT IN ("I", "U") → true
none not in ["I"] →
none in ["I", ""] → true
ten in (9, 10) → true
op == "I" and op > 3 → false
orders > 5 ? "big" : "small" → big
none > 5 ? "big" : "small" → small
if(orders > 50, "A", orders > 5, "B", "C") → B
if(false, 1) →
(true ? 2 : "") * 2 → 4
true ? 2 : "many" → 2
min(orders, nine) + max(1, nine, 2) → 18
max(day, "2023-01-01") → 2024-01-31
max(1, none) →
in + count → error
in + "" + count → x3
"#" + 5 + " " + true → #5 true
'it''s' + "\"" → it's"
"  padded " → padded
trim(região) → São Jorge
lower(unaccent(REGIÃO)) → sao  jorge
title("o velho SÃO") → O Velho São
initCap("o'NEIL 3RD é_a") → O'Neil 3rd É_a
len(região) → 10
left(região, 2) + right(região, 2) + left(op, 9) + right(op, -1) → SãgeD
substr(região, 2, 2) + substr(região, 9) + substr(op, 5) → ãoge
padLeft(seven, 3, "0") → 007
splitPart("a, b, c", ",", 2) + splitPart("a-b", "-", -1) → bb
splitPart(op, ",", 2) →
concat(op, 1, op) → D1D
join(", ", op, none, nine) → D, 9
join(", ", none, none) is null → true
replace(região, " ", "") → SãoJorge
regexReplace("5 Main St.", "\bSt\.?$", "Street") → 5 Main Street
regexReplace("abc", "(.*)", "$1!") → abc!
regexReplace("abc", "(.*)", "$1!", "java") → abc!!
regexReplace("abxd", "x*", "-", "java") → -a-b--d-
regexReplace("ab", "a|b|", "-", "java") → ---
regexReplace("abc", "^(.*)", "$1!", "java") → abc!
regexReplace("é àb", "\b\w*", "-", "java") → -- --
regexReplace("1 2", "(\d) (\d)", "$2nd \1st $ $$") → 2nd 1st $ $
extract("No. 12b", "(\d+)") + extract(op, ".") → 12D
extract(op, "\d") →
região contains "Jorge" and startsWith(região, "São") and região not endsWith "x" → true
op matches "^[A-Z]$" → true
round(2.5) + round(-2.5) + round(price, 1) → 20
round(1250, -2) → 1300
round(0.004, 2) → 0
join(" ", int(-1.9), floor(-0.001), ceil(0.001), abs(-2), float("1.50")) → -1 -1 1 2 1.5
number("1.234,5", ",") → 1234.5
day == seen → true
seen == "2024-01-31" → true
day < "2024-02-01" and day < load_date → true
load_date - day → 487
date(day) + 30 → 2024-03-01
load_date - 1 → 2025-05-31 10:30:00
date(load_date) → 2025-06-01
date("01/02/2024", "DD/MM/YYYY") → 2024-02-01
timestamp("2024-01-01T01:00:00+02:00") → 2023-12-31 23:00:00
(none ?? load_date) > day → true
join(" ", quarter(day), month(day), day(day), weekday(day), hour(load_date)) → 1 1 31 3 10
addMonths(day, 1) → 2024-02-29
addDays(makeDate(opened, 12, 31), 1) → 1997-01-01
daysBetween("1500-01-01", "2000-01-01") → 182621
monthsBetween(day, "2024-02-29") + monthsBetween(day, "2024-02-28") → 1
yearsBetween("2000-06-02", load_date) → 24
formatDate(load_date, "DD/MM/YYYY hh:mm") → 01/06/2025 10:30`

func TestExpressionResults(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(expressionCases), "\n")
	for _, line := range append(lines, "`Store ID` + `a``b` + \"\" → error", "`a``b` + \"\" + `and` → ticky") {
		text, expected, _ := strings.Cut(line, "→")
		actual, err := evaluateExpression(text)
		if fault.GetKind(err) == fault.Refused {
			actual, err = "error", nil
		}
		if err != nil || actual != strings.TrimSpace(expected) {
			t.Errorf("%s: got %q, %v", line, actual, err)
		}
	}
	for _, f := range ListFunctions() {
		if !strings.Contains(expressionCases, f.Name()) {
			t.Errorf("%s has no example", f.Name())
		}
	}
}

func TestErrorPositions(t *testing.T) {
	for text, expected := range map[string]string{
		`região = 1 or ordres > 0`:     "there is no column \"ordres\"\n  região = 1 or ordres > 0\n                ^^^^^^\nDid you mean orders?",
		`orders >`:                     "ends unexpectedly\n  orders >\n          ^",
		`Store ID > 0`:                 "unexpected \"ID\"\n  Store ID > 0\n        ^^\nPut text in quotes",
		`op == "D`:                     "never closed",
		`op == “D”`:                    "curly quote",
		`op & "x"`:                     "Join text with +",
		`year(now())`:                  "Use load_date",
		`uper(op)`:                     "Did you mean upper?",
		`left(op, 1) + 1`:              "add or join",
		`left(op)`:                     "left(text, count)",
		`"two" * 2`:                    "\"two\" is not a",
		`year(3)`:                      "gives a number, where a date is needed",
		`op matches "("`:               "bad regular expression",
		`op matches op`:                "must be written here",
		`op in "D"`:                    "needs a list",
		`none ?? 0 > 1`:                "parentheses",
		`"Store ID" == "007"`:          "Write the column as `Store ID`",
		`"op" in ["D"]`:                "not the column",
		`op like "D%"`:                 "Use contains",
		`op matches "D(?!x)"`:          "(?!…) is not supported",
		`op[0]`:                        "unexpected",
		`1e999`:                        "float",
		``:                             "empty",
		`regexReplace(op,"D","","go")`: "the only mode",
		`regexReplace(op,"D","$1")`:    "no group $1",
		strings.Repeat("1+", maxExpressionLength): "longer than",
	} {
		env, _ := newFixture()
		_, err := Compile(text, env)
		if err == nil || fault.GetKind(err) != fault.Usage || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.40s: got %v, expected %s", text, err, expected)
		}
	}
}

func TestRowErrorsIncludeColumn(t *testing.T) {
	for text, expected := range map[string]string{
		`op > 0`:                `column "op": "D" is not a`,
		`year(none ?? op)`:      `column "op": "D" is not a date`,
		`orders > op`:           `cannot tell how to order "10" and "D"`,
		`1 / (nine - 9)`:        "division by zero",
		`op + op`:               "use concat",
		`10 ^ 999`:              "out of range",
		`makeDate(2023, 2, 29)`: "not a date",
		`addDays(day, 3000000)`: "outside the years",
		`left(op, 1.5)`:         "not an integer",
		`padLeft(op, 2e9, "0")`: "longer than",
	} {
		if _, err := evaluateExpression(text); fault.GetKind(err) != fault.Refused || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %s", text, err, expected)
		}
	}
}

func TestConditions(t *testing.T) {
	env, cells := newFixture()
	for text, expected := range map[string]bool{"orders > 0": true, "none > 0": false, "not (none > 0)": false, "active": true, "none": false} {
		p, err := CompileCondition(text, env)
		if err != nil {
			t.Fatal(err)
		}
		if actual, err := p.NewRunner().EvalCondition(cells); actual != expected || err != nil {
			t.Errorf("%s: got %v, %v", text, actual, err)
		}
	}
	if _, err := CompileCondition("orders + 1", env); fault.GetKind(err) != fault.Usage {
		t.Errorf("a number passed as a condition: %v", err)
	}
}

func TestPerColumnFormats(t *testing.T) {
	env := Env{Columns: []string{"price", "rate"}, GetReader: func(column int, typ value.Type) (Reader, error) {
		if column == 1 {
			return nil, nil
		}
		return value.NewParser(typ, value.Format{DecimalMark: ","})
	}}
	for text, expected := range map[string]string{"price * rate": "1851", "(price ?? rate) + 0.5": "1234.5", "price > rate": "true"} {
		p, err := Compile(text, env)
		if err != nil {
			t.Fatal(err)
		}
		if actual, err := p.NewRunner().Eval([]string{"1.234", "1.500"}); actual != expected || err != nil {
			t.Errorf("%s: got %s, %v", text, actual, err)
		}
	}
}

func TestStaticAnalysis(t *testing.T) {
	const text = "year(load_date) - opened > `Store ID` and opened < 3"
	if err := Check(text); err != nil {
		t.Error(err)
	}
	if Check("century(x)") == nil {
		t.Error("Check passed an unknown function")
	}
	if actual := ListColumnNames(text); !slices.Equal(actual, []string{"opened", "Store ID"}) {
		t.Errorf("Names gave %q", actual)
	}
	if !UsesLoadDate(text) || !UsesLoadDate("load_date()") || UsesLoadDate("`load_date` + \"load_date\"") {
		t.Error("UsesLoadDate is wrong")
	}
	if _, err := Compile("load_date", Env{Columns: []string{"load_date"}}); err == nil {
		t.Error("a column hid load_date, or load_date a column")
	}
}

func TestQuoteRoundTrip(t *testing.T) {
	names := rapid.OneOf(rapid.StringN(1, 8, -1), rapid.SampledFrom([]string{"not", "null", "load_date", "is", "let", "if", "matches", "1st"}))
	seeded.CheckProperty(t, func(t *rapid.T) {
		column := value.NormalizeCell(names.Draw(t, "name"))
		if column == "" {
			return
		}
		p, err := Compile(Quote(column)+" * 2", Env{Columns: []string{column}})
		if err != nil {
			t.Fatal(err)
		}
		if actual, err := p.NewRunner().Eval([]string{"4"}); actual != "8" {
			t.Fatalf("got %q, %v", actual, err)
		}
	})
}

func TestArithmeticIsExact(t *testing.T) {
	p, err := Compile("round(a * b - a, 3)", Env{Columns: []string{"a", "b"}})
	if err != nil {
		t.Fatal(err)
	}
	seeded.CheckProperty(t, func(t *rapid.T) {
		a := big.NewRat(rapid.Int64Range(-1e6, 1e6).Draw(t, "a"), 100)
		b := big.NewRat(rapid.Int64Range(-1e6, 1e6).Draw(t, "b"), 1000)
		text, err := p.NewRunner().Eval([]string{a.FloatString(2), b.FloatString(3)})
		exact := new(big.Rat).Mul(a, b)
		expected, _ := new(big.Rat).SetString(exact.Sub(exact, a).FloatString(3))
		if actual, ok := new(big.Rat).SetString(text); err != nil || !ok || actual.Cmp(expected) != 0 {
			t.Fatalf("got %s, %v; expected %s", text, err, expected)
		}
	})
}

func TestRandomTokensReturnValueOrFault(t *testing.T) {
	tokens := strings.Fields(`op orders none day load_date 1 0 -2.5 "x" "" "2024-01-01" null true ( ( ) ) ) [ ] , , + - * / % ^ < = ?? ? : not and in is . $ {`)
	for _, f := range ListFunctions() {
		tokens = append(tokens, f.Name()+"(")
	}
	seeded.CheckProperty(t, func(t *rapid.T) {
		for range 50 {
			text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(tokens), 1, 6).Draw(t, "tokens"), " ")
			text += strings.Repeat(")", max(0, strings.Count(text, "(")-strings.Count(text, ")")))
			if _, err := evaluateExpression(text); err != nil && !errors.As(err, new(*fault.Error)) {
				t.Fatalf("%s: %v", text, err)
			}
		}
	})
}

func TestReplacer(t *testing.T) {
	for _, c := range []struct {
		Replacement
		text, expected string
	}{
		{Replacement{SearchText: "No. ", ReplacementText: "$1"}, "No. 5 Nor ", "$15 Nor "},
		{Replacement{SearchText: "st", ReplacementText: "Street", MatchesWholeWord: true, IgnoresCase: true}, "ST Stone Forêst st", "Street Stone Forêst Street"},
		{Replacement{SearchText: "St.", ReplacementText: "Street", MatchesWholeWord: true}, "Main St. 5", "Main Street 5"},
		{Replacement{SearchText: "St|Str", ReplacementText: "Street", MatchesWholeWord: true, IsRegex: true}, "A Str", "A Street"},
		{Replacement{SearchText: "e\u0301", ReplacementText: "e"}, "café", "cafe"},
		{Replacement{SearchText: `(?P<n>\d+)`, ReplacementText: "#${n}", IsRegex: true}, "5 Main", "#5 Main"},
	} {
		r, err := NewReplacer(c.Replacement)
		if err != nil {
			t.Fatal(err)
		}
		if actual, _ := r.Replace(c.text); actual != c.expected {
			t.Errorf("%+v: got %q", c, actual)
		}
	}
}

func BenchmarkEval(b *testing.B) {
	env, cells := newFixture()
	for i, text := range []string{`op == "D"`, "orders > 0", "year(load_date) - int(opened)", "price * 1.1"} {
		p, _ := Compile(text, env)
		r := p.NewRunner()
		b.Run(fmt.Sprint(i), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = r.Eval(cells)
			}
		})
	}
}
