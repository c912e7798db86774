package clusterpb

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// For returns the task's work under the id, user and time limit of another.
func (t *Task) For(other *Task) *Task {
	shallow := &Task{}
	t.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		shallow.ProtoReflect().Set(field, value)
		return true
	})
	shallow.Id, shallow.User, shallow.RemainingMicros, shallow.LimitMicros = other.Id, other.User, other.RemainingMicros, other.LimitMicros
	return shallow
}

// WithPrefix returns the same write into files of other names.
func (w *Write) WithPrefix(prefix string) *Write {
	other := proto.CloneOf(w)
	other.Prefix = prefix
	return other
}
