package sandbox

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// The site is everything that is not the Hub's API. Faults, latency and the request log leave it alone.
const (
	controlPath   = "/sandbox/"
	consentPath   = "/consent"
	approvalsPath = "/approvals"
	filesPath     = "/files/"
)

func onSite(path string) bool {
	return path == "/" || path == consentPath || path == approvalsPath || strings.HasPrefix(path, controlPath) || strings.HasPrefix(path, filesPath)
}

// Count is how many things a control call touched.
type Count struct {
	Count int `json:"count"`
}

type (
	decision struct {
		ID      string `json:"id"`
		Approve bool   `json:"approve"`
	}
	revocation struct {
		Account string `json:"account"`
	}
	taskAction struct {
		ID     string `json:"id"`
		Action string `json:"action"`
	}
)

func (h *Hub) newSite() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler(approvalsPath, http.StatusFound))
	mux.HandleFunc("GET "+consentPath, h.showConsent)
	mux.HandleFunc("POST "+consentPath, h.submitConsent)
	mux.HandleFunc("GET "+filesPath+"{name}", h.serveFile)
	mux.Handle("GET "+approvalsPath, localOnly(h.showApprovals))
	mux.Handle("POST "+approvalsPath, localOnly(h.submitApproval))

	mux.Handle("GET "+controlPath+"state", localOnly(func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, h.State()) }))
	for name, handler := range map[string]http.HandlerFunc{
		"decide":        command(h, func(_ context.Context, d decision) (any, error) { return h.decide(d.ID, d.Approve) }),
		"revoke":        command(h, func(_ context.Context, r revocation) (any, error) { return h.revokeAccount(r.Account) }),
		"tasks":         command(h, func(_ context.Context, t TaskRequest) (any, error) { return h.createTask(t) }),
		"tasks/control": command(h, func(_ context.Context, a taskAction) (any, error) { return h.controlTask(a.ID, a.Action) }),
		"faults":        command(h, func(_ context.Context, f Fault) (any, error) { return h.addFault(f) }),
		"faults/clear":  command(h, func(context.Context, struct{}) (any, error) { return h.clearFaults(), nil }),
		"release":       command(h, func(context.Context, struct{}) (any, error) { return h.release(), nil }),
		"await":         command(h, func(ctx context.Context, a Await) (any, error) { return h.await(ctx, a) }),
		"settings":      command(h, func(_ context.Context, s Settings) (any, error) { return h.apply(s) }),
	} {
		mux.Handle("POST "+controlPath+name, localOnly(handler))
	}
	return http.NewCrossOriginProtection().Handler(mux)
}

// command makes a handler that decodes its request and runs act under the Hub's mutex.
func command[T any](h *Hub, act func(context.Context, T) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request T
		var answer any
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 16*mebibyte))
		if err == nil && len(body) > 0 {
			err = decodeStrict(body, &request)
		}
		if err == nil {
			h.locked(func() { answer, err = act(r.Context(), request) })
		}
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, http.StatusOK, answer)
	}
}

func (h *Hub) locked(act func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	act()
}

func writeError(w http.ResponseWriter, err error) {
	status, body := errorReply(err)
	writeJSON(w, status, body)
}

func isLoopback(hostname string) bool {
	return strings.EqualFold(hostname, "localhost") || net.ParseIP(hostname).IsLoopback()
}

// localOnly keeps web pages out: their own requests, and those through a name rebound to this machine.
func localOnly(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, origin, _ := strings.Cut(r.Header.Get("Origin"), "://")
		foreign := !oneOf("", "none", "same-origin")(r.Header.Get("Sec-Fetch-Site")) || origin != "" && origin != r.Host
		switch {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			writeError(w, refuse(http.StatusForbidden, "forbidden", "the sandbox is controlled only through 127.0.0.1 or localhost"))
		case foreign && strings.HasPrefix(r.URL.Path, controlPath):
			writeError(w, refuse(http.StatusForbidden, "forbidden", "the sandbox cannot be controlled from another web site"))
		default:
			next(w, r)
		}
	})
}
