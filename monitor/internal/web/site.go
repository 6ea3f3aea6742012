// Package web serves a history: as pages, as JSON and as Prometheus metrics.
package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/weir-ingest/weir/monitor/internal/history"
)

// Site is what is served.
type Site struct {
	Store *history.Store
	Token string
	// Scheduled and Control are nil without a scheduler.
	Scheduled func() []Scheduled
	Control   func(job, action string) error
}

// Scheduled is a job as a scheduler sees it.
type Scheduled struct {
	Name     string    `json:"-"`
	Schedule string    `json:"schedule,omitempty"`
	Next     time.Time `json:"next,omitzero"`
	State    string    `json:"state"`
	Error    string    `json:"error,omitempty"`
}

// Charts and bars have style attributes. Nothing else comes from anywhere but the site's own files.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; " +
	"img-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// Handler returns the site behind its guards.
func (s *Site) Handler() http.Handler {
	mux := http.NewServeMux()
	s.routeAPI(mux)
	s.routePages(mux)
	mux.HandleFunc("GET /metrics", s.metrics)
	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch {
		case s.Token == "" && (!isLoopback(r.RemoteAddr) || !isLoopback(r.Host)):
			// The name counts too: another site can make its own name point to this host.
			http.Error(w, "Without a token, this monitor answers only its own host, at localhost or a loopback address.", http.StatusForbidden)
		case s.Token != "" && !s.bearsToken(r):
			h.Set("WWW-Authenticate", `Basic realm="Weir", charset="UTF-8"`)
			http.Error(w, "Give the monitor's token as a bearer token, or as the password of any user.", http.StatusUnauthorized)
		default:
			guarded.ServeHTTP(w, r)
		}
	})
}

func isLoopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	ip, err := netip.ParseAddr(strings.Trim(address, "[]"))
	return strings.EqualFold(address, "localhost") || err == nil && ip.IsLoopback()
}

func (s *Site) bearsToken(r *http.Request) bool {
	given, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		_, given, _ = r.BasicAuth()
	}
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(s.Token))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// refusal is an error that is the request's fault.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

func statusOf(err error) int {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	}
	return http.StatusInternalServerError
}
