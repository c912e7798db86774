package kernel

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
)

// decodeError turns the kernel's JSON error into a classified one. The JSON
// form has no excerpt of the statement, which would show Roost's own SQL.
func decodeError(message string) error {
	var e struct {
		Type    string `json:"exception_type"`
		Message string `json:"exception_message"`
	}
	start := max(strings.IndexByte(message, '{'), 0)
	if json.NewDecoder(strings.NewReader(message[start:])).Decode(&e) != nil {
		e.Type, e.Message, _ = strings.Cut(message, " Error: ")
	} else if strings.HasPrefix(e.Message, `{"exception_type"`) { // one that the optimizer threw is wrapped twice
		return decodeError(e.Message)
	}
	return classify(e.Type, e.Message)
}

// An Error is a failure that the kernel reported.
type Error struct {
	// Kind is the kernel's name for it, such as "Binder" or "Conversion".
	Kind    string
	Message string
}

func (e *Error) Error() string { return e.Kind + " Error: " + e.Message }

func classify(kind, message string) error {
	if _, reason, isRefusal := strings.Cut(message, "Could not convert string '"+sqltext.RefusalPrefix); isRefusal {
		reason, _, _ = strings.Cut(reason, "'")
		return fault.User.Errorf("%s%s", sqltext.RefusalPrefix, reason)
	}
	class := fault.User
	switch strings.ToLower(kind) {
	case "out of memory":
		class = fault.Resources
		message, _, _ = strings.Cut(message, "\n") // the rest advises settings that are locked
		message += "; a larger --memory or fewer --threads may help"
	case "io", "data corruption", "invalid", "permission":
		class = fault.External
	case "internal", "fatal":
		class = fault.Internal
		message, _, _ = strings.Cut(message, "\n") // drop the stack trace
	}
	return class.Errorf("%w", &Error{kind, message})
}

// MayBeDamageTo reports whether err may come from damage to a database file. A
// failed checksum does not always say in which.
func MayBeDamageTo(err error, path string) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Kind == "Data Corruption" || e.Kind == "Serialization" || strings.Contains(e.Message, path))
}
