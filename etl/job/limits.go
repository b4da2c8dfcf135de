package job

import (
	"github.com/goccy/go-yaml/token"

	"dimly/etl/fault"
)

// The limits on a job file's structure. The YAML parser needs quadratic time or memory in each of these,
// so a file within MaxFileSize could allocate gigabytes. A job with MaxColumnCount uses less than half of each.
const (
	maxDepth      = 32     // nesting levels
	maxEntryCount = 16_000 // of the form name: value
	maxValueCount = 50_000 // after alias expansion
	maxPathLength = 2048   // bytes in a mapping key and its ancestors
)

// openKey is a mapping key whose value has not ended.
type openKey struct {
	bracketDepth, column int
	pathLength           int // in bytes, including its ancestors
}

// checkTokenLimits rejects tokens that exceed a limit, before they are parsed.
func checkTokenLimits(tokens token.Tokens) error {
	bracketDepth, dashCount, entryCount, valueCount := 0, 0, 0, 0
	open := []openKey{{bracketDepth: -1}}
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			bracketDepth++
		case token.SequenceEndType, token.MappingEndType:
			bracketDepth = max(bracketDepth-1, 0)
		case token.CollectEntryType:
			valueCount++
		case token.SequenceEntryType:
			valueCount, dashCount = valueCount+1, dashCount+1
			if t.Prev == nil || t.Prev.Position.Line != t.Position.Line {
				dashCount = 1
			}
		case token.MappingValueType:
			entryCount++
			if t.Prev != nil {
				open = pushKey(open, t.Prev, bracketDepth)
			}
		}
		var err *fault.Error
		switch {
		case bracketDepth+dashCount > maxDepth || len(open) > maxDepth:
			err = fault.New(fault.Usage, "this is nested more than %d deep, which is the limit", maxDepth)
		case open[len(open)-1].pathLength > maxPathLength:
			err = fault.New(fault.Usage, "this name is longer than %s, which is the limit", fault.FormatCount(maxPathLength, "byte"))
		case entryCount > maxEntryCount:
			err = newLimitError(maxEntryCount, "setting")
		case valueCount > maxValueCount:
			err = newLimitError(maxValueCount, "value")
		default:
			continue
		}
		return err.WithLocation("", t.Position.Line)
	}
	return nil
}

// pushKey pops the entries of open that are not ancestors of key, and then pushes key.
func pushKey(open []openKey, key *token.Token, bracketDepth int) []openKey {
	for {
		parent := open[len(open)-1]
		if parent.bracketDepth < bracketDepth || parent.bracketDepth == 0 && parent.column < key.Position.Column {
			return append(open, openKey{bracketDepth, key.Position.Column, parent.pathLength + len(key.Value)})
		}
		open = open[:len(open)-1]
	}
}

// checkExpandedSize rejects a document that exceeds maxValueCount after alias expansion.
func checkExpandedSize(root *node) error {
	count := 0
	var visit func(*node)
	visit = func(n *node) {
		for _, item := range n.items {
			count++
			if count > maxValueCount {
				return
			}
			visit(item)
		}
	}
	visit(root)
	if count > maxValueCount {
		return newLimitError(maxValueCount, "value")
	}
	return nil
}

func newLimitError(limit int, noun string) *fault.Error {
	return fault.New(fault.Usage, "the job has more than %s, which is the limit", fault.FormatCount(limit, noun))
}
