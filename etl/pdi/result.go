package pdi

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/transform"
)

// Note is a message about a step.
type Note struct{ StepName, Text string }

func (r Note) String() string { return redactSecrets(r.StepName + ": " + r.Text) }

// Export requests a CSV file to replace an input that a job cannot read.
type Export struct {
	StepName    string
	FileName    string // the name that the job reads it by
	Description string
	Detail      string // the query or the rows, on any number of lines; or ""
}

func (e Export) String() string {
	return e.StepName + ": save " + e.Description + " as " + e.FileName + ", with a header line"
}

// Result is a job made from a dimension step.
type Result struct {
	// Job is valid and unsaved; its relative paths start from the working directory. Job.UnresolvedFeatures lists what would make its
	// data differ from the pipeline's, and blocks its loads.
	Job           *job.Job
	Text          string   // the job file, with the fields below as comments
	Exports       []Export // the files that the user has to make
	Notes         []Note   // omitted steps that do not affect the data, and settings to check
	LookupCommand string   // for a step that only looks up, the command that does its work
}

// Import makes a job of the dimension step of that name, which may be "" if there is only one.
func (p *Pipeline) Import(name string) (*Result, error) { return p.importStep(name, nil) }

// ImportFacts makes a fact job of the rows that reach a step that only looks up. That step, and each such step before it, becomes a link.
func (p *Pipeline) ImportFacts(name string) (*Result, error) {
	return p.importStep(name, job.NewFact())
}

func (p *Pipeline) importStep(name string, factJob *job.Job) (*Result, error) {
	dimension, err := p.selectDimension(name)
	if err != nil {
		return nil, err
	}
	if factJob != nil && dimension.mayBeEnabled("update") {
		return nil, p.newUsageError("the step %s updates its dimension, so it makes no fact job", fault.Quote(dimension.name)).WithHint("Leave out --fact.")
	}
	im := &importer{Pipeline: p, factJob: factJob, dimensionStep: dimension, stepStack: []*step{dimension}, elementCount: countDescendants(dimension.element),
		visitedSteps: map[*step]bool{}, usedSteps: map[*step]bool{}, unusedSteps: map[*step]bool{}, addressVariables: map[string]string{}}
	s := im.convertInput(dimension)
	if im.err != nil {
		return nil, im.err
	}
	r := &Result{Job: cmp.Or(factJob, job.New())}
	j := r.Job
	var problems []Note
	switch {
	case factJob != nil:
		problems = s.mapFacts("fact_" + strings.TrimPrefix(toIdentifier(strings.TrimSuffix(p.getJobFileName(), ".yaml")), "fact_"))
	case dimension.mayBeEnabled("update"): // runConverter reports an invalid value
		s.runConverter(stepConverter{ignoredOptions: dimensionIgnoredOptions, convert: func(s *stream) {
			s.mapTable(j)
			s.mapFields(j)
			s.mapDates(j)
		}})
		j.Steps, problems = s.buildSteps(transform.ListExpectedColumns(j))
	default:
		s.mapTable(j)
		r.LookupCommand = display.FormatShellCommand(slices.Concat([]string{"dimly", "lookup", p.getJobFileName()}, s.mapLookup(j)))
		problems = []Note{{dimension.name, "it only looks up, so this job is for dimly lookup; to load the table, import the pipeline that updates it"}}
	}
	j.Source = s.source
	for _, problem := range problems {
		if item := problem.String(); !slices.Contains(j.UnresolvedFeatures, item) {
			j.UnresolvedFeatures = append(j.UnresolvedFeatures, item)
		}
	}
	im.addOmittedStepNotes()
	r.Notes = im.notes
	r.Exports = slices.DeleteFunc(im.exports, func(e Export) bool {
		return e.FileName != j.Source.Path && !slices.Contains(j.ListLookupFiles(), e.FileName)
	})
	j.HeaderComments = r.formatComments(filepath.Base(p.path), dimension.name)
	r.Text = j.FormatCommentedYAML()
	if _, err := job.Parse([]byte(r.Text), p.path); err != nil {
		if typedErr, ok := errors.AsType[*fault.Error](err); ok {
			err = p.newUsageError("the step %s makes no valid job: %s", fault.Quote(dimension.name), typedErr.Message).WithHint("Fix the step in its own tool, and import it again.")
		}
		return nil, err
	}
	return r, nil
}

func (p *Pipeline) getJobFileName() string {
	return strings.TrimSuffix(filepath.Base(p.path), filepath.Ext(p.path)) + ".yaml"
}

func (r *Result) formatComments(file, step string) []string {
	lines := []string{"Imported from " + file + ", step " + step + "."}
	if r.LookupCommand != "" {
		lines = append(lines, "", "The step only performs a lookup. The equivalent command is:", "    "+r.LookupCommand)
	}
	for _, e := range r.Exports {
		lines = append(lines, "", e.String()+".")
		if e.Detail != "" {
			lines = append(lines, "    "+strings.ReplaceAll(e.Detail, "\n", "\n    "))
		}
	}
	if len(r.Notes) > 0 {
		lines = append(lines, "")
	}
	for _, note := range r.Notes {
		lines = append(lines, note.String()+".")
	}
	return append(lines, "")
}
