package text

import (
	"fmt"
	"strings"

	"github.com/roost-sql/roost/internal/sqltext"
)

const (
	maxColumns = 10_000
	// An object with more keys than maxFields uses them as data, and stays JSON. So does all below maxDepth.
	maxFields = 200
	maxDepth  = 16
)

var errManyColumns = fmt.Errorf("it has more than %d columns", maxColumns)

// A kind is one of JSON's, or a set of those.
type kind uint8

const (
	quoted kind = 1 << iota
	numeric
	truth
	object
	array
)

// A Shape is what is known of a column, or of a place inside the values of one.
type Shape struct {
	Name string
	Profile
	// Bytes is how much of the text is this column's.
	Bytes int64

	// These are for JSON. Loose says that no type fits the values but JSON itself.
	Kinds   kind
	Loose   bool
	Fields  []*Shape
	Element *Shape

	byName map[string]*Shape
}

// field finds or adds one. It is usually at the same position as in the last object.
func (s *Shape) field(name string, position int) *Shape {
	if position < len(s.Fields) && s.Fields[position].Name == name {
		return s.Fields[position]
	}
	folded := sqltext.Fold(name)
	if s.byName[folded] == nil {
		if s.byName == nil {
			s.byName = map[string]*Shape{}
		}
		s.byName[folded] = &Shape{Name: name}
		s.Fields = append(s.Fields, s.byName[folded])
	}
	return s.byName[folded]
}

// merge adds what a file has at the same place. It does not change o.
func (s *Shape) merge(o *Shape, file string) {
	s.Profile.merge(o.Profile, file)
	s.Kinds, s.Loose = s.Kinds|o.Kinds, s.Loose || o.Loose
	if o.Element != nil {
		if s.Element == nil {
			s.Element = &Shape{}
		}
		s.Element.merge(o.Element, file)
	}
	for i := 0; i < len(o.Fields) && !s.Loose; i++ {
		field := s.field(o.Fields[i].Name, i)
		s.Loose = field.Name != o.Fields[i].Name || len(s.Fields) > maxFields
		field.merge(o.Fields[i], file)
	}
}

// decideJSON is decide for a JSON value, whose strings are numbers only if declared so.
func (j judge) decideJSON(s *Shape, declared string) verdict {
	switch nested := s.Loose || s.Kinds&(object|array) != 0; {
	case declared == textType:
		return asText
	case nested && declared != "":
		return verdict{kernelType: textType, problem: "it has objects or arrays, which are not a " + declared + "; change the option types"}
	case nested:
		return verdict{kernelType: j.nestedType(s)}
	case declared == "" && s.Kinds&quoted != 0 && (s.Kinds != quoted || s.forms()&(calendar|clock) == 0):
		return asText
	}
	return j.decide(&s.Profile, declared)
}

func (j judge) nestedType(s *Shape) string {
	switch {
	case s.Loose:
	case s.Kinds == array:
		return j.innerType(s.Element) + "[]"
	case s.Kinds == object && len(s.Fields) > 0:
		fields := make([]string, len(s.Fields))
		for i, field := range s.Fields {
			fields[i] = sqltext.Ident(field.Name) + " " + j.innerType(field)
		}
		return "STRUCT(" + strings.Join(fields, ", ") + ")"
	}
	return jsonType
}

func (j judge) innerType(s *Shape) string {
	kernelType := j.decideJSON(s, "").kernelType
	if _, _, isDecimal := decimalOf(kernelType); !isDecimal || s.Traits&inexact == 0 {
		return kernelType
	}
	return "DOUBLE" // the kernel reads no more of it
}
