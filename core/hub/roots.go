package hub

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// tlsConfig trusts the system's roots and those in caFile. On Linux the system's
// take about 15 ms to parse, so that is done while TCP connects: call awaitRoots
// before a handshake.
func tlsConfig(caFile string) (config *tls.Config, awaitRoots func(), err error) {
	extra, err := readCAFile(caFile)
	if err != nil {
		return nil, nil, err
	}
	loading := &tls.Config{MinVersion: tls.VersionTLS12}
	load := sync.OnceFunc(func() {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM(extra)
		loading.RootCAs = roots
	})
	go load()
	return loading, load, nil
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

func certificatesIn(bundle []byte) (certificates [][]byte) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && len(block.Headers) == 0 {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}

// skippedIn explains, as the end of a sentence, a certificate in caFile that Go cannot
// parse. It is no failure by itself, since the rest of a bundle may be all that is needed.
func skippedIn(caFile string) string {
	bundle, _ := readCAFile(caFile)
	for i, certificate := range certificatesIn(bundle) {
		if _, err := x509.ParseCertificate(certificate); err != nil {
			return fmt.Sprintf(", and certificate %d in BAILINGHUB_CA_FILE cannot be used (%v)", i+1, err)
		}
	}
	return ""
}

func isUntrusted(err error) bool {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	return unverified || err != nil && strings.Contains(err.Error(), "failed to parse certificate")
}
