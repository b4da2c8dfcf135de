package parquet

import (
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// column is a leaf of the schema that has one value in each row.
type column struct {
	name         string // as in address.city
	leaf         *parquet.Column
	physicalType format.Type
	byteWidth    int // of a value in bytes; 0 for a byte array or a boolean
	valueType    value.Type
	format       formatFunc // nil for text
}

type omittedColumn struct{ name, description string }

type schema struct {
	columns        []column
	omittedColumns []omittedColumn

	remainingElements []format.SchemaElement // in depth-first order; they have annotations that parquet.Column lacks, such as Float16
}

// addChildren adds the descendants of parent. With isOmitted, it only consumes their elements.
func (s *schema) addChildren(parent *parquet.Column, prefix string, isOmitted bool) error {
	const maxNameBytes = 1024
	for _, child := range parent.Columns() {
		element := &s.remainingElements[0]
		s.remainingElements = s.remainingElements[1:]
		name := prefix + value.NormalizeCell(element.Name)
		if len(name) > maxNameBytes {
			return fault.New(fault.Refused, "the name %s is longer than %d bytes, which is the limit", fault.Quote(name), maxNameBytes)
		}
		description := describeUnsupportedType(child, element)
		if description != "" && !isOmitted {
			s.omittedColumns = append(s.omittedColumns, omittedColumn{name, description})
		} else if child.Leaf() && !isOmitted {
			s.addColumn(child, element, name)
		}
		if err := s.addChildren(child, name+".", isOmitted || description != ""); err != nil {
			return err
		}
	}
	return nil
}

func (s *schema) addColumn(leaf *parquet.Column, element *format.SchemaElement, name string) {
	c := column{name: name, leaf: leaf, physicalType: element.Type.V, byteWidth: leaf.Type().Length()}
	if c.physicalType != format.FixedLenByteArray {
		c.byteWidth /= 8 // the length of other types is in bits
	}
	logicalType := getLogicalType(leaf, element)
	_, isNull := logicalType.(*format.NullType)
	c.valueType, c.format = selectFormat(logicalType, c.physicalType, c.byteWidth)
	// The library decodes by the logical type, even if the physical type contradicts it.
	isConsistent := leaf.Type().Kind() == parquet.Kind(c.physicalType) && (c.physicalType != format.FixedLenByteArray || c.byteWidth == int(element.TypeLength.V))
	if c.valueType == "" || !isConsistent && !isNull {
		s.omittedColumns = append(s.omittedColumns, omittedColumn{name, "of a type that dimly does not read"})
	} else {
		s.columns = append(s.columns, c)
	}
}

// describeUnsupportedType returns "" unless node holds other than one plain value in each row.
func describeUnsupportedType(node *parquet.Column, element *format.SchemaElement) string {
	switch getLogicalType(node, element).(type) {
	case *format.MapType:
		return "a map"
	case *format.ListType:
		return "a list"
	case *format.VariantType:
		return "a variant"
	}
	switch {
	case node.Repeated():
		return "a list"
	case element.ConvertedType.V == deprecated.Interval:
		return "an interval"
	}
	return ""
}

// getLogicalType returns element's logical type, or the equivalent of an older writer's converted type, or nil.
func getLogicalType(node *parquet.Column, element *format.SchemaElement) format.LogicalTypeValue {
	switch converted := node.Type().LogicalType(); {
	case element.LogicalType.Value != nil || !element.ConvertedType.Valid:
		return element.LogicalType.Value
	case element.ConvertedType.V == deprecated.Decimal: // the library ignores it if the optional scale is absent
		return &format.DecimalType{Scale: element.Scale.V}
	case element.ConvertedType.V == deprecated.MapKeyValue:
		return &format.MapType{}
	case converted != nil:
		return converted.Value
	}
	return nil
}
