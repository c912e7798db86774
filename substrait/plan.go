// Package substrait turns a Substrait plan into the query tree that SQL becomes,
// so that everything after parsing is shared. It does no I/O, and learns of
// tables only through a Catalog.
//
// It walks the protobufs itself, since substrait-go's loader refuses most real
// plans, and resolves functions by their names alone. What it does not know, it
// refuses; it passes over only what the specification calls a hint.
package substrait

import (
	"slices"
	"strconv"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltree"
)

// The releases of the specification whose plans are understood. A plan is judged
// by what it holds, not by the version that it claims.
const (
	MinVersion = "0.51.0"
	MaxVersion = "0.104.0"
)

// A Plan is decoded, but not yet matched to any table. It is never changed, so
// queries may share it.
type Plan struct {
	message *pb.Plan
	dialect dialect
	// functions and userTypes are names, by anchor.
	functions, userTypes map[uint32]string
	variations           map[uint32]bool
	bindings             map[uint32]*pb.Expression_Literal
	// parameters are the anchors that the client must bind, in order.
	parameters []uint32
	tables     [][]string
}

// A Table is what a plan reads.
type Table struct {
	// Path names the table in full.
	Path    []string
	Columns []*clusterpb.Column
	// Largest bounds the magnitude of a column's values, or is +Inf. A bound
	// that is too low can make the query fail, but never changes a result.
	Largest func(column int) float64
}

// A Catalog finds the table that a plan names.
type Catalog func(path []string) (Table, error)

// Decode reads a plan in protobuf's binary or JSON form.
func Decode(encoded []byte) (*Plan, error) {
	message, found, err := unmarshal(encoded)
	if err != nil {
		return nil, fault.User.Errorf("Substrait plan: %w", err)
	}
	p := &Plan{
		message: message, dialect: dialectOf(message.Version, found.hasCommon), tables: found.tables,
		functions: map[uint32]string{}, userTypes: map[uint32]string{}, variations: map[uint32]bool{},
		bindings: map[uint32]*pb.Expression_Literal{},
	}
	for _, declared := range message.Extensions {
		if f := declared.GetExtensionFunction(); f != nil {
			name, _, _ := strings.Cut(f.Name, ":")
			err = declare(p.functions, f.FunctionAnchor, name)
		} else if t := declared.GetExtensionType(); t != nil {
			err = declare(p.userTypes, t.TypeAnchor, t.Name)
		} else if v := declared.GetExtensionTypeVariation(); v != nil {
			p.variations[v.TypeVariationAnchor] = true
		}
		if err != nil {
			return nil, err
		}
	}
	for _, binding := range message.ParameterBindings {
		p.bindings[binding.ParameterAnchor] = binding.Value
	}
	slices.Sort(found.parameters)
	p.parameters = slices.DeleteFunc(slices.Compact(found.parameters), func(anchor uint32) bool { return p.bindings[anchor] != nil })
	return p, nil
}

func declare(names map[uint32]string, anchor uint32, name string) error {
	if other, taken := names[anchor]; taken && other != name {
		return fault.User.Errorf("Substrait plan: the extensions %q and %q both have the anchor %d", other, name, anchor)
	}
	names[anchor] = name
	return nil
}

// Parameters names the dynamic parameters that the plan does not bind itself, in
// the order of their anchors.
func (p *Plan) Parameters() []string {
	names := make([]string, len(p.parameters))
	for i := range names {
		names[i] = strconv.Itoa(i + 1)
	}
	return names
}

// Tables returns the names of those that the plan reads.
func (p *Plan) Tables() [][]string { return p.tables }

// Query returns the plan as a query that has passed sqltree.Check.
func (p *Plan) Query(catalog Catalog) (*sqltree.Query, error) {
	query, misfit, err := convert(p, p.dialect, catalog)
	if misfit && p.dialect.projectDropsInput {
		// A later release of the same producer follows the specification.
		standard := p.dialect
		standard.projectDropsInput = false
		query, _, err = convert(p, standard, catalog)
	}
	if err != nil {
		return nil, err
	}
	return query, sqltree.Check(query)
}
