package transform

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"dimly/dedupe"
	"dimly/etl/fault"
	"dimly/etl/formula"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
)

// lineBitCount is the number of low bits of a row ID that hold its line; the others hold its file index.
const lineBitCount = 40

// dedupeStep holds a dedupe step's groups, which span the files of a load.
type dedupeStep struct {
	matchMode dedupe.MatchMode
	keepRules []job.KeepRule // those before first or last, which break every tie
	keepsLast bool
	grouper   *dedupe.Grouper
	bindings  []*dedupeBinding // by file
}

type dedupeBinding struct {
	*dedupeStep
	file              *File
	operationIndex    int
	stepIndex         int
	matchParts        []keyPart
	protectProgram    *formula.Program
	deleteWhenProgram *formula.Program // delete_when, if the step compares different keys
	rankEncoders      []rankEncoder
	keepDecisions     map[string][]keepDecision // by key
}

// keepDecision keeps a key's rows or, with columns, only those that have values there.
type keepDecision struct {
	columnIndexes []int
	values        []string
}

func newDedupeStep(j *job.Job, settings job.DedupeSettings) *dedupeStep {
	g := &dedupeStep{matchMode: cmp.Or(settings.MatchMode, dedupe.MatchExact), keepRules: settings.KeepRules}
	if i := slices.IndexFunc(g.keepRules, func(r job.KeepRule) bool { return r.Kind == job.KeepFirst || r.Kind == job.KeepLast }); i >= 0 {
		g.keepRules, g.keepsLast = g.keepRules[:i], g.keepRules[i].Kind == job.KeepLast
	}
	options := dedupe.Options{MatchMode: g.matchMode, Threshold: settings.Threshold, RequiresReview: settings.RequiresReview, KeepsLast: g.keepsLast}
	encodeKeys := func(keys []job.Key) (texts []string) {
		for _, key := range keys {
			texts = append(texts, encodeDecisionKey(j, key))
		}
		return texts
	}
	for _, d := range settings.Decisions {
		if len(d.DistinctKeys) == 0 {
			options.MergedKeySets = append(options.MergedKeySets, encodeKeys(d.ListKeys()))
		}
	}
	// A not_duplicates decision applies to every dedupe step, whichever one it was made in.
	for _, s := range j.Steps {
		for _, d := range s.Dedupe.Decisions {
			if s.Kind == job.DedupeStep && len(d.DistinctKeys) > 0 {
				options.DistinctKeySets = append(options.DistinctKeySets, encodeKeys(d.DistinctKeys))
			}
		}
	}
	g.grouper = dedupe.New(options)
	return g
}

func (f *File) bindDedupe(step int, settings job.DedupeSettings) error {
	o, p := f.newOperation(step), f.pipeline
	o.isDedupe = true
	if f.index == 0 {
		p.dedupeSteps[step] = newDedupeStep(p.job, settings)
	}
	s := &dedupeBinding{dedupeStep: p.dedupeSteps[step], file: f, operationIndex: len(f.operations) - 1, stepIndex: step}
	s.bindings = append(s.bindings, s)
	by, err := f.resolveColumns(settings.MatchColumns...)
	if err != nil {
		return err
	}
	s.matchParts = f.buildKeyParts(by)
	if settings.ProtectCondition != "" {
		if s.protectProgram, err = f.compileExpression(formula.CompileCondition, settings.ProtectCondition); err != nil {
			return err
		}
	}
	if !f.coversKey(by) && p.job.GetDeleteWhen() != "" {
		// It stays nil if it names a column that a later step adds. The load reports any other error.
		s.deleteWhenProgram, _ = f.compileExpression(formula.CompileCondition, p.job.GetDeleteWhen())
	}
	if s.rankEncoders, err = f.buildRankEncoders(s.keepRules); err != nil {
		return err
	}
	o.dropsRows, o.newAction = true, func(r *Runner) rowAction { return s.newDedupeRunner(r).dropIfDuplicate }
	return s.bindKeepDecisions(settings.Decisions)
}

func (s *dedupeBinding) bindKeepDecisions(decisions []job.Decision) error {
	s.keepDecisions = map[string][]keepDecision{}
	for _, d := range decisions {
		if d.SurvivorKey == nil {
			continue
		}
		var c keepDecision
		for _, cell := range d.SurvivorCells {
			columnIndex, err := s.file.resolveColumns(cell.Column)
			if err != nil {
				return err
			}
			c.columnIndexes, c.values = append(c.columnIndexes, columnIndex[0]), append(c.values, value.NormalizeCell(cell.Value))
		}
		key := encodeDecisionKey(s.file.pipeline.job, d.SurvivorKey)
		s.keepDecisions[key] = append(s.keepDecisions[key], c)
	}
	return nil
}

func (c keepDecision) matchRow(cells []string) dedupe.DecisionPriority {
	hasValue := func(columnIndex int, expected string) bool { return cells[columnIndex] == expected }
	if len(c.columnIndexes) > 0 && slices.EqualFunc(c.columnIndexes, c.values, hasValue) {
		return dedupe.PriorityRow
	}
	return dedupe.PriorityKey
}

// buildGroups adds every row that reaches the step to the grouper.
func (g *dedupeStep) buildGroups(ctx context.Context) error {
	for _, s := range g.bindings {
		_, err := ScanRows(ctx, s.file, s.newWorker, func(rows *[]dedupe.Row) error {
			for i := range *rows {
				g.grouper.Add(&(*rows)[i])
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return g.grouper.Finish(ctx)
}

func (s *dedupeBinding) newWorker() func(*[]dedupe.Row, source.Row) {
	r, maxRowCount := s.file.NewRunner(), 0
	j := s.newDedupeRunner(r)
	return func(rows *[]dedupe.Row, row source.Row) {
		if row.Err != nil {
			return
		}
		r.loadRow(row.Line, row.Cells)
		r.runOperations(0, s.operationIndex)
		if r.result.Kind != Kept {
			return
		}
		if protected := j.isProtected(); r.result.Kind == Kept && !r.predictRejection(s.operationIndex+1) {
			if *rows == nil {
				*rows = make([]dedupe.Row, 0, maxRowCount) // batches have similar sizes, so this avoids regrowth
			}
			*rows = append(*rows, j.buildDedupeRow(protected))
			maxRowCount = max(maxRowCount, len(*rows))
		}
	}
}

// dedupeRunner is a dedupeBinding's state on one Runner.
type dedupeRunner struct {
	*dedupeBinding
	runner           *Runner
	matcher          *dedupe.Matcher
	protectRunner    *formula.Runner
	deleteWhenRunner *formula.Runner
	values           []string
	rankBuffer       []byte
}

func (s *dedupeBinding) newDedupeRunner(r *Runner) *dedupeRunner {
	j := &dedupeRunner{dedupeBinding: s, runner: r, matcher: dedupe.NewMatcher(s.matchMode), values: make([]string, len(s.matchParts))}
	if s.protectProgram != nil {
		j.protectRunner = s.protectProgram.NewRunner()
	}
	if s.deleteWhenProgram != nil {
		j.deleteWhenRunner = s.deleteWhenProgram.NewRunner()
	}
	return j
}

// GetRowID returns the row ID of line, which is unique among the load's files.
func (f *File) GetRowID(line int) uint64 { return uint64(f.index)<<lineBitCount | uint64(line) }

func (j *dedupeRunner) getRowID() uint64 { return j.file.GetRowID(j.runner.lineNumber) }

func (j *dedupeRunner) isProtected() bool {
	if j.protectRunner == nil {
		return false
	}
	protected, err := j.protectRunner.EvalCondition(j.runner.cells)
	if err != nil {
		j.runner.rejectRow(j.stepIndex, "", err)
	}
	return protected
}

func (j *dedupeRunner) buildDedupeRow(protected bool) dedupe.Row {
	cells := j.runner.cells
	row := dedupe.Row{Position: j.getRowID(), Key: j.runner.computeKey(j.operationIndex), IsProtected: protected}
	row.Fingerprint, row.Text = j.matcher.ComputeKey(extractKeyParts(j.values, j.matchParts, cells))
	if j.deleteWhenRunner != nil {
		// A deleted key must not be kept in place of its duplicate.
		if isDeleted, _ := j.deleteWhenRunner.EvalCondition(cells); isDeleted {
			row.Fingerprint = dedupe.Fingerprint{}
		}
	}
	j.rankBuffer = j.rankBuffer[:0]
	for _, encode := range j.rankEncoders {
		j.rankBuffer = encode(j.rankBuffer, cells)
	}
	row.Rank, row.KeyHash = dedupe.Rank(j.rankBuffer), xxh3.HashString(row.Key)
	for _, c := range j.keepDecisions[row.Key] {
		row.Priority = max(row.Priority, c.matchRow(cells))
	}
	return row
}

func (j *dedupeRunner) dropIfDuplicate() bool {
	protected := j.isProtected()
	onMember := j.runner.onMember
	if j.runner.result.Kind == Rejected || onMember == nil && !j.grouper.IsDropped(j.getRowID()) || onMember != nil && j.runner.predictRejection(j.operationIndex+1) {
		return false
	}
	row := j.buildDedupeRow(protected)
	outcome := j.grouper.GetResult(&row)
	if onMember != nil {
		if set, shared := j.grouper.FindSet(row.Fingerprint); shared {
			onMember(SetMember{StepIndex: j.stepIndex, SetIndex: set, IsUndecided: j.grouper.IsUndecided(set), Row: row, Result: outcome})
		}
	}
	if !outcome.IsDropped {
		return false
	}
	file := j.file.pipeline.files[outcome.SurvivorPosition>>lineBitCount]
	survivor := fault.FormatLine(file.table.Name, GetLineNumber(outcome.SurvivorPosition))
	if file != j.file {
		survivor += " of " + file.table.Name
	}
	j.runner.result = Result{
		Kind: Duplicate, HasSameKey: outcome.HasSameKey, SurvivorID: outcome.SurvivorPosition,
		Reason: "step " + strconv.Itoa(j.stepIndex+1) + " (dedupe): a duplicate of " + survivor + ", which " + j.file.pipeline.DescribeReason(j.stepIndex, outcome.Reason),
	}
	return true
}

// GetLineNumber returns the line number in a row ID.
func GetLineNumber(rowID uint64) int { return int(rowID & (1<<lineBitCount - 1)) }

// SetMember is a row's membership of a dedupe step's group.
type SetMember struct {
	StepIndex   int
	SetIndex    int  // equal for the rows of one group or suggestion
	IsUndecided bool // the set is a suggestion that awaits a decision
	Row         dedupe.Row
	Result      dedupe.Result
}

// SetMemberCallback makes Run call visit for each group that a row is in.
func (r *Runner) SetMemberCallback(visit func(SetMember)) { r.onMember = visit }

// PreviewMerge returns the outcomes that the rows of a dedupe step's suggestion would have if it were accepted.
func (p *Pipeline) PreviewMerge(step int, rows []dedupe.Row) []dedupe.Result {
	return p.dedupeSteps[step].grouper.PreviewMerge(rows)
}

// HasDecision reports whether a decision of the step names the member's key.
func (p *Pipeline) HasDecision(m SetMember) bool {
	return p.dedupeSteps[m.StepIndex].grouper.HasDecision(m.Row.Key)
}

// rankEncoder appends a row's sort key under one keep rule.
type rankEncoder func(rank []byte, cells []string) []byte

func (f *File) buildRankEncoders(rules []job.KeepRule) ([]rankEncoder, error) {
	var encoders []rankEncoder
	for _, rule := range rules {
		if rule.Kind == job.KeepMostComplete {
			encoders = append(encoders, encodeFilledCount)
			continue
		}
		columnIndex, err := f.resolveColumns(rule.Column)
		if err != nil {
			return nil, err
		}
		encoders = append(encoders, f.newValueEncoder(columnIndex[0], rule.Kind == job.KeepMin))
	}
	return encoders, nil
}

func encodeFilledCount(rank []byte, cells []string) []byte {
	filledCount := 0
	for _, cell := range cells {
		if cell != "" {
			filledCount++
		}
	}
	return dedupe.AppendNumber(rank, float64(filledCount), 0, false)
}

// newValueEncoder ranks a column's cells as numbers or dates if they read as such, and else as text.
func (f *File) newValueEncoder(columnIndex int, prefersLowest bool) rankEncoder {
	number, date := f.getReader(columnIndex, value.Decimal, true), f.getReader(columnIndex, value.Timestamp, true)
	return func(rank []byte, cells []string) []byte {
		cell := cells[columnIndex]
		if cell == "" {
			return dedupe.AppendEmpty(rank)
		}
		if v, err := number.Parse(cell); err == nil && v.Kind() == value.KindInt {
			return dedupe.AppendNumber(rank, float64(v.Int()), v.Int(), prefersLowest)
		} else if err == nil {
			return dedupe.AppendNumber(rank, v.Real(), 0, prefersLowest)
		}
		if v, err := date.Parse(cell); err == nil {
			micros := value.Time(v.Raw()).ToTime().UnixMicro()
			return dedupe.AppendNumber(rank, float64(micros), micros, prefersLowest)
		}
		return dedupe.AppendText(rank, cell, prefersLowest)
	}
}

// DescribeReason describes why a dedupe step keeps a row, as a phrase to follow "it" or "which".
func (p *Pipeline) DescribeReason(step int, reason dedupe.Reason) string {
	g := p.dedupeSteps[step]
	switch {
	case reason == dedupe.ReasonChosen:
		return "was chosen to stay"
	case reason == dedupe.ReasonProtected:
		return "is protected by " + p.job.Steps[step].Dedupe.ProtectCondition
	case int(reason) == len(g.keepRules) && g.keepsLast:
		return "comes last"
	case int(reason) == len(g.keepRules):
		return "comes first"
	case g.keepRules[reason].Kind == job.KeepMax:
		return "has the highest " + g.keepRules[reason].Column
	case g.keepRules[reason].Kind == job.KeepMin:
		return "has the lowest " + g.keepRules[reason].Column
	}
	return "has the most cells filled"
}
