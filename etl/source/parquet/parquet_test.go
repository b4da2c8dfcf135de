package parquet_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"dimly/etl/source"
	"dimly/etl/source/sourcetest"
	"dimly/etl/value"
)

func encodeRows[T any](t testing.TB, rows []T, options ...parquet.WriterOption) string {
	t.Helper()
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, options...); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// encodeColumn returns a file with the one column c.
func encodeColumn(t *testing.T, node parquet.Node, values ...any) string {
	t.Helper()
	var file bytes.Buffer
	writer := parquet.NewWriter(&file, parquet.NewSchema("root", parquet.Group{"c": node}))
	for _, v := range values {
		if _, err := writer.WriteRows([]parquet.Row{{parquet.ValueOf(v).Level(0, 0, 0)}}); err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func editFooter(t *testing.T, content string, edit func(*format.FileMetaData)) string {
	t.Helper()
	file, err := parquet.OpenFile(strings.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	edit(file.Metadata())
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), file.Metadata())
	if err != nil {
		t.Fatal(err)
	}
	return appendFooter(content, string(footer))
}

func appendFooter(content, footer string) string {
	return content + footer + string(binary.LittleEndian.AppendUint32(nil, uint32(len(footer)))) + "PAR1"
}

func dumpFile(t *testing.T, content string, expectedColumns ...string) string {
	t.Helper()
	return sourcetest.DumpContent(t, "in.parquet", content, source.Options{ExpectedColumns: expectedColumns})
}

func TestLogicalTypes(t *testing.T) {
	halfFloats := encodeColumn(t, parquet.Leaf(parquet.FixedLenByteArrayType(2)), [2]byte{0, 0xbe}, [2]byte{0, 0x7c})
	halfFloats = editFooter(t, halfFloats, func(m *format.FileMetaData) {
		m.Schema[1].LogicalType.Value = &format.Float16Type{}
	})
	convertedType := editFooter(t, encodeColumn(t, parquet.Timestamp(parquet.Microsecond), int64(1500000)), func(m *format.FileMetaData) {
		m.Schema[1].LogicalType.Value = nil
	})
	for _, c := range []struct {
		content      string
		expectedType value.Type
		expected     string
	}{
		{encodeColumn(t, parquet.Date(), int32(19753), int32(-1), int32(2932897), int32(math.MaxInt32)), value.Date,
			"1:2024-01-31 / 2:1969-12-31 / 3:10000-01-01 / 4:!c the date is infinite…"},
		{encodeColumn(t, parquet.Timestamp(parquet.Millisecond), int64(-1)), value.Timestamp, "1:1969-12-31 23:59:59.999"},
		{encodeColumn(t, parquet.Timestamp(parquet.Nanosecond), int64(86400000000001)), value.Timestamp, "1:1970-01-02 00:00:00.000000001"},
		{convertedType, value.Timestamp, "1:1970-01-01 00:00:01.5"},
		{encodeColumn(t, parquet.Leaf(parquet.Int96Type), deprecated.Int96{1e9, 0, 2440589}), value.Timestamp, "1:1970-01-02 00:00:01"},
		{encodeColumn(t, parquet.Time(parquet.Millisecond), int32(49510250)), value.Text, "1:13:45:10.25"},
		{encodeColumn(t, parquet.Decimal(2, 9, parquet.Int32Type), int32(-5), int32(1250)), value.Decimal, "1:-0.05 / 2:12.50"},
		{encodeColumn(t, parquet.Decimal(0, 18, parquet.Int64Type), int64(0), int64(7)), value.Decimal, "1:0 / 2:7"},
		{encodeColumn(t, parquet.Decimal(3, 21, parquet.FixedLenByteArrayType(9)), [9]byte{0xff}), value.Decimal, "1:-18446744073709551.616"},
		{encodeColumn(t, parquet.Uint(32), int32(-1)), value.Integer, "1:4294967295"},
		{encodeColumn(t, parquet.Uint(64), int64(-1)), value.Integer, "1:18446744073709551615"},
		{encodeColumn(t, parquet.UUID(), [16]byte{0xab, 15: 1}), value.Text, "1:ab000000-0000-0000-0000-000000000001"},
		{encodeColumn(t, parquet.Leaf(parquet.FloatType), float32(1.1), float32(math.NaN())), value.Decimal, "1:1.1 / 2:!c the value is NaN…"},
		{encodeColumn(t, parquet.Leaf(parquet.DoubleType), 1e15, 1e300, 1e-7, 1e-10), value.Decimal, "1:1000000000000000 / 2:1e+300 / 3:0.0000001 / 4:1e-10"},
		{halfFloats, value.Decimal, "1:-1.5 / 2:!c the value is +Inf…"},
		{encodeColumn(t, parquet.Leaf(parquet.ByteArrayType), "São", "\x01", "\xff"), value.Text,
			"1:São / 2:!c the value is binary… / 3:!c the value is binary…"},
	} {
		sourcetest.CheckDump(t, dumpFile(t, c.content), "c / "+c.expected)
		if table, err := sourcetest.OpenContent(t, "export", c.content, source.Options{}); err != nil || !slices.Equal(table.Types, []value.Type{c.expectedType}) {
			t.Errorf("%s: expected the type %s; error %v", c.expected, c.expectedType, err)
		}
	}
}

type encodedRow struct {
	PlainString       string  `parquet:"plain,plain"`
	DictionaryString  *string `parquet:"dictionary,dict"`
	DeltaString       string  `parquet:"prefixed,delta"`
	DeltaLengthString string  `parquet:"lengths"`
	DeltaInt32        int32   `parquet:"small,delta"`
	DeltaInt64        int64   `parquet:"large,delta"`
	StreamSplitFloat  float64 `parquet:"split,split"`
	Flag              bool    `parquet:"flag"`
}

func buildEncodedRows(count int) (rows []encodedRow, expected string) {
	lines := []string{"plain|dictionary|prefixed|lengths|small|large|split|flag"}
	for i := range count {
		row := encodedRow{
			PlainString: fmt.Sprint("p", i), DeltaString: fmt.Sprint("store ", i*i), DeltaLengthString: strings.Repeat("x", i%7),
			DeltaInt32: int32(i * 987654321), DeltaInt64: int64(-i) << 40, StreamSplitFloat: float64(i) + 0.5, Flag: i%3 == 0,
		}
		city := ""
		if i%5 != 0 {
			city = fmt.Sprint("city", i/20%11)
			row.DictionaryString = &city
		}
		rows = append(rows, row)
		lines = append(lines, fmt.Sprintf("%d:%s|%s|%s|%s|%d|%d|%v|%t", i+1, row.PlainString, city, row.DeltaString, row.DeltaLengthString, row.DeltaInt32, row.DeltaInt64, row.StreamSplitFloat, row.Flag))
	}
	return rows, strings.Join(lines, " / ")
}

func TestEncodingsAndCodecs(t *testing.T) {
	rows, expected := buildEncodedRows(700)
	for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Brotli, &parquet.Zstd, &parquet.Lz4Raw} {
		for _, version := range []int{1, 2} {
			content := encodeRows(t, rows, parquet.Compression(codec), parquet.DataPageVersion(version), parquet.PageBufferSize(2048), parquet.MaxRowsPerRowGroup(400))
			if actual := dumpFile(t, content); actual != expected {
				t.Errorf("%s, page version %d: actual %.500s", codec, version, actual)
			}
		}
	}
}

func TestNestedColumns(t *testing.T) {
	type address struct{ City *string }
	type store struct {
		Tags    []string `parquet:"tags,list"`
		Hours   map[string]int32
		Address *address
		Rate    float64
		ID      int64
	}
	content := encodeRows(t, []store{{Tags: []string{"a", "b"}, Address: &address{new("Lima")}, ID: 1}, {Address: &address{}, ID: 2}, {Rate: math.NaN(), ID: 3}})
	sourcetest.CheckDump(t, dumpFile(t, content, "id", "address.city"), "Address.City|Rate|ID / 1:Lima||1 / 2:||2 / 3:||3")
	sourcetest.CheckDump(t, dumpFile(t, content, "id", "tags"), `refused: …column "tags": the column is a list…`)
	sourcetest.CheckDump(t, dumpFile(t, content, "hours.monday"), `refused: …column "Hours": the column is a map…`)
	all := source.Options{ExpectedColumns: []string{"id"}, ListsAllColumns: true}
	sourcetest.CheckDump(t, sourcetest.DumpContent(t, "in.parquet", content, all), "Address.City|Rate|ID / 1:Lima|0|1 / 2:|0|2 / 3:|NaN|3")
}

func TestCorruptFilesAreRefused(t *testing.T) {
	rows, _ := buildEncodedRows(20)
	content := encodeRows(t, rows, parquet.DataPageVersion(1))
	for expected, damaged := range map[string]string{
		"truncated":             content[:len(content)-1],
		"wrong checksum":        strings.Replace(content, "p17", "p18", 1),
		"encrypted":             "PARE" + content[4:len(content)-4] + "PARE",
		"declares 21 rows":      editFooter(t, content, func(m *format.FileMetaData) { m.NumRows++ }),
		"match its row group":   editFooter(t, content, func(m *format.FileMetaData) { m.RowGroups[0].NumRows-- }),
		"LZO is not supported":  editFooter(t, content, func(m *format.FileMetaData) { m.RowGroups[0].Columns[0].MetaData.Codec = format.LZO }),
		"a list is too long":    appendFooter("PAR1", "\x15\x02\x19\xfc\xff\xff\xff\xff\x07"),
		"nested too deeply":     appendFooter("PAR1", "\x15\x02"+strings.Repeat("\xfc", 1<<20)),
		"it has no 2147483647 ": content[:len(content)-8] + "\xff\xff\xff\x7fPAR1",
	} {
		actual := dumpFile(t, damaged)
		if !strings.HasPrefix(actual, "refused: ") || !strings.Contains(actual, expected) {
			t.Errorf("actual %.300s, expected %s", actual, expected)
		}
	}
}

// encodePage returns a page of valueCount values, with no checksum. With format.PlainDictionary, it is a dictionary page.
func encodePage(t *testing.T, encoding format.Encoding, valueCount, uncompressedSize int32, body string) string {
	t.Helper()
	header := format.PageHeader{UncompressedPageSize: uncompressedSize, CompressedPageSize: int32(len(body))}
	if encoding == format.PlainDictionary { //nolint:staticcheck // files of format version 1 have the deprecated encoding
		header.Type, header.DictionaryPageHeader = format.DictionaryPage, thrift.New(format.DictionaryPageHeader{NumValues: valueCount})
	} else {
		header.DataPageHeader = thrift.New(format.DataPageHeader{NumValues: valueCount, Encoding: encoding})
	}
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded) + body
}

// replaceChunk returns content with pages as its first column chunk.
func replaceChunk(t *testing.T, content string, codec format.CompressionCodec, pages string) string {
	t.Helper()
	edited := editFooter(t, content, func(m *format.FileMetaData) {
		chunk := &m.RowGroups[0].Columns[0].MetaData
		chunk.Codec, chunk.DataPageOffset, chunk.TotalCompressedSize = codec, int64(len(content)), int64(len(pages))
	})
	return content + pages + edited[len(content):]
}

func TestPagesAreChecked(t *testing.T) {
	const seven, eight = "\x07\x00\x00\x00", "\x08\x00\x00\x00"
	content := encodeColumn(t, parquet.Int(32), int32(0), int32(0))
	dictionary := encodePage(t, format.PlainDictionary, 2, 8, seven+eight) //nolint:staticcheck // files of format version 1 have the deprecated encoding
	encodeIndexes := func(body string) string {
		return dictionary + encodePage(t, format.RLEDictionary, 2, int32(len(body)), body)
	}
	for _, c := range []struct {
		codec           format.CompressionCodec
		pages, expected string
	}{
		{format.Uncompressed, encodeIndexes("\x01\x04\x01"), "c / 1:8 / 2:8"},
		{format.Uncompressed, encodeIndexes("\x08\x03\x01\x00"), "c / 1:8 / 2:7"},
		{format.Uncompressed, encodeIndexes("\x01\x02\x01"), "refused: …invalid or incomplete…"},
		{format.Uncompressed, encodeIndexes("\x01\xfe\xff\xff\xff\x0f\x01"), "refused: …does not hold the 2 values…"},
		{format.Uncompressed, encodeIndexes("\x02\x04\x03"), "refused: …in.parquet…damaged…"},
		{format.Uncompressed, encodePage(t, format.Plain, 2, 4, seven), "refused: …invalid or incomplete…"},
		{format.Uncompressed, encodePage(t, format.Plain, 1, 4, seven), "refused: …record 2…damaged…"},
		{format.Uncompressed, encodePage(t, format.Plain, 3, 12, seven+seven+seven), "refused: …more values than its row group…"},
		{format.Uncompressed, encodePage(t, format.DeltaBinaryPacked, 2, 9, "\x80\x01\x04\xff\xff\xff\xff\x07\x00"), "refused: …does not hold…"},
		{format.Snappy, encodePage(t, format.Plain, 2, math.MaxInt32, seven), "refused: …longer than 256 MiB…"},
		{format.Snappy, encodePage(t, format.Plain, 2, 8, "\xff\xff\xff\xff\x0f"), "refused: …cannot be decompressed…"},
		{format.Lz4Raw, encodePage(t, format.Plain, 2, 8, "\x80"+seven+eight), "c / 1:7 / 2:8"},
		{format.Lz4Raw, encodePage(t, format.Plain, 2, 8, "\x90"+seven+eight), "refused: …cannot be decompressed…"},
		{format.Lz4, encodePage(t, format.Plain, 2, 8, "\x80"+seven+eight), "refused: …LZ4 is not supported…"},
	} {
		sourcetest.CheckDump(t, dumpFile(t, replaceChunk(t, content, c.codec, c.pages)), c.expected)
	}
}

// FuzzCorruptFile overwrites a part of a valid file, and checks that reading it yields all rows or a refusal, and allocates within the limits.
func FuzzCorruptFile(f *testing.F) {
	rows, _ := buildEncodedRows(40)
	content := removeChecksums(f, encodeRows(f, rows))
	for offset := 4; offset < len(content); offset += 97 {
		f.Add(uint(offset), []byte("\xfe\xff\xff\xff\x07"))
	}
	f.Fuzz(func(t *testing.T, offset uint, patch []byte) {
		damaged := []byte(content)
		copy(damaged[offset%uint(len(damaged)):], patch)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		actual := dumpFile(t, string(damaged))
		runtime.ReadMemStats(&after)
		isPartial := !strings.HasPrefix(actual, "refused: ") && !strings.Contains(actual, " / 40:")
		if allocated := after.TotalAlloc - before.TotalAlloc; isPartial || allocated > 300<<20 {
			t.Fatalf("allocated %d bytes: %.300s", allocated, actual)
		}
	})
}

// removeChecksums sets each page's checksum to 0, which means none, so that damage reaches the decoders. The varint keeps its size.
func removeChecksums(t testing.TB, content string) string {
	data := []byte(content)
	for offset := 4; ; {
		var header format.PageHeader
		reader := new(thrift.CompactProtocol).NewReaderFromBytes(data[offset:])
		if thrift.NewDecoder(reader).Decode(&header) != nil {
			return string(data)
		}
		checksum := binary.AppendVarint(nil, int64(header.CRC))
		index := bytes.Index(data[offset:], checksum)
		if index < 0 {
			t.Fatalf("no checksum at offset %d", offset)
		}
		copy(data[offset+index:], append(bytes.Repeat([]byte{0x80}, len(checksum)-1), 0))
		offset += reader.BytesRead() + int(header.CompressedPageSize)
	}
}
