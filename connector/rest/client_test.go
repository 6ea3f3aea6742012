package rest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/rest"
)

const secret = "s3cr3t/+x"

func fourPages(w http.ResponseWriter, r *http.Request) {
	slice(w, r, []string{`{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4}`}, 1)
}

func TestFailuresOnPageThreeAreWaitedOut(t *testing.T) {
	status := func(code int, retryAfter string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Tue, 01 Dec 2026 10:00:00 GMT")
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(code)
		}
	}
	for name, c := range map[string]struct {
		fail  http.HandlerFunc
		times int
		wait  time.Duration
	}{
		"429":                  {status(429, "90"), 1, 90 * time.Second},
		"503 with a date":      {status(503, "Tue, 01 Dec 2026 10:02:00 GMT"), 1, 2 * time.Minute},
		"500":                  {status(500, ""), 3, (1 + 2 + 4) * time.Second},
		"429 past the retries": {status(429, "90"), 6, 6 * 90 * time.Second},
		"no answer":            {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, 1, 61 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				failures := 0
				p := newPipeline(t, byCursor(), func(w http.ResponseWriter, r *http.Request) {
					if number(r, "cursor") == 2 && failures < c.times {
						failures++
						c.fail(w, r)
						return
					}
					fourPages(w, r)
				})
				assert.Equal(t, c.wait, p.mustRun(t).Duration)
				assert.Equal(t, upTo(4), p.ids())
				assert.Len(t, p.requests, 4+c.times)
			})
		})
	}
}

func TestALongRetryAfterFailsTheRunWithoutAnotherRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline(t, byCursor(), func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "86400")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		_, err := p.run(t)
		require.ErrorContains(t, err, "source.rest.max.wait")
		assert.Len(t, p.requests, 1)
	})
}

func TestRequestsKeepToTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := byCursor()
		config.RequestsPerSecond = 0.5
		assert.Equal(t, 6*time.Second, newPipeline(t, config, fourPages).mustRun(t).Duration)
	})
}

// Each case has a way to authenticate, and says whether a request used it.
type login struct {
	url    string
	config rest.Config
	used   func(*http.Request) bool
}

func logins() map[string]login {
	header := func(name, value string) func(*http.Request) bool {
		return func(r *http.Request) bool { return r.Header.Get(name) == value }
	}
	basic := func(r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		return user == "ann" && password == secret
	}
	param := func(r *http.Request) bool { return r.URL.Query().Get("api_key") == secret }
	const plain = "https://api.test/items"
	return map[string]login{
		"bearer":           {plain, rest.Config{Token: secret + "\n"}, header("Authorization", "Bearer "+secret)},
		"basic":            {plain, rest.Config{User: "ann", Password: secret}, basic},
		"basic in the URL": {"https://ann:s3cr3t%2F+x@api.test/items", rest.Config{}, basic},
		"key in a header":  {plain, rest.Config{APIKey: secret}, header("X-Api-Key", secret)},
		"key in a param":   {plain, rest.Config{APIKey: secret, APIKeyParam: "api_key"}, param},
		"key in the URL":   {plain + "?api_key=s3cr3t%2F%2Bx", rest.Config{}, param},
		"own header":       {plain, rest.Config{Headers: map[string]string{"private-token": secret}}, header("Private-Token", secret)},
		"OAuth2":           {plain, rest.Config{TokenURL: "https://login.test/token", ClientID: "app", ClientSecret: "other"}, header("Authorization", "Bearer "+secret)},
	}
}

func (l login) pipeline(t *testing.T, api http.HandlerFunc) *pipeline {
	l.config.Pagination, l.config.SinceField = rest.ByLink, "id"
	p := newPipeline(t, l.config, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host != "login.test" {
			api(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer"}`, secret)
	})
	p.url = l.url
	return p
}

func dump(r *http.Request) string {
	text, _ := httputil.DumpRequest(r, false)
	return string(text)
}

func assertNoSecret(t *testing.T, text string) {
	t.Helper()
	assert.NotContains(t, text, "s3cr3t")
	assert.NotContains(t, text, "YW5uOnMzY3IzdC8reA") // ann and the secret in base64
}

func TestCredentialsGoToTheAPIsOwnHostAlone(t *testing.T) {
	for name, l := range logins() {
		for _, elsewhere := range []string{"https://cdn.api.test", "http://api.test", "https://api.test:8443"} {
			t.Run(name+" "+elsewhere, func(t *testing.T) {
				p := l.pipeline(t, func(w http.ResponseWriter, r *http.Request) {
					if own := r.URL.Scheme+"://"+r.URL.Host == "https://api.test"; own {
						assert.True(t, l.used(r), dump(r))
					} else {
						assertNoSecret(t, dump(r))
					}
					switch r.URL.Path {
					case "/items":
						w.Header().Set("Link", "<"+elsewhere+"/second?"+r.URL.RawQuery+">; rel=next")
						fmt.Fprint(w, items(0, 1))
					case "/second":
						w.Header().Set("Link", "<https://api.test/moved>; rel=next")
						fmt.Fprint(w, items(1, 2))
					case "/moved":
						http.Redirect(w, r, elsewhere+"/third?"+r.URL.RawQuery, http.StatusTemporaryRedirect)
					default:
						fmt.Fprint(w, `[{"id":3},4]`)
					}
				})
				receipt := p.mustRun(t)
				assert.Equal(t, upTo(3), p.ids())

				job := p.job()
				defer job.Close()
				kept, err := job.State(t.Context())
				require.NoError(t, err)
				preview, err := job.Preview(t.Context(), 1)
				require.NoError(t, err)
				assertNoSecret(t, fmt.Sprintf("%v %s %s", receipt, kept.Watermarks, preview.Units[0].End))
			})
		}
	}
}

func TestAServerThatEchoesTheRequestShowsNoSecret(t *testing.T) {
	for name, l := range logins() {
		for _, status := range []int{http.StatusOK, http.StatusUnauthorized} {
			t.Run(fmt.Sprint(name, status), func(t *testing.T) {
				receipt, err := l.pipeline(t, func(w http.ResponseWriter, r *http.Request) {
					w.WriteHeader(status)
					fmt.Fprint(w, dump(r))
				}).run(t)
				require.ErrorContains(t, err, "***")
				text, _ := json.Marshal(receipt)
				assertNoSecret(t, err.Error()+string(text))
			})
		}
	}
}

func TestARealServersFailuresShowNoPartOfTheURL(t *testing.T) {
	dropping := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "[")
	}))
	defer dropping.Close()
	untrusted := httptest.NewTLSServer(http.HandlerFunc(fourPages))
	defer untrusted.Close()
	for want, server := range map[string]string{"unexpected EOF": dropping.URL, "certificate": untrusted.URL} {
		for _, config := range []rest.Config{{}, {TokenURL: server + "/s3cr3t?x=s3cr3t", ClientID: "app"}} {
			config.Retries = -1
			src, err := rest.NewSource(server+"/s3cr3t?x=s3cr3t", config)
			require.NoError(t, err)
			err = extractOnce(t, src)
			require.ErrorContains(t, err, want)
			assertNoSecret(t, err.Error())
		}
	}
}

func TestOAuth2TokensAreKeptAndRenewed(t *testing.T) {
	var issued atomic.Int64
	config := byCursor()
	config.TokenURL, config.ClientID, config.ClientSecret, config.Scopes = "https://login.test/token", "app", "s3cr3t", []string{"read"}
	p := newPipeline(t, config, func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Host == "login.test" && password == "s3cr3t" && r.FormValue("scope") == "read" && r.FormValue("grant_type") == "client_credentials":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":"t%d","expires_in":3600}`, issued.Add(1))
		case r.Header.Get("Authorization") == fmt.Sprint("Bearer t", 1+number(r, "cursor")/2): // the first is revoked after two pages
			fourPages(w, r)
		default:
			http.Error(w, "refused: "+r.FormValue("client_secret"), http.StatusUnauthorized)
		}
	})
	p.mustRun(t)
	assert.Equal(t, upTo(4), p.ids())
	assert.EqualValues(t, 2, issued.Load())

	p.config.ClientSecret = "wrong-s3cr3t"
	_, err := p.run(t)
	require.ErrorContains(t, err, "token endpoint answered 401")
	assertNoSecret(t, err.Error())
}

func TestEveryProblemOfAConfigIsNamed(t *testing.T) {
	_, err := rest.NewSource("https://ann:s3cr3t%zz@api.test", rest.Config{
		Pagination: rest.ByCursor, SinceParam: "since", ClientID: "app", Headers: map[string]string{"A": "s3cr3t\nx"},
	})
	require.Error(t, err)
	assertNoSecret(t, err.Error())
	for key := range strings.FieldsSeq("source.conn.rest.url source.rest.cursor.path extract.delta.fields source.rest.auth.token.url break") {
		assert.ErrorContains(t, err, key)
	}
}
