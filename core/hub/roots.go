package hub

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"runtime"
	"slices"
	"sync"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// tlsConfig trusts the system's roots and those in caFile.
//
// Parsing every system root costs several times the rest of a command. So
// the chain is first verified against the few roots that could have issued
// it, and against all of them only if that fails. Each attempt is the
// standard verification, host name included, against trusted roots only.
func tlsConfig(host, caFile string, alsoForProxy bool) (*tls.Config, error) {
	extra, err := readCAFile(caFile)
	if err != nil {
		return nil, err
	}
	allRoots := sync.OnceValue(func() *x509.CertPool {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		pool.AppendCertsFromPEM(extra)
		return pool
	})
	if alsoForProxy {
		// Two hosts share this configuration, and only crypto/tls knows which is which.
		return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: allRoots()}, nil
	}
	trusted := sync.OnceValue(func() [][]byte { return append(certificatesIn(extra), certificatesIn(systemBundle())...) })
	go trusted()
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, // VerifyConnection verifies instead
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			err := verify(host, chain, possibleIssuers(trusted(), chain))
			if err != nil {
				err = verify(host, chain, allRoots())
			}
			return err
		},
	}, nil
}

func verify(host string, chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func possibleIssuers(trusted [][]byte, chain []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, der := range trusted {
		if slices.ContainsFunc(chain, func(c *x509.Certificate) bool { return bytes.Contains(der, c.RawIssuer) }) {
			if root, err := x509.ParseCertificate(der); err == nil {
				pool.AddCert(root)
			}
		}
	}
	return pool
}

// systemBundle is the file that crypto/x509 reads first on Linux. Where that
// is missing, and on other systems, allRoots decides alone.
func systemBundle() []byte {
	if runtime.GOOS != "linux" {
		return nil
	}
	candidates := []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}
	if name := os.Getenv("SSL_CERT_FILE"); name != "" {
		candidates = []string{name}
	}
	for _, name := range candidates {
		if bundle, err := os.ReadFile(name); err == nil {
			return bundle
		}
	}
	return nil
}

func certificatesIn(bundle []byte) (ders [][]byte) {
	for {
		var block *pem.Block
		if block, bundle = pem.Decode(bundle); block == nil {
			return ders
		}
		if block.Type == "CERTIFICATE" && len(block.Headers) == 0 {
			ders = append(ders, block.Bytes)
		}
	}
}

func readCAFile(name string) ([]byte, error) {
	if name == "" {
		return nil, nil
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, fault.InvalidInput.New("BAILINGHUB_CA_FILE cannot be read").Detailed("%v", err)
	}
	decoded, err := text.Decode("BAILINGHUB_CA_FILE", string(data))
	if err != nil || certificatesIn([]byte(decoded)) == nil {
		return nil, fault.InvalidInput.New("BAILINGHUB_CA_FILE holds no PEM certificate").Detailed("%s", name)
	}
	return []byte(decoded), nil
}
