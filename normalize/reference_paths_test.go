package normalize_test

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// This file is "Protected paths" of docs/findings.md, done by trying every interpretation.

// A reading is what a server has made of a path, and which of the steps with limits it took.
type reading struct {
	path        string
	lacksScript bool // the name of a script is gone, so it does not count for "/"
	lacksSuffix bool // nor does this, and it counts for exact paths only
	lacksSlash  bool // for exact paths only
	lacksInfo   bool // for the exact path of a script only
}

func eachSegment(path string, change func(string) string) string {
	segments := strings.Split(path, "/")
	for i := range segments {
		segments[i] = change(segments[i])
	}
	return strings.Join(segments, "/")
}

func isSpace(r rune) bool { return r <= ' ' || unicode.IsSpace(r) }

func foldCase(s string) string { return strings.ToLower(strings.ToUpper(s)) }

func resolveDots(path string) string {
	var kept []string
	segments := strings.Split(path, "/")[1:]
	for i, segment := range segments {
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
			continue
		}
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

var (
	slashes   = regexp.MustCompile(`//+`)
	hostName  = regexp.MustCompile(`^//[^/]*/?`)
	scriptEnd = regexp.MustCompile(`(?i)\.php`)
)

// next returns the interpretations that one more step makes.
func (r reading) next() (all []reading) {
	add := func(path string) *reading {
		all = append(all, r)
		all[len(all)-1].path = path
		return &all[len(all)-1]
	}
	p := r.path
	add(decode(p))
	add(strings.ReplaceAll(p, `\`, "/"))
	add(eachSegment(p, func(s string) string { return strings.Split(s, ";")[0] }))
	add(slashes.ReplaceAllString(p, "/"))
	if !r.lacksSuffix { // or /a/...json would climb
		add(resolveDots(p))
	}
	add(eachSegment(p, func(s string) string { return strings.TrimRight(s, ".") }))
	add(eachSegment(p, func(s string) string { return strings.TrimRightFunc(s, isSpace) }))
	add(strings.ReplaceAll(p+"/", ".../", "../")[:len(p)-strings.Count(p+"/", ".../")])
	for _, end := range []string{"?", "#", "\x00", ";"} {
		add(strings.Split(p, end)[0])
	}
	add(hostName.ReplaceAllString(p, "/"))
	for _, at := range scriptEnd.FindAllStringIndex(p, -1) {
		folder, rest := p[:strings.LastIndex(p[:at[0]], "/")+1], strings.TrimPrefix(p[at[1]:], "/")
		add(folder + rest).lacksScript = true
		if strings.HasPrefix(p[at[1]:], "/") { // the script runs, with the rest as its PATH_INFO
			add(p[:at[1]]).lacksInfo = true
		}
	}
	if len(p) > 1 && strings.HasSuffix(p, "/") {
		add(strings.TrimSuffix(p, "/")).lacksSlash = true
	}
	if suffix := path.Ext(p); suffix != "" {
		add(strings.TrimSuffix(p, suffix)).lacksSuffix = true
	}
	return all
}

type readings []reading

// readingsOf returns nil if there are too many to try.
func readingsOf(path string) readings {
	all, isSeen := readings{{path: path}}, map[reading]bool{{path: path}: true}
	for i := 0; i < len(all); i++ {
		for _, r := range all[i].next() {
			if !isSeen[r] {
				all, isSeen[r] = append(all, r), true
			}
		}
		if len(all) > 5000 {
			return nil
		}
	}
	return all
}

func matchesPlainly(path, listed string) bool {
	stem, isPrefix := strings.CutSuffix(listed, "*")
	return path == listed || isPrefix && strings.HasPrefix(path, stem)
}

func (all readings) match(listed string) bool {
	key := foldCase(decode(listed))
	return slices.ContainsFunc(all, func(r reading) bool {
		switch {
		case r.lacksInfo && !strings.HasSuffix(key, ".php"), listed == "/" && (r.lacksScript || r.lacksSuffix):
			return false
		case strings.HasSuffix(listed, "*") && (r.lacksSuffix || r.lacksSlash):
			return false
		}
		return matchesPlainly(foldCase(r.path), key)
	})
}

func (all readings) climb() bool {
	return slices.ContainsFunc(all, func(r reading) bool {
		return !r.lacksSuffix && slices.Contains(strings.Split(r.path, "/"), "..")
	})
}

func (all readings) holdSegmentsOf(listed string) bool {
	segments := strings.Split(foldCase(decode(strings.TrimSuffix(listed, "*"))), "/")
	return slices.ContainsFunc(all, func(r reading) bool {
		folded := foldCase(r.path)
		return !slices.ContainsFunc(segments, func(segment string) bool { return !strings.Contains(folded, segment) })
	})
}

func readsAs(listed, other string) bool {
	return readingsOf(strings.TrimSuffix(listed, "*")).match(other)
}

// isLegitimateLink reports an exact path that reads as a prefix which it is not under, as /Admin/x does for /admin/*.
func isLegitimateLink(exact, inside string, list []string) bool {
	return !strings.HasSuffix(exact, "*") && slices.ContainsFunc(list, func(prefix string) bool {
		return strings.HasSuffix(prefix, "*") && readsAs(inside, prefix) && readsAs(exact, prefix) &&
			!matchesPlainly(exact, prefix)
	})
}

// judge says whether the rules reject a path, and whether the engine, which may reject more, is free to.
func (all readings) judge(list []string) (mustReject, mayReject bool) {
	given := all[0].path
	list = slices.DeleteFunc(slices.Clone(list), hasWildcard)
	plain := slices.DeleteFunc(slices.Clone(list), func(listed string) bool { return !matchesPlainly(given, listed) })
	for _, listed := range list {
		if slices.ContainsFunc(plain, func(other string) bool { return readsAs(other, listed) }) {
			continue
		}
		mayReject = mayReject || all.holdSegmentsOf(listed)
		if !slices.ContainsFunc(plain, func(other string) bool { return isLegitimateLink(listed, other, list) }) {
			mustReject = mustReject || all.match(listed)
		}
	}
	for _, listed := range plain {
		folder, isFolder := strings.CutSuffix(listed, "/*")
		toCaddy := decode(given)
		leavesFolder := isFolder && strings.HasSuffix(toCaddy, ".") && path.Clean(toCaddy) == decode(folder)
		mustReject = mustReject || strings.HasSuffix(listed, "*") && all.climb() ||
			leavesFolder && !slices.Contains(list, folder)
		mayReject = mayReject || isFolder && strings.HasSuffix(toCaddy, `\.`) // the same, on Windows
	}
	return mustReject, mustReject || mayReject || all.climb()
}
