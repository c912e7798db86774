package coordinator

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
)

// TransactionTimeout is how long any transaction may be idle.
const TransactionTimeout = maxIdle

// A Prepared describes a statement without running it.
type Prepared struct {
	// Result may have other types than an execution has, if they depend on parameters.
	Result     *arrow.Schema
	Parameters *arrow.Schema
	// Update is for a statement that changes things and returns no rows.
	Update bool
}

// Prepare checks a statement and describes it.
func (c *Coordinator) Prepare(ctx context.Context, session Session, text Statement) (prepared *Prepared, err error) {
	s, err := c.parse(ctx, text)
	if err != nil {
		return nil, err
	}
	if s.script != nil {
		return c.prepareScript(ctx, s.script)
	}
	if _, isControl := s.write.(*sqlwrite.Control); isControl {
		session.ID, session.Transaction = "", "" // one that is lost can still be rolled back
	}
	err = c.read(ctx, invocation{statement: s, session: session.WithDefaults(), describes: true}, func(call invocation) (err error) {
		if s.write != nil {
			prepared, err = c.prepareWrite(ctx, call)
		} else if known := c.repeated(text, call); known != nil { // drivers prepare before each run
			prepared = &Prepared{Result: known.result, Parameters: parameterSchema(nil, nil)}
		} else {
			prepared, err = c.prepareQuery(ctx, call)
		}
		return err
	})
	return prepared, err
}

// ResultSchema returns the schema that Execute would give for a request. Without values it is that of Prepare.
func (c *Coordinator) ResultSchema(ctx context.Context, request Request) (schema *arrow.Schema, err error) {
	s, err := c.parse(ctx, request.Statement)
	if err != nil {
		return nil, err
	}
	if request.Values == nil && request.Batch == nil || s.query == nil || s.command != nil {
		prepared, err := c.Prepare(ctx, request.Session, request.Statement)
		if err != nil {
			return nil, err
		}
		return prepared.Result, nil
	}
	call := invocation{session: request.Session.WithDefaults(), describes: true}
	if call.statement, call.values, err = s.withValues(request); err != nil {
		return nil, err
	}
	err = c.read(ctx, call, func(call invocation) error {
		_, bound, err := c.bindWith(ctx, call.query, call)
		if err == nil {
			schema = bound.Schema
		}
		return err
	})
	return schema, err
}

func (c *Coordinator) prepareQuery(ctx context.Context, call invocation) (_ *Prepared, err error) {
	s := call.statement
	prepared := &Prepared{Parameters: parameterSchema(s.parameters, make([]arrow.DataType, len(s.parameters)))}
	if len(s.parameters) > 0 && (s.command == nil || s.aboutQuery) {
		if prepared, err = c.prepareWithParameters(ctx, call); err != nil || s.command == nil {
			return prepared, err
		}
	}
	from := s.query
	if s.command != nil {
		from = fixed(sqltree.Rows(s.command.columns, nil))
	}
	_, bound, err := c.bind(ctx, from, call)
	if err != nil {
		return nil, err
	}
	prepared.Result = bound.Schema
	return prepared, nil
}

// maxProbedParameters bounds how often one statement is bound to find their types.
const maxProbedParameters = 64

func (c *Coordinator) prepareWithParameters(ctx context.Context, call invocation) (*Prepared, error) {
	s := call.statement
	ctx, cancel := withBindTimeout(ctx)
	defer cancel()
	types, result, err := c.probe(ctx, call, nil)
	if err != nil {
		return nil, err
	}
	// One parameter that the kernel cannot type hides the types of the others, and
	// of the result. With NULL in its place they show.
	nullsBut := func(open string) map[string]sqltree.Expr {
		nulls := nullsFor(s.parameters)
		delete(nulls, open)
		return nulls
	}
	for i, name := range s.parameters {
		if types[i] == nil && len(types) > 1 && i < maxProbedParameters {
			if alone, _, err := c.probe(ctx, call, nullsBut(name)); err == nil {
				types[i] = alone[i]
			}
		}
	}
	fields := parameterSchema(s.parameters, types).Fields()
	guessed := c.guessOpen(ctx, call, types, fields)
	if result == nil {
		_, result, _ = c.probe(ctx, call, nullsBut(""))
	}
	result = cmp.Or(result, guessed)
	if result == nil {
		result = unknownResult()
	}
	return &Prepared{Result: annotated(result, call.session.Client), Parameters: arrow.NewSchema(fields, nil)}, nil
}

// unknownResult has a column, since JDBC takes a statement with none for an update.
func unknownResult() *arrow.Schema {
	return arrow.NewSchema([]arrow.Field{{Name: "unknown", Type: arrow.Null, Nullable: true}}, nil)
}

// probe binds a statement with some of its values. A type that stays open is nil.
func (c *Coordinator) probe(ctx context.Context, call invocation, values map[string]sqltree.Expr) (parameters []arrow.DataType, result *arrow.Schema, err error) {
	call.values = values
	q, err := c.resolve(ctx, call.query, call)
	if err != nil {
		return nil, nil, err
	}
	standIns := standInsFor(q)
	if err := c.binder.hold(ctx, standIns); err != nil {
		return nil, nil, err
	}
	defer c.binder.release(standIns)
	sql := sqlOn(q.template, standIns)
	if parameters, err = c.kernel.ParameterTypes(ctx, q.settings, sql, call.parameters); err != nil {
		return nil, nil, err
	}
	output, err := c.kernel.Describe(ctx, q.settings, sql)
	if errors.Is(err, kernel.ErrUnresolved) {
		err = nil
	}
	return parameters, output.Schema, err
}

// parameterSchema asks for text where any type would do, since JDBC must be told one.
func parameterSchema(names []string, types []arrow.DataType) *arrow.Schema {
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		fields[i] = arrow.Field{Name: "$" + name, Type: types[i], Nullable: true}
		switch t := types[i].(type) {
		case nil, *arrow.NullType, *arrow.DictionaryType:
			fields[i].Type = arrow.BinaryTypes.String
		case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Uint8Type, *arrow.Uint16Type, *arrow.Uint32Type, *arrow.Uint64Type:
			fields[i].Type = arrow.PrimitiveTypes.Int64 // JDBC would wrap a value that does not fit
		case *arrow.Time64Type:
			fields[i].Type = arrow.FixedWidthTypes.Time32ms // as below
		case *arrow.TimestampType:
			// JDBC writes milliseconds, whatever unit it is asked for.
			fields[i].Type = &arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: t.TimeZone}
		}
	}
	return arrow.NewSchema(fields, nil)
}

// withValues returns the statement to run for a request, and its parameters' values. A change takes a batch's itself.
func (s *statement) withValues(request Request) (*statement, map[string]sqltree.Expr, error) {
	switch {
	case request.Batch == nil:
		values, err := s.match(request.Values)
		return s, values, err
	case s.write != nil && s.write.Target() != nil:
		return s, nil, nil
	}
	return s.forBatch(request.Batch)
}

// match gives each of the statement's parameters its value.
func (s *statement) match(given []sqltree.Item) (map[string]sqltree.Expr, error) {
	if len(given) != len(s.parameters) {
		return nil, fault.User.Errorf("the statement has %d parameters, but %d values were bound", len(s.parameters), len(given))
	}
	byName, byPosition := map[string]sqltree.Expr{}, map[string]sqltree.Expr{}
	for i, value := range given {
		byName[strings.TrimPrefix(value.Name, "$")], byPosition[s.parameters[i]] = value.Expr, value.Expr
	}
	for _, name := range s.parameters {
		if byName[name] == nil {
			return byPosition, nil
		}
	}
	return byName, nil
}

// narrowIntegers turns BIGINT values into INTEGER where they fit, and reports
// whether any did. Python sends every integer as a BIGINT, which round(x, ?) and
// date + ? do not accept.
func narrowIntegers(values map[string]sqltree.Expr) (narrowed bool) {
	for name, value := range values {
		cast, ok := value.(*sqltree.Cast)
		if !ok || cast.To.Path[0] != "BIGINT" {
			continue
		}
		if literal, ok := cast.Value.(*sqltree.Literal); ok {
			if _, err := strconv.ParseInt(literal.Text, 10, 32); err == nil {
				values[name], narrowed = sqltree.CastTo(literal, "INTEGER"), true
			}
		}
	}
	return narrowed
}
