// Package dedupe finds duplicate rows and selects their survivors.
//
// Rows arrive in any order and are not retained: a Grouper stores each group's best row, a bitmap of the dropped rows, and
// the rows whose key occurs in a decision.
package dedupe

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// MatchMode is the comparison mode for grouping rows.
type MatchMode string

// The comparison modes.
const (
	MatchExact      MatchMode = "exact"
	MatchNormalized MatchMode = "normalized" // ignores case, accents, punctuation, spacing and word order
	MatchSimilar    MatchMode = "similar"    // also tolerates typos
)

// DefaultThreshold allows one edit in 7 characters, and two in 14.
const DefaultThreshold = 0.85

// Options configure grouping and survivor selection.
type Options struct {
	MatchMode       MatchMode
	Threshold       float64    // for MatchSimilar: the minimum similarity, from 0 to 1
	RequiresReview  bool       // groups are only suggestions until a decision merges them; always so for MatchSimilar
	KeepsLast       bool       // on equal ranks the last row survives instead of the first
	MergedKeySets   [][]string // sets of keys of one entity; a set of one key has a row with a Priority
	DistinctKeySets [][]string // sets of keys of different entities; takes precedence over MergedKeySets
}

// Row is a Grouper's input for one source row.
type Row struct {
	Position    uint64 // the row's position: unique, and increasing through the input
	Fingerprint Fingerprint
	Text        string // from Matcher.ComputeKey
	Rank        Rank
	Key         string // the natural key; used only if there are decisions
	KeyHash     uint64 // of the natural key
	IsProtected bool   // the row survives, and its group's unprotected rows are dropped
	Priority    DecisionPriority
}

// DecisionPriority is the priority that a decision gives a row.
type DecisionPriority uint8

// The choices, in ascending priority.
const (
	PriorityNone DecisionPriority = iota
	PriorityKey                   // its key is the one to keep
	PriorityRow                   // it is the one to keep among the rows of its key
)

// Reason is the reason that a survivor was selected: one of the constants, or the index of a keep rule. The index after the
// last rule means input order.
type Reason int

// The reasons that take precedence over the keep rules.
const (
	ReasonChosen    Reason = -2
	ReasonProtected Reason = -1
)

// Result is the deduplication result for a row.
type Result struct {
	IsDropped        bool
	SurvivorPosition uint64 // if the row is dropped: the Position of its survivor
	Reason           Reason // the reason that the survivor was selected
	HasSameKey       bool   // the survivor has the row's own key
}

// newDropResult returns the result for row when survivor replaces it.
func (g *Grouper) newDropResult(survivor, row *Row) Result {
	_, reason := g.compareRows(survivor, row)
	return Result{IsDropped: true, SurvivorPosition: survivor.Position, Reason: reason, HasSameKey: survivor.KeyHash == row.KeyHash}
}

// group is the rows with one Fingerprint.
type group struct {
	position        uint64 // position, keyHash and isProtected describe the best row whose key occurs in no decision
	keyHash         uint64
	rowCount        uint32 // includes the rows whose key occurs in a decision
	isProtected     bool
	hasBestRow      bool
	hasMultipleKeys bool // among the rows whose key occurs in no decision
}

func (g *Grouper) getBestRow(id int) Row {
	current := &g.groups[id]
	row := Row{Position: current.position, KeyHash: current.keyHash, IsProtected: current.isProtected}
	if id < len(g.ranks) {
		row.Rank = g.ranks[id]
	}
	return row
}

// appendWithDoubledCapacity appends with a growth factor of 2, since append's smaller factor copies a large slice more often.
func appendWithDoubledCapacity[T any](items []T, item T) []T {
	if len(items) == cap(items) {
		items = slices.Grow(items, len(items))
	}
	return append(items, item)
}

// Grouper groups rows: call Add for each row, then Finish. After Finish it is safe for concurrent use.
type Grouper struct {
	options               Options
	decisions             decisionIndex
	index                 Index
	groups                []group
	ranks                 []Rank            // by group, of its best row; none if there are no keep rules
	texts                 []string          // by group, for MatchSimilar
	groupsByReorderedText map[string]int    // for MatchSimilar, the group of each text that is a word permutation of one in texts
	droppedPositions      *roaring64.Bitmap // the positions of the dropped rows
	decidedRows           []Row             // the rows whose key occurs in a decision
	decidedResults        map[uint64]Result // by position, the results that depend on decisions
	sets                  unionFind         // the groups that are displayed together
	undecidedSets         map[int]bool      // the sets that await a decision
}

// New returns an empty Grouper.
func New(o Options) *Grouper {
	o.RequiresReview = o.RequiresReview || o.MatchMode == MatchSimilar
	o.Threshold = cmp.Or(o.Threshold, DefaultThreshold)
	return &Grouper{
		options: o, decisions: newDecisions(o), droppedPositions: roaring64.New(),
		decidedResults: map[uint64]Result{}, sets: unionFind{}, undecidedSets: map[int]bool{}, groupsByReorderedText: map[string]int{},
	}
}

// Add adds the next row. A row whose values are all empty forms no group.
func (g *Grouper) Add(row *Row) {
	if row.Fingerprint == (Fingerprint{}) {
		return
	}
	id := g.index.Add(row.Fingerprint)
	if id == len(g.groups) {
		g.groups = appendWithDoubledCapacity(g.groups, group{})
		if row.Rank != "" {
			g.ranks = appendWithDoubledCapacity(g.ranks, "")
		}
		if g.options.MatchMode == MatchSimilar {
			g.texts = appendWithDoubledCapacity(g.texts, row.Text)
		}
	} else if g.options.MatchMode == MatchSimilar && row.Text != g.texts[id] {
		g.groupsByReorderedText[row.Text] = id
	}
	current := &g.groups[id]
	current.rowCount++
	if g.decisions.containsKey(row.Key) {
		g.decidedRows = append(g.decidedRows, *row)
		return
	}
	if current.hasBestRow {
		current.hasMultipleKeys = current.hasMultipleKeys || current.keyHash != row.KeyHash
		best := g.getBestRow(id)
		if sign, _ := g.compareRows(&best, row); sign > 0 {
			g.dropRow(row)
			return
		}
		g.dropRow(&best)
	}
	current.position, current.keyHash, current.isProtected, current.hasBestRow = row.Position, row.KeyHash, row.IsProtected, true
	if row.Rank != "" {
		g.ranks[id] = row.Rank
	}
}

func (g *Grouper) dropRow(row *Row) {
	if !row.IsProtected && !g.options.RequiresReview {
		g.droppedPositions.Add(row.Position)
	}
}

// compareRows returns which row should survive (positive for a), and the reason.
func (g *Grouper) compareRows(a, b *Row) (int, Reason) {
	if a.Priority != b.Priority {
		return cmp.Compare(a.Priority, b.Priority), ReasonChosen
	}
	if a.IsProtected && !b.IsProtected {
		return 1, ReasonProtected
	}
	if b.IsProtected && !a.IsProtected {
		return -1, ReasonProtected
	}
	sign, rule := a.Rank.compare(b.Rank)
	if sign == 0 {
		sign = cmp.Compare(b.Position, a.Position)
		if g.options.KeepsLast {
			sign = -sign
		}
	}
	return sign, Reason(rule)
}

// Finish applies the decisions, and looks for similar values.
func (g *Grouper) Finish(ctx context.Context) error {
	g.applyDecisions()
	if g.options.MatchMode == MatchSimilar {
		if err := g.joinSimilarGroups(ctx); err != nil {
			return err
		}
	}
	g.recordUndecidedSets()
	return nil
}

// IsDropped reports whether the row at position is dropped. It is much faster than GetResult.
func (g *Grouper) IsDropped(position uint64) bool { return g.droppedPositions.Contains(position) }

// GetResult returns the result for a row that was added.
func (g *Grouper) GetResult(row *Row) Result {
	if !g.IsDropped(row.Position) {
		return Result{}
	}
	if result, ok := g.decidedResults[row.Position]; ok {
		return result
	}
	best := g.getBestRow(g.index.Find(row.Fingerprint))
	if result, ok := g.decidedResults[best.Position]; ok {
		result.HasSameKey = false // that survivor's key occurs in a decision, or belongs to another group
		return result
	}
	return g.newDropResult(&best, row)
}

// FindSet returns an ID shared by the rows that match, are merged or are similar. The boolean is false for a set of one row.
func (g *Grouper) FindSet(f Fingerprint) (int, bool) {
	id := g.index.Find(f)
	if id < 0 {
		return 0, false
	}
	_, joined := g.sets[id]
	return g.sets.findRoot(id), joined || g.groups[id].rowCount > 1
}

// IsUndecided reports whether a set is a suggestion, about several keys, that no decision covers.
func (g *Grouper) IsUndecided(set int) bool { return g.undecidedSets[set] }

// CountSuggestions counts the undecided sets.
func (g *Grouper) CountSuggestions() int { return len(g.undecidedSets) }

// HasDecision reports whether key occurs in a decision.
func (g *Grouper) HasDecision(key string) bool { return g.decisions.containsKey(key) }
