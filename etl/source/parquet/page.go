package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"dimly/etl/fault"
	"dimly/etl/source"
)

const maxPageBytes = 256 << 20

// pageBuffers is the scratch memory of checkNextPage, which all columns share.
type pageBuffers struct{ storedBytes, decompressedBytes []byte }

// checkNextPage checks the sizes and counts that the next data page declares, and those of a dictionary before it. The library
// allocates them unchecked, and a failed allocation ends the process. It returns an upper bound on the page's non-null values.
func (r *chunkReader) checkNextPage() (storedCount int64, err *fault.Error) {
	header := format.PageHeader{Type: format.DictionaryPage}
	var body []byte
	for header.Type == format.DictionaryPage {
		if header, body, err = r.readStoredPage(); err != nil {
			return 0, err
		}
	}
	v1, v2 := header.DataPageHeader.V, header.DataPageHeaderV2.V
	valueCount, encoding, levelsSize := v2.NumValues, v2.Encoding, int(v2.DefinitionLevelsByteLength)
	body = body[v2.RepetitionLevelsByteLength:]
	if header.Type == format.DataPage {
		valueCount, encoding = v1.NumValues, v1.Encoding
		if r.leaf.MaxDefinitionLevel() > 0 {
			levelsSize, body = int(binary.LittleEndian.Uint32(body)), body[4:]
		}
	}
	const maxPaddingCount = 1 << 16 // writers pad the last bit-packed run
	levelCount := countRunValues(body[:levelsSize], bits.Len(uint(r.leaf.MaxDefinitionLevel())))
	storedCount = r.countStoredValues(encoding, body[levelsSize:], int64(valueCount))
	if max(levelCount, storedCount) > int64(valueCount)+maxPaddingCount {
		return 0, newCorruptionError("the page before offset %d does not hold the %d values that it declares", r.offset, valueCount)
	}
	return storedCount, nil
}

// readStoredPage returns the page at r.offset, decompressed, and advances r.offset.
func (r *chunkReader) readStoredPage() (header format.PageHeader, body []byte, err *fault.Error) {
	offset := r.offset
	if header, err = r.readPageHeader(); err != nil {
		return header, nil, err
	}
	v2 := header.DataPageHeaderV2.V
	valueCount := max(header.DataPageHeader.V.NumValues, v2.NumValues, header.DictionaryPageHeader.V.NumValues)
	if max(int64(header.CompressedPageSize), int64(header.UncompressedPageSize), int64(valueCount)*int64(max(r.byteWidth, 4))) > maxPageBytes {
		return header, nil, source.NewTooLongError("decoded page", maxPageBytes).
			WithHint("Export the file with smaller pages or row groups. If it is damaged, copy it again.")
	}
	if body, err = readBytes(r.file, r.buffers.storedBytes, r.offset, int64(header.CompressedPageSize)); err != nil {
		return header, nil, err
	}
	r.offset, r.buffers.storedBytes = r.offset+int64(len(body)), body
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(body) {
		return header, nil, newCorruptionError("the page at offset %d has a wrong checksum", offset)
	}
	if r.codec != format.Uncompressed && (!v2.IsCompressed.Valid || v2.IsCompressed.V) {
		levelsSize := v2.RepetitionLevelsByteLength + v2.DefinitionLevelsByteLength // version 2 stores levels uncompressed
		stored := body[levelsSize:]
		r.buffers.decompressedBytes = slices.Grow(append(r.buffers.decompressedBytes[:0], body[:levelsSize]...), int(header.UncompressedPageSize))
		body = r.buffers.decompressedBytes[:header.UncompressedPageSize]
		if !decompressPage(r.codec, body[levelsSize:], stored) {
			return header, nil, newCorruptionError("the page at offset %d cannot be decompressed", offset)
		}
	}
	return header, body, nil
}

// readPageHeader advances r.offset past the header. Its size is unknown, and its statistics may hold whole values.
func (r *chunkReader) readPageHeader() (header format.PageHeader, err *fault.Error) {
	for size := int64(1 << 10); size <= 2*source.MaxRowBytes; size *= 8 {
		data, err := readBytes(r.file, nil, r.offset, min(size, r.file.Size-r.offset))
		if err != nil {
			return header, err
		}
		if headerSize, err := decodeThrift(data, &header); err == nil {
			r.offset += int64(headerSize)
			return header, nil
		}
	}
	return header, newCorruptionError("the page header at offset %d is invalid", r.offset)
}

// decompressPage reports whether stored decompresses to exactly the size of target.
func decompressPage(codec format.CompressionCodec, target, stored []byte) bool {
	var frame zstd.Header
	switch snappySize, _ := snappy.DecodedLen(stored); {
	case codec == format.Lz4Raw: // on an error, the library's codec doubles its buffer without end
		size, err := lz4.UncompressBlock(stored, target)
		return err == nil && size == len(target)
	case codec == format.Snappy && snappySize != len(target), codec == format.Zstd && frame.Decode(stored) == nil && frame.FrameContentSize > uint64(len(target)):
		return false
	}
	decoded, err := parquet.LookupCompressionCodec(codec).Decode(target, stored)
	copy(target, decoded)
	return err == nil && len(decoded) == len(target)
}

// countStoredValues returns the number of values that data holds or declares, or valueCount if only decoding would give it.
func (r *chunkReader) countStoredValues(encoding format.Encoding, data []byte, valueCount int64) int64 {
	switch {
	case len(data) == 0:
		return 0
	case encoding == format.PlainDictionary || encoding == format.RLEDictionary: //nolint:staticcheck // files of format version 1 have the deprecated encoding
		return countRunValues(data[1:], int(data[0]))
	case encoding == format.RLE:
		return countRunValues(data[4:], 1)
	case encoding == format.DeltaBinaryPacked || encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray:
		var count uint64
		for range 3 { // the block size, the miniblock count, and the value count
			var size int
			count, size = binary.Uvarint(data)
			data = data[max(size, 0):]
		}
		return int64(min(count, math.MaxInt32))
	case r.byteWidth > 0:
		return int64(len(data) / r.byteWidth)
	}
	return valueCount
}

// countRunValues sums the lengths of the runs in data, which is in the hybrid of run-length encoding and bit packing.
// It returns math.MaxInt64 if a run exceeds data.
func countRunValues(data []byte, bitWidth int) (count int64) {
	for len(data) > 0 {
		header, headerSize := binary.Uvarint(data)
		length, size := int64(min(header>>1, math.MaxInt32)), int64(bitWidth+7)/8
		if header&1 == 1 || length == 0 {
			length, size = 8*length, length*int64(bitWidth)
		}
		size += int64(headerSize)
		switch missingSize := size - int64(len(data)); {
		case header&1 == 1 && missingSize > 0 && missingSize < int64(bitWidth): // some writers do not pad the last 8 values
			return count + int64(8*(len(data)-headerSize)/bitWidth)
		case headerSize <= 0 || missingSize > 0:
			return math.MaxInt64
		}
		count, data = count+length, data[size:]
	}
	return count
}
