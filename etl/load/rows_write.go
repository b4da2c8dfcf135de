package load

import (
	"github.com/zeebo/xxh3"

	"dimly/etl/ingest"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// EntryWriter is the last stage of a load or a rewrite: it writes the rows, their journal entry and their fingerprints.
type EntryWriter struct {
	store           store.RowStore
	layout          *schema.Layout
	journalEntry    *journal.Load
	journal         *journal.Writer
	fingerprints    *journal.SegmentWriter
	hadFingerprints bool
}

// NewEntryWriter begins the writes of entry. reader is as for journal.NewWriter.
func NewEntryWriter(rows store.RowStore, entry *journal.Load, reader *journal.Reader) (*EntryWriter, error) {
	w := &EntryWriter{
		store: rows, layout: rows.GetMetadata().Layout, journalEntry: entry, journal: journal.NewWriter(rows, entry, reader),
		fingerprints: rows.NewFingerprintWriter(entry.ID), hadFingerprints: rows.EstimateFingerprintCount() > 0,
	}
	return w, rows.BeginLoad(entry)
}

// insertMember writes a new key. encoded is that of row, as the table stores it.
func (w *EntryWriter) insertMember(sk int64, row *ingest.Row, encoded string) error {
	if err := w.store.InsertMember(sk, encoded); err != nil {
		return err
	}
	checksum := row.Hash
	if len(encoded) != len(row.EncodedValues) {
		checksum = xxh3.HashString128Seed(encoded, w.layout.HashSeed)
	}
	if err := w.journal.AddNewKey(sk, row.Line, uint32(checksum.Lo)); err != nil {
		return err
	}
	return w.fingerprints.AddFingerprint(journal.Fingerprint{Hash: row.Hash, SK: sk, SinceTime: w.journalEntry.SortTime})
}

// recordPresence records that the load observed a key. isPresent is whether the key exists at the load's time.
func (w *EntryWriter) recordPresence(key string, result *scd.Result, isPresent bool) {
	var lastSK int64 // 0 if the key has no version
	if n := len(result.Versions); n > 0 {
		lastSK = result.Versions[n-1].SK
	}
	if result.Repeat != scd.RepeatsNone {
		w.journal.AddRepeat(result.Repeat, key, lastSK)
	}
	switch entry := w.journalEntry; {
	case isPresent && lastSK != 0:
		w.journal.ObservedSKs.Add(lastSK)
	case isPresent && entry.IsSnapshot:
		w.journal.AddPresentKey(key)
	case !isPresent && (!entry.IsSnapshot || entry.IsScoped()):
		w.journal.AddAbsentKey(key)
	}
}

// WriteMember writes the rule's result for a key, and its record if that has anything to say. needsFingerprint requests a
// fingerprint even if it has not.
func (w *EntryWriter) WriteMember(m store.Member, result *scd.Result, record *journal.KeyRecord, needsFingerprint bool) (err error) {
	if result.IsChanged {
		if record.Rows, err = w.store.WriteMember(m, result.Versions); err != nil {
			return err
		}
	}
	if len(record.Rows)+len(record.Observations) > 0 || record.IsCheckpoint {
		if err := w.journal.AddKeyRecord(record); err != nil {
			return err
		}
	} else if !needsFingerprint {
		return nil
	}
	for _, row := range m.Rows {
		if w.hadFingerprints && row.To == scd.OpenEnd {
			w.fingerprints.InvalidateSK(row.SK)
		}
	}
	if result.RepeatingRow == nil {
		return nil
	}
	var sortTime value.Time
	if w.journalEntry.IsDated {
		sortTime = result.LastRowTime
	}
	hash, sk := w.layout.ComputeFingerprint(m.Key, result.RepeatingRow, sortTime), result.Versions[len(result.Versions)-1].SK
	return w.fingerprints.AddFingerprint(journal.Fingerprint{Hash: hash, SK: sk, SinceTime: result.StableSinceTime})
}

// Finish completes the entry, but does not commit. isFullyFingerprinted is as for store.RowWriter.FinishLoad.
func (w *EntryWriter) Finish(isFullyFingerprinted bool) error {
	w.journalEntry.LastSK = w.store.GetLastSK()
	if err := w.journal.Close(); err != nil {
		return err
	}
	if err := w.fingerprints.Flush(); err != nil {
		return err
	}
	return w.store.FinishLoad(w.journalEntry, isFullyFingerprinted)
}
