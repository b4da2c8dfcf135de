package transform

import (
	"cmp"
	"errors"
	"slices"

	"dimly/etl/fault"
)

// Kind is the outcome of the steps for a row.
type Kind uint8

// The outcomes of a row.
const (
	Kept      Kind = iota
	Filtered       // a filter dropped it
	Duplicate      // a dedupe step dropped it in favour of another row
	Rejected       // a step failed on it
)

// Result is a row's outcome and its reason.
type Result struct {
	Kind       Kind
	StepIndex  int    // unless it is Kept, the index of the step that decided
	ColumnName string // for Rejected, the column at fault, if there is one
	Reason     string
	// HasSameKey means that a Duplicate's survivor has the same key, so the key is not closed even if the survivor is later dropped.
	HasSameKey bool
	SurvivorID uint64 // for a Duplicate, the row ID of the row that was kept
}

// Runner runs the steps on one goroutine.
type Runner struct {
	file            *File
	actions         []rowAction // by operation
	lineNumber      int
	cells           []string
	result          Result
	onMember        func(SetMember)
	lookaheadRunner *Runner  // runs later steps, to compute a key or predict a rejection
	keyValues       []string // scratch buffer for computeKey
}

// NewRunner returns a Runner for the calling goroutine.
func (f *File) NewRunner() *Runner {
	r := &Runner{file: f, cells: make([]string, len(f.columnNames)), keyValues: make([]string, len(f.keyParts))}
	for _, o := range f.operations {
		r.actions = append(r.actions, o.newAction(r))
	}
	return r
}

// Run returns a row's cells after the steps, valid until the next call. A Filtered row stops at its filter. A Duplicate or Rejected
// row still runs the steps that set cells, so that it has its final key; a cell that a step failed to set is empty.
func (r *Runner) Run(line int, cells []string) ([]string, Result) {
	if len(r.actions) == 0 {
		return cells, Result{}
	}
	r.loadRow(line, cells)
	r.runOperations(0, len(r.actions))
	return r.cells, r.result
}

func (r *Runner) loadRow(line int, cells []string) {
	r.lineNumber, r.result = line, Result{}
	clear(r.cells[copy(r.cells, cells):])
}

// forkRow returns r.lookaheadRunner, loaded with a copy of r's row.
func (r *Runner) forkRow() *Runner {
	if r.lookaheadRunner == nil {
		r.lookaheadRunner = r.file.NewRunner()
	}
	r.lookaheadRunner.loadRow(r.lineNumber, r.cells)
	return r.lookaheadRunner
}

// runOperations runs the operations in [from, to), and reports whether the last one was a hit.
func (r *Runner) runOperations(from, to int) (isHit bool) {
	for i := from; i < to && r.result.Kind != Filtered; i++ {
		if o := r.file.operations[i]; r.result.Kind == Kept {
			isHit = r.actions[i]()
			if r.result.Kind != Kept {
				r.result.StepIndex = o.stepIndex
			}
		} else if !o.dropsRows {
			r.actions[i]()
		}
	}
	return isHit
}

// computeCells is runOperations for only the operations that set cells.
func (r *Runner) computeCells(from, to int) {
	r.result.Kind = Rejected
	r.runOperations(from, to)
}

// rejectRow makes the row Rejected, unless it is already dropped.
func (r *Runner) rejectRow(step int, column string, err error) {
	if r.result.Kind != Kept {
		return
	}
	reason := err.Error()
	if e, ok := errors.AsType[*fault.Error](err); ok {
		reason = e.Message
		column = cmp.Or(e.Column, column)
	}
	r.result = Result{Kind: Rejected, ColumnName: column, Reason: r.file.pipeline.formatStepName(step) + ": " + reason}
}

// Trace runs a row, and calls visit with the cells after each step that it reaches. A hit is a row that a replace or formula
// step changes, a lookup matches, or a filter or dedupe step drops.
func (r *Runner) Trace(line int, cells []string, visit func(step int, cells []string, isHit bool, v Result)) {
	r.loadRow(line, cells)
	ops, next := r.file.operations, 0
	for step, width := range r.file.columnCounts {
		isHit := false
		for ; next < len(ops) && ops[next].stepIndex == step; next++ {
			isHit = r.runOperations(next, next+1) || isHit
		}
		visit(step, r.cells[:width], isHit && r.result.Kind != Rejected, r.result)
		if r.result.Kind != Kept {
			return
		}
	}
}

// GetStepInput returns a row's cells as input to step, even if an earlier step drops the row. step may be past the last.
func (r *Runner) GetStepInput(step, line int, cells []string) []string {
	f := r.file
	step = min(step, len(f.columnCounts))
	doneOpCount := slices.IndexFunc(f.operations, func(o *operation) bool { return o.stepIndex >= step })
	if doneOpCount < 0 {
		doneOpCount = len(f.operations)
	}
	r.loadRow(line, cells)
	r.computeCells(0, doneOpCount)
	if step == 0 {
		return r.cells[:len(f.table.Header)]
	}
	return r.cells[:f.columnCounts[step-1]]
}
