package json

import (
	"bytes"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/value"
)

// maxPathBytes limits a member's dotted name, and so the depth of nesting.
const maxPathBytes = 1024

// kindSet is a set of the kinds of JSON value.
type kindSet uint8

const (
	nullKind kindSet = 1 << iota
	objectKind
	arrayKind
	stringKind
	booleanKind
	numberKind
)

func getKind(firstByte byte) kindSet {
	switch firstByte {
	case '"':
		return stringKind
	case 'n':
		return nullKind
	case '{':
		return objectKind
	case '[':
		return arrayKind
	case 't', 'f':
		return booleanKind
	}
	return numberKind
}

// member is one spelling of a member's path.
type member struct {
	quotedName []byte // as it was first written
	path       string // as in address.city
	group      *normalizedPathGroup
	parent     *member
	children   map[string]*member
	// The members that came first in this one, and next after it, in the last record. They predict the next record's.
	firstChild, nextSibling *member

	kinds            kindSet
	lastRecordNumber int
	columnIndex      int    // its index in the header, or -1
	usedChild        string // an expected column inside it, or ""
}

// normalizedPathGroup holds the members whose paths are equal by source.NormalizeName. They are one column, unless a record has two.
type normalizedPathGroup struct {
	members          []*member
	columns          []int
	isExpected       bool
	isSplit          bool
	lastRecordNumber int
}

// memberTree maps the members of records to columns. It first searches records for members; after buildHeader, it extracts their values.
type memberTree struct {
	root            member
	members         []*member // in the order found
	groups          map[string]*normalizedPathGroup
	expectedPaths   []string // normalized by source.NormalizeName
	expectedGroups  []*normalizedPathGroup
	isLeaf          func(rawValue) bool // reports whether an object encodes a single value; it may be nil
	hasOverflowed   bool                // members were left out, since there are too many
	objectArrayPath string              // of the first member that the search found to be an array of objects

	header []string // nil during the search
	isUsed []bool

	recordCount int
	values      []rawValue // of the current record, by column
	err         *fault.Error
}

func newMemberTree(expectedColumns []string) *memberTree {
	t := &memberTree{groups: map[string]*normalizedPathGroup{}}
	for _, name := range expectedColumns {
		name = value.NormalizeCell(name)
		group := t.getGroup(name)
		group.isExpected = true
		t.expectedPaths, t.expectedGroups = append(t.expectedPaths, source.NormalizeName(name)), append(t.expectedGroups, group)
	}
	return t
}

func (t *memberTree) getGroup(path string) *normalizedPathGroup {
	name := source.NormalizeName(path)
	if t.groups[name] == nil {
		t.groups[name] = &normalizedPathGroup{}
	}
	return t.groups[name]
}

// readRecord returns record's values by column, which are valid until the next call, and why it is a bad row.
func (t *memberTree) readRecord(record rawValue) ([]rawValue, *fault.Error) {
	clear(t.values)
	if !record.isObject() {
		return t.values, fault.New(fault.Refused, "the record is %s, not a JSON object", fault.Quote(string(record))).
			WithHint("Write each record as an object, like {\"id\": 1}.")
	}
	t.recordCount++
	t.err = nil
	t.readObject(&t.root, record, 0)
	return t.values, t.err
}

// readObject reads the object at offset, and returns its end.
func (t *memberTree) readObject(parent *member, data []byte, offset int) int {
	prediction := &parent.firstChild
	for offset = skipSeparators(data, offset+1); data[offset] != '}'; offset = skipSeparators(data, offset) {
		m := *prediction
		if m != nil && bytes.HasPrefix(data[offset:], m.quotedName) {
			offset += len(m.quotedName)
		} else {
			nameEnd := skipString(data, offset)
			m, offset = t.findChild(parent, data[offset:nameEnd]), nameEnd
		}
		offset = skipSeparators(data, offset)
		if m == nil {
			offset = skipValue(data, offset)
			continue
		}
		*prediction, prediction = m, &m.nextSibling
		offset = t.readMember(m, data, offset)
	}
	return offset + 1
}

// readMember reads the value of m at offset, and returns its end.
func (t *memberTree) readMember(m *member, data []byte, offset int) int {
	if m.lastRecordNumber == t.recordCount {
		t.rejectRecord(newDuplicateNameError(m.path))
		return skipValue(data, offset)
	}
	m.lastRecordNumber = t.recordCount
	kind := getKind(data[offset])
	if kind == objectKind && t.isLeaf != nil && t.isLeaf(data[offset:skipValue(data, offset)]) {
		kind = numberKind
	}
	m.kinds |= kind
	isUsed := m.columnIndex >= 0 && t.isUsed[m.columnIndex]
	if kind == objectKind {
		if isUsed {
			t.rejectRecord(fault.New(fault.Refused, "the value is an object").WithColumn(t.header[m.columnIndex]).
				WithHint("Map its members, by names like %s.", fault.Quote(m.path+".name")))
		}
		return t.readObject(m, data, offset)
	}
	end := skipValue(data, offset)
	switch {
	case t.header == nil:
		m.group.isSplit = m.group.isSplit || m.group.lastRecordNumber == t.recordCount
		m.group.lastRecordNumber = t.recordCount
		if kind == arrayKind && t.objectArrayPath == "" && data[skipSeparators(data, offset+1)] == '{' {
			t.objectArrayPath = m.path
		}
	case m.usedChild != "" && kind != nullKind && !isUsed:
		t.rejectRecord(fault.New(fault.Refused, "%s is %s, not an object", fault.Quote(m.path), fault.Quote(string(data[offset:end]))).
			WithColumn(m.usedChild).WithHint("Write an object or null there."))
	case isUsed && t.values[m.columnIndex] != nil:
		t.rejectRecord(fault.New(fault.Refused, "the record has this member twice, once as %s", fault.Quote(m.path)).
			WithColumn(t.header[m.columnIndex]).WithHint("Rename or remove one of them."))
	case m.columnIndex >= 0:
		t.values[m.columnIndex] = data[offset:end]
	}
	return end
}

func (t *memberTree) rejectRecord(err *fault.Error) {
	if t.err == nil {
		t.err = err
	}
}

// findChild returns the member of parent with a name, which it adds if need be. It returns nil for one to ignore.
func (t *memberTree) findChild(parent *member, quotedName rawValue) *member {
	name, _ := quotedName.formatCell() // an invalid escape becomes U+FFFD
	if m := parent.children[string(name)]; m != nil {
		return m
	}
	path := value.NormalizeCell(string(name))
	if parent != &t.root {
		path = parent.path + "." + path
	}
	if len(path) > maxPathBytes || len(name) > maxPathBytes {
		t.rejectRecord(fault.New(fault.Refused, "the name %s is longer than %d bytes, which is the limit", fault.Quote(path), maxPathBytes))
		return nil
	}
	if len(t.members) >= source.MaxColumnCount && !t.mayHoldExpectedColumn(path) {
		t.hasOverflowed = true
		return nil
	}
	m := &member{quotedName: slices.Clone(quotedName), path: path, group: t.getGroup(path), parent: parent, columnIndex: -1}
	if t.header != nil {
		t.bindMember(m)
	}
	if parent.children == nil {
		parent.children = map[string]*member{}
	}
	parent.children[string(name)] = m
	t.members, m.group.members = append(t.members, m), append(m.group.members, m)
	return m
}

func (t *memberTree) mayHoldExpectedColumn(path string) bool {
	prefix := source.NormalizeName(path)
	return slices.ContainsFunc(t.expectedPaths, func(name string) bool { return strings.HasPrefix(name, prefix) })
}
