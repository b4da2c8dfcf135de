package sqlite

import (
	"errors"
	"maps"
	"slices"

	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/store"
)

// syncDimensions must follow each write of a fact table, with its links from after and before the write. It infers the
// members that needs lists, removes those that no fact needs any more, and re-keys the facts of both in every table.
func (tx *Tx) syncDimensions(links []storedLink, needs store.FactRequirements) (store.RevertResult, error) {
	defer func(mode store.Mode) { tx.mode = mode }(tx.mode)
	var result store.RevertResult
	var tables []string
	for _, link := range links {
		j, err := tx.readLinkedJob(link)
		if err != nil {
			return result, err
		}
		if containsName(tables, j.Table) {
			continue
		}
		tables = append(tables, j.Table)
		var missingKeys []string
		for table, keys := range needs.MissingKeys {
			if schema.EqualNames(table, j.Table) {
				missingKeys = append(missingKeys, keys...)
			}
		}
		if err := tx.syncInferredMembers(j, missingKeys, &result); err != nil {
			return result, err
		}
	}
	return result, nil
}

// syncInferredMembers is syncDimensions for one dimension. j describes it only if it has no stored job.
func (tx *Tx) syncInferredMembers(j *job.Job, missingKeys []string, result *store.RevertResult) error {
	tx.mode = store.ModeRevert // which applies the stored job
	d, err := tx.inspectDimension(j)
	isUnused := errors.Is(err, store.ErrNotLoaded) || err == nil && len(d.Loads) == 0 && d.state.RetainedJob == ""
	switch {
	case isUnused && len(missingKeys) == 0:
		return nil
	case isUnused:
		if err := tx.createDimension(j); err != nil {
			return err
		}
		return tx.syncInferredMembers(j, missingKeys, result)
	case err != nil || d.rekeyer == nil:
		return err
	}
	if err := d.readPlaceholders(); err != nil || len(missingKeys)+len(d.placeholderSKs) == 0 {
		return err
	}
	for _, key := range missingKeys {
		d.deferKey(key).isRequired = true
	}
	for _, key := range slices.Sorted(maps.Keys(d.placeholderSKsByKey)) {
		d.deferKey(key)
	}
	orphans, err := d.rekeyWithoutLoad()
	result.Orphans = append(result.Orphans, orphans...)
	result.Facts.Add(d.rekeyer.changes)
	return err
}

// createDimension gives a dimension without loads a table and a stored job, for its inferred members.
func (tx *Tx) createDimension(j *job.Job) error {
	tx.mode = store.ModeLoad
	d, err := tx.inspectDimension(j)
	if err != nil {
		return err
	}
	var load journal.Load
	if err := d.BeginLoad(&load); err != nil {
		return err
	}
	if err := d.createIndexes(); err != nil {
		return err
	}
	if err := d.writeUnknownRow(&load); err != nil {
		return err
	}
	d.retainJob()
	return d.finishWrites()
}

// finishLinks is finishWrites for an undo or a reset, followed by syncDimensions.
func (r *factReverter) finishLinks(links []storedLink, needs store.FactRequirements) error {
	undoneLinks, err := r.readOwnLinks()
	if err != nil {
		return err
	}
	if err := r.finishWrites(links); err != nil {
		return err
	}
	synced, err := r.syncDimensions(slices.Concat(links, undoneLinks), needs)
	r.result.Facts, r.result.Orphans = synced.Facts, append(r.result.Orphans, synced.Orphans...)
	return err
}
