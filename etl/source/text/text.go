// Package text turns a file's bytes into UTF-8, for the formats that are text: it handles gzip, byte order marks and encodings.
package text

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
)

const byteOrderMark = "\ufeff"

// Encoding describes how a file's bytes decode to its text.
type Encoding struct {
	IsGzip       bool
	IsTranscoded bool // not UTF-8
	BOMSize      int  // of a UTF-8 byte order mark

	fileName string
	name     string // the encoding setting
}

// NewReader decompresses raw, which reads file from its start, and transcodes it to UTF-8, which CheckText must still validate.
// Pass its errors, and those of the reader, to WrapReadError.
func NewReader(raw io.Reader, file *source.File, settings job.Source) (io.Reader, Encoding, error) {
	const magicSize, bufferSize = 16, 64 << 10
	f := Encoding{fileName: file.Name, name: settings.Encoding}
	in := bufio.NewReaderSize(raw, int(min(file.Size+magicSize, bufferSize)))
	// A Peek error is returned again by the first Read.
	magic, _ := in.Peek(magicSize)
	f.IsGzip = bytes.HasPrefix(magic, []byte("\x1f\x8b"))
	if f.IsGzip {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, f, err
		}
		in = bufio.NewReaderSize(unzipped, bufferSize)
		magic, _ = in.Peek(magicSize)
	}
	if err := checkSignature(magic); err != nil {
		return nil, f, err
	}
	charset, err := settings.ResolveEncoding()
	if err != nil {
		return nil, f, err
	}
	// UTF-8 is not decoded, since its decoder would replace invalid bytes by U+FFFD.
	var decoder transform.Transformer = transform.Nop
	if charset != unicode.UTF8 {
		decoder = charset.NewDecoder()
	}
	var encoded io.Reader = in
	switch {
	case bytes.HasPrefix(magic, []byte(byteOrderMark)):
		f.BOMSize = len(byteOrderMark)
	case charset != unicode.UTF8:
		f.IsTranscoded, encoded = true, &utf8MismatchDetector{reader: in, encoding: f, charset: charset}
	default:
		f.IsTranscoded = bytes.HasPrefix(magic, []byte("\xff\xfe")) || bytes.HasPrefix(magic, []byte("\xfe\xff"))
	}
	return transform.NewReader(encoded, unicode.BOMOverride(decoder)), f, nil
}

// checkSignature refuses the file types that are often given instead of text, by their magic bytes.
func checkSignature(magic []byte) error {
	const unpack, notData = "Unpack it. Only gzip is read as it is.", "Check that the download worked, and save the table as CSV."
	const removeFormat = "Remove format under source. If the file is compressed with gzip, unpack it."
	markup := bytes.ToLower(bytes.Join(bytes.Fields(bytes.TrimPrefix(magic, []byte(byteOrderMark))), nil))
	for _, format := range []struct{ magic, name, hint string }{
		{"PK\x03\x04", "an Excel workbook or a zip archive", removeFormat},
		{"\xd0\xcf\x11\xe0", "an Excel workbook", removeFormat},
		{"BZh9", "a bzip2 archive", unpack},
		{"\xfd7zXZ\x00", "an xz archive", unpack},
		{"\x28\xb5\x2f\xfd", "a Zstandard archive", unpack},
		{"7z\xbc\xaf", "a 7-Zip archive", unpack},
		{"SQLite format 3\x00", "a SQLite database", "Give table or query: --table or --query for init, or {database: FILE, table: NAME} as a job's source."},
		{"PAR1\x15", "a Parquet file", removeFormat},
		{"%PDF-", "a PDF document", "Export the data as CSV."},
		{"<?xml", "an XML document", "Export the data as CSV."},
		{"<!doctype", "a web page", notData},
		{"<html", "a web page", notData},
		{"<table", "a web page", notData},
		{"\xff\xfe\x00\x00", "UTF-32 text", "Save it as UTF-8."},
		{"\x00\x00\xfe\xff", "UTF-32 text", "Save it as UTF-8."},
		{"\x1f\x8b", "gzip inside gzip", "Unpack it once."},
	} {
		if bytes.HasPrefix(magic, []byte(format.magic)) || bytes.HasPrefix(markup, []byte(format.magic)) {
			return fault.New(fault.Refused, "this is %s, not CSV or JSON text", format.name).WithHint("%s", format.hint)
		}
	}
	return nil
}

// CheckText refuses NUL bytes and bytes that are invalid in the encoding. line is the number of text's first line.
func (e Encoding) CheckText(text []byte, line int) error {
	if offset := bytes.IndexByte(text, 0); offset >= 0 {
		return e.newNULError(line + countLines(text[:offset]))
	}
	offset := -1
	switch {
	case e.IsTranscoded:
		// Decoders substitute U+FFFD for invalid input.
		offset = bytes.Index(text, []byte(string(utf8.RuneError)))
	case !utf8.Valid(text):
		for offset = 0; ; {
			r, size := utf8.DecodeRune(text[offset:])
			if r == utf8.RuneError && size == 1 {
				break
			}
			offset += size
		}
	}
	if offset < 0 {
		return nil
	}
	name := "UTF-8"
	if e.IsTranscoded {
		name = cmp.Or(e.name, "UTF-16")
	}
	before := text[max(bytes.LastIndexByte(text[:offset], '\n')+1, offset-20):offset]
	return fault.New(fault.Refused, "the bytes after %s are not %s text", fault.Quote(string(bytes.ToValidUTF8(before, nil))), name).
		WithLocation(e.fileName, line+countLines(text[:offset])).WithSetting("encoding").
		WithHint("Set encoding under source to the one the file was saved in (windows-1252 for Excel in Western languages), or save it as UTF-8.")
}

func (e Encoding) newNULError(line int) error {
	err := fault.New(fault.Refused, "the line contains a NUL byte, which is not text").WithLocation(e.fileName, line)
	if line > 1 {
		return err.WithHint("A file that was cut off is often padded with them. Copy or export it again.")
	}
	return err.WithSetting("encoding").WithHint("If the file is UTF-16 without a byte order mark, set encoding under source to utf-16le or utf-16be.")
}

// WrapReadError adds fileName to an error from reading the text, and adds line to a relative line number.
func WrapReadError(fileName string, err error, line int) error {
	if located, ok := errors.AsType[*fault.Error](err); ok {
		if located.Kind == fault.Usage || located.File != "" {
			return located
		}
		return located.WithLocation(fileName, located.Line+line)
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return source.NewReadError(fileName, err)
	}
	return fault.New(fault.Refused, "the gzip file is cut off or damaged: %w", err).WithLocation(fileName, 0).
		WithHint("Copy or export it again.")
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }
