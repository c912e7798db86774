package auth

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/roost-sql/roost/internal/fault"
)

// OIDC names a provider whose JWTs stand for users. With no Issuer there is none.
type OIDC struct {
	// Issuer is the provider's URL, and Audience what a token must have in its aud.
	Issuer, Audience string
	// UserClaim is the claim that holds the user's name.
	UserClaim string
}

// A Provider checks the tokens of one. It is safe for concurrent use.
type Provider struct {
	OIDC
	// verifier is made at the first token, so that Roost starts while the provider is down.
	verifier atomic.Pointer[oidc.IDTokenVerifier]
}

const providerTimeout = 10 * time.Second

// Verify returns the user that a token names, and when it expires.
func (p *Provider) Verify(ctx context.Context, token string) (user string, expires time.Time, err error) {
	if p.Issuer == "" {
		return "", expires, fault.Unauthenticated.Errorf("the token is not valid")
	}
	verifier := p.verifier.Load()
	if verifier == nil {
		provider, err := oidc.NewProvider(oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout}), p.Issuer)
		if err != nil {
			return "", expires, fault.Unavailable.Errorf("the OIDC provider %s cannot be used: %.200s", p.Issuer, err.Error())
		}
		verifier = provider.Verifier(&oidc.Config{ClientID: p.Audience})
		p.verifier.Store(verifier)
	}
	verified, err := verifier.Verify(ctx, token)
	var claims map[string]any
	if err == nil {
		err = verified.Claims(&claims)
	}
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return "", expires, fault.Unauthenticated.Errorf("the token %w", ErrExpired)
	} else if err != nil {
		return "", expires, fault.Unauthenticated.Errorf("the token is not valid: %.200s", err.Error())
	}
	user, _ = claims[p.UserClaim].(string)
	switch vouched, says := claims["email_verified"]; {
	case user == "":
		return "", expires, fault.Unauthenticated.Errorf("the token has no claim %q, which names the user", p.UserClaim)
	case p.UserClaim == "email" && says && vouched != true && vouched != "true":
		return "", expires, fault.Unauthenticated.Errorf("the provider has not verified the token's email")
	}
	return user, verified.Expiry, nil
}
