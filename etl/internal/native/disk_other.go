//go:build !linux

package native

// BufferWrites does nothing: the I/O tuning is tested only on Linux.
func (*Conn) BufferWrites(int32) {}

// StartWriteback does nothing outside Linux.
func (*Conn) StartWriteback() {}

// StartDirectorySync does nothing outside Linux.
func StartDirectorySync(string) (stop func()) { return func() {} }

// AdviseHugePages does nothing outside Linux.
func AdviseHugePages[T any]([]T) {}
