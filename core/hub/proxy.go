package hub

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"bailinghub/core/fault"
)

// proxyFor returns the proxy that the environment names for u, or nil. Go takes a
// setting that it cannot parse for none, and would connect directly.
func proxyFor(u *url.URL) (*url.URL, error) {
	if isLoopback(u.Hostname()) {
		return nil, nil
	}
	config := httpproxy.FromEnvironment()
	variable, setting := "HTTP_PROXY", &config.HTTPProxy
	if u.Scheme == "https" {
		variable, setting = "HTTPS_PROXY", &config.HTTPSProxy
	}
	malformed := *setting != "" && !isProxyAddress(*setting)
	if malformed {
		// This only finds out whether NO_PROXY exempts u.
		*setting = "proxy.invalid"
	}
	proxy, err := config.ProxyFunc()(u)
	if err != nil || malformed && proxy != nil {
		// The setting may hold a password, so it is not shown.
		return nil, fault.InvalidInput.New("%s cannot be used", variable).
			Next("Write it as http://USER:PASSWORD@HOST:PORT, with special characters percent-encoded: %%25 for %%.")
	}
	return proxy, nil
}

func isProxyAddress(setting string) bool {
	if !strings.Contains(setting, "://") {
		setting = "http://" + setting
	}
	u, err := url.Parse(setting)
	// An @ after the host is the end of a password with a raw /, ? or # in it.
	return err == nil && u.Hostname() != "" && slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) &&
		!strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
}
