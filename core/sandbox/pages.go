package sandbox

import (
	"bytes"
	_ "embed"
	"errors"
	"html/template"
	"net/http"
	"slices"
	"sync"
)

//go:embed pages.html
var pagesSource string

var pages = sync.OnceValue(func() *template.Template {
	asJSON := func(value any) string { return string(encode(value)) }
	return template.Must(template.New("").Funcs(template.FuncMap{"json": asJSON}).Parse(pagesSource))
})

// problemHeader repeats a page's error for Control.Consent, which reads no HTML.
const problemHeader = "Sandbox-Problem"

func render(w http.ResponseWriter, name string, data object, problem error) {
	status := http.StatusOK
	if problem != nil {
		var body object
		status, body = errorReply(problem)
		data["Problem"] = body["message"]
		w.Header().Set(problemHeader, stringAt(body, "message"))
	}
	var page bytes.Buffer
	if err := pages().ExecuteTemplate(&page, name, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	writeBody(w, status, "text/html; charset=utf-8", page.Bytes())
}

// consentPage runs act on the request's authorization, if that is still open, and returns the page's data.
func (h *Hub) consentPage(r *http.Request, act func(*authorization) error) (object, error) {
	id := r.URL.Query().Get("authorization_id")
	h.mu.Lock()
	defer h.mu.Unlock()
	a, err := h.openAuthorization(id)
	if err != nil {
		return object{}, err
	}
	return object{"App": h.world.apps[a.app].name, "Device": a.device, "Routes": a.routes}, act(a)
}

func (h *Hub) showConsent(w http.ResponseWriter, r *http.Request) {
	data, err := h.consentPage(r, func(*authorization) error { return nil })
	render(w, "consent", data, err)
}

func (h *Hub) submitConsent(w http.ResponseWriter, r *http.Request) {
	verdict, account, display := r.PostFormValue("decision"), r.PostFormValue("account"), r.PostFormValue("display_name")
	var callback string
	data, err := h.consentPage(r, func(a *authorization) (err error) {
		switch verdict {
		case "approve":
			callback, err = h.consent(a, account, display)
		case "deny":
			callback = a.finish("error", "access_denied")
		default:
			err = errNoVerdict()
		}
		return err
	})
	if err != nil {
		data["Account"], data["Display"] = account, display
		render(w, "consent", data, err)
		return
	}
	http.Redirect(w, r, callback, http.StatusSeeOther)
}

func errNoVerdict() error { return errors.New("choose approve or deny") }

func (h *Hub) showApprovals(w http.ResponseWriter, _ *http.Request) { h.renderApprovals(w, nil) }

// renderApprovals lists all that is pending and the latest decisions, newest first.
func (h *Hub) renderApprovals(w http.ResponseWriter, problem error) {
	var waiting, decided []Approval
	h.locked(func() {
		for _, a := range slices.Backward(h.approvals) {
			if a.Status == approvalPending {
				waiting = append(waiting, *a)
			} else if len(decided) < 20 {
				decided = append(decided, *a)
			}
		}
	})
	render(w, "approvals", object{"Waiting": waiting, "Decided": decided}, problem)
}

func (h *Hub) submitApproval(w http.ResponseWriter, r *http.Request) {
	id, verdict, err := r.PostFormValue("id"), r.PostFormValue("decision"), errNoVerdict()
	if id != "" && oneOf("approve", "deny")(verdict) {
		h.locked(func() { _, err = h.decide(id, verdict == "approve") })
	}
	if err != nil {
		h.renderApprovals(w, err)
		return
	}
	http.Redirect(w, r, approvalsPath, http.StatusSeeOther)
}
