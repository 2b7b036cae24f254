package hub

import (
	"net/url"
	"path"
	"strings"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// NormalizeURL checks a Hub's address and gives it one spelling. Plain HTTP
// needs a loopback host or the opt-in.
func NormalizeURL(raw string, allowInsecure bool) (string, error) {
	raw = text.Trim(raw)
	u, err := url.Parse(raw)
	switch {
	case err != nil || len(raw) > 2048 || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return "", fault.InvalidInput.New("the Hub URL must be an absolute http(s) URL").Next("Use the form https://hub.example.com.")
	case u.User != nil || strings.ContainsAny(raw, "?#"):
		return "", fault.InvalidInput.New("the Hub URL must not hold a user name, query or fragment")
	case u.Scheme == "http" && !allowInsecure && !isLoopback(u.Hostname()):
		return "", fault.InvalidInput.New("plain HTTP would expose the login to the network").
			Next("Use https, or set BAILINGHUB_ALLOW_INSECURE_HTTP=true on a network you trust.")
	}
	host := strings.TrimSuffix(strings.ToLower(u.Host), ":")
	host = strings.TrimSuffix(host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return u.Scheme + "://" + host + strings.TrimSuffix(path.Clean("/"+u.EscapedPath()), "/"), nil
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || host == "127.0.0.1" || host == "::1"
}

// IsKey reports whether s can name an app or a route.
func IsKey(s string) bool {
	return len(s) >= 2 && len(s) <= 64 && only(s[:1], lower+digits) && only(s, lower+digits+"_-")
}

// IsToolName reports whether s can name a tool.
func IsToolName(s string) bool {
	return s != "" && len(s) <= 64 && !only(s[:1], digits) && only(s, lower+upper+digits+"_")
}

// IsDigest reports whether s has the form of a revision or an invocation id.
func IsDigest(s string) bool { return len(s) == 64 && only(s, digits+"abcdef") }

// IsUUID reports whether s is a hyphenated UUID.
func IsUUID(s string) bool {
	return len(s) == 36 && strings.Count(s, "-") == 4 && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' &&
		only(s, digits+"abcdefABCDEF-")
}

const (
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
)

func only(s, allowed string) bool { return strings.Trim(s, allowed) == "" }
