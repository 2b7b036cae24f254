package hub

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"bailinghub/core/fault"
)

// Parallel requests can deadlock in Core's database, which then answers 500. A
// request that the protocol makes idempotent is sent again after each of these
// pauses, shortened at random so that the rivals do not meet again.
var deadlockPauses = [...]time.Duration{20 * time.Millisecond, 40 * time.Millisecond, 80 * time.Millisecond, 160 * time.Millisecond, 320 * time.Millisecond}

// isInternalError reports Core's own answer to an unexpected fault, as opposed to a proxy's.
func isInternalError(err error) bool {
	return RefusedWith(err, "agent_tool_internal_error") || RefusedWith(err, "conversation_audit_internal_error")
}

func (c *Client) sendPastDeadlocks(ctx context.Context, request call) ([]byte, error) {
	body, first := c.send(ctx, request)
	if request.spends && !request.replays || !isInternalError(first) {
		return body, first
	}
	for _, pause := range deadlockPauses {
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return nil, fault.From(ctx.Err()).Dispatched(fault.DispatchUnknown)
		}
		switch body, err := c.send(ctx, request); {
		case err == nil:
			return body, nil
		case !isInternalError(err):
			// This failure says nothing about what the earlier attempts did.
			return nil, fault.From(err).Dispatched(fault.DispatchUnknown)
		}
	}
	return nil, first
}

// maxUnreadResends bounds how often a request goes again that HTTP/2 refused unread.
const maxUnreadResends = 3

// refusedUnread reports the server's promise, by GOAWAY or REFUSED_STREAM, that it
// has not processed a request. net/http says so only in words. Given GetBody it would
// resend by itself, but also after a PROTOCOL_ERROR, which promises nothing.
func refusedUnread(err error) bool {
	return err != nil && strings.Contains(err.Error(), "cannot retry err") &&
		(strings.Contains(err.Error(), "graceful shutdown GOAWAY") || strings.Contains(err.Error(), "REFUSED_STREAM"))
}

// retryAfter reads seconds or a date. A date counts from the server's own clock.
func retryAfter(header http.Header) time.Duration {
	const longest = 24 * 60 * 60
	value := header.Get("Retry-After")
	seconds, err := strconv.Atoi(value)
	if until, dateErr := http.ParseTime(value); dateErr == nil {
		now, nowErr := http.ParseTime(header.Get("Date"))
		if nowErr != nil {
			now = time.Now().Truncate(time.Second)
		}
		seconds, err = int(min(until.Sub(now).Seconds(), longest)), nil
	}
	if err != nil {
		return 0
	}
	return time.Duration(min(max(seconds, 0), longest)) * time.Second
}
