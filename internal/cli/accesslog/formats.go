package accesslog

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// A formatName is what reports and docs/commands.md call a format.
type formatName string

const (
	ownLog       formatName = "canonicalize"
	caddyJSON    formatName = "Caddy JSON"
	caddyConsole formatName = "Caddy console"
)

// formats lists what is read. The first entry that knows a line decides it, so
// those that go by loose signs, or that cost a regular expression, come late.
var formats = []struct {
	name   formatName
	isJSON bool // Such a format is not asked about a line with no object, which saves time.
	read   func(*file, *entry) outcome
}{
	{ownLog, true, readOwnLog},
	{caddyConsole, true, readCaddyConsole},
	{caddyJSON, true, readCaddyJSON},
	{"Traefik JSON", true, readTraefik},
	{"Cloudflare JSON", true, readCloudflare},
	{"CloudFront JSON", true, readCloudFrontJSON},
	{"Google Cloud JSON", true, readGoogleCloud},
	{"nginx JSON", true, readNginx},
	{"Envoy JSON", true, readEnvoyJSON},
	{"Envoy", false, readEnvoy},
	{"common or combined", false, readCombined},
	{"URL list", false, readList},
	{"CloudFront", false, readCloudFront},
	{"IIS", false, readIIS},
	{"W3C", false, readW3C},
	{"AWS load balancer", false, readLoadBalancer},
	{"HAProxy", false, readHAProxy},
	{"CSV or TSV", false, func(*file, *entry) outcome { return unknown }}, // No single line shows it.
}

var tableFormat = len(formats) - 1

// An outcome is what a line turned out to be.
type outcome uint8

const (
	unknown outcome = iota // The line is not in this format.
	read                   // The line is a request, which is now in the entry.
	ignored                // The line is blank, a comment, or about something other than a request.
	damaged                // The line is in this format, but its request is garbled or cut short.
)

// An entry is one line on its way to becoming a Request. A format that returns
// unknown leaves the Request as it found it.
type entry struct {
	text      string
	isWrapped bool       // The text came out of Docker's or the journal's JSON.
	jsonAt    int        // This is where an object seems to start, or -1.
	json      jsonObject // This is the object that the text ends with, if any.
	prefix    string     // This is the text before that object.

	Request
	hasHeaders bool // The line records response headers.
}

// padding includes the byte-order mark, because joined files have marks in the middle.
const padding = " \t\r\n\uFEFF"

// trimmed first looks at the ends, because Trim is slow with a cutset that is not ASCII.
func trimmed(text string) string {
	isPlain := func(b byte) bool { return ' ' < b && b < utf8.RuneSelf }
	if text != "" && isPlain(text[0]) && isPlain(text[len(text)-1]) {
		return text
	}
	return strings.Trim(text, padding)
}

// parse reads a line into f.entry, and returns the index of its format.
func (f *file) parse(text string) (format int, result outcome) {
	e := &f.entry
	f.load(text)
	if inner, ok := unwrapped(e.json); ok {
		f.load(inner)
		e.isWrapped = true
	}
	if e.text == "" {
		return 0, ignored
	}
	// Logs escape a CR, so these are several lines that end in CR alone.
	if strings.Contains(e.text, "\r") {
		return 0, unknown
	}
	if isComment(e.text) {
		f.w3c.readDirective(e.text)
		return 0, ignored
	}
	for i := range formats {
		if formats[i].isJSON && e.jsonAt < 0 {
			continue
		}
		result = formats[i].read(f, e)
		if result != unknown {
			return i, result
		}
	}
	if isOtherJSONEntry(e.json) || otherMessage.MatchString(e.text) {
		return 0, ignored
	}
	return 0, unknown
}

// load starts a new entry. The journal, syslog, Compose, Kubernetes and grep
// each put their own prefix before a line, and users stack them, so no format
// reads the prefix. Each looks for its own start instead.
func (f *file) load(text string) {
	e := &f.entry
	*e = entry{text: trimmed(text), Request: Request{Size: -1}}
	e.jsonAt = jsonStart(e.text)
	// After a "?" the JSON is a part of a URL, as in /find?q={"msg":"a"}.
	if e.jsonAt >= 0 && !strings.Contains(e.text[:e.jsonAt], "?") {
		e.prefix, e.json = e.text[:e.jsonAt], f.scanner.scan(e.text[e.jsonAt:])
	}
}

// unwrapped returns the line inside an entry of Docker's json-file driver, or
// of journalctl -o json.
func unwrapped(o jsonObject) (string, bool) {
	switch {
	case o.has("log") && o.has("stream"):
		return o.text("log"), true
	case o.has("__CURSOR") && o.member("MESSAGE").isString():
		return o.text("MESSAGE"), true
	}
	return "", false
}

// isComment wants a blank after "//", because //a is a target.
func isComment(text string) bool {
	return text[0] == '#' || text == "//" || strings.HasPrefix(text, "// ") || strings.HasPrefix(text, "//\t")
}

// otherMessage matches the lines that stand between requests in a healthy log.
var otherMessage = regexp.MustCompile(strings.Join([]string{
	`^--$`,                              // grep puts this between groups of lines.
	`^-- .* --$`,                        // The journal marks its start, and each boot.
	`^==> .* <==$`,                      // tail names each file.
	` systemd\[\d+\]: `,                 // systemd starts and stops the server.
	`\bProxy \S+ (started|stopped)\b`,   // HAProxy starts and stops.
	`\bServer \S+/\S+ is (UP|DOWN)\b`,   // HAProxy checks its servers.
	`:\d+ \[\d\d/\S+\] [^ /]+/[^ /]+: `, // A connection to HAProxy fails before any request.
	consoleStart.String(),
}, "|"))
