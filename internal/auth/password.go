package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/crypto/bcrypt"

	"github.com/roost-sql/roost/internal/fault"
)

// An Administrator is the user that the environment names. With no password, authentication is off.
type Administrator struct{ User, Password string }

// Has compares a password in constant time.
func (a Administrator) Has(password string) bool {
	return hmac.Equal(derive("", password), derive("", a.Password))
}

// Salt changes with the credentials, and without the secret tells nothing of them.
func (a Administrator) Salt(secret string) []byte { return derive(secret, "salt", a.User, a.Password) }

// Passwords hashes and checks those of users. It is safe for concurrent use.
type Passwords struct {
	// hashing lets one hash be computed at a time, so that guesses cannot take the cores from queries.
	hashing chan struct{}
	// matched spares JDBC, which logs in again for each endpoint, the hash. It holds digests under key.
	matched *lru.Cache[string, bool]
	key     string
	// decoy stands for the hash of a user who has none, who must not be refused sooner than another.
	decoy func() ([]byte, error)
}

// NewPasswords has matched none yet.
func NewPasswords() *Passwords {
	matched, _ := lru.New[string, bool](100_000) // the size is above zero
	decoy := sync.OnceValues(func() ([]byte, error) { return bcrypt.GenerateFromPassword([]byte(rand.Text()), bcrypt.DefaultCost) })
	return &Passwords{make(chan struct{}, 1), matched, rand.Text(), decoy}
}

// maxPasswordBytes is all that bcrypt reads.
const maxPasswordBytes = 72

func (p *Passwords) inTurn(ctx context.Context, do func() error) error {
	select {
	case p.hashing <- struct{}{}:
		defer func() { <-p.hashing }()
		return do()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Hash returns what to store for a password.
func (p *Passwords) Hash(ctx context.Context, password string) (string, error) {
	if password == "" || len(password) > maxPasswordBytes {
		return "", fault.User.Errorf("a password must have 1 to %d bytes", maxPasswordBytes)
	}
	var hash []byte
	err := p.inTurn(ctx, func() (err error) {
		hash, err = bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
		return err
	})
	return string(hash), err
}

// ErrWrongPassword is the same whether or not the user exists.
var ErrWrongPassword = fault.Unauthenticated.Errorf("wrong user or password")

// Check compares a password with a hash. No password matches the empty one.
func (p *Passwords) Check(ctx context.Context, hash, password string) error {
	digest := string(derive(p.key, hash, password))
	if _, known := p.matched.Get(digest); known {
		return nil
	}
	err := p.inTurn(ctx, func() (err error) {
		against := []byte(hash)
		if hash == "" || len(password) > maxPasswordBytes {
			if against, err = p.decoy(); err != nil {
				return err
			}
		}
		return bcrypt.CompareHashAndPassword(against, []byte(password))
	})
	if errors.Is(err, bcrypt.ErrMismatchedHashAndPassword) {
		return ErrWrongPassword
	} else if err == nil {
		p.matched.Add(digest, true)
	}
	return err
}
