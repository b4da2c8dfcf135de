package xlsx

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dimly/etl/fault"
	"dimly/etl/source"
)

// The limits on unpacked sizes. They are checked against the archive's directory, and archive/zip fails on an entry
// that is longer than the directory says.
const (
	maxUnpackedBytes     = 2 << 30
	maxSharedStringBytes = 256 << 20
	maxMetadataBytes     = 64 << 20 // for the styles, and for the list of sheets
	maxRelationshipBytes = 4 << 20
)

const saveAsHint = "Save it as an Excel workbook (.xlsx), or as CSV."

// archive is the zip file of a workbook.
type archive struct {
	ctx   context.Context
	name  string
	parts map[string]*zip.File // by normalizePartName
}

// HasSignature reports whether a file that starts with signature is a zip or OLE compound file, as workbooks are.
func HasSignature(signature []byte) bool {
	return bytes.HasPrefix(signature, []byte("PK\x03\x04")) || bytes.HasPrefix(signature, []byte(compoundFileSignature))
}

func openArchive(ctx context.Context, file *source.File) (*archive, error) {
	a := &archive{ctx: ctx, name: file.Name, parts: map[string]*zip.File{}}
	header := make([]byte, 512)
	_, _ = file.NewReader().ReadAt(header, 0) // zip.NewReader returns a read error again
	switch {
	case bytes.HasPrefix(header, []byte(compoundFileSignature)):
		return nil, newCompoundFileError(file, header).WithLocation(a.name, 0)
	case !HasSignature(header):
		return nil, a.newRefusal("this is not an Excel workbook").WithSetting("format").WithHint("Correct format under source, or remove it.")
	}
	reader, err := zip.NewReader(file.NewReader(), file.Size)
	if err != nil {
		return nil, a.wrapError(err)
	}
	var totalSize uint64
	for _, entry := range reader.File {
		const encryptedFlag = 1
		name := normalizePartName(entry.Name)
		totalSize += min(entry.UncompressedSize64, maxUnpackedBytes+1)
		switch {
		case entry.Flags&encryptedFlag != 0:
			return nil, a.newRefusal("this is an encrypted zip archive").WithHint("Unpack it, and give the file inside.")
		case totalSize > maxUnpackedBytes:
			return nil, newTooLargeError("workbook", maxUnpackedBytes).WithLocation(a.name, 0)
		case a.parts[name] != nil && !entry.FileInfo().IsDir():
			return nil, a.wrapError(fmt.Errorf("it has two parts named %s", fault.Quote(entry.Name)))
		}
		a.parts[name] = entry
	}
	return a, nil
}

func normalizePartName(name string) string {
	if unescaped, err := url.PathUnescape(name); err == nil {
		name = unescaped
	}
	return strings.ToLower(path.Join("/", strings.ReplaceAll(name, `\`, "/")))
}

const compoundFileSignature = "\xd0\xcf\x11\xe0"

// newCompoundFileError tells an encrypted workbook from an .xls file by the stream names in the first directory sector ([MS-CFB] 2.2).
func newCompoundFileError(file *source.File, header []byte) *fault.Error {
	sectorSize := int64(1) << min(header[0x1e], 12)
	directory := make([]byte, sectorSize)
	_, _ = file.NewReader().ReadAt(directory, (int64(binary.LittleEndian.Uint32(header[0x30:]))+1)*sectorSize) // on an error, no name matches
	names := string(bytes.ReplaceAll(directory, []byte{0}, nil))
	switch {
	case strings.Contains(names, "Encrypt") || strings.Contains(names, "DataSpaces"):
		return fault.New(fault.Refused, "the workbook is encrypted").WithHint("Open it in Excel, and save a copy without a password or sensitivity label.")
	case strings.Contains(names, "Workbook") || strings.Contains(names, "Book"):
		return fault.New(fault.Refused, "this is a workbook in the old Excel format (.xls)").WithHint(saveAsHint)
	}
	return fault.New(fault.Refused, "this is an Office file that is encrypted, or in an old format such as .xls").
		WithHint("Save it as an Excel workbook (.xlsx) without a password, or as CSV.")
}

func newTooLargeError(subject string, limit int64) *fault.Error {
	return fault.New(fault.Refused, "the unpacked %s is larger than %s MiB, which is the limit", subject, fault.FormatNumber(int(limit>>20))).
		WithHint("Save the sheet as CSV, which has no size limit.")
}

func (a *archive) newRefusal(format string, args ...any) *fault.Error {
	return fault.New(fault.Refused, format, args...).WithLocation(a.name, 0)
}

// wrapError converts an error from reading the archive to one for the user.
func (a *archive) wrapError(err error) error {
	if err == nil || a.ctx.Err() != nil {
		return a.ctx.Err()
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		if refusal.File == "" {
			refusal.File = a.name
		}
		return refusal
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return source.NewReadError(a.name, err)
	}
	return a.newRefusal("the workbook is damaged or truncated: %w", err).WithHint("Copy or export it again.")
}

// openPart returns a scanner inside the root element of the named part, which may have maxSize bytes.
func (a *archive) openPart(name string, maxSize int64) *xmlScanner {
	entry := a.parts[name]
	if entry == nil {
		return &xmlScanner{err: fmt.Errorf("the part %s is missing", fault.Quote(name))}
	}
	if a.getPartSize(name) > maxSize {
		return &xmlScanner{err: newTooLargeError("part "+fault.Quote(entry.Name), maxSize)}
	}
	reader, err := entry.Open() // it holds no resource that needs Close
	if err != nil {
		return &xmlScanner{err: err}
	}
	s := &xmlScanner{reader: transform.NewReader(cancellableReader{a.ctx, reader}, unicode.BOMOverride(transform.Nop))}
	if !s.findChild(0) {
		s.setError(errMalformedXML)
	}
	return s
}

// getPartSize returns the unpacked size of the named part, or 0 if it is missing.
func (a *archive) getPartSize(name string) int64 {
	if entry := a.parts[name]; entry != nil {
		return int64(entry.UncompressedSize64)
	}
	return 0
}

type cancellableReader struct {
	ctx    context.Context
	reader io.Reader
}

func (r cancellableReader) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.reader.Read(buffer)
}

// relationship is a reference to a part. kind is the last segment of its type, which strict and transitional OOXML share.
type relationship struct{ kind, partName string }

// readRelationships returns the relationships of the named part by id, and the target of each kind.
func (a *archive) readRelationships(partName string) (byID map[string]relationship, partsByKind map[string]string, err error) {
	directory, base := path.Split(partName)
	byID, partsByKind = map[string]relationship{}, map[string]string{}
	s := a.openPart(directory+"_rels/"+base+".rels", maxRelationshipBytes)
	for s.findNamedChild(1, "Relationship") {
		target := s.getAttribute("Target")
		if strings.IndexAny(target, `/\`) != 0 {
			target = directory + target
		}
		r := relationship{path.Base(s.getAttribute("Type")), normalizePartName(target)}
		byID[s.getAttribute("Id")], partsByKind[r.kind] = r, r.partName
	}
	s.readToEnd()
	return byID, partsByKind, s.err
}
