package substrait

import (
	"slices"
	"strings"
	"sync"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// No one release of the protobufs has all the fields that producers send. The Go
// types are of 0.85; a plan is checked against those plus the fields here, which
// the Go types then carry as unknown bytes.
type addedField struct {
	message, name string
	number        protowire.Number
	// holds is "uint32", "string", or the name of a message or an enum, with "[]" before it if it repeats.
	holds string
}

// The added fields that the converter reads.
var (
	relAnchor       = addedField{"RelCommon", "rel_anchor", 5, "uint32"}
	relReference    = addedField{"Expression.FieldReference.OuterReference", "rel_reference", 2, "uint32"}
	precedingOffset = addedField{"Expression.WindowFunction.Bound.Preceding", "offset_expr", 2, "Expression"}
	followingOffset = addedField{"Expression.WindowFunction.Bound.Following", "offset_expr", 2, "Expression"}
	hashResidual    = addedField{"HashJoinRel", "residual_expression", 11, "Expression"}
	mergeResidual   = addedField{"MergeJoinRel", "residual_expression", 9, "Expression"}
	lateralJoin     = addedField{"Rel", "lateral_join", 24, "JoinRel"} // it has the same fields
	topN            = addedField{"Rel", "top_n", 23, "TopNRel"}        // it begins as a SortRel does
	topNOffset      = addedField{"TopNRel", "offset", 4, "Expression"}
	topNCount       = addedField{"TopNRel", "count", 5, "Expression"}
	topNMode        = addedField{"TopNRel", "mode", 6, "FetchMode"}
	contextVariable = addedField{"Expression", "execution_context_variable", 17, "ExecutionContextVariable"}
	contextInstant  = addedField{"ExecutionContextVariable", "current_timestamp", 1, "Type.PrecisionTimestampTZ"}
	contextDate     = addedField{"ExecutionContextVariable", "current_date", 3, "Type.Date"}
)

var addedFields = []addedField{
	relAnchor, relReference, precedingOffset, followingOffset, hashResidual, mergeResidual, lateralJoin,
	topN, topNOffset, topNCount, topNMode, contextVariable, contextInstant, contextDate,
	{"TopNRel", "common", 1, "RelCommon"},
	{"TopNRel", "input", 2, "Rel"},
	{"TopNRel", "sorts", 3, "[]SortField"},
	{"TopNRel", "advanced_extension", 7, "extensions.AdvancedExtension"},
	{"Plan", "execution_behavior", 10, "ExecutionBehavior"},
	{"ExecutionBehavior", "variable_eval_mode", 1, "VariableEvaluationMode"},
	{"Plan", "extension_uris", 1, "[]SimpleExtensionURI"},
	{"SimpleExtensionURI", "extension_uri_anchor", 1, "uint32"},
	{"SimpleExtensionURI", "uri", 2, "string"},
	{"extensions.SimpleExtensionDeclaration.ExtensionFunction", "extension_uri_reference", 1, "uint32"},
	{"extensions.SimpleExtensionDeclaration.ExtensionType", "extension_uri_reference", 1, "uint32"},
	{"extensions.SimpleExtensionDeclaration.ExtensionTypeVariation", "extension_uri_reference", 1, "uint32"},
}

var addedEnums = map[string][]string{
	"FetchMode":              {"FETCH_MODE_UNSPECIFIED", "FETCH_MODE_ROWS_ONLY", "FETCH_MODE_WITH_TIES"},
	"VariableEvaluationMode": {"VARIABLE_EVALUATION_MODE_UNSPECIFIED", "VARIABLE_EVALUATION_MODE_PER_PLAN", "VARIABLE_EVALUATION_MODE_PER_RECORD"},
}

// formerJoinTypes are names that JSON plans still use.
var formerJoinTypes = map[string]pb.JoinRel_JoinType{
	"JOIN_TYPE_SEMI": pb.JoinRel_JOIN_TYPE_LEFT_SEMI, "JOIN_TYPE_ANTI": pb.JoinRel_JOIN_TYPE_LEFT_ANTI, "JOIN_TYPE_SINGLE": pb.JoinRel_JOIN_TYPE_LEFT_SINGLE,
}

// planSchema describes a Plan with the added fields.
var planSchema = sync.OnceValue(func() protoreflect.MessageDescriptor {
	set, messages := &descriptorpb.FileDescriptorSet{}, map[string]*descriptorpb.DescriptorProto{}
	var index func(prefix string, list []*descriptorpb.DescriptorProto)
	index = func(prefix string, list []*descriptorpb.DescriptorProto) {
		for _, m := range list {
			messages[prefix+m.GetName()] = m
			index(prefix+m.GetName()+".", m.NestedType)
		}
	}
	var include func(protoreflect.FileDescriptor)
	include = func(f protoreflect.FileDescriptor) {
		if !slices.ContainsFunc(set.File, func(known *descriptorpb.FileDescriptorProto) bool { return known.GetName() == f.Path() }) {
			file := protodesc.ToFileDescriptorProto(f)
			set.File = append(set.File, file)
			index(file.GetPackage()+".", file.MessageType)
			for i := range f.Imports().Len() {
				include(f.Imports().Get(i))
			}
		}
	}
	include(pb.File_substrait_algebra_proto)
	include(pb.File_substrait_plan_proto)

	algebra := set.File[0]
	for name, values := range addedEnums {
		enum := &descriptorpb.EnumDescriptorProto{Name: &name}
		for number, value := range values {
			enum.Value = append(enum.Value, &descriptorpb.EnumValueDescriptorProto{Name: &value, Number: new(int32(number))})
		}
		algebra.EnumType = append(algebra.EnumType, enum)
	}
	joinType := messages["substrait.JoinRel"].EnumType[0]
	joinType.Options = &descriptorpb.EnumOptions{AllowAlias: new(true)}
	for name, number := range formerJoinTypes {
		joinType.Value = append(joinType.Value, &descriptorpb.EnumValueDescriptorProto{Name: &name, Number: new(int32(number))})
	}
	for _, added := range addedFields {
		m := messages["substrait."+added.message]
		if m == nil {
			m = &descriptorpb.DescriptorProto{Name: &added.message}
			messages["substrait."+added.message], algebra.MessageType = m, append(algebra.MessageType, m)
		}
		m.Field, m.ReservedRange, m.ReservedName = append(m.Field, added.descriptor()), nil, nil
	}
	files, err := protodesc.NewFiles(set)
	if err != nil {
		panic(err)
	}
	plan, _ := files.FindDescriptorByName("substrait.Plan")
	return plan.(protoreflect.MessageDescriptor)
})

func (f addedField) descriptor() *descriptorpb.FieldDescriptorProto {
	d := &descriptorpb.FieldDescriptorProto{Name: &f.name, Number: new(int32(f.number)), Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum()}
	holds, repeats := strings.CutPrefix(f.holds, "[]")
	if repeats {
		d.Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
	}
	if scalar, ok := descriptorpb.FieldDescriptorProto_Type_value["TYPE_"+strings.ToUpper(holds)]; ok {
		d.Type = descriptorpb.FieldDescriptorProto_Type(scalar).Enum()
	} else {
		d.TypeName = new(".substrait." + holds)
	}
	return d
}

// find returns the encoded value of the field in m, if it is there.
func (f addedField) find(m proto.Message) []byte {
	for rest := m.ProtoReflect().GetUnknown(); len(rest) > 0; {
		number, _, length := protowire.ConsumeField(rest)
		if number == f.number {
			return rest[protowire.SizeTag(number):length]
		}
		rest = rest[length:]
	}
	return nil
}

// integer returns the field's value in m, or 0.
func (f addedField) integer(m proto.Message) uint64 {
	value, _ := protowire.ConsumeVarint(f.find(m))
	return value
}

// read fills in the field's value in m, and reports whether it has one.
func (f addedField) read(m, into proto.Message) bool {
	encoded, length := protowire.ConsumeBytes(f.find(m))
	return length > 0 && proto.Unmarshal(encoded, into) == nil
}

// expression returns the field's value in m, or nil.
func (f addedField) expression(m proto.Message) *pb.Expression {
	if e := new(pb.Expression); f.read(m, e) {
		return e
	}
	return nil
}
