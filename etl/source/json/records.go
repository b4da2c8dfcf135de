package json

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/text"
)

const headSize = 64 << 10

// record is a top-level value, an element of the top-level array, or a malformed line. It is valid until the next is read.
type record struct {
	number    int // the line number in JSON Lines, and otherwise the ordinal
	isLine    bool
	value     rawValue
	err       *fault.Error // why the line is malformed; value is then nil
	bytesRead int64        // of the file
}

// errStopReading ends readRecords early, without an error.
var errStopReading = errors.New("stop reading")

// recordReader splits a file into records.
type recordReader struct {
	ctx         context.Context
	file        *source.File
	rawReader   *io.SectionReader
	encoding    text.Encoding
	options     []jsontext.Options
	visitRecord func(record) error

	bytesRead int64
}

// readRecords calls visit for each record of file, from the start. It returns visit's error, unless that is errStopReading.
func readRecords(ctx context.Context, file *source.File, settings job.Source, visit func(record) error) error {
	// CheckText has the better message for invalid UTF-8, and memberTree finds duplicate names faster, but not in an event's envelope.
	options := []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(!settings.IsChangeFeed())}
	r := &recordReader{ctx: ctx, file: file, rawReader: file.NewReader(), options: options, visitRecord: visit}
	decoded, encoding, err := text.NewReader(r, file, settings)
	if err == nil {
		r.encoding = encoding
		err = r.readText(bufio.NewReaderSize(decoded, headSize))
	}
	switch {
	case err == nil || errors.Is(err, errStopReading):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return text.WrapReadError(file.Name, err, 0)
}

// Read reads the file's bytes, and counts them.
func (r *recordReader) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	size, err := r.rawReader.Read(buffer)
	r.bytesRead += int64(size)
	return size, err
}

func (r *recordReader) readText(in *bufio.Reader) error {
	head, err := in.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if start := head[:min(len(head), 2)]; bytes.IndexByte(start, 0) >= 0 {
		return r.encoding.CheckText(start, 1)
	}
	isArray := bytes.HasPrefix(trimSpace(head), []byte("["))
	if !isArray && isLineDelimited(trimSpace(head), err != nil) {
		return r.readLines(in)
	}
	return r.readValues(in, isArray)
}

// isLineDelimited tells JSON Lines from concatenated values, by the start of the text.
func isLineDelimited(head []byte, isWholeText bool) bool {
	firstLine, _, hasSeveralLines := bytes.Cut(head, []byte("\n"))
	decoder := jsontext.NewDecoder(bytes.NewReader(head), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	_, err := decoder.ReadValue()
	end := int(decoder.InputOffset())
	switch {
	case err == nil && end > len(firstLine):
		return false
	case err == nil && len(trimSpace(firstLine[end:])) == 0:
		return true
	case errors.Is(err, io.ErrUnexpectedEOF) && !isWholeText:
		return !hasSeveralLines
	}
	// The first line is not one value. It is a malformed line if another is a whole record.
	return len(head) == 0 || slices.ContainsFunc(bytes.Split(head, []byte("\n")), func(line []byte) bool {
		return bytes.HasPrefix(line, []byte("{")) && jsontext.Value(line).IsValid()
	})
}

func (r *recordReader) readLines(in *bufio.Reader) error {
	var buffer bytes.Buffer // the decoder reads one without a copy
	decoder := jsontext.NewDecoder(&buffer)
	for number, atEOF := 1, false; !atEOF; number++ {
		line, err := readLine(in)
		if atEOF = errors.Is(err, io.EOF); err != nil && !atEOF {
			return text.WrapReadError(r.file.Name, err, number)
		}
		// Concatenated files have a byte order mark at each start.
		line = trimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		buffer = *bytes.NewBuffer(line)
		decoder.Reset(&buffer, r.options...)
		next := record{number: number, isLine: true, bytesRead: r.bytesRead}
		switch value, err := decoder.ReadValue(); {
		case err != nil:
			next.err = newSyntaxError(err).WithHint("Each line must be one JSON object.")
		case len(value) < len(line):
			next.err = newTrailingTextError(line[len(value):]).WithHint("Each line must be one JSON object.")
		default:
			next.value = line
		}
		if err := r.sendRecord(next); err != nil {
			return err
		}
	}
	return nil
}

// readLine is ReadSlice for a line of up to source.MaxRowBytes. A bufio.Scanner would take quadratic time on a long one.
func readLine(in *bufio.Reader) ([]byte, error) {
	line, err := in.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return line, err
	}
	for line = slices.Clone(line); errors.Is(err, bufio.ErrBufferFull); {
		var rest []byte
		rest, err = in.ReadSlice('\n')
		if line = append(line, rest...); len(line) > source.MaxRowBytes {
			return nil, newLongRecordError()
		}
	}
	return line, err
}

func (r *recordReader) sendRecord(next record) error {
	if err := r.encoding.CheckText(next.value, next.number); err != nil {
		if located, ok := errors.AsType[*fault.Error](err); ok {
			located.Line = next.number // CheckText adds the record's inner lines
		}
		return err
	}
	return r.visitRecord(next)
}

// readValues reads concatenated values, or the elements of one array.
func (r *recordReader) readValues(in io.Reader, isArray bool) error {
	limited := &limitedReader{reader: in, limit: source.MaxRowBytes}
	decoder := jsontext.NewDecoder(limited, r.options...)
	if isArray {
		_, _ = decoder.ReadToken() // the bracket that readText found
	}
	for number := 1; ; number++ {
		if isArray && decoder.PeekKind() == ']' {
			_, _ = decoder.ReadToken()
			if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) || limited.err != nil {
				return limited.err
			}
			return fault.New(fault.Refused, "there is more text after the JSON array").
				WithHint("The file must be one array of objects, or have one object on each line.")
		}
		value, err := decoder.ReadValue()
		switch {
		case limited.err != nil:
			return text.WrapReadError(r.file.Name, limited.err, number)
		case errors.Is(err, io.EOF) && !isArray:
			return nil
		case err != nil:
			return newSyntaxError(err).WithLocation(r.file.Name, number).
				WithHint("Correct the file, or export it again. If it is not JSON, set format under source.")
		case !isArray && value.Kind() != '{' && value.Kind() != 'n':
			return newTrailingTextError(value).WithLocation(r.file.Name, number)
		}
		limited.limit = decoder.InputOffset() + source.MaxRowBytes
		if err := r.sendRecord(record{number: number, value: rawValue(value), bytesRead: r.bytesRead}); err != nil {
			return err
		}
	}
}

// limitedReader fails when it is read past limit, which bounds the decoder's buffer.
type limitedReader struct {
	reader        io.Reader
	offset, limit int64
	err           error // any but io.EOF, which the decoder would report as a syntax error
}

func (r *limitedReader) Read(buffer []byte) (int, error) {
	if r.offset > r.limit {
		r.err = newLongRecordError()
		return 0, r.err
	}
	size, err := r.reader.Read(buffer[:min(int64(len(buffer)), r.limit+1-r.offset)])
	r.offset += int64(size)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return size, err
}

func trimSpace(data []byte) []byte { return bytes.Trim(data, " \t\r\n") }

func newSyntaxError(err error) *fault.Error {
	syntaxError, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fault.New(fault.Refused, "the JSON is truncated")
	case !ok:
		return fault.New(fault.Refused, "the JSON is invalid: %w", err)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return newDuplicateNameError(syntaxError.JSONPointer.LastToken())
	}
	return fault.New(fault.Refused, "the JSON is invalid at byte offset %d: %w", syntaxError.ByteOffset, syntaxError.Err)
}

func newDuplicateNameError(name string) *fault.Error {
	return fault.New(fault.Refused, "the member %s is repeated in one object", fault.Quote(name)).WithHint("Remove all but one of them.")
}

func newTrailingTextError(trailing []byte) *fault.Error {
	return fault.New(fault.Refused, "expected a JSON object or the end of the text, but found %s", fault.Quote(string(trimSpace(trailing))))
}

func newLongRecordError() *fault.Error {
	return source.NewTooLongError("record", source.MaxRowBytes).
		WithHint("If it is one object around an array of records, extract the array, as in: jq -c '.NAME[]' FILE")
}
