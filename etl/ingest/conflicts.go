package ingest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// ErrRepeatedKey is the cause of the refusal of rows that have one key and time, but different values.
var ErrRepeatedKey = errors.New("a key is repeated with different values")

// rowConflict is two rows with the same key and time, but different values.
type rowConflict struct{ firstRow, secondRow Row }

// diagnoseConflicts scans the files again to count the conflicting keys, and once more for example rows. A load without
// conflicts thus retains no rows for this message.
func (r *scanState) diagnoseConflicts(ctx context.Context) error {
	const maxListed = 5
	r.MatchStoredRows = nil
	var seen, conflicting keyTable
	var conflicts []rowConflict
	err := r.visitObservations(ctx, func(row *Row) {
		e, isNew := seen.findOrInsert(xxh3.HashString128(row.Key() + string(row.SortTime)))
		if isNew {
			e.payload, e.line = row.Hash.Hi, int32(row.Line)
		}
		if e.payload == row.Hash.Hi {
			return
		}
		if _, isNew := conflicting.findOrInsert(row.keyHash); isNew && len(conflicts) < maxListed {
			conflicts = append(conflicts, rowConflict{Row{Line: int(e.line)}, *row})
		}
	})
	if err == nil {
		err = r.visitObservations(ctx, func(row *Row) {
			for i := range conflicts {
				if conflicts[i].firstRow.Line == row.Line {
					conflicts[i].firstRow = *row
				}
			}
		})
	}
	if err != nil {
		return err
	}
	return r.newConflictError(conflicting.entryCount, conflicts)
}

func (r *scanState) visitObservations(ctx context.Context, visit func(*Row)) error {
	return r.scanFiles(ctx, func(b *encodedBatch) error {
		for i := range b.rows {
			if b.rows[i].Kind <= Deleted {
				visit(&b.rows[i])
			}
		}
		return nil
	})
}

func (r *scanState) newConflictError(keyCount int, conflicts []rowConflict) error {
	if keyCount == 0 {
		return fault.New(fault.Refused, "two keys of the file are one key in the table").WithLocation(r.tables[0].Name, 0).WithSetting("keys").
			WithHint("The table compares its key columns differently from the job, by their type or collation. Make the two agree.")
	}
	verb, hint := "have", "Add a key column that tells them apart, name a date column as effective_date, or add a dedupe step."
	if keyCount == 1 {
		verb = "has"
	}
	subject := "rows with different values"
	if r.Job.GetEffectiveDate() != "" {
		subject, hint = "rows of one time with different values", "Add a key column that tells them apart, use a finer effective_date, or add a dedupe step."
	}
	if r.Job.IsFact() {
		hint = "Add a key column that tells them apart, add a dedupe step, or remove keys to append every row. Other keys need a reset of a loaded table."
	}
	file, _ := r.locateLine(conflicts[0].secondRow.Line)
	err := fault.New(fault.Refused, "%s %s %s", fault.FormatCount(keyCount, "key"), verb, subject).WithLocation(file, 0).
		WithCause(ErrRepeatedKey).WithSetting("keys").WithHint("%s", hint)
	if len(r.Job.Aliases) > 0 {
		err.WithDetails("a row of an alias's old key counts as one of its new key")
	}
	for _, c := range conflicts {
		err.WithDetails(r.describeConflict(c, file))
	}
	if more := keyCount - len(conflicts); more > 0 {
		err.WithDetails(fmt.Sprintf("and %d more", more))
	}
	return err
}

func (r *scanState) describeConflict(c rowConflict, file string) string {
	const maxFieldCount = 4
	// A worker encoded EncodedValues, so decoding cannot fail.
	a, _ := value.DecodeAll(nil, c.firstRow.EncodedValues)
	b, _ := value.DecodeAll(nil, c.secondRow.EncodedValues)
	var differences []string
	if c.firstRow.Kind != c.secondRow.Kind {
		differences = []string{"only one of them is a delete"}
	} else {
		for i, field := range r.Job.Fields {
			if index := len(r.Job.Keys) + i; a[index] != b[index] {
				differences = append(differences, field.Name+" is "+a[index].Quote()+" and "+b[index].Quote())
			}
		}
	}
	if len(differences) > maxFieldCount {
		differences = append(differences[:maxFieldCount], "…")
	}
	firstFile, firstLine := r.locateLine(c.firstRow.Line)
	secondFile, secondLine := r.locateLine(c.secondRow.Line)
	lines := fmt.Sprintf("%ss %d and %d", fault.GetLineUnit(file), firstLine, secondLine)
	if firstFile != file || secondFile != file {
		lines = fmt.Sprintf("%s %s and %s %s", firstFile, fault.FormatLine(firstFile, firstLine), secondFile, fault.FormatLine(secondFile, secondLine))
	}
	return r.Job.FormatKey(a) + ", " + lines + ": " + strings.Join(differences, "; ")
}
