// Package pdi turns the Dimension lookup/update step of a Pentaho (.ktr) or Hop (.hpl) pipeline,
// and the steps that feed it, into a job.
package pdi

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dimly/etl/fault"
	"dimly/etl/job"
)

const (
	maxFileSize     = 16 << 20 // bytes in a file
	maxStepCount    = 2000
	maxElementCount = 100_000 // XML elements in the steps that feed one dimension
)

// Pipeline is a .ktr or .hpl file.
type Pipeline struct {
	path        string
	dir         string // absolute
	isHop       bool
	root        *element
	steps       []*step
	stepsByName map[string]*step
	variables   map[string]string

	secrets           []string
	passwordVariables map[string]bool // those that a password setting names
}

// step is a PDI step or a Hop transform, with its enabled links.
type step struct {
	*element
	name        string
	stepType    string // its type, in lower case
	inputs      []*step
	outputs     []*step
	errorTarget *step // the target of its error hop, or nil
}

const dimensionStepType = "dimensionlookup"

// Read returns the pipeline in a file.
func Read(path string) (*Pipeline, error) {
	root, err := readXML(path)
	if err != nil {
		return nil, err
	}
	p := &Pipeline{path: path, root: root, isHop: root.XMLName.Local == "pipeline", stepsByName: map[string]*step{}}
	if p.dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if !p.isHop && root.XMLName.Local != "transformation" {
		return nil, p.newUsageError("this is not a PDI transformation or a Hop pipeline").
			WithHint("Give the .ktr or .hpl file that has the Dimension lookup/update step, not the job or workflow that runs it.")
	}
	for _, e := range slices.Concat(root.findAll("step"), root.findAll("transform")) {
		s := &step{element: e, name: e.readText("name"), stepType: e.readCode("type")}
		p.steps, p.stepsByName[strings.ToLower(s.name)] = append(p.steps, s), s
	}
	if len(p.steps) > maxStepCount {
		return nil, p.newUsageError("the pipeline has more than %s, which is the limit", fault.FormatCount(maxStepCount, "step"))
	}
	p.linkSteps()
	p.findSecrets()
	p.variables = p.readVariables()
	return p, nil
}

func (p *Pipeline) newUsageError(format string, args ...any) *fault.Error {
	return fault.New(fault.Usage, format, args...).WithLocation(p.path, 0)
}

func readXML(path string) (*element, error) {
	file, err := os.Open(path)
	var raw []byte
	if err == nil {
		defer file.Close()
		raw, err = io.ReadAll(io.LimitReader(file, maxFileSize+1))
	}
	if typedErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.New(fault.Usage, "cannot read the pipeline: %w", typedErr.Err).WithLocation(path, 0)
	}
	if len(raw) > maxFileSize {
		return nil, fault.New(fault.Usage, "a pipeline can be at most %d MiB, and this is larger", maxFileSize>>20).WithLocation(path, 0)
	}
	decoder := xml.NewDecoder(transform.NewReader(bytes.NewReader(raw), unicode.BOMOverride(transform.Nop)))
	decoder.CharsetReader = func(name string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(name), "utf-16") { // already decoded, because of its byte order mark
			return input, nil
		}
		charset, err := job.Source{Encoding: name}.ResolveEncoding()
		if err != nil {
			return nil, errors.New("the encoding is not known")
		}
		return charset.NewDecoder().Reader(input), nil
	}
	root := new(element)
	if err := decoder.Decode(root); err != nil {
		line := 0
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			err, line = errors.New(syntax.Msg), syntax.Line
		} else if errors.Is(err, io.EOF) {
			err = errors.New("it has no element")
		}
		return nil, fault.New(fault.Usage, "this is not the XML of a pipeline: %w", err).WithLocation(path, line).
			WithHint("Give a .ktr or .hpl file as PDI or Hop saved it.")
	}
	return root, nil
}

func (p *Pipeline) findStep(name string) *step { return p.stepsByName[strings.ToLower(name)] }

func (p *Pipeline) linkSteps() {
	for _, hop := range p.root.findAll("order/hop") {
		from, to := p.findStep(hop.readText("from")), p.findStep(hop.readText("to"))
		if from != nil && to != nil && hop.readFlagOr("enabled", true) && !slices.Contains(to.inputs, from) {
			from.outputs, to.inputs = append(from.outputs, to), append(to.inputs, from)
		}
	}
	for _, e := range slices.Concat(p.root.findAll("step_error_handling/error"), p.root.findAll("transform_error_handling/error")) {
		if from := p.findStep(e.readText("source_step", "source_transform")); from != nil && e.readFlag("is_enabled") {
			from.errorTarget = p.findStep(e.readText("target_step", "target_transform"))
		}
	}
}

// Dimension describes a Dimension lookup/update step, for choosing among several.
type Dimension struct {
	StepName     string
	Table        string
	IsUpdateMode bool // false if it only looks up
}

func (d Dimension) String() string {
	if d.IsUpdateMode {
		return fault.Quote(d.StepName) + " updates " + fault.Quote(d.Table)
	}
	return fault.Quote(d.StepName) + " looks up " + fault.Quote(d.Table)
}

// ListDimensions lists the pipeline's Dimension lookup/update steps. It fails if there is none.
func (p *Pipeline) ListDimensions() ([]Dimension, error) {
	var found []Dimension
	for _, s := range p.steps {
		if s.stepType == dimensionStepType {
			found = append(found, Dimension{s.name, p.expandVariables(s.readText("table")), s.mayBeEnabled("update")})
		}
	}
	if len(found) == 0 {
		return nil, p.newUsageError("the pipeline has no Dimension lookup/update step").
			WithHint("To start a job from a CSV file: dimly init FILE.csv > job.yaml")
	}
	return found, nil
}

// selectDimension returns the dimension step of that name or, for "", the only one.
func (p *Pipeline) selectDimension(name string) (*step, error) {
	dimensions, err := p.ListDimensions()
	if err != nil {
		return nil, err
	}
	usageErr := p.newUsageError("the pipeline has %s", fault.FormatCount(len(dimensions), "Dimension lookup/update step"))
	if name != "" {
		usageErr = p.newUsageError("no Dimension lookup/update step is named %s", fault.Quote(name))
	}
	for _, d := range dimensions {
		if strings.EqualFold(d.StepName, name) || name == "" && len(dimensions) == 1 {
			return p.findStep(d.StepName), nil
		}
		usageErr = usageErr.WithDetails(d.String())
	}
	return nil, usageErr.WithHint("Choose one with --step NAME.")
}
