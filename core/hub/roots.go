package hub

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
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
	if err != nil || !holdsCertificate([]byte(decoded)) {
		return nil, fault.InvalidInput.New("BAILINGHUB_CA_FILE holds no PEM certificate").Detailed("%s", name)
	}
	return []byte(decoded), nil
}

func holdsCertificate(bundle []byte) bool {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && len(block.Headers) == 0 {
			return true
		}
	}
	return false
}
