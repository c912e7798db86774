// Package auth signs and checks what Roost hands out: clients' tokens, tickets,
// and the tokens of its own nodes. Every key comes from the cluster secret, so
// any node can check what another signed, and the secret itself never travels.
// It also checks what clients bring: passwords, and the JWTs of an OIDC provider.
package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/roost-sql/roost/internal/fault"
)

// ErrExpired marks something that was genuine, but is too old.
var ErrExpired = errors.New("has expired")

// A Signer makes and checks JWTs for one purpose. None passes for another's.
type Signer struct {
	purpose string
	key     []byte
}

// NewSigner derives the key for a purpose, which also names the thing in errors.
func NewSigner(secret, purpose string, salt []byte) Signer {
	return Signer{purpose, derive(secret, purpose, string(salt))}
}

func derive(secret string, parts ...string) []byte {
	key := []byte(secret)
	for _, part := range parts {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return key
}

// Claims returns the claims of something that is valid for this long.
func Claims(subject string, lifetime time.Duration) jwt.RegisteredClaims {
	return jwt.RegisteredClaims{Subject: subject, ExpiresAt: jwt.NewNumericDate(time.Now().Add(lifetime))}
}

// Sign returns the claims as a JWT.
func (s Signer) Sign(claims jwt.Claims) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(s.key)
}

// Verify reads a JWT into claims, if this signer made it and it has not expired.
// With ErrExpired the claims have been read, and are genuine.
func (s Signer) Verify(token string, claims jwt.Claims) error {
	_, err := jwt.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) { return s.key, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired())
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return fault.Unauthenticated.Errorf("the %s %w", s.purpose, ErrExpired)
	case err != nil:
		return fault.Unauthenticated.Errorf("the %s is not valid", s.purpose)
	}
	return nil
}
