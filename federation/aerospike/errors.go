package aerospike

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	as "github.com/aerospike/aerospike-client-go/v8"
)

// counters is how each link of the client's errors begins.
var counters = regexp.MustCompile(`^ResultCode: .*?, InDoubt: \w+, Node: (<nil>|\S+ \S+): `)

// plainly puts an error of the client on one line. That has one for each attempt, most of them alike.
func plainly(err error) error {
	if _, isClients := errors.AsType[*as.AerospikeError](err); !isClients {
		return err
	}
	var causes []string
	for line := range strings.Lines(err.Error()) {
		if cause := strings.TrimRight(counters.ReplaceAllString(strings.TrimSpace(line), ""), ". "); cause != "" && !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	if len(causes) > 1 { // the first attempt at anything may have had to wait for a connection
		causes = slices.DeleteFunc(causes, func(cause string) bool { return strings.HasPrefix(cause, "connection pool is empty") })
	}
	return errors.New(strings.Join(causes, ": "))
}
