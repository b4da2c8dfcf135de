package etl_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dimly/etl/job"
	"dimly/etl/value"
)

// This file is a reference model of the rule: it keeps every observation of every load, and rebuilds each key's versions from
// them. It shares no code with package scd.

// sourceRow is one row of a file. An empty at is the load's time.
type sourceRow struct {
	key           string
	effectiveTime string
	isDelete      bool
	values        [3]string
}

type modelLoad struct {
	loadTime         string
	rows             []sourceRow
	isColumnCMissing bool // the file has no column c
}

// unstatedValue is the value of a field about which a row says nothing.
const unstatedValue = "?"

// observation is the state of a key at one time.
type observation struct {
	sourceRow
	isKeyInSnapshot bool     // a snapshot held the key, but its row is of another time
	isRow           bool     // it is a row, and not a snapshot's own observation
	loadTime        string   // the time of its load
	scope           []string // for a snapshot with close_within that lacks the key, the values of the field a that it covers
}

type modelVersion struct {
	from, to string // half-open; to is "" while it is open
	values   [3]string
}

func getTimeBucket(j *job.Job, at string) string {
	if j.IntervalStyle == job.DailyIntervals {
		return at[:len(time.DateOnly)]
	}
	return at
}

// resolveModelKey returns the key that key counts as. The model's aliases have no chains.
func resolveModelKey(j *job.Job, key string) string {
	for _, alias := range j.Aliases {
		if alias.OldKey[0] == key {
			return alias.NewKey[0]
		}
	}
	return key
}

// listRows returns one load's rows of a key and its aliases, in time order. At one time, values come before a delete.
func (d modelLoad) listRows(j *job.Job, key string) []observation {
	var rows []observation
	for _, f := range d.rows {
		if resolveModelKey(j, f.key) != key {
			continue
		}
		f.effectiveTime = cmp.Or(f.effectiveTime, d.loadTime)
		if d.isColumnCMissing {
			f.values[2] = unstatedValue
		}
		rows = append(rows, observation{sourceRow: f, isRow: true, loadTime: d.loadTime})
	}
	slices.SortFunc(rows, func(a, b observation) int {
		return cmp.Or(strings.Compare(a.effectiveTime, b.effectiveTime), strings.Compare(fmt.Sprint(a.isDelete), fmt.Sprint(b.isDelete)))
	})
	return rows
}

// listObservations returns one load's observations of a key.
func (d modelLoad) listObservations(j *job.Job, key string) []observation {
	observations := slices.CompactFunc(d.listRows(j, key), func(a, b observation) bool { return a.effectiveTime == b.effectiveTime })
	if j.MissingKeyPolicy != job.CloseMissingKeys {
		return observations
	}
	snapshot := observation{sourceRow: sourceRow{key: key, effectiveTime: d.loadTime, isDelete: len(observations) == 0}, isKeyInSnapshot: len(observations) > 0, loadTime: d.loadTime}
	if len(j.ScopeColumns) > 0 && len(observations) == 0 {
		snapshot.scope = []string{unstatedValue} // which no row has
		for _, f := range d.rows {
			if !f.isDelete {
				snapshot.scope = append(snapshot.scope, f.values[0])
			}
		}
	}
	for _, s := range observations {
		if s.effectiveTime <= d.loadTime {
			snapshot.isDelete, snapshot.isKeyInSnapshot = s.isDelete, !s.isDelete
		}
	}
	if snapshot.isDelete {
		return append(observations, snapshot)
	}
	return append([]observation{snapshot}, observations...)
}

// resolveTime returns the effective observation among those of one time, which are in load order. It has no time if there is
// none. before is the key's state until then.
func resolveTime(all []observation, before observation) observation {
	var snapshot observation
	rowsByLoadTime := map[string]observation{}
	for _, s := range all {
		if s.isRow {
			rowsByLoadTime[s.loadTime] = s
			continue
		}
		corrected, isCorrection := rowsByLoadTime[s.loadTime]
		isCorrection = isCorrection && corrected.isDelete != s.isDelete && (s.scope == nil || slices.Contains(s.scope, corrected.values[0]))
		if isCorrection {
			delete(rowsByLoadTime, s.loadTime)
		}
		if s.scope == nil || before.isDelete && isCorrection || !before.isDelete && slices.Contains(s.scope, before.values[0]) {
			snapshot = s
		}
	}
	if len(rowsByLoadTime) == 0 {
		return snapshot
	}
	return rowsByLoadTime[slices.Max(slices.Collect(maps.Keys(rowsByLoadTime)))]
}

// listModelStates returns a key's state at the end of each time bucket up to until, and each field's first value.
func listModelStates(j *job.Job, loads []modelLoad, key, until string) (states map[string]observation, firstValues [3]string) {
	byTime := map[string][]observation{}
	for _, d := range loads {
		for _, s := range d.listObservations(j, key) {
			byTime[s.effectiveTime] = append(byTime[s.effectiveTime], s)
		}
	}
	states = map[string]observation{}
	state, hasValues := observation{sourceRow: sourceRow{isDelete: true, values: [3]string{unstatedValue, unstatedValue, unstatedValue}}}, false
	for _, at := range slices.Sorted(maps.Keys(byTime)) {
		s := resolveTime(byTime[at], state)
		if s.effectiveTime == "" || getTimeBucket(j, at) > until {
			continue
		}
		for i := 0; i < len(j.Fields) && s.isRow && !s.isDelete; i++ {
			if v := s.values[i]; v != unstatedValue && (v != "" || !j.Fields[i].IgnoresNull) {
				state.values[i], firstValues[i] = v, cmp.Or(firstValues[i], v)
			}
		}
		hasValues = hasValues || s.isRow && !s.isDelete
		state.isDelete = s.isDelete || !hasValues
		states[getTimeBucket(j, at)] = state
	}
	return states, firstValues
}

// buildModelHistory returns the versions that the observations up to the time bucket until give.
func buildModelHistory(j *job.Job, loads []modelLoad, key, until string) []modelVersion {
	states, firstValues := listModelStates(j, loads, key, until)
	var versions []modelVersion
	for _, bucket := range slices.Sorted(maps.Keys(states)) {
		versions = applyObservation(j, versions, bucket, states[bucket])
	}
	for n := range versions {
		for i, field := range j.Fields {
			if field.Action == job.Fixed {
				versions[n].values[i] = firstValues[i]
			}
			versions[n].values[i] = strings.TrimPrefix(versions[n].values[i], unstatedValue)
		}
	}
	if len(versions) > 0 && j.FirstVersionPolicy == job.FromMinDate {
		versions[0].from = string(j.MinDate)
	}
	return versions
}

func applyObservation(j *job.Job, versions []modelVersion, bucket string, s observation) []modelVersion {
	last := &modelVersion{to: bucket, values: [3]string{unstatedValue, unstatedValue, unstatedValue}}
	if len(versions) > 0 {
		last = &versions[len(versions)-1]
	}
	startsVersion, previous := last.to != "", last.values
	for i, field := range j.Fields {
		startsVersion = startsVersion || field.Action == job.Insert && s.values[i] != previous[i] && previous[i] != unstatedValue
		if field.IsDerived() { // of a
			s.values[i] = previous[i]
			if s.values[0] != previous[0] {
				s.values[i] = previous[0]
			}
		}
	}
	if last.to == "" && (s.isDelete || startsVersion) {
		last.to = bucket
	}
	if s.isDelete {
		return versions
	}
	if startsVersion {
		versions = append(versions, modelVersion{from: bucket})
	}
	versions[len(versions)-1].values = s.values
	for i, field := range j.Fields {
		for n := 0; n < len(versions) && field.Action == job.PunchThrough && s.values[i] != previous[i]; n++ {
			versions[n].values[i] = s.values[i]
		}
	}
	return versions
}

// buildModelTable returns the table that the loads must give, as historyQuery prints it.
func buildModelTable(j *job.Job, loads []modelLoad) []string {
	keys := map[string]bool{}
	for _, d := range loads {
		for _, f := range d.rows {
			keys[resolveModelKey(j, f.key)] = true
		}
	}
	var rows []string
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		for n, v := range buildModelHistory(j, loads, key, "9999") {
			to, open := v.to, 0
			if to == "" {
				to, open = string(j.MaxDate), 1
			} else if j.IntervalStyle == job.DailyIntervals {
				to = string(value.Time(to).AddDays(-1))
			}
			rows = append(rows, fmt.Sprintf("%s|%d|%s|%s|%d|%s", key, n+1, v.from, to, open, strings.Join(v.values[:], "|")))
		}
	}
	return rows
}

const historyQuery = "SELECT id, version, valid_from, valid_to, open, a, b, c FROM dim WHERE sk > 0 ORDER BY id, valid_from"
