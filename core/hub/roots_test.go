package hub

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"bailinghub/core/fault"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// issuedServer has a certificate for 127.0.0.1 and 例子.test, from a new
// authority whose key has that many bits.
func issuedServer(t *testing.T, authorityBits int) (server *httptest.Server, caFile string) {
	t.Helper()
	authorityKey, key := must(rsa.GenerateKey(rand.Reader, authorityBits)), must(rsa.GenerateKey(rand.Reader, 2048))
	expiry := time.Now().Add(time.Hour)
	authority := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, NotAfter: expiry, IsCA: true, BasicConstraintsValid: true}
	leaf := &x509.Certificate{NotAfter: expiry, DNSNames: []string{"xn--fsqu00a.test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	sign := func(c *x509.Certificate, of *rsa.PrivateKey) []byte {
		return must(x509.CreateCertificate(rand.Reader, c, authority, of.Public(), authorityKey))
	}
	server, _, _ = tlsServer(t, http.NotFound, func(s *httptest.Server) {
		s.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{sign(leaf, key)}, PrivateKey: key}}}
	})
	caFile = filepath.Join(t.TempDir(), "authority.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sign(authority, authorityKey)}), 0o600); err != nil {
		t.Fatal(err)
	}
	return server, caFile
}

func TestACorrectedCAFileIsReadAgain(t *testing.T) {
	server, right := issuedServer(t, 2048)
	_, caFile := issuedServer(t, 2048)
	transport := &Transport{CAFile: caFile}
	defer transport.Close()
	request := Request{Method: http.MethodGet, URL: server.URL}
	if _, err := transport.Exchange(t.Context(), request); !fault.Is(err, fault.HubUntrusted) {
		t.Fatalf("with another authority: %v", err)
	}
	if err := os.Rename(right, caFile); err != nil {
		t.Fatal(err)
	}
	if _, err := transport.Exchange(t.Context(), request); err != nil {
		t.Fatalf("with the right authority: %v", err)
	}
}

// proxyTo tunnels every CONNECT to the server, so that no name is looked up.
func proxyTo(t *testing.T, server *httptest.Server) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		upstream := must(net.Dial("tcp", server.Listener.Addr().String()))
		defer upstream.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// Go reads its proxy, its roots and GODEBUG once, so each case runs this test
// again in a new process, which makes one request.
func TestVerdictsAreThoseOfCryptoTLS(t *testing.T) {
	const trusted = "trusted"
	if url := os.Getenv("TEST_URL"); url != "" {
		verdict := trusted
		if _, err := (&Transport{CAFile: os.Getenv("TEST_CA_FILE")}).Exchange(t.Context(), Request{Method: http.MethodGet, URL: url}); err != nil {
			verdict = fault.From(err).Code.Name
		}
		fmt.Println(verdict)
		return
	}
	expect := func(what, want, url string, env ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(append(os.Environ(), "TEST_URL="+url, "NO_PROXY=", "no_proxy="), env...)
		output, err := cmd.CombinedOutput()
		if verdict, _, _ := strings.Cut(string(output), "\n"); err != nil || verdict != want {
			t.Errorf("%s: want %s, got %v: %s", what, want, err, output)
		}
	}
	sound, soundCA := issuedServer(t, 2048)
	weak, weakCA := issuedServer(t, 1024)
	proxy := "HTTPS_PROXY=" + proxyTo(t, sound)
	expect("an international host name", trusted, "https://例子.test", proxy, "TEST_CA_FILE="+soundCA)
	expect("another such name", fault.HubUntrusted.Name, "https://别的.test", proxy, "TEST_CA_FILE="+soundCA)
	expect("RSA-1024", trusted, weak.URL, "GODEBUG=fips140=off", "TEST_CA_FILE="+weakCA)
	expect("RSA-1024 under FIPS", fault.HubUntrusted.Name, weak.URL, "GODEBUG=fips140=on", "TEST_CA_FILE="+weakCA)
	expect("RSA-2048 under FIPS", trusted, sound.URL, "GODEBUG=fips140=on", "TEST_CA_FILE="+soundCA)
	if runtime.GOOS == "linux" {
		expect("a root in the system's bundle", trusted, sound.URL, "SSL_CERT_FILE="+soundCA)
		expect("a root in the system's directory, beside a CA file", trusted, sound.URL, "SSL_CERT_DIR="+filepath.Dir(soundCA), "TEST_CA_FILE="+weakCA)
	}
}
