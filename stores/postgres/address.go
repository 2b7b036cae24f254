package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

const defaultMaxSessions = 4

// address is a parsed URL.
type address struct {
	config      *pgconn.Config
	store       string
	maxSessions int
}

// IsURL reports whether s is meant as the address of a database.
func IsURL(s string) bool {
	return strings.HasPrefix(s, "postgres://") || strings.HasPrefix(s, "postgresql://")
}

// parseAddress never quotes its input or a parser's error, which may hold the password.
func parseAddress(raw string) (address, error) {
	u, err := url.Parse(raw)
	if err != nil || !IsURL(raw) {
		return address{}, errors.New("it must have the form postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded")
	}
	query, err := url.ParseQuery(u.RawQuery)
	// A password with a bare / ? or # would be taken for a host and a database, and be shown as such.
	if err != nil || u.Fragment != "" || strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return address{}, errors.New("its special characters must be percent-encoded")
	}
	if strings.ContainsAny(u.Path+u.User.Username(), "=:") {
		return address{}, errors.New("its user or database has = or : in its name; parameters follow a question mark, and the password a plain colon")
	}
	a := address{store: cmp.Or(query.Get("store"), "default")}
	if !regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`).MatchString(a.store) {
		return address{}, errors.New("its store must be 1-64 lower-case letters, digits, _ or -")
	}
	if a.maxSessions, err = strconv.Atoi(cmp.Or(query.Get("pool_max_conns"), strconv.Itoa(defaultMaxSessions))); err != nil || a.maxSessions < 1 {
		return address{}, errors.New("its pool_max_conns must be a number from 1 up")
	}
	query.Del("store")
	query.Del("pool_max_conns")
	if a.config, err = parseConfig(u, query); err != nil {
		return address{}, err
	}
	// PostgreSQL's own default accepts any certificate, or none.
	if !query.Has("sslmode") && os.Getenv("PGSSLMODE") == "" {
		query.Set("sslmode", "verify-full")
		if isLocal(a.config) {
			query.Set("sslmode", "disable")
		}
		if a.config, err = parseConfig(u, query); err != nil {
			return address{}, err
		}
	}
	a.config.RuntimeParams["application_name"] = cmp.Or(a.config.RuntimeParams["application_name"], "bailinghub")
	return a, nil
}

func parseConfig(u *url.URL, query url.Values) (*pgconn.Config, error) {
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	config, err := pgconn.ParseConfig(u.String())
	if err != nil {
		return nil, errors.New("one of its parameters is not valid, or names a file that cannot be read")
	}
	return config, nil
}

func isLocal(config *pgconn.Config) bool {
	hosts := []string{config.Host}
	for _, fallback := range config.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	for _, host := range hosts {
		if host != "localhost" && !strings.HasPrefix(host, "/") && !net.ParseIP(host).IsLoopback() {
			return false
		}
	}
	return true
}

func (a address) String() string {
	host := net.JoinHostPort(a.config.Host, strconv.Itoa(int(a.config.Port)))
	return fmt.Sprintf("postgres://%s/%s?store=%s", host, a.config.Database, a.store)
}
