package json

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// decodeValue builds what encoding/json would, from the parts that rawValue finds.
func decodeValue(v rawValue) any {
	switch items := v.listItems(); getKind(v[0]) {
	case objectKind:
		members := map[string]any{}
		for i := 0; i < len(items); i += 2 {
			members[items[i].getText()] = decodeValue(items[i+1])
		}
		return members
	case arrayKind:
		elements := []any{}
		for _, item := range items {
			elements = append(elements, decodeValue(item))
		}
		return elements
	case stringKind:
		return v.getText()
	case numberKind:
		return json.Number(v)
	case booleanKind:
		return v.getText() == "true"
	}
	return nil
}

func FuzzRawValueAgreesWithStandardLibrary(f *testing.F) {
	f.Add([]byte("{\"a\\\\\" : [1 , -2e3,\"]\\\"\",{}],\r\n\"b\":{\"c\":null,\"\":true}}"))
	tree := newMemberTree([]string{"b.c"})
	f.Fuzz(func(t *testing.T, text []byte) {
		if !jsontext.Value(text).IsValid() {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		var expected any
		if err := decoder.Decode(&expected); err != nil {
			t.Fatal(err)
		}
		raw := rawValue(trimSpace(text))
		if actual := decodeValue(raw); !reflect.DeepEqual(actual, expected) {
			t.Fatalf("actual %#v, expected %#v", actual, expected)
		}
		// The tree keeps the predictions from earlier inputs.
		if tree.recordCount++; raw.isObject() && tree.readObject(&tree.root, raw, 0) != len(raw) {
			t.Fatal("the member tree stopped before the end of the object")
		}
	})
}
