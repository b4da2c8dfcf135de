package store

import (
	"fmt"
	"slices"

	"dimly/etl/scd"
	"dimly/etl/value"
)

// Row is a table row with its decoded version.
type Row struct {
	scd.Version
	Cells     []value.Value // as stored; Version.Values differ only in an adopted table
	DateError string        // why its dates cannot be parsed, or ""
}

// Member is all the rows of one natural key, in time order.
type Member struct {
	Key  []value.Value
	Rows []Row

	InferredSK int64 // of the key's inferred member, which is not among Rows; 0 if it has none

	HasExternalVersionNumbers bool // another tool numbered the versions, so a repeated number indicates corruption
}

// ListVersions returns the member's versions.
func (m Member) ListVersions() []scd.Version {
	versions := make([]scd.Version, len(m.Rows))
	for i := range m.Rows {
		versions[i] = m.Rows[i].Version
	}
	return versions
}

// BindSKAllocator returns allocate for the member's new versions. Its first real version gets InferredSK.
func (m Member) BindSKAllocator(allocate func() int64) func() int64 {
	if m.InferredSK == 0 || len(m.Rows) > 0 {
		return allocate
	}
	nextSK := m.InferredSK
	return func() (sk int64) {
		if sk, nextSK = nextSK, 0; sk == 0 {
			return allocate()
		}
		return sk
	}
}

// SortRows puts the rows in time order.
func (m Member) SortRows() {
	slices.SortFunc(m.Rows, func(a, b Row) int { return scd.CompareVersions(a.Version, b.Version) })
}

// IsKeyless reports whether every part of the natural key is NULL.
func (m Member) IsKeyless() bool {
	return !slices.ContainsFunc(m.Key, func(v value.Value) bool { return !v.IsNull() })
}

// FindViolations returns the violations of the rule that prevent a load from changing the member.
func (m Member) FindViolations() []scd.Violation {
	for _, row := range m.Rows {
		if row.DateError != "" {
			return []scd.Violation{{Kind: scd.ViolationInvalidDate, SKs: []int64{row.SK}, Description: row.DateError}}
		}
	}
	versions := m.ListVersions()
	violations := scd.FindDateViolations(versions)
	if len(violations) > 0 || !m.HasExternalVersionNumbers {
		return violations
	}
	numbers := map[int64]int64{}
	for _, v := range versions {
		if other, isRepeated := numbers[v.Number]; isRepeated {
			return []scd.Violation{{Kind: scd.ViolationNumbering, SKs: []int64{other, v.SK}, Description: fmt.Sprintf("rows %d and %d are both version %d", other, v.SK, v.Number)}}
		}
		numbers[v.Number] = v.SK
	}
	return nil
}

// Violation is a way in which a key's rows violate the rule.
type Violation struct {
	Kind        string
	Key         []value.Value
	SKs         []int64
	Description string
	RepairSQL   []string // on a key's first problem: SQL that repairs all of its problems, or nil
}

// ViolationStaleFingerprint is the Kind of a Problem that the next load would not detect. One statement fixes all of these.
const ViolationStaleFingerprint = "fingerprint"

// ReportViolations calls visit for each violation of a key, and attaches repairSQL to the first.
func ReportViolations(key []value.Value, violations []scd.Violation, repairSQL []string, visit func(Violation) error) error {
	for _, v := range violations {
		if err := visit(Violation{Kind: v.Kind, Key: key, SKs: v.SKs, Description: v.Description, RepairSQL: repairSQL}); err != nil {
			return err
		}
		repairSQL = nil
	}
	return nil
}

// InspectRow returns the first violation within one row, if it has any. storedSK is its technical key's cell.
func InspectRow(sk int64, storedSK value.Value, lacksKey, sharesSK, hasWrongFlag bool) []scd.Violation {
	var kind, description string
	switch {
	case lacksKey:
		kind, description = "null-key", "has no natural key"
	case storedSK.Kind() != value.KindInt:
		kind, description = "technical-key", "has a technical key that is not stored as an integer: "+storedSK.Quote()
	case sharesSK:
		kind, description = "technical-key", "has no technical key of its own"
	case hasWrongFlag:
		kind, description = "flag", "has a current flag that disagrees with its dates"
	default:
		return nil
	}
	return []scd.Violation{{Kind: kind, SKs: []int64{sk}, Description: fmt.Sprintf("row %d %s", sk, description)}}
}
