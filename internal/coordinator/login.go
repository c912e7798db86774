package coordinator

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A Login is a clusterpb.Identity that can be compared.
type Login struct {
	User, Stamp string
	Until       int64
}

// logins is what a coordinator needs to tell who a client is.
type logins struct {
	passwords *auth.Passwords
	throttle  *auth.Throttle
	provider  auth.Provider
}

// LogIn implements cluster.Coordinator.
func (c *Coordinator) LogIn(ctx context.Context, request *clusterpb.LogInRequest) (identity *clusterpb.Identity, err error) {
	switch {
	case request.Token != "":
		user, expires, err := c.logins.provider.Verify(ctx, request.Token)
		if err == nil {
			identity, err = c.vouchedFor(ctx, user, c.options.OIDC.UserClaim == "email")
		}
		if err == nil {
			identity.UntilUnixSeconds = expires.Unix()
		}
		return identity, err
	case request.Certified:
		return c.vouchedFor(ctx, request.User, false)
	}
	err = c.logins.throttle.Attempt(sqltext.Fold(request.User), request.Password, request.Address, func() (err error) {
		identity, err = c.checkPassword(ctx, request.User, request.Password)
		return err
	})
	if errors.Is(err, auth.ErrWrongPassword) {
		// Not the name, which may be a password typed in the wrong place.
		c.options.Log.Warn("a login failed", zap.String("from", request.Address))
	}
	return identity, err
}

// isAdministrator is for the one that the environment names, who hides any user of that name.
func (c *Coordinator) isAdministrator(user string) bool {
	return sqltext.Fold(user) == sqltext.Fold(c.options.Administrator.User)
}

func (c *Coordinator) checkPassword(ctx context.Context, user, password string) (*clusterpb.Identity, error) {
	if c.isAdministrator(user) {
		if c.options.Administrator.Has(password) {
			return &clusterpb.Identity{User: c.options.Administrator.User}, nil
		}
		return nil, c.logins.passwords.Check(ctx, "", password)
	}
	policy, err := c.warehouse.Policy(ctx)
	if err != nil {
		return nil, err
	}
	principal := policy.Principals[sqltext.Fold(user)]
	if err := c.logins.passwords.Check(ctx, principal.PasswordHash, password); err != nil {
		return nil, err
	}
	return &clusterpb.Identity{User: sqltext.Fold(user), Stamp: principal.Stamp}, nil
}

// vouchedFor takes no outside word for a user who has a password: a stranger may have that name there.
func (c *Coordinator) vouchedFor(ctx context.Context, user string, anyCase bool) (*clusterpb.Identity, error) {
	policy, err := c.warehouse.Policy(ctx)
	if err != nil {
		return nil, err
	}
	principal, exists := policy.Principals[sqltext.Fold(user)]
	if !exists || principal.IsRole || principal.PasswordHash != "" || c.isAdministrator(user) || !anyCase && user != principal.Spelling {
		return nil, fault.Unauthenticated.Errorf("%q may not log in by a token or a certificate; an administrator must first run CREATE USER for just that name, with no password", user)
	}
	return &clusterpb.Identity{User: sqltext.Fold(user), Stamp: principal.Stamp}, nil
}

// confirm checks that a user who logged in earlier has not been dropped since, or given another password.
func (c *Coordinator) confirm(ctx context.Context, session Session) error {
	if !c.settings.PasswordRequired || c.isAdministrator(session.User) {
		return nil
	}
	policy, err := c.warehouse.Policy(ctx)
	if err != nil {
		return err
	}
	if principal, exists := policy.Principals[session.User]; !exists || principal.IsRole || principal.Stamp != session.Stamp && principal.Stamp != session.NewStamp {
		return fault.Unauthenticated.Errorf("the token has ended, because its user was dropped or given another password; log in again")
	}
	return nil
}

// checkClosed keeps a forgotten variable from opening what users were kept out of.
func (c *Coordinator) checkClosed(ctx context.Context) error {
	policy, err := c.warehouse.Policy(ctx)
	if err == nil && !c.settings.PasswordRequired && len(policy.Principals) > 0 {
		return fault.User.Errorf("the catalog %s has users or roles, so ROOST_PASSWORD must be set; without it everyone would be an administrator", c.options.Catalog)
	}
	return err
}
