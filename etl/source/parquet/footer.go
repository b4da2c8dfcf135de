package parquet

import (
	"encoding/binary"
	"errors"
	"runtime"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"dimly/etl/fault"
	"dimly/etl/source"
)

const (
	magic, encryptedMagic = "PAR1", "PARE"
	trailerSize           = 8 // the footer's size, and the magic
	maxFooterBytes        = 64 << 20
)

// IsParquet reports whether file starts like a Parquet file, or both starts and ends with its magic.
func IsParquet(file *source.File) bool {
	// A read error is returned again when the file is decoded.
	start, _ := readBytes(file, nil, 0, int64(len(magic)+1))
	end, _ := readBytes(file, nil, file.Size-int64(len(magic)), int64(len(magic)))
	isMagic := string(end) == magic || string(end) == encryptedMagic
	// 0x15 is the first field of a page header, and of the footer.
	return string(start) == magic+"\x15" || isMagic && len(start) > 0 && string(start[:len(magic)]) == string(end)
}

// readBytes reads size bytes at offset, into buffer if it is large enough.
func readBytes(file *source.File, buffer []byte, offset, size int64) ([]byte, *fault.Error) {
	if offset < 0 || size < 0 || offset > file.Size-size {
		return nil, newCorruptionError("it has no %d bytes at offset %d", size, offset)
	}
	data := slices.Grow(buffer[:0], int(size))[:size]
	if count, err := file.NewReader().ReadAt(data, offset); count < len(data) {
		return nil, fault.New(fault.Failure, "cannot read the file: %w", err)
	}
	return data, nil
}

// openFile calls parquet.OpenFile, after checking that the footer is within the limits and not encrypted.
func openFile(file *source.File) (*parquet.File, error) {
	encryptedError := fault.New(fault.Refused, "the Parquet file is encrypted").WithHint("Export it without encryption.")
	trailer, err := readBytes(file, nil, file.Size-trailerSize, trailerSize)
	switch {
	case err != nil && err.Kind == fault.Failure:
		return nil, err
	case err == nil && string(trailer[4:]) == encryptedMagic:
		return nil, encryptedError
	case err != nil || string(trailer[4:]) != magic:
		return nil, fault.New(fault.Refused, "the file is truncated, or is not Parquet: it does not end in %s", magic).WithHint("Copy or export it again.")
	}
	size := int64(binary.LittleEndian.Uint32(trailer))
	if size > maxFooterBytes && size < file.Size {
		return nil, source.NewTooLongError("footer", maxFooterBytes).WithHint("Export the file with larger row groups.")
	}
	data, err := readBytes(file, nil, file.Size-trailerSize-size, size)
	if err != nil {
		return nil, err
	}
	var footer format.FileMetaData
	if _, err := decodeThrift(data, &footer); err != nil {
		return nil, newCorruptionError("its footer is invalid: %w", err)
	}
	if footer.EncryptionAlgorithm.Value != nil {
		return nil, encryptedError
	}
	opened, openError := parquet.OpenFile(file.NewReader(), file.Size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if openError != nil {
		return nil, newCorruptionError("%w", openError)
	}
	return opened, nil
}

// decodeThrift decodes the struct at the start of data, and returns its size.
func decodeThrift(data []byte, target any) (int, error) {
	reader, _ := new(thrift.CompactProtocol).NewReaderFromBytes(data).(thriftReader)
	err := thrift.NewDecoder(&boundedReader{thriftReader: reader}).Decode(target)
	return reader.BytesRead(), err
}

type thriftReader interface {
	thrift.Reader
	Discard(size int) (int, error) // without it, the decoder does not advance past a string in an unknown field
}

// boundedReader limits the lengths of lists, which the decoder allocates at once, and the nesting of structs.
type boundedReader struct {
	thriftReader
	fieldCount int
}

func (r *boundedReader) ReadList() (thrift.List, error) {
	const maxLength = 1 << 17
	list, err := r.thriftReader.ReadList()
	if list.Size > maxLength {
		err = errors.New("a list is too long")
	}
	return list, err
}

// ReadField samples the call stack, since the decoder does not report its depth.
func (r *boundedReader) ReadField() (thrift.Field, error) {
	const maxFrameCount, samplingInterval = 500, 1024
	if r.fieldCount++; r.fieldCount%samplingInterval == 0 && runtime.Callers(maxFrameCount, make([]uintptr, 1)) > 0 {
		return thrift.Field{}, errors.New("it is nested too deeply")
	}
	return r.thriftReader.ReadField()
}
