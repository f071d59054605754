package decide_test

import (
	"cmp"
	"net/http"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func TestOriginRedirect(t *testing.T) {
	const settings testkit.Settings = "tolerant | preset cache | fix tracking_param trailing_slash repeated_slash path_param | query drop cb"
	for name, c := range map[string]struct {
		client, raw, location string
		setsCookie            bool
		action                policy.Action
		want                  string
	}{
		"another spelling":          {client: "/a?b=%2c", location: "/a?b=%2C", want: "follow /a?b=%2C"},
		"on the host":               {client: "/a?b=%2c", location: "HTTP://A.test:80/a?b=%2C#top", want: "follow /a?b=%2C"},
		"with raw bytes":            {client: "/%61?b=%c3%a9+", location: "?b=é+", want: "follow /a?b=é+"},
		"another host":              {client: "/a?b=%2c&gclid", location: "//b.test/c?b=%2C", want: "//b.test/c?b=%2C"},
		"the page on another host":  {client: "/a?b=%2c&gclid", location: "//b.test/a?b=%2C", want: "//b.test/a?b=%2C&gclid"},
		"another host's front page": {client: "/?gclid", location: "https://b.test/", want: "https://b.test/"},
		"www":                       {client: "/?gclid", location: "https://WWW.a.test/b", want: "https://WWW.a.test/b?gclid"},
		"www as a user's name":      {client: "/?gclid", location: "//www.a.test@b.test/", want: "//www.a.test@b.test/"},
		"another scheme":            {client: "/a?gclid", location: "app://www.a.test/a", want: "app://www.a.test/a"},
		"another port":              {client: "/a?gclid", location: "http://a.test:81/b", want: "http://a.test:81/b"},
		"another host to a browser": {client: "/a?gclid", location: `/\b.test`, want: `/\b.test`},
		"what was sent":             {client: "/%61?gclid", location: "/a", want: "/a"},
		"an upgrade to HTTPS":       {client: "/a?gclid", location: "https://a.test/a", want: "https://a.test/a?gclid"},
		"a cookie":                  {client: "/a?b=%2c&gclid", location: "/a?b=%2C", setsCookie: true, want: "/a?b=%2C&gclid"},
		"a cookie, once there":      {client: "/a?b=%2C&gclid", location: "/a?b=%2C", setsCookie: true, want: "follow /a?b=%2C"},
		"a cookie, as browsers ask": {client: "/a?c=%27&b", location: "/a?c='&b", setsCookie: true, want: "follow /a?c='&b"},
		"a cookie under redirect":   {client: "/a", location: "/a/", setsCookie: true, action: "redirect", want: "follow /a/"},
		"a new session each time":   {client: "/a;id=1", location: "/a;id=2", setsCookie: true, want: "follow /a;id=2"},
		"more segments":             {client: "/%61", location: "/a/", want: "/a/"},
		"relative to what was sent": {client: "/a/", location: "a/", want: "follow /a/"},
		"relative, more segments":   {client: "/x//a/", location: "a/", want: "/x/a/"},
		"relative, to another page": {client: "/a/b/", location: "c#d", want: "/a/c#d"},
		"relative, same folder":     {client: "/a/%62", location: "c", want: "c"},
		"below a stripped prefix":   {client: "/app/a?b=%2c", raw: "/a?b=%2c", location: "/app/a?b=%2C", want: "follow /app/a?b=%2C"},
		"without that prefix":       {client: "/app/a?b=%2c", raw: "/a?b=%2c", location: "/a?b=%2C", want: "follow /app/a?b=%2C"},
		"with an added prefix":      {client: "/a?b=%2c", raw: "/v1/a?b=%2c", location: "/v1/a?b=%2C", want: "follow /a?b=%2C"},
		"a campaign":                {client: "/a?utm_id=a$1|&cb=1&gclid=2", location: "/b?c#d", want: "/b?c&utm_id=a$1%7C&gclid=2#d"},
		"a name that it has":        {client: "/a?utm_id=1&gclid=2", location: "b?utm%5Fid=3", want: "b?utm%5Fid=3&gclid=2"},
		"an empty query":            {client: "/a?gclid=2", location: "/b?", want: "/b?gclid=2"},
		"a signature":               {client: "/a?gclid=2", location: "/b?X-Amz-Signature=1", want: "/b?X-Amz-Signature=1"},
	} {
		t.Run(name, func(t *testing.T) {
			d, raw := newDecider(t, settings.Policy(t), c.action), cmp.Or(c.raw, c.client)
			request := decide.Request{Method: http.MethodGet, Target: raw, Sent: c.client, Routing: decide.CanReroute}
			x := decide.NewExchange(decide.Address{Scheme: "http", Host: "a.test"}, c.client, raw, new(d.Request(&request)))
			if x.Location, x.CanRepeat = c.location, true; c.setsCookie {
				x.Header = http.Header{"Set-Cookie": {"a=1"}}
			}
			reaction := d.UpstreamRedirect(x)
			if got := cmp.Or(reaction.Location, "follow "+reaction.Follow); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestKeepOnSite(t *testing.T) {
	for _, c := range []struct{ path, location, want string }{
		{`/\b.test\../a`, `/\b.test\../a/?q=\`, `/%5Cb.test%5C../a/?q=\`},
		{"/\t/b.test", "/\t/b.test/", "/%09/b.test/"},
		{"//b.test", "//b.test/", "/.//b.test/"},
		{"//b", "//b.html", "/.//b.html"},
		{"//é", "//%C3%A9", "/.//%C3%A9"},
		{"//a", "//cdn.test/a", "//cdn.test/a"},
		{`/\a`, "https://cdn.test/a", "https://cdn.test/a"},
	} {
		t.Run(c.location, func(t *testing.T) {
			if got := decide.KeepOnSite(c.location, c.path); got != c.want || !decide.MayPassForHost(c.path) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
