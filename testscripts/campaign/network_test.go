package campaign

// A process's network, with the faults that strike there.

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"

	"bailinghub/core/sandbox"
)

var errReset = errors.New("connection reset")

func (p *process) RoundTrip(request *http.Request) (*http.Response, error) {
	h, r := p.harness, p.current()
	x := h.newExchange(r, request, must(io.ReadAll(request.Body)))
	label := x.endpoint + " as " + x.account + "."
	h.operating.Lock()
	m := p.reach(label)
	if !p.dead {
		h.checkSending(x)
	}
	h.operating.Unlock()

	// The request has left, and may arrive even if its sender dies meanwhile.
	p.yield(label)
	switch m {
	case requestLate:
		h.delay(x)
		return nil, errReset
	case dieBefore, requestLost:
		return nil, errReset
	case unavailable:
		return proxyPage(http.StatusServiceUnavailable), nil
	case holdRequest:
		r.fault.meanwhile()
	}
	var answer *httptest.ResponseRecorder
	if slices.Contains(secondCopies, m) {
		answer = h.deliverTwice(x, m)
	} else {
		answer = h.deliver(x)
	}
	p.yield("answer to " + label)
	switch m {
	case dieAfter, powerCutAfter:
		h.operating.Lock()
		defer h.operating.Unlock()
		p.succumb(m)
		return nil, errReset
	case responseLost:
		return nil, errReset
	case badGateway:
		return proxyPage(http.StatusBadGateway), nil
	case garbage:
		answer.Body.Truncate(answer.Body.Len() / 2)
		return answer.Result(), nil
	case holdResponse:
		r.fault.meanwhile()
	}
	if err := request.Context().Err(); err != nil {
		h.operating.Lock()
		defer h.operating.Unlock()
		// An answer that was held past the request's deadline is a lost one.
		r.struck = r.struck || errors.Is(err, context.DeadlineExceeded)
		return nil, err
	}
	h.answered(x, answer.Code)
	return answer.Result(), nil
}

func proxyPage(status int) *http.Response {
	page := httptest.NewRecorder()
	http.Error(page, "<html>"+http.StatusText(status)+"</html>", status)
	return page.Result()
}

// deliverTwice plays a proxy that loses the first answer, and returns the second.
func (h *harness) deliverTwice(x *exchange, m mishap) *httptest.ResponseRecorder {
	figures.add("requests that a proxy sent twice", 1)
	if x.endpoint == authorizeEndpoint {
		// Nobody consents to the first copy.
		h.serve(x.request, x.body)
	} else {
		h.deliver(x)
	}
	switch m {
	case sentTwicePaused:
		h.pauseHub(true)
		defer h.pauseHub(false)
	case sentTwiceExpired:
		// A token does not expire within the command that was given it.
		if !h.refreshedBy(x.run, x.session) {
			h.expireTokens()
		}
	case sentTwiceRevised:
		h.set("the revision moves", sandbox.Settings{BumpRevision: true})
	}
	return h.deliver(x)
}
