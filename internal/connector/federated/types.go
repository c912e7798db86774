package federated

import (
	"context"
	"errors"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
)

// spelled returns a type as the kernel writes it. A source's text can thus bring nothing else into a statement.
func (c *Catalog) spelled(ctx context.Context, written string) (string, error) {
	if known, ok := c.types.Get(written); ok {
		return known, nil
	}
	depth := 0
	for token := range sqltext.Tokens(written) {
		if depth += token.Nesting(); depth < 0 || token.Is(";") || token.Is("SELECT") || token.Is("FROM") {
			return "", errors.New("that is not a type")
		}
	}
	sql := "SELECT " + sqltext.Cast("NULL", written+"\n")
	if err := kernel.CheckLimits(sql); err != nil {
		return "", err
	}
	_, types, err := c.Kernel.Columns(ctx, kernel.Settings{}, sql)
	if err != nil {
		return "", err
	}
	c.types.Put(written, types[0], int64(len(written)+len(types[0])))
	return types[0], nil
}
