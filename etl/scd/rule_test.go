package scd

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl/value"
	"dimly/sample/seeded"
)

// testActions gives three columns the actions ActionInsert, ActionUpdate and ActionPunchThrough.
const testActions Actions = "iup"

// testLoad is one load's observation of the key.
type testLoad struct {
	day    int    // of the load's time, in January 2024
	values string // one character for each column; "" if the key is absent
	rowDay int    // the row's effective date; 0 if it has none
}

func formatDay(day int) value.Time { return value.Time(fmt.Sprintf("2024-01-%02d", day)) }

func (l testLoad) toObservation(loadID int) Observation {
	o := Observation{ObservationRecord: ObservationRecord{SortTime: formatDay(l.day), LoadSortTime: formatDay(l.day), LoadID: loadID, Actions: testActions}}
	if l.rowDay != 0 {
		o.SortTime, o.IsDated = formatDay(l.rowDay), true
	}
	if l.values == "" {
		o.Kind = Absent
	}
	for _, character := range l.values {
		o.Values = append(o.Values, value.Str(string(character)))
	}
	return o
}

// applyLoads runs loads in order, and replays the records as a journal reader does. It returns the last result.
func applyLoads(loads []testLoad) (result Result) {
	rule := Rule{MinDate: "1900-01-01", LatestMinDate: "1900-01-01", ShouldBackdate: true, Actions: testActions}
	var records []ObservationRecord
	var lastSK int64
	issueKey := func() int64 {
		lastSK++
		return lastSK
	}
	for index, load := range loads {
		o := load.toObservation(index + 1)
		result = rule.ApplyObservations(KeyHistory{Versions: result.Versions, Records: records, HasRecords: true}, []Observation{o}, issueKey)
		ApplyRepeat(records, result.Repeat, o.LoadID, o.LoadSortTime)
		if !o.IsDated {
			records = rule.AddImpliedRecord(records, o.ObservationRecord)
		}
		for _, record := range result.Records {
			records = rule.PutRecord(records, record)
		}
	}
	return result
}

// formatVersions returns "sk:values:from-to" for each version, with days of the month, "min" and "open".
func formatVersions(versions []Version) string {
	shortener := strings.NewReplacer("2024-01-0", "", "1900-01-01", "min", string(OpenEnd), "open")
	var parts []string
	for _, v := range versions {
		parts = append(parts, shortener.Replace(fmt.Sprintf("%d:%s%s%s:%s-%s", v.SK, v.Values[0], v.Values[1], v.Values[2], v.From, v.To)))
	}
	return strings.Join(parts, " ")
}

// The cases follow docs/history.md.
func TestDocumentedRule(t *testing.T) {
	for _, test := range []struct {
		name            string
		loads           []testLoad
		expected        string
		expectedOutcome Outcome // of the last load
	}{
		{"the first observation starts at min_date", []testLoad{{1, "Aup", 0}}, "1:Aup:min-open", New},
		{"an insert change starts a version", []testLoad{{1, "Aup", 0}, {2, "Bvp", 0}}, "1:Aup:min-2 2:Bvp:2-open", Versioned},
		{"an update change overwrites the open version", []testLoad{{1, "Aup", 0}, {2, "Bup", 0}, {3, "Bvp", 0}}, "1:Aup:min-2 2:Bvp:2-open", Overwritten},
		{"a punch-through change overwrites every version", []testLoad{{1, "Aup", 0}, {2, "Bup", 0}, {3, "Buq", 0}}, "1:Auq:min-2 2:Buq:2-open", Overwritten},
		{"equal values change nothing", []testLoad{{1, "Aup", 0}, {2, "Aup", 0}}, "1:Aup:min-open", Unchanged},
		{"an absent key is closed", []testLoad{{1, "Aup", 0}, {2, "", 0}}, "1:Aup:min-2", Ended},
		{"a return leaves a gap", []testLoad{{1, "Aup", 0}, {2, "", 0}, {3, "Aup", 0}}, "1:Aup:min-2 2:Aup:3-open", Versioned},

		{"a late load splits a version", []testLoad{{1, "Aup", 0}, {3, "Aup", 0}, {2, "Bup", 0}}, "1:Aup:min-2 2:Bup:2-3 3:Aup:3-open", Versioned},
		{"a split restores overwritten values", []testLoad{{1, "Aup", 0}, {3, "Avp", 0}, {2, "Bwp", 0}}, "1:Aup:min-2 2:Bwp:2-3 3:Avp:3-open", Versioned},
		{"a technical key stays with its observation", []testLoad{{2, "Bup", 0}, {1, "Aup", 0}}, "2:Aup:min-2 1:Bup:2-open", Versioned},
		{"a correction keeps the technical key", []testLoad{{1, "Aup", 0}, {2, "Bup", 0}, {2, "Cup", 0}}, "1:Aup:min-2 2:Cup:2-open", Overwritten},
		{"merged versions keep the earlier key", []testLoad{{1, "Aup", 0}, {2, "Bup", 0}, {3, "Aup", 0}, {2, "Aup", 0}}, "1:Aup:min-open", Overwritten},

		{"of equal load times the later run wins", []testLoad{{5, "Aup", 1}, {5, "Bup", 1}}, "1:Bup:min-open", Overwritten},
		{"a correcting snapshot removes the row", []testLoad{{1, "Aup", 0}, {2, "Bup", 0}, {2, "", 0}}, "1:Aup:min-2", Ended},
		{"a row outranks a snapshot without the key", []testLoad{{5, "Aup", 2}, {2, "", 0}}, "1:Aup:min-open", Unchanged},
		{"the later load time wins if it runs last", []testLoad{{5, "Aup", 1}, {6, "Bup", 1}}, "1:Bup:min-open", Overwritten},
		{"the later load time wins if it runs first", []testLoad{{6, "Bup", 1}, {5, "Aup", 1}}, "1:Bup:min-open", Unchanged},
	} {
		t.Run(test.name, func(t *testing.T) {
			result := applyLoads(test.loads)
			if actual := formatVersions(result.Versions); actual != test.expected {
				t.Errorf("expected versions %s, actual %s", test.expected, actual)
			}
			if actual := result.Effects[0].Outcome; actual != test.expectedOutcome {
				t.Errorf("expected outcome %d, actual %d", test.expectedOutcome, actual)
			}
			if violations := append(FindDateViolations(result.Versions), FindNumberViolations(result.Versions)...); len(violations) > 0 {
				t.Errorf("expected no violations, actual %v", violations)
			}
		})
	}
}

func TestConflictingDatedRowsAreReported(t *testing.T) {
	if effect := applyLoads([]testLoad{{5, "Aup", 1}, {6, "Bup", 1}}).Effects[0]; !effect.IsContradiction {
		t.Errorf("expected a contradiction of the stored insert value, actual %+v", effect)
	}
	if effect := applyLoads([]testLoad{{6, "Bup", 1}, {5, "Aup", 1}}).Effects[0]; !effect.IsOverridden {
		t.Errorf("expected the row of the earlier load time to be outranked, actual %+v", effect)
	}
}

func TestVersionsDoNotDependOnLoadOrder(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		loads := make([]testLoad, rapid.IntRange(1, 6).Draw(t, "load count"))
		maxRowDay := rapid.SampledFrom([]int{0, 4}).Draw(t, "max row day")
		for index := range loads {
			values := rapid.SampledFrom([]string{"", "Aup", "Avp", "Auq", "Bup", "Bvq"}).Draw(t, "values")
			loads[index] = testLoad{index + 1, values, rapid.IntRange(min(1, maxRowDay), maxRowDay).Draw(t, "row day")}
		}
		expected, actual := applyLoads(loads).Versions, applyLoads(rapid.Permutation(loads).Draw(t, "order")).Versions
		isEqual := slices.EqualFunc(expected, actual, func(a, b Version) bool {
			a.SK = b.SK // technical keys are issued in the order of the loads
			return isSameState(a, b)
		})
		if !isEqual {
			t.Fatalf("expected %s, actual %s", formatVersions(expected), formatVersions(actual))
		}
	})
}

// drawCandidates returns one load's candidates in a daily time bucket: rows, and a snapshot's implicit statement.
func drawCandidates(t *rapid.T, loadID int) []CandidateObservation {
	formatHour := func(hour int) value.Time { return value.Time(fmt.Sprintf("2024-01-01 %02d:00:00", hour)) }
	loadAt := formatHour(loadID)
	var candidates []CandidateObservation
	for _, hour := range rapid.SliceOfNDistinct(rapid.IntRange(0, 5), 0, 3, rapid.ID).Draw(t, "row hours") {
		kind := rapid.SampledFrom([]ObservationKind{Observed, Absent}).Draw(t, "row kind")
		candidates = append(candidates, CandidateObservation{SortTime: formatHour(hour), Kind: kind, IsRow: true, LoadID: loadID, LoadSortTime: loadAt})
	}
	if len(candidates) == 0 || rapid.Bool().Draw(t, "is snapshot") {
		kind := rapid.SampledFrom([]ObservationKind{Present, Absent}).Draw(t, "snapshot kind")
		candidates = append(candidates, CandidateObservation{SortTime: loadAt, Kind: kind, LoadID: loadID, LoadSortTime: loadAt})
	}
	return candidates
}

func TestConflictResolutionIsIndependentOfLoadOrder(t *testing.T) {
	selectWinner := func(loads [][]CandidateObservation) CandidateObservation {
		var list candidateList
		for _, c := range slices.Concat(loads...) {
			list = list.addCandidate(c)
		}
		return list[list.findFinalStateIndex()]
	}
	seeded.CheckProperty(t, func(t *rapid.T) {
		loads := make([][]CandidateObservation, rapid.IntRange(2, 5).Draw(t, "load count"))
		for index := range loads {
			loads[index] = drawCandidates(t, index+1)
		}
		expected, actual := selectWinner(loads), selectWinner(rapid.Permutation(loads).Draw(t, "order"))
		if !isSameOrigin(expected, actual) {
			t.Fatalf("expected %+v, actual %+v", expected, actual)
		}
	})
}
