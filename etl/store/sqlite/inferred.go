package sqlite

// An inferred member is a placeholder row for a key that facts have and no load has observed. _dimly_inferred lists them.
// The reads that a load or a rewrite makes omit them, so the rule never sees one.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// inferenceState is the part of a dimension's stored state that concerns inferred members.
type inferenceState struct {
	HasInferredKeys bool   `json:"inferred,omitempty"`     // _dimly_inferred may have rows for the dimension
	RetainedJob     string `json:"retained_job,omitempty"` // the YAML that describes a table that has facts but no load
}

// placeholderCache caches a dimension's inferred members.
type placeholderCache struct {
	placeholderSKsByKey  map[string]int64 // by encodeKey; nil until readPlaceholders
	placeholderSKs       map[int64]bool
	editedCellsBySK      map[int64][]byte    // nil until readEditedCells
	oldKeysByKey         map[string][]string // by key, those that the job's aliases resolve to it
	includesPlaceholders bool                // reads return them
}

// encodeKey returns an encoding that is equal for all spellings of a natural key.
func (l *tableLayout) encodeKey(key []value.Value) string {
	return string(value.AppendAll(nil, l.foldKey(key)))
}

// foldEncodedKey is encodeKey for a key that value.AppendAll has encoded.
func (l *tableLayout) foldEncodedKey(encoded string) string {
	if !l.HasCollatedKeys() {
		return encoded
	}
	key, _ := value.DecodeAll(nil, encoded) // dimly has just encoded it
	return l.encodeKey(key)
}

// buildPlaceholderCondition returns the condition that a row is an inferred member.
func (d *Dimension) buildPlaceholderCondition() string {
	return fmt.Sprintf("%s IN (SELECT sk FROM _dimly_inferred WHERE dimension = %d AND is_placeholder)", d.Layout.quoteColumn(d.Layout.SKIndex), d.state.id)
}

// readPlaceholders fills the cache, unless it is filled.
func (d *Dimension) readPlaceholders() error {
	if d.placeholderSKsByKey != nil {
		return nil
	}
	d.placeholderSKsByKey, d.placeholderSKs = map[string]int64{}, map[int64]bool{}
	if !d.state.HasInferredKeys || d.table.isEmpty {
		return nil
	}
	l := d.Layout
	query := l.buildSelectSQL() + " WHERE " + d.buildPlaceholderCondition()
	d.oldKeysByKey = map[string][]string{}
	aliases := d.Job.BuildAliasMap()
	for _, oldKey := range slices.Sorted(maps.Keys(aliases)) {
		newKey := l.foldEncodedKey(aliases[oldKey])
		d.oldKeysByKey[newKey] = append(d.oldKeysByKey[newKey], l.foldEncodedKey(oldKey))
	}
	inferredKeys, err := d.readInferredKeys()
	if err != nil {
		return err
	}
	return d.conn.Query(query, nil, func(statement *native.Statement) error {
		row := l.decodeRow(statement.ReadValues())
		key := l.ExtractKey(row.Values)
		// The owner may have given a deleted placeholder's technical key to another natural key.
		if slices.EqualFunc(l.foldKey(key), inferredKeys[row.SK], func(a, b value.Value) bool { return a.String() == b.String() }) {
			d.placeholderSKsByKey[l.encodeKey(key)], d.placeholderSKs[row.SK] = row.SK, true
		}
		return nil
	})
}

// readInferredKeys returns the folded natural key that each placeholder was inferred for, by technical key.
func (d *Dimension) readInferredKeys() (map[int64][]value.Value, error) {
	rows, err := d.conn.QueryRows("SELECT sk, natural_key FROM _dimly_inferred WHERE dimension = ? AND is_placeholder", d.prependID()...)
	keys := make(map[int64][]value.Value, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		keys[rows[i][0].Int()], err = value.DecodeAll(nil, rows[i][1].Raw())
	}
	return keys, err
}

// listPlaceholderKeys returns those of key and its old keys that have a placeholder, key first.
func (d *Dimension) listPlaceholderKeys(key []value.Value) []string {
	if len(d.placeholderSKsByKey) == 0 {
		return nil
	}
	encoded := d.Layout.encodeKey(key)
	return slices.DeleteFunc(append([]string{encoded}, d.oldKeysByKey[encoded]...), func(k string) bool { return d.placeholderSKsByKey[k] == 0 })
}

// prepareVisibility must precede isHidden.
func (d *Dimension) prepareVisibility() error {
	if d.includesPlaceholders {
		return nil
	}
	return d.readPlaceholders()
}

// isHidden reports whether reads omit the row with the technical key sk.
func (d *Dimension) isHidden(sk int64) bool { return !d.includesPlaceholders && d.placeholderSKs[sk] }

// includePlaceholders makes reads return inferred members, and returns a function that restores the setting.
func (d *Dimension) includePlaceholders() (restore func()) {
	previous := d.includesPlaceholders
	d.includesPlaceholders = true
	return func() { d.includesPlaceholders = previous }
}

// PrepareFactLookups implements store.RowReader.
func (d *Dimension) PrepareFactLookups() (job.AliasMap, error) {
	d.includesPlaceholders = false
	defer func() { d.includesPlaceholders = true }()
	j, err := d.readPreviousJob()
	if err != nil {
		return nil, err
	}
	return store.ResolveAliases(cmp.Or(j, d.Job), func(key string) ([]scd.Version, error) {
		if err := d.PrepareLookups(); err != nil {
			return nil, err
		}
		return d.readVersions(key)
	})
}

// readPreviousJob returns the job of the last load, else the retained one, else nil.
func (d *Dimension) readPreviousJob() (*job.Job, error) {
	switch {
	case len(d.Loads) > 0:
		return d.ReadJob(len(d.Loads))
	case d.state.RetainedJob == "":
		return nil, nil
	}
	j, err := job.Parse([]byte(d.state.RetainedJob), "the stored job")
	if err == nil {
		j.Path, j.Dir, j.Database, j.Table = d.Job.Path, d.Job.Dir, d.Job.Database, d.Job.Table
	}
	return j, err
}

func (d *Dimension) retainJob() { d.state.RetainedJob = d.Job.FormatYAML() }

func (d *Dimension) readVersions(encodedKey string) ([]scd.Version, error) {
	key, err := value.DecodeAll(nil, encodedKey)
	if err != nil {
		return nil, err
	}
	m, err := d.ReadMember(key)
	return m.ListVersions(), err
}
