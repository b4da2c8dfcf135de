package dedupe

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"
	"pgregory.net/rapid"

	"dimly/sample/seeded"
)

func computeFingerprint(match MatchMode, values ...string) Fingerprint {
	f, _ := NewMatcher(match).ComputeKey(values)
	return f
}

func TestNormalizedMatching(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{"São Jorge Bikes", "SAO JORGE  BIKES."}: true,
		{"Bikes, Red Barn", "red-barn bikes"}:    true,
		{"Baker's", "Baker’s"}:                   true,
		{"Baker's", "BAKERS"}:                    true,
		{"J.R. Cycles", "JR Cycles"}:             true,
		{"St.John", "St John"}:                   true,
		{"Straße Łódź Ørn", "STRASSE LODZ ORN"}:  true,
		{"ΟΔΌΣ", "οδος"}:                         true,
		{"Ｃａｆé", "cafe"}:                         true,
		{"14 Mill St", "Mill St, 14"}:            true,
		{"2024-01-02", "2024-02-01"}:             false,
		{"-2", "2"}:                              false,
		{"1.5", "15"}:                            false,
		{"A+ Bikes", "A Bikes"}:                  false,
		{"कमल", "कमाल"}:                          false,
		{"バイク", "ハイク"}:                           false,
	} {
		if actual := computeFingerprint(MatchNormalized, pair[0]) == computeFingerprint(MatchNormalized, pair[1]); actual != same {
			t.Errorf("%q: same is %v", pair, actual)
		}
	}
	for _, match := range []MatchMode{MatchExact, MatchNormalized} {
		if computeFingerprint(match, "ab", "c") == computeFingerprint(match, "a", "bc") || computeFingerprint(match, "a", "") == computeFingerprint(match, "", "a") {
			t.Errorf("%s ignores cell boundaries", match)
		}
		if computeFingerprint(match, "", "") != (Fingerprint{}) {
			t.Errorf("%s groups empty rows", match)
		}
	}
}

func TestLatinFastPathMatchesUnicodeFolding(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[\x{20}-\x{24f}]{1,8}`).Draw(t, "text")
		if fast, slow := strings.ToLower(foldText(text)), foldUnicode(text); fast != slow {
			t.Fatalf("%q, but %q", fast, slow)
		}
	})
}

func TestRankOrderMatchesValueOrder(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		preferLowest := rapid.Bool().Draw(t, "lowest")
		check := func(a, b []byte, expected int) {
			if preferLowest {
				expected = -expected
			}
			if actual, _ := Rank(a).compare(Rank(b)); actual != expected {
				t.Fatalf("got %d, expected %d", actual, expected)
			}
			if actual, _ := Rank(a).compare(Rank(AppendEmpty(nil))); actual <= 0 {
				t.Fatal("an empty cell ranks higher")
			}
		}
		n := rapid.Int64Range(math.MinInt64, math.MaxInt64-1).Draw(t, "n")
		check(AppendNumber(nil, float64(n), n, preferLowest), AppendNumber(nil, float64(n+1), n+1, preferLowest), -1)
		a, b := rapid.StringMatching("[ab]{1,3}").Draw(t, "a"), rapid.StringMatching("[ab]{1,3}").Draw(t, "b")
		check(AppendText(nil, a, preferLowest), AppendText(nil, b, preferLowest), strings.Compare(a, b))
	})
}

// groupRows groups rows specified as key:name. The suffix ! marks a protected row, and * a chosen row.
func groupRows(t rapid.TB, o Options, rowSpecs ...string) (*Grouper, []Row) {
	g, m := New(o), NewMatcher(o.MatchMode)
	rows := make([]Row, len(rowSpecs))
	for i, spec := range rowSpecs {
		key, name, _ := strings.Cut(strings.TrimRight(spec, "!*"), ":")
		rows[i] = Row{Position: uint64(i), Key: key, KeyHash: xxh3.HashString(key), IsProtected: strings.HasSuffix(spec, "!")}
		if strings.HasSuffix(spec, "*") {
			rows[i].Priority = PriorityRow
		}
		rows[i].Fingerprint, rows[i].Text = m.ComputeKey([]string{name})
		g.Add(&rows[i])
	}
	if err := g.Finish(context.Background()); err != nil {
		t.Fatal(err)
	}
	return g, rows
}

func TestDecisions(t *testing.T) {
	ab := [][]string{{"a", "b"}}
	for name, c := range map[string]struct {
		options                 Options
		rows                    string
		expectedSurvivors       string // for each row, the index of its survivor
		expectedSuggestionCount int
	}{
		"distinct keys":               {Options{MatchMode: MatchExact, DistinctKeySets: ab}, "a:x b:x", "01", 0},
		"new key with distinct keys":  {Options{MatchMode: MatchExact, DistinctKeySets: ab}, "a:x b:x c:x b:x", "0101", 0},
		"new key replaces one":        {Options{MatchMode: MatchExact, DistinctKeySets: ab}, "c:x a:x b:x", "002", 0},
		"distinct from protected":     {Options{MatchMode: MatchExact, DistinctKeySets: ab}, "a:x b:x! c:x", "011", 0},
		"merged across groups":        {Options{MatchMode: MatchExact, MergedKeySets: ab}, "a:x c:y d:y b:y", "0000", 0},
		"chosen":                      {Options{MatchMode: MatchExact, MergedKeySets: ab}, "c:x a:x b:x*", "222", 0},
		"protect overrides a choice":  {Options{MatchMode: MatchExact, MergedKeySets: ab}, "a:x! b:x*", "01", 0},
		"a suggestion drops none":     {Options{MatchMode: MatchSimilar}, "a:Switchback b:Swichback c:Other d:OTHER", "0123", 2},
		"one key is no suggestion":    {Options{MatchMode: MatchSimilar}, "a:Switchback a:Swichback b:x b:x", "0123", 0},
		"accepted":                    {Options{MatchMode: MatchSimilar, MergedKeySets: ab}, "a:Switchback b:Swichback", "00", 0},
		"rejected":                    {Options{MatchMode: MatchSimilar, DistinctKeySets: ab}, "a:Switchback b:Swichback", "01", 0},
		"new key is suggested":        {Options{MatchMode: MatchSimilar, MergedKeySets: ab}, "a:Switchback b:Swichback c:Switchback", "002", 1},
		"merge persists after rename": {Options{MatchMode: MatchSimilar, MergedKeySets: ab}, "a:Switchback b:Hairpin", "00", 0},
		"merge keeps history":         {Options{MatchMode: MatchSimilar, MergedKeySets: ab}, "a:x a:x b:x", "010", 0},
		"one row of a key":            {Options{MatchMode: MatchExact, RequiresReview: true, MergedKeySets: [][]string{{"a"}}}, "a:a a:a* b:b b:b", "1123", 0},
		"the chosen row is missing":   {Options{MatchMode: MatchExact, RequiresReview: true, MergedKeySets: [][]string{{"a"}}}, "a:a a:a", "01", 0},
	} {
		g, rows := groupRows(t, c.options, strings.Fields(c.rows)...)
		actual := ""
		for i := range rows {
			if result := g.GetResult(&rows[i]); result.IsDropped {
				actual += fmt.Sprint(result.SurvivorPosition)
			} else {
				actual += fmt.Sprint(i)
			}
		}
		if actual != c.expectedSurvivors || g.CountSuggestions() != c.expectedSuggestionCount {
			t.Errorf("%s: got %s with %d suggestions", name, actual, g.CountSuggestions())
		}
	}
}

func TestMatchesReferenceModel(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		last := rapid.Bool().Draw(t, "last")
		// A decision about keys that match no other key changes no result, but exercises the decision code path.
		g := New(Options{MatchMode: MatchExact, KeepsLast: last, DistinctKeySets: [][]string{{"0", "absent"}, {"3", "absent"}}})
		rows, scores := make([]Row, rapid.IntRange(0, 200).Draw(t, "rows")), map[uint64]int{}
		for i := range rows {
			scores[uint64(i)] = rapid.IntRange(0, 2).Draw(t, "mark")
			rows[i] = Row{
				Position: uint64(i), Key: fmt.Sprint(i), IsProtected: rapid.IntRange(0, 4).Draw(t, "protected") == 4,
				Fingerprint: computeFingerprint(MatchExact, rapid.StringMatching("[a-h]{0,2}").Draw(t, "name")),
				Rank:        Rank(AppendNumber(nil, float64(scores[uint64(i)]), 0, false)),
			}
			g.Add(&rows[i])
		}
		if err := g.Finish(context.Background()); err != nil {
			t.Fatal(err)
		}
		for _, row := range rows {
			isDropped := !row.IsProtected && row.Fingerprint != Fingerprint{} && slices.ContainsFunc(rows, func(other Row) bool {
				a, b := scores[other.Position], scores[row.Position]
				return other.Fingerprint == row.Fingerprint && other.Position != row.Position &&
					(other.IsProtected || a > b || a == b && other.Position > row.Position == last)
			})
			result := g.GetResult(&row)
			if result.IsDropped != isDropped || isDropped && (g.IsDropped(result.SurvivorPosition) || rows[result.SurvivorPosition].Fingerprint != row.Fingerprint) {
				t.Fatalf("row %d: %+v, expected dropped = %v", row.Position, result, isDropped)
			}
		}
	})
}

func TestDecisionsHoldForRandomRows(t *testing.T) {
	sets := rapid.SliceOfN(rapid.SliceOfN(rapid.StringMatching("[a-e]"), 2, 3), 0, 3)
	seeded.CheckProperty(t, func(t *rapid.T) {
		o := Options{MatchMode: MatchExact, RequiresReview: rapid.Bool().Draw(t, "review"), MergedKeySets: sets.Draw(t, "merged"), DistinctKeySets: sets.Draw(t, "distinct")}
		g, rows := groupRows(t, o, rapid.SliceOfN(rapid.StringMatching("[a-g]:[xyz]!?"), 0, 12).Draw(t, "rows")...)
		for _, row := range rows {
			result := g.GetResult(&row)
			if result.IsDropped && (row.IsProtected || g.IsDropped(result.SurvivorPosition) || g.decisions.areDistinct(row.Key, rows[result.SurvivorPosition].Key)) {
				t.Fatalf("row %d: %+v", row.Position, result)
			}
		}
	})
}

func TestSimilarMatching(t *testing.T) {
	for names, expected := range map[string]int{
		"Switchback Outfitters|Outfitters Swichback":          1,
		"Marigold Bike Works|Narigold Bike Works":             1,
		"Marigold Bike Works|MarigoldBikeWorks":               1,
		"Marigold Bike Works|Marigodl Bike Worsk":             1,
		"Велосипеды|Велосипды":                                1,
		"Alder Cycles|Aspen Cycles":                           0,
		"Alder Mountain Outfitters|Allen Mountain Outfitters": 0,
		"Hut|Hat": 0,
		"Metro Parts 12|Metro Parts 13|Metro Parts 14":    0,
		strings.Repeat("ab", 9000) + "|" + "b" + "aaaaaa": 0,
	} {
		var rowSpecs []string
		for i, name := range strings.Split(names, "|") {
			rowSpecs = append(rowSpecs, fmt.Sprint(i, ":", name))
		}
		if g, _ := groupRows(t, Options{MatchMode: MatchSimilar}, rowSpecs...); g.CountSuggestions() != expected {
			t.Errorf("%.50s: %d suggestions", names, g.CountSuggestions())
		}
	}
	if scoreColumns("hut\x00san francisco bay", "hat\x00san francisco bay", DefaultThreshold) != 0 {
		t.Error("a long column's score offset a short one's")
	}
}
