package node

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// The values of Config.MutualTLS, which say who must show a certificate.
const (
	MutualOff   = "off"
	MutualNodes = "nodes"
	MutualAll   = "all"
)

func (c Config) isMutual() bool { return c.MutualTLS != "" && c.MutualTLS != MutualOff }

// certificates returns none if TLS is off.
func (c Config) certificates() ([]tls.Certificate, error) {
	if c.TLSCert == "" && c.TLSKey == "" {
		return nil, nil
	}
	if c.TLSCert == "" || c.TLSKey == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("loading the TLS certificate: %w", err)
	}
	return []tls.Certificate{certificate}, nil
}

// serverTLS returns nil if TLS is off.
func (c Config) serverTLS() (*tls.Config, error) {
	certificates, err := c.certificates()
	switch {
	case err != nil:
		return nil, err
	case !c.isMutual() && certificates == nil:
		return nil, nil
	case !c.isMutual():
		return &tls.Config{Certificates: certificates}, nil
	case c.MutualTLS != MutualNodes && c.MutualTLS != MutualAll:
		return nil, fmt.Errorf("--mutual-tls must be %s, %s or %s", MutualOff, MutualNodes, MutualAll)
	case certificates == nil || c.TLSCA == "":
		return nil, errors.New("--mutual-tls needs --tls-cert, --tls-key and --tls-ca")
	}
	// Not the system's authorities, from which anyone can get a certificate.
	secure := &tls.Config{Certificates: certificates, ClientCAs: x509.NewCertPool(), ClientAuth: tls.VerifyClientCertIfGiven}
	if c.MutualTLS == MutualAll {
		secure.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return secure, trust(secure.ClientCAs, c.TLSCA)
}

// ClientTLS trusts the system's authorities, TLSCA and TLSCert, and shows TLSCert to a server that asks.
func (c Config) ClientTLS() (*tls.Config, error) {
	authorities, err := x509.SystemCertPool()
	if err != nil {
		authorities = x509.NewCertPool()
	}
	certificates, err := c.certificates()
	if err != nil {
		return nil, err
	}
	return &tls.Config{RootCAs: authorities, Certificates: certificates}, trust(authorities, c.TLSCA, c.TLSCert)
}

func trust(authorities *x509.CertPool, paths ...string) error {
	for _, path := range paths {
		if path == "" {
			continue
		}
		pem, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if !authorities.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no PEM certificate", path)
		}
	}
	return nil
}
