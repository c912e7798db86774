package auth

import (
	"context"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
)

// Certified reports whether a caller has shown a certificate that the server trusts, and returns its common name.
func Certified(ctx context.Context) (name string, ok bool) {
	caller, known := peer.FromContext(ctx)
	if !known {
		return "", false
	}
	secure, _ := caller.AuthInfo.(credentials.TLSInfo)
	if len(secure.State.VerifiedChains) == 0 {
		return "", false
	}
	return secure.State.VerifiedChains[0][0].Subject.CommonName, true
}
