package commands

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net/http"
	neturl "net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
	"bailinghub/core/sandbox"
	"bailinghub/core/text"
)

const maxSandboxFile = 64 << 20

func sandboxCommand() *command {
	return &command{
		name: "sandbox", standalone: true, summary: "Run a local Hub for trying things and testing hosts",
		about:   "It listens on loopback and keeps everything in memory. The other commands here find it by --hub or $BAILINGHUB_HUB_URL.",
		example: "bailinghub sandbox serve --port 8787",
		children: append([]*command{{
			name: "serve", lasting: true, summary: "Serve until interrupted, after printing one JSON line", example: "bailinghub sandbox serve --core 0.7 --latency 50ms",
			flags: []cli.Flag{
				intFlag("port", "listen on port `N`; default a free one"), stringFlagOr(sandbox.CoreCurrent, "core", "behave as Core `0.10|0.7`"),
				durationFlag("latency", "delay every request by this `DURATION`"),
				&cli.DurationFlag{Name: "access-ttl", Value: sandbox.DefaultAccessTTL, Usage: "let access tokens last this `DURATION`; default 15m"},
				boolFlag("tls", "serve HTTPS; the line's ca_file is for $BAILINGHUB_CA_FILE"), stringFlag("tools", "add or change apps and tools from a JSON `FILE`"),
				listFlag("catalog", "in place of the demo, serve the tools in a `FILE` from tools list --connection; repeatable"),
			},
			run: runSandboxServe,
		}, {
			name: "consent", args: "URL", summary: "Play the browser in a login",
			example: `BROWSER="bailinghub sandbox consent --account alice" bailinghub connection add shop --app shop --workspace orders`,
			flags: []cli.Flag{
				stringFlag("account", "log in as this `NAME`"), stringFlag("display-name", "the business system's `NAME` for the account"),
				boolFlag("deny", "refuse instead"), boolFlag("no-follow", "only print the callback URL, as for a login over SSH"),
			},
			run: runSandboxConsent,
		}}, sandboxControls()...),
	}
}

func runSandboxServe(s *step) (r result, err error) {
	options := sandbox.Options{Latency: s.flags.Duration("latency"), AccessTTL: s.flags.Duration("access-ttl"), Warn: s.warn}
	if options.Core, err = s.choice("core", sandbox.CoreCurrent, sandbox.CoreOld); err != nil {
		return r, err
	}
	if options.Tools, err = s.toolsFile(); err != nil {
		return r, err
	}
	for _, name := range s.flags.StringSlice("catalog") {
		data, err := s.readRaw("--catalog", name, maxSandboxFile)
		if err == nil {
			data, err = text.Decode("--catalog", data)
		}
		if err != nil {
			return r, err
		}
		if err := sandbox.CheckCatalog([]byte(data)); err != nil {
			return r, fault.InvalidInput.New("%s, %v", name, err)
		}
		options.Catalogs = append(options.Catalogs, []byte(data))
	}
	server, err := startSandbox(options, s.flags.Int("port"), s.flags.Bool("tls"))
	if err != nil {
		return r, err
	}
	defer server.Close()
	ready := map[string]string{"url": server.URL, "client_token": server.ClientToken, "route": "orders", "core": options.Core, "approvals_url": server.URL + "/approvals"}
	if server.CertPEM != nil {
		ready["ca_file"], err = writeTemp("bailinghub-sandbox-*.pem", server.CertPEM)
		if err != nil {
			return r, err
		}
		defer os.Remove(ready["ca_file"])
	}
	err = s.print(result{document: ready, text: func(out *screen) {
		out.line("Sandbox Hub (Core %s) is running. Ctrl-C stops it. In another terminal:\n", options.Core)
		out.line("  export BAILINGHUB_HUB_URL=%s", server.URL)
		if server.CertPEM != nil {
			out.line("  export BAILINGHUB_CA_FILE=%s", ready["ca_file"])
		}
		app, route := options.FirstWorkspace()
		out.line("  bailinghub connection add %s --app %s --workspace %s\n", app, app, route)
		out.line("Approve calls at %s. The Client Token for route orders is %s.", ready["approvals_url"], server.ClientToken)
	}}, nil)
	if err == nil {
		<-s.ctx.Done()
	}
	return silence, err
}

func startSandbox(options sandbox.Options, port int, useTLS bool) (*sandbox.Server, error) {
	hub, err := sandbox.New(options)
	if err != nil {
		return nil, fault.InvalidInput.New("%v", err)
	}
	server, err := sandbox.Listen(hub, port, useTLS)
	if err != nil {
		return nil, fault.InvalidInput.New("%v", err).Next("Choose another --port, or leave it out.")
	}
	return server, nil
}

func writeTemp(pattern string, data []byte) (string, error) {
	file, err := os.CreateTemp("", pattern)
	if err == nil {
		_, err = file.Write(data)
		err = cmp.Or(err, file.Close())
	}
	if err != nil {
		return "", fault.StorageError.New("a temporary file cannot be written").Detailed("%v", err).Next("Check TMPDIR.")
	}
	return file.Name(), nil
}

func (s *step) optionalFile(flag string) ([]byte, error) {
	if !s.flags.IsSet(flag) {
		return nil, nil
	}
	content, err := s.readText(flag, maxSandboxFile)
	return []byte(content), err
}

// toolsFile checks --tools here, where it still has its lines.
func (s *step) toolsFile() ([]byte, error) {
	data, err := s.optionalFile("tools")
	if err != nil {
		return nil, err
	}
	if gjson.GetBytes(data, "client_app_id").Exists() {
		return nil, s.usage("that file is a catalog: give it to `sandbox serve --catalog`")
	}
	warnings, err := sandbox.CheckTools(data)
	if err != nil {
		return nil, fault.InvalidInput.New("%s, %v", s.flags.String("tools"), err)
	}
	for _, warning := range warnings {
		s.warn(warning)
	}
	return data, nil
}

func runSandboxConsent(s *step) (result, error) {
	options := sandbox.ConsentOptions{Account: s.flags.String("account"), DisplayName: s.flags.String("display-name"), Deny: s.flags.Bool("deny"), NoFollow: s.flags.Bool("no-follow")}
	if options.Account == "" && !options.Deny {
		return result{}, s.usage("missing --account")
	}
	return s.control(s.firstArg(), func(c sandbox.Control) (any, error) {
		callback, err := c.Consent(s.ctx, s.firstArg(), options)
		if !options.NoFollow {
			return map[string]bool{"approved": !options.Deny}, err
		}
		return map[string]string{"callback_url": callback}, err
	})
}

// control makes one call to a sandbox, and prints what it answers.
func (s *step) control(url string, call func(sandbox.Control) (any, error)) (result, error) {
	if url == "" {
		return result{}, s.usage("no sandbox: give --hub or set BAILINGHUB_HUB_URL")
	}
	answer, err := call(sandbox.Control{URL: strings.TrimRight(url, "/"), HTTP: &http.Client{Transport: s.controlTransport()}})
	_, unreachable := errors.AsType[*neturl.Error](err)
	switch {
	case err != nil && s.ctx.Err() != nil:
		return result{}, s.ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		return result{}, fault.TimedOut.New("that did not happen within a minute").Next("Look at `bailinghub sandbox state`, or give a longer --timeout.")
	case unreachable:
		return result{}, fault.HubUnreachable.New("the sandbox did not answer").Detailed("%v", err).Next("Start one with `bailinghub sandbox serve`.")
	case fault.Is(err, fault.Internal):
		return result{}, fault.InvalidInput.New("%v", err)
	case err != nil:
		return result{}, err
	}
	// The sandbox's types are written for encoding/json.
	encoded, err := json.Marshal(answer)
	return result{document: jsontext.Value(encoded)}, err
}

// controlTransport trusts only BAILINGHUB_CA_FILE, since a sandbox signs its own certificate.
func (s *step) controlTransport() http.RoundTripper {
	if s.RoundTripper != nil {
		return s.RoundTripper
	}
	roots := x509.NewCertPool()
	if data, err := os.ReadFile(s.pathVariable("CA_FILE")); err == nil {
		decoded, _ := text.Decode("BAILINGHUB_CA_FILE", string(data))
		roots.AppendCertsFromPEM([]byte(decoded))
	}
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, DisableKeepAlives: true}
}

func (s *step) warn(warning string) { s.notice("bailinghub: warning: %s", warning) }
