package harness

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

// A Crawler is one user's browser on http://example.com. It keeps cookies and follows
// redirects. It connects only to its address, and asks only for URLs of that site.
type Crawler struct {
	Address string         // where it connects; it may be changed, and the cookies stay
	Header  http.Header    // sent with every request
	Skip    *regexp.Regexp // targets that crawl leaves out, such as the one that logs out
	Varies  *regexp.Regexp // text that differs from one request to the next, besides a time

	IsSerial bool // results opens one target at a time

	Jar *cookiejar.Jar
}

const CrawledHost = "example.com"

func NewCrawler(address string) *Crawler {
	jar, _ := cookiejar.New(nil) // It never fails.
	return &Crawler{Address: address, Header: http.Header{}, Jar: jar}
}

// Open follows a link.
func (c *Crawler) Open(link string) Visit {
	return c.Send(Request{Target: AsBrowserSends(link)})
}

// post sends the fields of a form.
func (c *Crawler) post(link string, fields url.Values) Visit {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	return c.Send(Request{Method: http.MethodPost, Target: AsBrowserSends(link), Header: header, Body: fields.Encode()})
}

// Send sends a request with its target as it is, and follows redirects within the site.
func (c *Crawler) Send(r Request) (v Visit) {
	const mostRedirects = 10
	for ; v.Redirects <= mostRedirects; v.Redirects++ {
		v.Address = r.Target
		v.Response, v.Err = c.exchange(r)
		location := v.Header.Get("Location")
		if v.Err != nil || v.Status/100 != 3 || location == "" {
			return v
		}
		next, isOnSite := ResolveLink(r.Target, location)
		if !isOnSite {
			return v
		}
		keepsMethod := v.Status == http.StatusTemporaryRedirect || v.Status == http.StatusPermanentRedirect
		if !keepsMethod && (r.Method == http.MethodPost || v.Status == http.StatusSeeOther) {
			r = Request{}
		}
		r.Target = next
	}
	v.IsLoop = true
	return v
}

func (c *Crawler) exchange(r Request) (Response, error) {
	// A browser matches a cookie's path against the path as it is written.
	path, _ := rawurl.CutQuery(r.Target)
	site := &url.URL{Scheme: "http", Host: CrawledHost, Path: path}
	sent := http.Request{Header: c.Header.Clone()}
	maps.Copy(sent.Header, r.Header)
	for _, cookie := range c.Jar.Cookies(site) {
		sent.AddCookie(cookie)
	}
	r.Method, r.Host, r.Header = cmp.Or(r.Method, http.MethodGet), CrawledHost, sent.Header
	res, err := SendHTTP1(c.Address, r)
	c.Jar.SetCookies(site, (&http.Response{Header: res.Header}).Cookies())
	return res, err
}

// Cookie returns the value of a cookie that is sent for a path, or "".
func (c *Crawler) Cookie(path, name string) string {
	for _, cookie := range c.Jar.Cookies(&url.URL{Scheme: "http", Host: CrawledHost, Path: path}) {
		if cookie.Name == name {
			return cookie.Value
		}
	}
	return ""
}

var linkOrigin = regexp.MustCompile(`^(?:[a-zA-Z][a-zA-Z0-9+.-]*:)?(?://[^/?]*)?`)

// ResolveLink returns the target that a browser at the target base sends for a link.
// It works on the text, because net/url would normalize the link.
func ResolveLink(base, link string) (target string, isOnSite bool) {
	link, _, _ = strings.Cut(strings.TrimSpace(link), "#")
	origin := linkOrigin.FindString(link)
	if origin != "" && strings.TrimPrefix(origin, "http:") != "//"+CrawledHost {
		return "", false
	}
	basePath, baseQuery := rawurl.CutQuery(base)
	path, query := rawurl.CutQuery(link[len(origin):])
	switch {
	case origin != "":
		path = cmp.Or(path, "/")
	case path == "":
		return AsBrowserSends(basePath + cmp.Or(query, baseQuery)), true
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
	return AsBrowserSends("/" + strings.Join(kept, "/") + query), true
}

// Crawl returns at most limit targets: the given links, and the links and assets that they lead to, nearest first.
func (c *Crawler) Crawl(limit int, links ...string) (targets []string) {
	isSeen := map[string]bool{}
	add := func(base, link string) {
		target, isOnSite := ResolveLink(base, link)
		if isOnSite && !isSeen[target] && len(targets) < limit && (c.Skip == nil || !c.Skip.MatchString(target)) {
			isSeen[target], targets = true, append(targets, target)
		}
	}
	for _, link := range links {
		add("/", link)
	}
	for i := 0; i < len(targets) && len(targets) < limit; i++ {
		v := c.Open(targets[i])
		for _, node := range v.nodes() {
			for _, name := range []string{"href", "src"} {
				if link := attribute(node, name); link != "" {
					add(v.Address, link)
				}
			}
		}
	}
	return targets
}

// nodes returns the nodes of an HTML page in order, and none for any other answer.
func (v Visit) nodes() (nodes []*html.Node) {
	if !strings.Contains(v.Header.Get("Content-Type"), "html") {
		return nil
	}
	root, err := html.Parse(strings.NewReader(v.Body))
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

// Form returns the target and the hidden fields of the first form that has the named field.
// It adds the given pairs of a name and a value, as a user who fills it in.
func (v Visit) Form(field string, pairs ...string) (target string, fields url.Values, err error) {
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
		if target, isOnSite := ResolveLink(v.Address, attribute(form, "action")); hasField && isOnSite {
			for i := 0; i < len(pairs); i += 2 {
				fields.Set(pairs[i], pairs[i+1])
			}
			return target, fields, nil
		}
	}
	return "", nil, errors.Join(fmt.Errorf("no form with %s at %s (status %d)", field, v.Address, v.Status), v.Err)
}

// Submit fills in the page's form that has the first of the named fields, and posts it.
func (c *Crawler) Submit(page Visit, pairs ...string) Visit {
	target, fields, err := page.Form(pairs[0], pairs...)
	if err != nil {
		return Visit{Err: err}
	}
	return c.post(target, fields)
}

// A PageResult is what a user gets from a visit. Results are equal if the user sees the same.
type PageResult struct {
	Status int
	IsLoop bool
	err    string
	Text   string // what an HTML page shows, or the body of any other answer, less what varies by itself
}

func (r PageResult) digest() string { return sha256Hex(r.Text)[:12] }

func (r PageResult) String() string {
	if r.IsLoop {
		return "a redirect loop"
	}
	return cmp.Or(r.err, fmt.Sprintf("status %d, digest %s", r.Status, r.digest()))
}

// clockTime matches "2024-05-01T09:30:00", "Wed, 01 May 2024 09:30:00", "09:30:00" and "5 seconds ago".
var clockTime = regexp.MustCompile(
	`(\d{4}-\d\d-\d\d[T ]|\w{3}, \d\d \w{3} \d{4} )?\d\d:\d\d:\d\d|\d+ \w+ ago`)

// Result leaves out markup and scripts, which hold tokens and repeat the URL as it was sent.
// It also leaves out the times in a page or a feed, since any of those may say when it was made.
func (c *Crawler) Result(v Visit) PageResult {
	switch {
	case v.Err != nil:
		return PageResult{err: v.Err.Error()}
	case v.IsLoop:
		return PageResult{IsLoop: true}
	}
	text := v.Body
	if nodes := v.nodes(); nodes != nil {
		var words []string
		for _, node := range nodes {
			if node.Type == html.TextNode && node.Parent.Data != "script" && node.Parent.Data != "noscript" {
				words = append(words, strings.Fields(node.Data)...)
			}
		}
		text = strings.Join(words, " ")
	}
	if kind := v.Header.Get("Content-Type"); strings.Contains(kind, "html") || strings.Contains(kind, "xml") {
		text = clockTime.ReplaceAllString(text, "")
	}
	if c.Varies != nil {
		text = c.Varies.ReplaceAllString(text, "")
	}
	return PageResult{Status: v.Status, Text: text}
}

// Results opens each target, by default a few at a time.
func (c *Crawler) Results(targets []string) (results []PageResult) {
	open := func(target string) PageResult { return c.Result(c.Open(target)) }
	if !c.IsSerial {
		return InParallel(targets, open)
	}
	for _, target := range targets {
		results = append(results, open(target))
	}
	return results
}

// ExpectShown expects a visit to end in a page that holds text.
func ExpectShown(t Checker, v Visit, text string) {
	t.Helper()
	if v.Err != nil || v.Status != http.StatusOK || !strings.Contains(v.Body, text) {
		t.Fatalf("%s: want a page with %q, got status %d after %d redirects (%v): %.2000s",
			v.Address, text, v.Status, v.Redirects, v.Err, new(Crawler).Result(v).Text)
	}
}

// Link returns the target of the page's first link that holds text, or "".
func (v Visit) Link(text string) string {
	for _, node := range v.nodes() {
		if link := attribute(node, "href"); node.Data == "a" && strings.Contains(link, text) {
			target, _ := ResolveLink(v.Address, link)
			return target
		}
	}
	return ""
}
