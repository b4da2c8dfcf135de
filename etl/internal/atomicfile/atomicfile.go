// Package atomicfile compares files by identity, and replaces them atomically.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"

	"dimly/etl/fault"
)

// ResolvePath returns the absolute form of path, with the symbolic links in its existing prefix resolved.
func ResolvePath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(ResolvePath(dir), filepath.Base(path))
	}
	return path
}

// IsSameFile reports whether a and b refer to the same file, which need not exist yet.
func IsSameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(first, second)
	}
	return ResolvePath(a) == ResolvePath(b)
}

// CheckWritable rejects a path that cannot become a regular file, so that a caller can fail early.
func CheckWritable(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fault.New(fault.Usage, "this is a directory or a device").WithLocation(path, 0).WithHint("Give the name of a file.")
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return newWriteError(path, err)
	}
	return nil
}

// Replace atomically replaces path with the output of write; on error, path is unchanged. It follows
// a symbolic link, and preserves an existing file's permissions.
func Replace(path string, write func(io.Writer) error) error {
	if err := CheckWritable(path); err != nil {
		return err
	}
	target := ResolvePath(path)
	// Unlike os.CreateTemp, this gives a new file the permissions of the user's umask.
	temp, err := os.OpenFile(filepath.Join(filepath.Dir(target), ".dimly-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return newWriteError(path, err)
	}
	defer os.Remove(temp.Name())
	defer temp.Close()

	if old, statErr := os.Stat(target); statErr == nil {
		err = temp.Chmod(old.Mode().Perm())
	}
	if err == nil {
		err = write(temp)
	}
	if err == nil {
		err = errors.Join(temp.Sync(), temp.Close())
	}
	if err == nil {
		err = atomic.ReplaceFile(temp.Name(), target)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == temp.Name() {
		return newWriteError(path, err)
	}
	return err
}

func newWriteError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // omit the temporary file's name from the message
	}
	return fault.New(fault.Failure, "cannot write the file: %w", err).WithLocation(path, 0)
}
