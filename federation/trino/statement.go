package trino

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	client "github.com/trinodb/trino-go-client/trino"
)

// A statement is SQL, and what to do with its result. Each function may be nil.
type statement struct {
	sql string
	// columns gets the result's columns as Trino sent them. That is only for a small result, which is then decoded twice.
	columns func([]resultColumn)
	// begin is called before the first row, also if there is none.
	begin func(driver.Rows) error
	// row must not keep its slice.
	row func([]driver.Value) error
}

// run uses the client without database/sql, which would copy each value and keep sessions that nothing here needs.
func (c *catalog) run(ctx context.Context, s statement) error {
	w := &watch{columns: s.columns}
	watched, stop := context.WithCancel(context.WithValue(ctx, watchKey{}, w))
	defer stop()
	conn, err := c.connector.Connect(watched)
	if err != nil {
		return err
	}
	defer conn.Close()
	prepared, err := conn.(driver.ConnPrepareContext).PrepareContext(watched, s.sql) // which sends nothing
	if err != nil {
		return err
	}
	finished := false
	defer func() {
		stop() // or closing would wait for an answer
		_ = prepared.Close()
		if !finished {
			c.transport.cancel(ctx, w)
		}
	}()
	rows, err := prepared.(driver.StmtQueryContext).QueryContext(watched, nil)
	if err == nil {
		err = s.consume(rows)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	finished = err == nil
	return explained(err)
}

func (s statement) consume(rows driver.Rows) (err error) {
	values := make([]driver.Value, len(rows.Columns()))
	if len(values) == 0 {
		return errors.New("the server's answer has no columns; is it Trino?")
	} else if s.begin != nil {
		err = s.begin(rows)
	}
	for err == nil {
		if err = rows.Next(values); err == io.EOF { //nolint:errorlint // a broken connection wraps it
			return nil
		} else if err == nil && s.row != nil {
			err = s.row(values)
		}
	}
	return err
}

// A refusal is an error of Trino's own.
type refusal struct{ name, message string }

func (r refusal) Error() string { return fmt.Sprintf("Trino says %s: %.1000s", r.name, r.message) }

func isRefusal(err error, names ...string) bool {
	r, ok := errors.AsType[refusal](err)
	return ok && slices.Contains(names, r.name)
}

// explained leaves out the body of an HTTP error, in which a proxy may repeat credentials, and the URL, which gives access to a result.
func explained(err error) error {
	if e, ok := errors.AsType[*client.ErrTrino](err); ok {
		return refusal{e.ErrorName, e.Message}
	} else if e, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach Trino: %w", e.Err)
	}
	switch e, ok := errors.AsType[*client.ErrQueryFailed](err); {
	case !ok || e.StatusCode == 0 || e.StatusCode == http.StatusOK:
		return err
	case e.StatusCode == http.StatusUnauthorized || e.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the server answered %d %s; check user, password and token", e.StatusCode, http.StatusText(e.StatusCode))
	default:
		return fmt.Errorf("the server answered %d %s", e.StatusCode, http.StatusText(e.StatusCode))
	}
}
