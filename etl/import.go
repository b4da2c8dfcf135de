package etl

import (
	"path/filepath"
	"strings"

	"dimly/etl/pdi"
)

// PipelineStep describes a Dimension lookup/update step. Its String is a label for a selection list.
type PipelineStep = pdi.Dimension

// ImportResult is a job converted from a pipeline, with the conversion's notes.
type ImportResult = pdi.Result

// IsPipeline reports whether path has the extension of a Pentaho transformation or a Hop pipeline.
func IsPipeline(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return extension == ".ktr" || extension == ".hpl"
}

// ListPipelineSteps lists the Dimension lookup/update steps of a .ktr or .hpl file. It fails if there is none.
func ListPipelineSteps(path string) ([]PipelineStep, error) {
	p, err := pdi.Read(path)
	if err != nil {
		return nil, err
	}
	return p.ListDimensions()
}

// ImportPipeline converts the Dimension lookup/update step named step, which may be "" if the file has only one,
// and its upstream steps into a job. It writes nothing.
//
// An unsupported step is not an error: it is listed in Job.UnresolvedFeatures, and Job.CheckLoadable
// fails until that is empty. The job's source need not exist yet; Exports describes how to create it.
func ImportPipeline(path, step string) (*ImportResult, error) {
	p, err := pdi.Read(path)
	if err != nil {
		return nil, err
	}
	return p.Import(step)
}

// ImportFactPipeline is ImportPipeline for a step that only looks up. It returns a fact job, in which that step is a link.
func ImportFactPipeline(path, step string) (*ImportResult, error) {
	p, err := pdi.Read(path)
	if err != nil {
		return nil, err
	}
	return p.ImportFacts(step)
}
