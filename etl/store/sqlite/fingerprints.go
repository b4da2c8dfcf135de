package sqlite

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"dimly/etl/internal/native"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

type fingerprintState struct {
	SchemaVersion   int64  `json:"schema_version,omitempty"`    // the database's, after dimly's last transaction
	FingerprintSeed uint64 `json:"print_seed,omitempty,string"` // the Layout.HashSeed of every fingerprint
	MayHaveEdits    bool   `json:"may_have_edits,omitempty"`    // even if the triggers counted none
}

// computeTableSignature identifies the state of a table by its CREATE statement and its count of other clients' edits.
func (d *Dimension) computeTableSignature(definition string) string {
	return fmt.Sprintf("%d:%x", d.state.editCount, xxh3.HashString(definition))
}

// isUnmodified reports whether the table is unchanged since dimly's last transaction. Restoring it from a dump fires no
// trigger, but changes the schema version.
func (d *Dimension) isUnmodified() bool {
	return d.table.exists && d.table.hasEditTriggers && d.state.TableSignature == d.computeTableSignature(d.table.createSQL) && d.state.SchemaVersion == d.table.schemaVersion
}

func (d *Dimension) hasValidFingerprints() bool {
	return d.isUnmodified() && d.state.FingerprintSeed == d.Layout.HashSeed && !d.Layout.reencodesDates
}

func (d *Dimension) mayHaveEdits() bool {
	return d.state.editCount > 0 || d.state.MayHaveEdits || len(d.Loads) > 0 && !d.isUnmodified()
}

// recordSchemaVersion stores the schema version after the dimension's last DDL statement. The other dimensions whose version
// was current get it too, since only dimly has written to the database in between.
func (d *Dimension) recordSchemaVersion() error {
	// A restored dump counts its statements from 0, and so cannot reach a recorded version by chance.
	const offset = 1_000_000
	version, err := d.conn.QueryValue("PRAGMA schema_version")
	if err != nil {
		return err
	}
	d.state.SchemaVersion = version.Int()
	if d.state.SchemaVersion < offset {
		d.state.SchemaVersion += offset
		if err := d.conn.Exec(fmt.Sprintf("PRAGMA schema_version = %d", d.state.SchemaVersion)); err != nil {
			return err
		}
	}
	previous := d.schemaVersion
	d.schemaVersion = d.state.SchemaVersion
	return d.conn.Exec(`UPDATE _dimly_dimensions SET state = json_set(state, '$.schema_version', iif(state ->> 'schema_version' = ?2, ?3, 0))
WHERE id <> ?1 AND json_valid(state)`, d.prependID(value.Int(previous), value.Int(d.schemaVersion))...)
}

// EstimateFingerprintCount implements store.FingerprintStore.
func (d *Dimension) EstimateFingerprintCount() int {
	if !d.hasValidFingerprints() {
		return 0
	}
	return d.state.FingerprintCount
}

// IsFullyFingerprinted implements store.FingerprintStore.
func (d *Dimension) IsFullyFingerprinted() bool {
	return d.hasValidFingerprints() && d.state.IsFullyFingerprinted && !d.state.IsAdopted
}

// ScanFingerprints implements store.FingerprintStore. An edit by any other client invalidates all fingerprints.
func (d *Dimension) ScanFingerprints(visit func(journal.Fingerprint) error) error {
	if !d.hasValidFingerprints() {
		return nil
	}
	return d.scanSegments(1<<63-1, visit)
}

func (d *Dimension) scanSegments(maxSegment int64, visit func(journal.Fingerprint) error) error {
	var reader journal.SegmentReader
	const query = "SELECT dead, prints FROM _dimly_prints WHERE dimension = ? AND segment <= ? ORDER BY segment DESC"
	return d.conn.Query(query, d.prependID(value.Int(maxSegment)), func(statement *native.Statement) error {
		row := statement.ReadValues()
		return reader.ReadSegment(journal.Segment{InvalidatedSKs: row[0].Raw(), Fingerprints: row[1].Raw()}, visit)
	})
}

// NewFingerprintWriter implements store.FingerprintStore.
func (d *Dimension) NewFingerprintWriter(load int) *journal.SegmentWriter {
	return &journal.SegmentWriter{PutSegment: func(segment journal.Segment) error {
		d.state.FingerprintCount, d.state.InvalidatedCount = d.state.FingerprintCount+segment.FingerprintCount, d.state.InvalidatedCount+segment.InvalidatedCount
		return d.conn.Enqueue("INSERT INTO _dimly_prints SELECT ?1, ifnull(max(segment), 0) + 1, ?2, ?3, ?4 FROM _dimly_prints WHERE dimension = ?1",
			d.prependID(newIntValue(load), value.Blob(segment.InvalidatedSKs), value.Blob(segment.Fingerprints))...)
	}}
}

func (d *Dimension) clearFingerprints() error {
	d.state.FingerprintCount, d.state.InvalidatedCount, d.state.IsFullyFingerprinted = 0, 0, false
	return d.conn.Exec("DELETE FROM _dimly_prints WHERE dimension = ?", d.prependID()...)
}

// compactFingerprints rewrites the fingerprints once a third of them are invalid, which keeps reading them fast.
func (d *Dimension) compactFingerprints(load int) error {
	if d.state.InvalidatedCount*3 <= d.state.FingerprintCount {
		return nil
	}
	last, err := d.conn.QueryValue("SELECT max(segment) FROM _dimly_prints WHERE dimension = ?", d.prependID()...)
	if err != nil {
		return err
	}
	d.state.FingerprintCount, d.state.InvalidatedCount = 0, 0
	w := d.NewFingerprintWriter(load)
	if err := d.scanSegments(last.Int(), w.AddFingerprint); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return d.conn.Exec("DELETE FROM _dimly_prints WHERE dimension = ? AND segment <= ?", d.prependID(last)...)
}

// revertFingerprints deletes a load's fingerprints. Those that it invalidated stay invalid, and the next load recreates
// them.
func (d *Dimension) revertFingerprints(load int) error {
	d.state.IsFullyFingerprinted = false
	return d.conn.Exec("UPDATE _dimly_prints SET prints = x'', load = 0 WHERE dimension = ? AND load = ?", d.prependID(newIntValue(load))...)
}

// fingerprintVerifier compares the fingerprints that the next load would trust with the rows.
type fingerprintVerifier struct {
	dimension    *Dimension
	reader       *journal.Reader
	fingerprints []journal.Fingerprint // by technical key
	visitedSKs   journal.SKSet
	isComplete   bool // every open version must have a fingerprint
	skipsValues  bool // a user trigger may rewrite the values that a load stores
}

func (d *Dimension) newFingerprintVerifier() (*fingerprintVerifier, error) {
	v := &fingerprintVerifier{dimension: d, reader: d.GetJournal(), isComplete: d.IsFullyFingerprinted(), fingerprints: make([]journal.Fingerprint, 0, d.EstimateFingerprintCount())}
	err := d.ScanFingerprints(func(p journal.Fingerprint) error {
		v.fingerprints = append(v.fingerprints, p)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(v.fingerprints, func(a, b journal.Fingerprint) int { return cmp.Compare(a.SK, b.SK) })
	v.skipsValues, err = d.hasSelfUpdatingTrigger()
	return v, err
}

func (v *fingerprintVerifier) verifyMember(m store.Member) ([]scd.Violation, error) {
	var found []scd.Violation
	for _, row := range m.Rows {
		index, hasFingerprint := slices.BinarySearchFunc(v.fingerprints, row.SK, func(p journal.Fingerprint, sk int64) int { return cmp.Compare(p.SK, sk) })
		isOpen := row.To == scd.OpenEnd
		isValid := !isOpen || !v.isComplete || v.dimension.placeholderSKs[row.SK]
		if hasFingerprint {
			v.visitedSKs.Add(row.SK)
			matches, err := v.matchesRow(v.fingerprints[index], m, row)
			if err != nil {
				return nil, err
			}
			isValid = isOpen && matches
		}
		if !isValid {
			found = append(found, describeStaleFingerprint(row.SK, "written"))
		}
	}
	return found, nil
}

// listDeletedRows returns the fingerprints whose rows verifyMember has not seen.
func (v *fingerprintVerifier) listDeletedRows() []scd.Violation {
	var found []scd.Violation
	for _, p := range v.fingerprints {
		if !v.visitedSKs.Contains(p.SK) {
			found = append(found, describeStaleFingerprint(p.SK, "deleted"))
		}
	}
	return found
}

func describeStaleFingerprint(sk int64, verb string) scd.Violation {
	description := fmt.Sprintf("row %d was %s without firing dimly's triggers, so a load would not notice", sk, verb)
	return scd.Violation{Kind: store.ViolationStaleFingerprint, SKs: []int64{sk}, Description: description}
}

// matchesRow reports whether p is the hash of the row's values. A dated row's hash includes the time
// of one of its key's observations.
func (v *fingerprintVerifier) matchesRow(p journal.Fingerprint, m store.Member, row store.Row) (bool, error) {
	l, values := v.dimension.Layout, row.Values
	if !l.isAdopted {
		values = l.normalizeFields(row.Cells)
	}
	if rule := v.dimension.metadata.Rule; rule.HasIndirectFields && row.To == scd.OpenEnd && len(m.FindViolations()) == 0 {
		history, err := readHistory(v.reader, m)
		if err != nil {
			return false, err
		}
		values = rule.RestoreRepeatingRow(history)
	}
	matchesAt := func(at value.Time) bool {
		hash := l.ComputeFingerprint(m.Key, values, at)
		return p.Hash == xxh3.Uint128{Hi: hash.Hi, Lo: uint64(uint32(hash.Lo))}
	}
	if v.skipsValues || matchesAt("") {
		return true, nil
	}
	if l.job.GetEffectiveDate() == "" {
		return false, nil
	}
	if matchesAt(p.SinceTime) || matchesAt(row.From) {
		return true, nil
	}
	records, err := v.reader.ReadObservations(string(value.AppendAll(nil, m.Key)), m.ListVersions())
	return slices.ContainsFunc(records, func(record scd.ObservationRecord) bool { return matchesAt(record.SortTime) }), err
}

func (d *Dimension) buildInvalidationSQL() string {
	return fmt.Sprintf("UPDATE _dimly_dimensions SET edits = edits + 1 WHERE id = %d;", d.state.id)
}

func (d *Dimension) hasSelfUpdatingTrigger() (bool, error) {
	if !d.table.hasUserTriggers {
		return false, nil
	}
	objects, err := d.listUserObjects(d.Job.Table)
	return slices.ContainsFunc(objects, func(o schemaObject) bool {
		for i := 1; i < len(o.tokens) && schema.EqualNames(o.table, d.Job.Table); i++ {
			if o.tokens[i].isKeyword("SET") && schema.EqualNames(o.tokens[i-1].text, d.Job.Table) {
				return true
			}
		}
		return false
	}), err
}
