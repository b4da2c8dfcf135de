package source

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"dimly/etl/fault"
)

// File is an open regular file, or a temporary copy of a stream. A file-based Source embeds it for
// ComputeChecksum, CheckUnchanged and Close.
type File struct {
	Name string
	Size int64

	handle       *os.File
	infoAtOpen   fs.FileInfo
	needsRemoval bool // it is a temporary copy that could not be unlinked while open
}

// OpenFile opens path. If it is a pipe, it is read to its end.
func OpenFile(path string) (*File, error) {
	handle, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Usage, "no such file").WithLocation(path, 0).WithSetting("source").WithCause(err)
	}
	if err != nil {
		return nil, NewReadError(path, err)
	}
	info, err := handle.Stat()
	if err == nil && info.Mode().IsRegular() {
		return &File{Name: path, Size: info.Size(), handle: handle, infoAtOpen: info}, nil
	}
	defer handle.Close()
	switch {
	case err != nil:
		return nil, NewReadError(path, err)
	case info.IsDir():
		return nil, fault.New(fault.Usage, "this is a directory, not a file").WithLocation(path, 0).WithSetting("source")
	}
	return SpoolStream(path, handle)
}

// SpoolStream copies stream to a temporary file, since a source is read more than once.
func SpoolStream(name string, stream io.Reader) (*File, error) {
	handle, err := os.CreateTemp("", "dimly-*.csv")
	if err != nil {
		return nil, NewSpoolError(name, err)
	}
	// Where an open file can be unlinked, not even SIGKILL leaves the user's data behind.
	f := &File{Name: name, handle: handle, needsRemoval: os.Remove(handle.Name()) != nil}
	f.Size, err = io.Copy(handle, stream)
	if err == nil {
		f.infoAtOpen, err = handle.Stat()
	}
	if err != nil {
		_ = f.Close()
		return nil, NewSpoolError(name, err)
	}
	return f, nil
}

// NewSpoolError reports that a temporary copy of the named input could not be written.
func NewSpoolError(name string, err error) error {
	return fault.New(fault.Failure, "cannot keep a copy of the input: %w", err).WithLocation(name, 0).
		WithHint("Check the free space in %s, or set TMPDIR to another directory.", os.TempDir())
}

// NewReadError reports an I/O error on the named file.
func NewReadError(name string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fault.New(fault.Failure, "cannot read the file: %w", err).WithLocation(name, 0)
}

func newChangedError(name string) error {
	return fault.New(fault.Refused, "the file changed while it was being read").WithLocation(name, 0).
		WithHint("Wait until it is completely written, and try again.")
}

// NewReader returns a reader at offset 0. Several can be used concurrently.
func (f *File) NewReader() *io.SectionReader { return io.NewSectionReader(f.handle, 0, f.Size) }

// CheckUnchanged fails if the file was written to or replaced since it was opened.
func (f *File) CheckUnchanged() error {
	info, err := os.Stat(f.handle.Name())
	if err != nil {
		info, err = f.handle.Stat() // a file that was moved or deleted can still be read to its end
	}
	if err != nil {
		return NewReadError(f.Name, err)
	}
	if !os.SameFile(info, f.infoAtOpen) || info.Size() != f.Size || !info.ModTime().Equal(f.infoAtOpen.ModTime()) {
		return newChangedError(f.Name)
	}
	return nil
}

// Close closes the file, and removes it if it is temporary.
func (f *File) Close() error {
	if f.needsRemoval {
		defer os.Remove(f.handle.Name())
	}
	return f.handle.Close()
}

// ComputeChecksum hashes the file's bytes. It returns "" with any error.
func (f *File) ComputeChecksum(ctx context.Context) (string, error) {
	var hash xxh3.Hasher
	reader, buffer := f.NewReader(), make([]byte, 256<<10)
	for ctx.Err() == nil {
		size, err := io.CopyBuffer(&hash, io.LimitReader(reader, 64<<20), buffer)
		if err != nil {
			return "", NewReadError(f.Name, err)
		}
		if size == 0 {
			return FormatChecksum(&hash), nil
		}
	}
	return "", ctx.Err()
}

// ComputeFileChecksum returns the checksum of the regular file at path, or "" if it cannot be read.
func ComputeFileChecksum(ctx context.Context, path string) string {
	file, err := OpenFile(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	checksum, _ := file.ComputeChecksum(ctx)
	return checksum
}

// FormatChecksum returns the 128-bit sum of hash in hex.
func FormatChecksum(hash *xxh3.Hasher) string {
	sum := hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:])
}

// IsStream reports whether path is standard input or anything else but an existing regular file.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err != nil || !info.Mode().IsRegular()
}

// IsNameOfFile reports whether a source's name in the journal refers to the file at path, or to one of its sheets.
func IsNameOfFile(name, path string) bool {
	base := filepath.Base(path)
	return name == base || strings.HasPrefix(name, base+"[")
}
