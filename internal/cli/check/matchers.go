package check

import (
	"encoding/json"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// modules holds Caddy's matchers and rewrites, by their JSON. No other module is loaded.
type modules struct {
	ctx      caddy.Context
	files    *fakeFiles
	matchers map[string]*matcher
	rewrites map[string]*rewrite.Rewrite
}

func newModules() *modules {
	m := &modules{files: new(fakeFiles), matchers: map[string]*matcher{}, rewrites: map[string]*rewrite.Rewrite{}}
	m.ctx, _ = caddy.ProvisionContext(nil) // an empty config has nothing that could fail
	m.ctx.FileSystems().Register("fake", m.files)
	return m
}

// fakeFiles has the index files, and one more under any prefix.
type fakeFiles struct{ page string }

func (f *fakeFiles) has(name string) bool {
	name = path.Join("/", strings.TrimPrefix(name, "/fake"))
	isPage := f.page != "" && name != "/" && (strings.HasSuffix(f.page, name) || strings.HasSuffix(name, f.page))
	return isPage || name == "/index.php" || name == "/index.html"
}

func (f *fakeFiles) Open(name string) (fs.File, error) {
	if !f.has(name) {
		return nil, fs.ErrNotExist
	}
	return fstest.MapFS{"file": {}}.Open("file")
}

// A condition is a route's matcher sets. It holds if all the matchers of one set do.
type condition [][]*matcher

// A matcher that has no module and negates nothing is about the visitor, or is unknown.
type matcher struct {
	name     string
	settings json.RawMessage
	module   caddyhttp.RequestMatcherWithError
	negated  condition
	examples []example
}

func (m *matcher) isForAddress() bool { return m.name == "remote_ip" || m.name == "client_ip" }

func (m *matcher) isForVisitor() bool {
	return m.isForAddress() || m.name == "header" || m.name == "header_regexp" || m.name == "protocol"
}

func (m *matcher) isUnknown() bool { return m.module == nil && m.negated == nil && !m.isForVisitor() }

func decode[T any](text json.RawMessage) (value T) {
	_ = json.Unmarshal(text, &value) // Caddy reports a wrong type when it loads the config
	return value
}

func (m *modules) condition(sets []caddy.ModuleMap) (c condition) {
	for _, set := range sets {
		var all []*matcher
		for _, name := range slices.Sorted(maps.Keys(set)) {
			all = append(all, m.matcher(name, set[name]))
		}
		c = append(c, all)
	}
	return c
}

func (m *modules) matcher(name string, settings json.RawMessage) *matcher {
	key := name + string(settings)
	if m.matchers[key] != nil {
		return m.matchers[key]
	}
	loaded := &matcher{name: name, settings: settings, examples: examplesOf(name, settings)}
	switch m.matchers[key] = loaded; {
	case name == "not":
		loaded.negated = m.condition(decode[[]caddy.ModuleMap](settings))
	case name == "file":
		members := caddy.ModuleMap{}
		maps.Copy(members, decode[caddy.ModuleMap](settings))
		members["fs"], members["root"] = []byte(`"fake"`), []byte(`"/fake"`)
		settings, _ = json.Marshal(members) // it came from JSON
		fallthrough
	case routes.ReadsOnlyURL(name, settings):
		module, _ := m.ctx.LoadModuleByID("http.matchers."+name, settings) // one that fails is unknown
		loaded.module, _ = module.(caddyhttp.RequestMatcherWithError)
	}
	return loaded
}

// rewriteOf returns the rewrite that a step is or, as a proxy, has.
func (m *modules) rewriteOf(step *routes.Step) *rewrite.Rewrite {
	settings := routes.Member[json.RawMessage](step.Handler, "rewrite")
	if step.Name == "rewrite" {
		settings = step.JSON()
	} else if settings == nil || !step.Serves() {
		return nil
	}
	if m.rewrites[string(settings)] == nil {
		module, _ := m.ctx.LoadModuleByID("http.handlers.rewrite", settings) // Caddy reports that
		m.rewrites[string(settings)], _ = module.(*rewrite.Rewrite)
	}
	return m.rewrites[string(settings)]
}

// each visits the matchers, and says whether they must match or must not for the condition to hold.
func (c condition) each(visit func(m *matcher, mustMatch bool)) {
	for _, m := range slices.Concat(c...) {
		visit(m, true)
		m.negated.each(func(inner *matcher, mustMatch bool) { visit(inner, !mustMatch) })
	}
}

// examples returns those that the condition takes, or else those that it leaves out.
func (c condition) examples(areTaken bool) (all []example) {
	c.each(func(m *matcher, mustMatch bool) {
		if mustMatch == areTaken {
			all = append(all, m.examples...)
		}
	})
	return all
}

// stems returns lowercase prefixes, one of which every matching path has.
func (c condition) stems() (stems []string) {
	for _, set := range c {
		i := slices.IndexFunc(set, func(m *matcher) bool { return m.name == "path" })
		if i < 0 {
			return nil
		}
		for _, pattern := range decode[[]string](set[i].settings) {
			if strings.Contains(pattern, "%") || strings.Contains(pattern, "//") {
				return nil
			}
			stems = append(stems, strings.ToLower(pattern[:strings.IndexAny(pattern+"*", `*?[{\`)]))
		}
	}
	return stems
}

// caddyfile writes the condition as the lines of a named matcher that ignores case. It leaves out any that may hold a secret.
func (c condition) caddyfile() (lines []string, isWhole bool) {
	isWhole = len(c) <= 1
	for _, m := range slices.Concat(c...) {
		values := decode[struct {
			Pattern string
			Ranges  []string
		}](m.settings)
		switch m.name {
		case "path", "host", "method":
			lines = append(lines, line(m.name, decode[[]string](m.settings)...))
		case "remote_ip", "client_ip":
			lines = append(lines, line(m.name, values.Ranges...))
		case "path_regexp":
			lines = append(lines, line(m.name, "(?i)"+strings.TrimPrefix(values.Pattern, "(?i)")))
		case "url_pattern":
			lines = append(lines, block(line(m.name, values.Pattern), "ignore_case"))
		case "not":
			inner, ok := m.negated.caddyfile()
			lines, isWhole = append(lines, block("not", inner...)), isWhole && ok
		default:
			isWhole = false
		}
	}
	return lines, isWhole
}

// matchesPattern asks Caddy's path matcher.
func matchesPattern(pattern, path string) bool {
	w := walk{visitor: visitor{method: http.MethodGet}}
	return w.start(path) && w.matches(&matcher{module: caddyhttp.MatchPath{strings.ToLower(pattern)}})
}
