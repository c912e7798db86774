package clusterpb

import "google.golang.org/protobuf/reflect/protoreflect"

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
