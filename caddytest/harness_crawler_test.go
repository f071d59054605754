package caddytest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A crawler is one user's browser on http://example.com. It keeps cookies and follows
// redirects. It connects only to its address, and asks only for URLs of that site.
type crawler struct {
	address string         // where it connects; it may be changed, and the cookies stay
	header  http.Header    // sent with every request
	skip    *regexp.Regexp // targets that crawl leaves out, such as the one that logs out
	varies  *regexp.Regexp // text that differs from one request to the next, besides a time

	isSerial bool // results opens one target at a time

	jar *cookiejar.Jar
}

const crawledHost = "example.com"

func newCrawler(address string) *crawler {
	jar, _ := cookiejar.New(nil) // It never fails.
	return &crawler{address: address, header: http.Header{}, jar: jar}
}

// open follows a link.
func (c *crawler) open(link string) visit {
	return c.send(request{target: asBrowserSends(link)})
}

// post sends the fields of a form.
func (c *crawler) post(link string, fields url.Values) visit {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	return c.send(request{method: http.MethodPost, target: asBrowserSends(link), header: header, body: fields.Encode()})
}

// send sends a request with its target as it is, and follows redirects within the site.
func (c *crawler) send(r request) (v visit) {
	const mostRedirects = 10
	for ; v.redirects <= mostRedirects; v.redirects++ {
		v.address = r.target
		v.response, v.err = c.exchange(r)
		location := v.header.Get("Location")
		if v.err != nil || v.status/100 != 3 || location == "" {
			return v
		}
		next, isOnSite := resolveLink(r.target, location)
		if !isOnSite {
			return v
		}
		keepsMethod := v.status == http.StatusTemporaryRedirect || v.status == http.StatusPermanentRedirect
		if !keepsMethod && (r.method == http.MethodPost || v.status == http.StatusSeeOther) {
			r = request{}
		}
		r.target = next
	}
	v.isLoop = true
	return v
}

func (c *crawler) exchange(r request) (response, error) {
	// A browser matches a cookie's path against the path as it is spelled.
	path, _ := rawurl.CutQuery(r.target)
	site := &url.URL{Scheme: "http", Host: crawledHost, Path: path}
	sent := http.Request{Header: c.header.Clone()}
	maps.Copy(sent.Header, r.header)
	for _, cookie := range c.jar.Cookies(site) {
		sent.AddCookie(cookie)
	}
	r.method, r.host, r.header = cmp.Or(r.method, http.MethodGet), crawledHost, sent.Header
	res, err := sendHTTP1(c.address, r)
	c.jar.SetCookies(site, (&http.Response{Header: res.header}).Cookies())
	return res, err
}

// cookie returns the value of a cookie that is sent for a path, or "".
func (c *crawler) cookie(path, name string) string {
	for _, cookie := range c.jar.Cookies(&url.URL{Scheme: "http", Host: crawledHost, Path: path}) {
		if cookie.Name == name {
			return cookie.Value
		}
	}
	return ""
}

var linkOrigin = regexp.MustCompile(`^(?:[a-zA-Z][a-zA-Z0-9+.-]*:)?(?://[^/?]*)?`)

// resolveLink returns the target that a browser at the target base sends for a link.
// It works on the text, because net/url would respell the link.
func resolveLink(base, link string) (target string, isOnSite bool) {
	link, _, _ = strings.Cut(strings.TrimSpace(link), "#")
	origin := linkOrigin.FindString(link)
	if origin != "" && strings.TrimPrefix(origin, "http:") != "//"+crawledHost {
		return "", false
	}
	basePath, baseQuery := rawurl.CutQuery(base)
	path, query := rawurl.CutQuery(link[len(origin):])
	switch {
	case origin != "":
		path = cmp.Or(path, "/")
	case path == "":
		path, query = basePath, cmp.Or(query, baseQuery)
	case path[0] != '/':
		path = basePath[:strings.LastIndexByte(basePath, '/')+1] + path
	}
	var kept []string
	segments := strings.Split(strings.ReplaceAll(path, `\`, "/"), "/")[1:]
	for i, segment := range segments {
		dots := strings.ReplaceAll(strings.ToLower(segment), "%2e", ".")
		if dots == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if dots != "." && dots != ".." {
			kept = append(kept, segment)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return asBrowserSends("/" + strings.Join(kept, "/") + query), true
}

// crawl returns at most limit targets: the given links, and the links and assets that they lead to, nearest first.
func (c *crawler) crawl(limit int, links ...string) (targets []string) {
	isSeen := map[string]bool{}
	add := func(base, link string) {
		target, isOnSite := resolveLink(base, link)
		if isOnSite && !isSeen[target] && len(targets) < limit && (c.skip == nil || !c.skip.MatchString(target)) {
			isSeen[target], targets = true, append(targets, target)
		}
	}
	for _, link := range links {
		add("/", link)
	}
	for i := 0; i < len(targets) && len(targets) < limit; i++ {
		v := c.open(targets[i])
		for _, node := range v.nodes() {
			for _, name := range []string{"href", "src"} {
				if link := attribute(node, name); link != "" {
					add(v.address, link)
				}
			}
		}
	}
	return targets
}

// nodes returns the nodes of an HTML page in order, and none for any other answer.
func (v visit) nodes() (nodes []*html.Node) {
	if !strings.Contains(v.header.Get("Content-Type"), "html") {
		return nil
	}
	root, err := html.Parse(strings.NewReader(v.body))
	if err != nil {
		return nil
	}
	for node := range root.Descendants() {
		nodes = append(nodes, node)
	}
	return nodes
}

func attribute(node *html.Node, name string) string {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

// form returns the target and the hidden fields of the first form that has the named field.
// It adds the given pairs of a name and a value, as a user who fills it in.
func (v visit) form(field string, pairs ...string) (target string, fields url.Values, err error) {
	for _, form := range v.nodes() {
		if form.Data != "form" {
			continue
		}
		hasField, fields := false, url.Values{}
		for node := range form.Descendants() {
			name := attribute(node, "name")
			hasField = hasField || name == field
			if attribute(node, "type") == "hidden" && name != "" {
				fields.Add(name, attribute(node, "value"))
			}
		}
		if target, isOnSite := resolveLink(v.address, attribute(form, "action")); hasField && isOnSite {
			for i := 0; i < len(pairs); i += 2 {
				fields.Set(pairs[i], pairs[i+1])
			}
			return target, fields, nil
		}
	}
	return "", nil, errors.Join(fmt.Errorf("no form with %s at %s (status %d)", field, v.address, v.status), v.err)
}

// submit fills in the page's form that has the first of the named fields, and posts it.
func (c *crawler) submit(page visit, pairs ...string) visit {
	target, fields, err := page.form(pairs[0], pairs...)
	if err != nil {
		return visit{err: err}
	}
	return c.post(target, fields)
}

// A pageResult is what a user gets from a visit. Results are equal if the user sees the same.
type pageResult struct {
	status int
	isLoop bool
	err    string
	text   string // what an HTML page shows, or the body of any other answer, less what varies by itself
}

func (r pageResult) digest() string { return sha256Hex(r.text)[:12] }

func (r pageResult) String() string {
	if r.isLoop {
		return "a redirect loop"
	}
	return cmp.Or(r.err, fmt.Sprintf("status %d, digest %s", r.status, r.digest()))
}

// clockTime matches "2024-05-01T09:30:00", "Wed, 01 May 2024 09:30:00", "09:30:00" and "5 seconds ago".
var clockTime = regexp.MustCompile(
	`(\d{4}-\d\d-\d\d[T ]|\w{3}, \d\d \w{3} \d{4} )?\d\d:\d\d:\d\d|\d+ \w+ ago`)

// result leaves out markup and scripts, which hold tokens and repeat the URL as it was spelled.
// It also leaves out the times in a page or a feed, since any of those may say when it was made.
func (c *crawler) result(v visit) pageResult {
	switch {
	case v.err != nil:
		return pageResult{err: v.err.Error()}
	case v.isLoop:
		return pageResult{isLoop: true}
	}
	text := v.body
	if nodes := v.nodes(); nodes != nil {
		var words []string
		for _, node := range nodes {
			if node.Type == html.TextNode && node.Parent.Data != "script" && node.Parent.Data != "noscript" {
				words = append(words, strings.Fields(node.Data)...)
			}
		}
		text = strings.Join(words, " ")
	}
	if kind := v.header.Get("Content-Type"); strings.Contains(kind, "html") || strings.Contains(kind, "xml") {
		text = clockTime.ReplaceAllString(text, "")
	}
	if c.varies != nil {
		text = c.varies.ReplaceAllString(text, "")
	}
	return pageResult{status: v.status, text: text}
}

// results opens each target, by default a few at a time.
func (c *crawler) results(targets []string) (results []pageResult) {
	open := func(target string) pageResult { return c.result(c.open(target)) }
	if !c.isSerial {
		return inParallel(targets, open)
	}
	for _, target := range targets {
		results = append(results, open(target))
	}
	return results
}

// expectShown expects a visit to end in a page that holds text.
func expectShown(t checker, v visit, text string) {
	t.Helper()
	if v.err != nil || v.status != http.StatusOK || !strings.Contains(v.body, text) {
		t.Fatalf("%s: want a page with %q, got status %d after %d redirects (%v): %.2000s",
			v.address, text, v.status, v.redirects, v.err, new(crawler).result(v).text)
	}
}
