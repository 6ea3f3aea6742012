package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/weir-ingest/weir/fault"
)

const (
	excerptBytes = 200
	// excerptWindow is how much of a body is searched for secrets before it is cut.
	excerptWindow = 16 << 10
	// tokenLike is the length from which any part of the URL or header counts as a secret.
	tokenLike = 12
)

var secretName = regexp.MustCompile(`(?i)key|token|secret|pass|pwd|auth|sig|cookie|appid`)

// credentials go to the API's own host alone, and are kept out of messages.
type credentials struct {
	home   *url.URL
	header http.Header
	params url.Values
	oauth  *clientcredentials.Config // or nil
	issuer *http.Client
	known  []string

	mu    sync.Mutex
	token *oauth2.Token
}

func newCredentials(home *url.URL, config Config, transport http.RoundTripper) *credentials {
	c := &credentials{home: home, header: config.header(), params: home.Query()}
	maps.DeleteFunc(c.params, func(name string, _ []string) bool { return !secretName.MatchString(name) })
	if config.APIKey != "" && config.APIKeyParam != "" {
		c.params.Set(config.APIKeyParam, config.APIKey)
	}
	c.known = append(secretsIn(home), config.Token, config.Password, config.APIKey, config.ClientSecret)
	if config.Password == "" { // an API key in place of the user
		c.known = append(c.known, config.User)
	}
	for name, values := range c.header {
		if secretName.MatchString(name) || len(values[0]) >= tokenLike {
			_, afterScheme, _ := strings.Cut(values[0], " ")
			c.known = append(c.known, values[0], afterScheme)
		}
	}
	if endpoint, err := parseAddress("", config.TokenURL); err == nil {
		c.oauth = &clientcredentials.Config{ClientID: config.ClientID, ClientSecret: config.ClientSecret, TokenURL: endpoint.String(), Scopes: config.Scopes}
		c.issuer = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		c.known = append(c.known, secretsIn(endpoint)...)
	}
	return c
}

func secretsIn(u *url.URL) []string {
	found := slices.DeleteFunc(strings.Split(u.Path, "/"), func(part string) bool { return len(part) < tokenLike })
	for name, values := range u.Query() {
		for _, value := range values {
			if secretName.MatchString(name) || len(value) >= tokenLike {
				found = append(found, value, strings.ReplaceAll(value, " ", "+"))
			}
		}
	}
	return found
}

// trusts reports whether a URL has the API's scheme, host and port, or is their upgrade to TLS.
func (c *credentials) trusts(u *url.URL) bool {
	endpoint := func(u *url.URL) string {
		if u.Scheme == "https" {
			return "https:" + cmp.Or(u.Port(), "443")
		}
		return u.Scheme + ":" + cmp.Or(u.Port(), "80")
	}
	from, to := endpoint(c.home), endpoint(u)
	return strings.EqualFold(u.Hostname(), c.home.Hostname()) && (from == to || from == "http:80" && to == "https:443")
}

// apply adds the credentials to a request for the API's own host. From any other it
// removes those that the server copied into its link.
func (c *credentials) apply(req *http.Request) error {
	trusted, query := c.trusts(req.URL), req.URL.Query()
	for name, values := range c.params {
		switch {
		case trusted && !query.Has(name):
			req.URL = withParam(req.URL, name, values...)
		case !trusted && slices.Equal(query[name], values):
			req.URL = withParam(req.URL, name)
		}
	}
	if !trusted {
		return nil
	}
	if maps.Copy(req.Header, c.header); c.oauth == nil {
		return nil
	}
	token, err := c.currentToken(req.Context())
	if err == nil {
		token.SetAuthHeader(req)
	}
	return err
}

func (c *credentials) currentToken(ctx context.Context) (*oauth2.Token, error) {
	c.mu.Lock()
	token := c.token
	if c.mu.Unlock(); token.Valid() {
		return token, nil
	}
	token, err := c.oauth.Token(context.WithValue(ctx, oauth2.HTTPClient, c.issuer))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = fmt.Errorf("the OAuth2 token endpoint answered %d: %s; check source.conn.client.id and .secret", refusal.Response.StatusCode, c.excerpt(refusal.Body))
		if passing(refusal.Response.StatusCode) {
			err = fault.Transient(err)
		}
	} else if failure, ok := errors.AsType[*url.Error](err); ok { // it quotes the URL
		err = fmt.Errorf("the OAuth2 token endpoint: %w", networkError(ctx, failure.Err))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.token = token
	return token, err
}

// forgetToken drops the OAuth2 token, and reports whether there was one.
func (c *credentials) forgetToken() (had bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	had, c.token = c.token != nil, nil
	return had
}

// hide replaces the secrets in a text, also as URLs and JSON spell them.
func (c *credentials) hide(text string) string {
	secrets := slices.Clone(c.known)
	c.mu.Lock()
	if c.token != nil {
		secrets = append(secrets, c.token.AccessToken)
	}
	c.mu.Unlock()
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, s := range secrets {
		if s != "" {
			pairs = append(pairs, s, "***", url.QueryEscape(s), "***", url.PathEscape(s), "***", strings.ReplaceAll(s, "/", `\/`), "***")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// excerpt quotes the start of a body, in which servers often repeat the request.
func (c *credentials) excerpt(body []byte) string {
	text := strings.Join(strings.Fields(c.hide(string(body[:min(len(body), excerptWindow)]))), " ")
	return fmt.Sprintf("%#.*q", excerptBytes, text)
}

// conceal returns an error without secrets, which is transient if err is.
func (c *credentials) conceal(err error) error {
	hidden := c.hide(err.Error())
	switch {
	case hidden == err.Error():
		return err
	case fault.IsTransient(err):
		return fault.Transient(errors.New(hidden))
	}
	return errors.New(hidden)
}

// withParam returns u with other values of one parameter. The rest of the query
// keeps its order and spelling.
func withParam(u *url.URL, name string, values ...string) *url.URL {
	pairs := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		key, _ = url.QueryUnescape(key)
		return pair == "" || key == name
	})
	if len(values) > 0 {
		pairs = append(pairs, url.Values{name: values}.Encode())
	}
	changed := *u
	changed.RawQuery = strings.Join(pairs, "&")
	return &changed
}
