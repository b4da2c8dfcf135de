package pdi

import (
	"fmt"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
)

// importer holds the state shared by the streams that feed one dimension step.
type importer struct {
	*Pipeline
	dimensionStep          *step
	notes                  []Note
	exports                []Export
	visitedSteps           map[*step]bool    // the steps that were reached
	usedSteps, unusedSteps map[*step]bool    // the steps with a retained operation, and those with an eliminated one
	stepStack              []*step           // the traversal path from the dimension step
	isInReferenceStream    bool              // the traversal is inside the reference stream of a Stream lookup
	addressVariables       map[string]string // the environment variable for each source connection, by its upper-case name
	factJob                *job.Job          // the job that ImportFacts builds, or nil
	linkedColumns          []linkedColumn
	elementCount           int
	err                    error
}

func (im *importer) addNote(s *step, format string, args ...any) {
	if note := (Note{s.name, fmt.Sprintf(format, args...)}); !slices.Contains(im.notes, note) {
		im.notes = append(im.notes, note)
	}
}

func (im *importer) newStream(current *step) *stream {
	return &stream{importer: im, currentStep: current, columnKeys: map[string]bool{}, source: job.Source{Path: getExportFileName(current)}}
}

// convertInput returns a step's input stream, excluding a Stream lookup's reference stream.
func (im *importer) convertInput(to *step) *stream {
	inputs := slices.DeleteFunc(slices.Clone(to.inputs), func(from *step) bool {
		return to.stepType == "streamlookup" && strings.EqualFold(from.name, to.readText("from"))
	})
	if len(inputs) == 0 {
		s := im.newStream(to)
		s.requestExport("the rows that it should take, as no step feeds it", "")
		return s
	}
	s := im.convertHop(inputs[0], to)
	for _, other := range inputs[1:] {
		s.addUnresolved("it also takes the rows of %s, and a job has one source", fault.Quote(other.name))
	}
	return s
}

// convertHop returns the stream of one hop, with its target as the current step.
func (im *importer) convertHop(from, to *step) *stream {
	const minElementsPerStep = 10                                                                                      // so that a graph of empty steps also reaches the limit
	im.elementCount += minElementsPerStep + countDescendants(from.element) - countDescendants(from.findAll("data")...) // a Data grid's rows are exempt
	switch {
	case slices.Contains(im.stepStack, from):
		im.err = im.newUsageError("the hops form a loop at %s", fault.Quote(from.name))
	case im.elementCount > maxElementCount:
		im.err = im.newUsageError("the steps before %s have more than %s, which is the limit", fault.Quote(im.dimensionStep.name), fault.FormatCount(maxElementCount, "setting"))
	}
	if im.err != nil {
		s := im.newStream(to)
		s.hasUnlistedFields = true
		return s
	}
	im.stepStack, im.visitedSteps[from] = append(im.stepStack, from), true
	s := im.convertOutput(from, to)
	im.stepStack = im.stepStack[:len(im.stepStack)-1]

	targets := slices.DeleteFunc(slices.Clone(from.outputs), func(out *step) bool { return out == from.errorTarget })
	switch {
	case from.errorTarget == to:
		s.addUnresolved("only the rows that fail in it continue to %s", fault.Quote(to.name))
	case len(targets) > 1 && from.readFlagOr("distribute", true) && !canRouteRows(from):
		s.addUnresolved("it distributes its rows round-robin to %s, so PDI passes on only a share of them", fault.FormatCount(len(targets), "step"))
	case from.errorTarget != nil && !from.readFlag("reject_duplicate_row"):
		im.addNote(from, "its failing rows went to %s; here a bad row refuses the load, unless bad_rows is skip", fault.Quote(from.errorTarget.name))
	}
	s.currentStep = to
	return s
}

func canRouteRows(s *step) bool {
	return s.stepType == "switchcase" || s.readText("send_true_to", "send_false_to") != ""
}

func (im *importer) convertOutput(from, to *step) *stream {
	c := getConverter(from)
	var s *stream
	if c.scope == scopeSource {
		s = im.newStream(from)
	} else {
		s = im.convertInput(from)
	}
	s.nextStep = to
	s.runConverter(c)
	return s
}

// addOmittedStepNotes adds a note for each step that contributes nothing to the job.
func (im *importer) addOmittedStepNotes() {
	for _, s := range im.steps {
		switch {
		case s == im.dimensionStep:
		case !im.visitedSteps[s]:
			im.addNote(s, "left out, as it is not on the way from the source to %s", fault.Quote(im.dimensionStep.name))
		case im.unusedSteps[s] && !im.usedSteps[s] && len(s.inputs) > 0:
			im.addNote(s, "left out, as the dimension uses nothing that it makes")
		}
	}
}
