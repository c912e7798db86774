package trino

import (
	"encoding/json"
	"fmt"
)

// A resultColumn is one in Trino's protocol. Only its signature has the names of a row's fields beyond doubt.
type resultColumn struct {
	Name, Type    string
	TypeSignature signature
}

type signature struct {
	RawType   string
	Arguments []struct {
		Kind  string
		Value json.RawMessage
	}
}

// A trinoType is such as decimal with Numbers 9 and 2, or map with two Parts. A row has a name, or "", for each part.
type trinoType struct {
	Name    string
	Numbers []int       `json:",omitempty"`
	Parts   []trinoType `json:",omitempty"`
	Fields  []string    `json:",omitempty"`
}

func (s signature) decode() (t trinoType, err error) {
	t.Name = s.RawType
	for _, argument := range s.Arguments {
		var part struct {
			FieldName     struct{ Name string }
			TypeSignature signature
		}
		switch argument.Kind {
		case "LONG":
			t.Numbers = append(t.Numbers, 0)
			err = json.Unmarshal(argument.Value, &t.Numbers[len(t.Numbers)-1])
		case "TYPE":
			err = json.Unmarshal(argument.Value, &part.TypeSignature)
		case "NAMED_TYPE":
			err = json.Unmarshal(argument.Value, &part)
		}
		if err == nil && part.TypeSignature.RawType != "" {
			t.Parts, t.Fields = append(t.Parts, trinoType{}), append(t.Fields, part.FieldName.Name)
			t.Parts[len(t.Parts)-1], err = part.TypeSignature.decode()
		}
		if err != nil {
			return t, err
		}
	}
	if least, known := leastArguments[t.Name]; known && (len(t.Numbers) < least.numbers || len(t.Parts) < least.parts) {
		return t, fmt.Errorf("the type %s came without its parameters", t.Name)
	}
	return t, nil
}

var leastArguments = map[string]struct{ numbers, parts int }{
	"decimal": {2, 0}, "time": {1, 0}, "timestamp": {1, 0}, "timestamp with time zone": {1, 0}, "array": {0, 1}, "map": {0, 2}, "row": {0, 1},
}
