package hub

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"bailinghub/core/fault"
)

func TestAProxySettingIsUsedOrRefused(t *testing.T) {
	const refused, direct = "refused", "direct"
	for _, c := range []struct{ setting, exempt, want string }{
		{"", "", direct},
		{"proxy.test:3128", "", "proxy.test:3128"},
		{"http://u:50%25off@proxy.test", "", "proxy.test"},
		{"socks5://proxy.test:1080", "", "proxy.test:1080"},
		{"http://u:50%off@proxy.test", "", refused},
		{"http://u:50#off@proxy.test", "", refused},
		{"http://u:p/w@proxy.test", "", refused},
		{"htp://proxy.test", "", refused},
		{"http://u:50%off@proxy.test", "hub.test", direct},
	} {
		for _, name := range []string{"HTTPS_PROXY", "https_proxy"} {
			t.Setenv(name, c.setting)
			t.Setenv(strings.NewReplacer("HTTPS", "NO", "https", "no").Replace(name), c.exempt)
		}
		got := direct
		proxy, err := proxyFor(&url.URL{Scheme: "https", Host: "hub.test"})
		if fault.Is(err, fault.InvalidInput) && !strings.Contains(err.Error(), "off") {
			got = refused
		} else if proxy != nil {
			got = proxy.Host
		}
		if got != c.want {
			t.Errorf("%q: got %s (%v), want %s", c.setting, got, err, c.want)
		}
	}
}

func TestARootThatCannotBeParsedIsNamed(t *testing.T) {
	server, caFile := issuedServer(t, 2048)
	sound := must(os.ReadFile(caFile))
	block, _ := pem.Decode(sound)
	// The serial number follows the version, 2, and its own tag and length.
	serial := bytes.Index(block.Bytes, []byte{0xA0, 3, 2, 1, 2}) + 7
	block.Bytes[serial] = 0x80
	get := func(bundle []byte) error {
		if err := os.WriteFile(caFile, bundle, 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := (&Transport{CAFile: caFile}).Exchange(t.Context(), Request{Method: http.MethodGet, URL: server.URL})
		return err
	}
	if err := get(pem.EncodeToMemory(block)); !fault.Is(err, fault.HubUntrusted) || !strings.Contains(err.Error(), "negative serial number") {
		t.Errorf("alone: %v", err)
	}
	if err := get(append(pem.EncodeToMemory(block), sound...)); err != nil {
		t.Errorf("beside the root that is needed: %v", err)
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "-7": 0, "soon": 0, "9999999": 24 * time.Hour,
		"Tue, 01 Jan 2030 00:01:30 GMT": 90 * time.Second, "Mon, 31 Dec 2029 00:00:00 GMT": 0,
	} {
		_, err := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Tue, 01 Jan 2030 00:00:00 GMT")
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusServiceUnavailable)
		}).Invoke(t.Context(), anInvocation)
		if got := fault.From(err).RetryAfter; got != want {
			t.Errorf("%s: got %s", value, got)
		}
	}
}

// serveFrames speaks just enough HTTP/2 to hand each whole request to answer.
func serveFrames(conn *tls.Conn, answer func(frames *http2.Framer, stream uint32)) {
	if _, err := io.ReadFull(conn, make([]byte, len(http2.ClientPreface))); err != nil {
		return
	}
	frames := http2.NewFramer(conn, conn)
	_ = frames.WriteSettings()
	for {
		frame, err := frames.ReadFrame()
		if err != nil {
			return
		}
		if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
			answer(frames, data.StreamID)
		}
	}
}

func TestAPostGoesAgainOnlyIfItWasRefusedUnread(t *testing.T) {
	for name, c := range map[string]struct {
		refuse func(*http2.Framer, uint32) error
		posts  int32
	}{
		"GOAWAY":         {func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }, 2},
		"REFUSED_STREAM": {func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeRefusedStream) }, 2},
		"PROTOCOL_ERROR": {func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeProtocol) }, 1},
		"INTERNAL_ERROR": {func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeInternal) }, 1},
	} {
		var posts atomic.Int32
		answer := func(frames *http2.Framer, stream uint32) {
			if posts.Add(1) == 1 {
				_ = c.refuse(frames, stream)
				return
			}
			var head bytes.Buffer
			_ = hpack.NewEncoder(&head).WriteField(hpack.HeaderField{Name: ":status", Value: "200"})
			_ = frames.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: head.Bytes(), EndHeaders: true, EndStream: true})
		}
		server, caFile, _ := tlsServer(t, http.NotFound, func(s *httptest.Server) {
			s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
				"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { serveFrames(conn, answer) },
			}
		})
		transport := &Transport{CAFile: caFile}
		_, err := transport.Exchange(t.Context(), Request{Method: http.MethodPost, URL: server.URL, Body: []byte("{}")})
		transport.Close()
		if posts.Load() != c.posts || (err == nil) != (c.posts == 2) {
			t.Errorf("%s: %d posts, %v", name, posts.Load(), err)
		}
	}
}
