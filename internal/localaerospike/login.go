package localaerospike

import (
	"crypto/rand"

	"github.com/aerospike/aerospike-client-go/v8/pkg/bcrypt"
	"github.com/aerospike/aerospike-client-go/v8/types"
)

const (
	adminHeaderBytes                       = 16
	userField, credentialField, tokenField = 0, 3, 5
	// clientSalt is what every client hashes a password with.
	clientSalt = "$2a$10$7EqJtq98hPqEX7fNZaFWoO"
)

// A gate admits one user, by a password or by the token that it gave for that. A nil one refuses every login, as Community Edition does.
type gate struct{ user, credential, token string }

func newGate(user, password string) (*gate, error) {
	if user == "" {
		return nil, nil
	}
	credential, err := bcrypt.Hash(password, clientSalt)
	return &gate{user, credential, rand.Text()}, err
}

func (g *gate) admit(body []byte, out *reply) bool {
	in := &cursor{rest: body}
	_, count, _ := in.take(3), in.number(1), in.take(adminHeaderBytes-4)
	fields := in.fields(count)
	answer := func(code types.ResultCode, fields byte) {
		header := [adminHeaderBytes]byte{1: byte(code), 3: fields}
		out.bytes = append(out.bytes, header[:]...)
	}
	switch {
	case g == nil:
		answer(types.SECURITY_NOT_SUPPORTED, 0)
	case string(fields[userField]) == g.user && string(fields[tokenField]) == g.token:
		answer(types.OK, 0)
	case string(fields[userField]) == g.user && string(fields[credentialField]) == g.credential:
		answer(types.OK, 1)
		out.field(tokenField, g.token)
	default:
		answer(types.INVALID_CREDENTIAL, 0)
		return false
	}
	return true
}
