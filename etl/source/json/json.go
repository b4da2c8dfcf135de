// Package json reads JSON Lines, one JSON array or concatenated objects, as plain records or as the events of a change feed.
package json

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/buffered"
	"dimly/etl/source/text"
)

// IsJSON reports whether file has the extension of JSON, or its text starts like JSON records.
func IsJSON(file *source.File, settings job.Source) bool {
	if slices.Contains([]string{".json", ".jsonl", ".ndjson"}, filepath.Ext(strings.TrimSuffix(strings.ToLower(file.Name), ".gz"))) {
		return true
	}
	// An error is returned again when the file is decoded.
	decoded, _, err := text.NewReader(file.NewReader(), file, settings)
	if err != nil {
		return false
	}
	head, _ := io.ReadAll(io.LimitReader(decoded, 4<<10))
	if string(bytes.Join(bytes.Fields(head), nil)) == "[]" {
		return true
	}
	// A CSV header may start with a bracket or a brace, but not with a quoted name and a colon in one.
	decoder := jsontext.NewDecoder(bytes.NewReader(head), jsontext.AllowInvalidUTF8(true))
	token, _ := decoder.ReadToken()
	if token.Kind() == '[' {
		token, _ = decoder.ReadToken()
	}
	if token.Kind() != '{' {
		return false
	}
	token, _ = decoder.ReadToken()
	return token.Kind() == '"' && bytes.HasPrefix(trimSpace(head[decoder.InputOffset():]), []byte(":"))
}

// Open reads the first records of file for its header, and decodes the rest in the background.
func Open(ctx context.Context, file *source.File, o source.Options) (*buffered.Source, error) {
	return buffered.Open(ctx, file, o, func(ctx context.Context, w *buffered.Writer) error {
		if o.Settings.Format == "" {
			o.Settings.Format = detectFeed(ctx, file, o.Settings)
			if o.Settings.IsChangeFeed() && o.ExpectedColumns != nil {
				return fault.New(fault.Refused, "this is a change feed, but the source's format does not say so").WithLocation(file.Name, 0).
					WithSetting("format").WithHint("Set format under source to %s, or to json to read each event as a plain record.", o.Settings.Format)
			}
		}
		if o.Settings.IsChangeFeed() {
			return decodeFeed(ctx, file, o, w)
		}
		return decodeRecords(ctx, file, o, w)
	})
}

func decodeRecords(ctx context.Context, file *source.File, o source.Options, w *buffered.Writer) error {
	tree := newMemberTree(o.ExpectedColumns)
	metadata, err := findHeader(ctx, file, o, tree)
	if err != nil {
		return err
	}
	w.PublishMetadata(metadata)
	return readRecords(ctx, file, o.Settings, func(r record) error {
		w.SetProgress(r.bytesRead)
		if r.err != nil {
			w.RejectRow(r.err)
			return w.EndRow(r.number)
		}
		values, err := tree.readRecord(r.value)
		w.RejectRow(err)
		for index, raw := range values {
			cell, err := raw.formatCell()
			if err != nil {
				w.RejectCell(index, err)
			}
			w.AppendCell(cell)
		}
		return w.EndRow(r.number)
	})
}

func findHeader(ctx context.Context, file *source.File, o source.Options, tree *memberTree) (source.Metadata, error) {
	var sample sampleCounter
	var firstError *fault.Error
	err := readRecords(ctx, file, o.Settings, func(r record) error {
		if r.err == nil {
			_, r.err = tree.readRecord(r.value)
		}
		if r.err != nil && firstError == nil {
			firstError = r.err.WithLocation(file.Name, r.number)
		}
		if sample.addRecord(r.value, tree, o) && len(tree.members) > 0 {
			return errStopReading
		}
		return nil
	})
	switch {
	case err != nil:
		return source.Metadata{}, err
	case len(tree.members) == 0 && firstError != nil:
		return source.Metadata{}, firstError
	case sample.recordCount == 0 && o.ExpectedColumns != nil && !isBlank(file, o.Settings):
		return tree.buildHeader(file, o, o.ExpectedColumns)
	case len(tree.members) == 0:
		return source.Metadata{}, fault.New(fault.Refused, "the file is empty: it has no JSON object with members").WithLocation(file.Name, 0).
			WithHint("Check that the export worked.")
	case sample.recordCount == 1 && tree.objectArrayPath != "" && (o.ExpectedColumns == nil || !tree.hasExpectedColumns()):
		return source.Metadata{}, fault.New(fault.Refused, "the file is one object around the array %s, not a list of records", fault.Quote(tree.objectArrayPath)).
			WithLocation(file.Name, 0).WithHint("Extract the array, as in: jq -c '.%s[]' FILE", tree.objectArrayPath)
	}
	return tree.buildHeader(file, o, nil)
}

// isBlank tells a file without text, which a failed export leaves, from an empty array.
func isBlank(file *source.File, settings job.Source) bool {
	decoded, _, err := text.NewReader(file.NewReader(), file, settings)
	return err != nil || jsontext.NewDecoder(io.LimitReader(decoded, headSize)).PeekKind() != '['
}
