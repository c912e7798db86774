package substrait

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// MaxBytes is the size of the largest plan.
const MaxBytes = 4 << 20

// maxMessageDepth leaves room for a chain of a thousand ORs, each nested in the next.
const maxMessageDepth = 4000

// unmarshal decodes a plan that has no field that the converter would overlook.
func unmarshal(encoded []byte) (*pb.Plan, *survey, error) {
	if len(encoded) > MaxBytes {
		return nil, nil, fmt.Errorf("it is larger than %d MiB", MaxBytes>>20)
	}
	wide := dynamicpb.NewMessage(planSchema())
	// No binary plan begins with a brace or a byte order mark, but one may begin with "\n{".
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), encoded)
	if err == nil && (bytes.HasPrefix(text, []byte("{")) || json.Valid(text)) {
		err = protojson.UnmarshalOptions{RecursionLimit: maxMessageDepth}.Unmarshal(text, wide)
	} else {
		err = proto.UnmarshalOptions{RecursionLimit: maxMessageDepth}.Unmarshal(encoded, wide)
	}
	if err != nil && strings.Contains(err.Error(), "recursion depth") {
		return nil, nil, fmt.Errorf("its messages nest more than %d deep", maxMessageDepth)
	} else if err != nil {
		return nil, nil, fmt.Errorf("it is not a Plan message in protobuf's binary or JSON form: %w", err)
	}
	found := &survey{}
	if err := found.visit(wide); err != nil {
		return nil, nil, fmt.Errorf("%w, at %s", err, found.path)
	}
	plan := &pb.Plan{}
	if encoded, err = proto.Marshal(wide); err == nil {
		err = proto.Unmarshal(encoded, plan)
	}
	return plan, found, err
}

// A survey is what can be told of a plan without understanding it.
type survey struct {
	parameters []uint32
	tables     [][]string
	hasCommon  bool
	path       path
}

// visit leaves the path at the place of an error.
func (s *survey) visit(m protoreflect.Message) (err error) {
	name := m.Descriptor().Name()
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		return fmt.Errorf("field %d of %s is not known", number, name)
	}
	switch name {
	case "RelCommon":
		s.hasCommon = true
	case "NamedTable":
		var name []string
		for parts := m.Get(m.Descriptor().Fields().ByName("names")).List(); len(name) < parts.Len(); {
			name = append(name, parts.Get(len(name)).String())
		}
		s.tables = append(s.tables, name)
	case "DynamicParameter":
		s.parameters = append(s.parameters, uint32(m.Get(m.Descriptor().Fields().ByName("parameter_reference")).Uint()))
	}
	m.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		below := func(index int, child protoreflect.Value) {
			s.path = append(s.path, step{string(field.Name()), index})
			if err = s.visit(child.Message()); err == nil {
				s.path = s.path[:len(s.path)-1]
			}
		}
		switch {
		case field.Name() == "enhancement":
			err = errors.New("an enhancement changes what a plan means, and none is supported")
		case field.Enum() != nil && field.Enum().Values().ByNumber(v.Enum()) == nil:
			err = fmt.Errorf("%d is not a known %s", v.Enum(), field.Enum().Name())
		case field.Message() == nil:
		case field.IsList():
			for i := 0; i < v.List().Len() && err == nil; i++ {
				below(i, v.List().Get(i))
			}
		default:
			below(single, v)
		}
		return err == nil
	})
	return err
}

// A path leads from a plan to one of its messages.
type path []step

type step struct {
	field string
	index int
}

// single is the index of a field that does not repeat.
const single = -1

func (p path) String() string {
	const head, tail = 6, 18
	parts := []string{"plan"}
	for i, s := range p {
		switch {
		case i > head && i < len(p)-tail:
		case i == head && i < len(p)-tail:
			parts = append(parts, "("+strconv.Itoa(len(p)-head-tail)+" more)")
		case s.index == single:
			parts = append(parts, s.field)
		default:
			parts = append(parts, s.field+"["+strconv.Itoa(s.index)+"]")
		}
	}
	return strings.Join(parts, ".")
}

// chosen returns the name of the field that is set in a message's first oneof.
func chosen(m proto.Message) string {
	r := m.ProtoReflect()
	if field := r.WhichOneof(r.Descriptor().Oneofs().Get(0)); field != nil {
		return string(field.Name())
	}
	return ""
}
