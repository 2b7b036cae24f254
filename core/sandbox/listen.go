package sandbox

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"
)

// Server is a Hub that listens on 127.0.0.1.
type Server struct {
	URL         string
	ClientToken string
	CertPEM     []byte // with TLS, the certificate that clients must trust

	hub     *Hub
	server  *http.Server
	stopped chan struct{}
}

// Listen serves hub on a port of 127.0.0.1; port 0 takes a free one. With TLS it makes a fresh
// certificate for 127.0.0.1 and localhost, and offers HTTP/2.
func Listen(hub *Hub, port int, useTLS bool) (*Server, error) {
	s := &Server{ClientToken: hub.clientToken, hub: hub, stopped: make(chan struct{}), server: &http.Server{
		Handler:           hub,
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0), // clients that vanish or distrust the certificate are routine here
	}}
	scheme, serve := "http://", s.server.Serve
	if useTLS {
		certificate, err := selfSigned()
		if err != nil {
			return nil, fmt.Errorf("cannot make a certificate: %w", err)
		}
		s.CertPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
		s.server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
		scheme, serve = "https://", func(l net.Listener) error { return s.server.ServeTLS(l, "", "") }
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on port %d: %w", port, err)
	}
	s.URL = scheme + listener.Addr().String()
	go func() {
		defer close(s.stopped)
		_ = serve(listener) // returns when Close is called
	}()
	return s, nil
}

// Close closes the Hub and every connection, and frees the port.
func (s *Server) Close() error {
	err := s.server.Close()
	s.hub.Close()
	<-s.stopped
	return err
}

// selfSigned makes a certificate that is no authority: trusting it vouches for nothing but this server.
func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "BailingHub sandbox"},
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(sessionLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
