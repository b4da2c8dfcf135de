// Package formula is the expression language of formula, filter, protect and delete_when.
//
// expr-lang/expr parses it. This package evaluates it, because expr's VM lacks exact decimals, SQL's NULL, and types
// inferred from how a column is used.
package formula

import (
	"slices"

	"github.com/expr-lang/expr/ast"

	"dimly/etl/value"
)

// loadDateName is the identifier of the load's time.
const loadDateName = "load_date"

// Reader reads a column's cells as one type. value.Parser and *source.ColumnParser are Readers.
type Reader interface {
	Parse(cell string) (value.Value, error)
}

// Env is the columns and values that an expression can reference.
type Env struct {
	Columns  []string
	LoadDate value.Time
	// ListAliases, if set, gives the names to try for a column, in order.
	ListAliases func(name string) []string
	// GetReader returns a column's parser for a Decimal, Timestamp or Boolean. It is called only by Compile. If it is nil, or
	// returns nil, the column has canonical numbers and ISO dates.
	GetReader func(column int, t value.Type) (Reader, error)
	// GetLenientReader, if set, replaces GetReader where the cells may be of another type.
	GetLenientReader func(column int, t value.Type) (Reader, error)
	// GetDerivedReader, if set, parses the text that functions derive from cells, as in number(trim(price)).
	GetDerivedReader func(t value.Type) (Reader, error)
}

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	root          node
	columnIndexes []int
	eval          evaluator // root, coerced to text or to a condition
}

// Compile compiles text against the columns of env, for Runner.Eval.
func Compile(text string, env Env) (*Program, error) {
	return compileProgram(text, compiler{env: env}, kindText)
}

// CompileCondition compiles an expression that must be true or false, for Runner.EvalCondition.
func CompileCondition(text string, env Env) (*Program, error) {
	return compileProgram(text, compiler{env: env}, kindBool)
}

// Check reports the errors that can be found without a file: all except unknown column names.
func Check(text string) error {
	_, err := compileProgram(text, compiler{acceptsAnyColumn: true}, kindText)
	return err
}

func compileProgram(text string, c compiler, resultKind kind) (_ *Program, err error) {
	if c.syntaxTree, err = parse(text); err != nil {
		return nil, err
	}
	root := c.compile(c.root)
	p := &Program{root: root, columnIndexes: c.columnIndexes, eval: c.coerce(root, resultKind).eval}
	if c.err != nil {
		return nil, c.err
	}
	return p, nil
}

// ListColumnNames lists the column names in an expression as they are written, or none if it does not parse.
func ListColumnNames(text string) []string {
	s, err := parse(text)
	if err != nil {
		return nil
	}
	var names []string
	for _, n := range s.names {
		if !n.isLoadDate() && !slices.Contains(names, n.text) {
			names = append(names, n.text)
		}
	}
	return names
}

// UsesLoadDate reports whether an expression references load_date.
func UsesLoadDate(text string) bool {
	s, err := parse(text)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(s.names, columnName.isLoadDate) || ast.Find(s.root, func(n ast.Node) bool {
		id, ok := n.(*ast.IdentifierNode)
		return ok && id.Value == callPrefix+loadDateName
	}) != nil
}

// Columns returns the columns that the expression reads.
func (p *Program) Columns() []int { return p.columnIndexes }

// ListPassThroughColumns returns the columns whose cells the expression returns unchanged, in the file's format. It is empty if the result
// is computed.
func (p *Program) ListPassThroughColumns() []int { return p.root.sourceColumnIndexes }

// IsComputed reports whether the result is a number, date or boolean, and so in canonical format.
func (p *Program) IsComputed() bool { return p.root.kind > kindText }

// Runner evaluates a Program on one goroutine.
type Runner struct {
	program *Program
	cells   []string
	args    []runtimeValue // the arguments of the calls in progress
	err     error          // the row's first error; evaluation continues with NULL
}

// NewRunner returns a Runner for the calling goroutine.
func (p *Program) NewRunner() *Runner { return &Runner{program: p} }

// EvalCondition reports whether the expression is true of a row. NULL is not true.
func (r *Runner) EvalCondition(cells []string) (bool, error) {
	v, err := r.run(cells)
	return v.isTrue(), err
}

// Eval returns the expression's value for a row, as a normalized cell in canonical format. "" is NULL. An error is a
// *fault.Error that names the failing column, if there is one.
func (r *Runner) Eval(cells []string) (string, error) {
	v, err := r.run(cells)
	return value.NormalizeCell(v.text), err
}

func (r *Runner) run(cells []string) (runtimeValue, error) {
	r.cells, r.err = cells, nil
	v := r.program.eval(r)
	if r.err != nil {
		return runtimeValue{}, r.err
	}
	return v, nil
}

func (r *Runner) recordError(err error) runtimeValue {
	if r.err == nil {
		r.err = err
	}
	return runtimeValue{}
}
