package apps

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// wordPressApplication is an install of its own under /site/, because other tests count the shared one's posts.
func wordPressApplication(t *testing.T) application {
	site, root := setUpWordPress(t, "/site"), ServerDir(t)
	Must(t, os.Symlink(site.root, filepath.Join(root, "site")))
	script := []string{TestdataPath(t, "wordpress/awkward.php"), site.root, appUser, appPassword}
	RunProgram(t, nil, "", "php", append(script, AwkwardNames...)...)
	return application{
		version: debianVersion(t, "wordpress"),
		routes: "root * " + root + "\nphp_fastcgi " + site.fastCGI +
			" {\ntry_files {path} {path}/index.php /site/index.php\n}\nfile_server",
		logIn: func(c *Crawler) Visit {
			return c.Submit(c.Open("/site/wp-admin/edit.php?post_type=page"), "log", appUser, "pwd", appPassword)
		},
		loggedIn: "Plain page",
		links: append(linksFor("/site/?s=", url.QueryEscape, ""),
			"/site/", "/site/awkward/", "/site/page/2/?tag=red,blue", "/site/wp-admin/edit.php?s=c%2B%2B&paged=1"),
		// These links change something, lock a post, look for updates, or show the time.
		skip: `_wpnonce|post(-new)?\.php|customize\.php|site-editor\.php|update|-install\.php|site-health|` +
			`wp-admin/(options-\w+\.php|index\.php|themes\.php|plugins\.php|import\.php|\w+-editor\.php)?$`,
		// An embedded post has a random id, and a feed repeats its own URL, which action redirect normalizes.
		varies: `secret=\\?"?\w+|<atom:link .*? rel="self"`,
		act: func(j *journey, name string) {
			j.Header.Set("X-WP-Nonce", j.Open("/site/wp-admin/admin-ajax.php?action=rest-nonce").Body)
			const media = "/site/wp-json/wp/v2/media"
			file := j.step("upload", j.Send(uploadRequest(media, url.Values{"title": {name}}, "file", name+".txt")),
				http.StatusCreated, "source_url")
			link, id := jsonField(file, "source_url"), jsonField(file, "id")
			j.step("search", j.Open(media+"?search="+url.QueryEscape(name)+"&_fields=id,title"), http.StatusOK, id)
			j.step("download", j.follow(link), http.StatusOK, uploadedText)
			j.step("delete", j.delete(media+"/"+id+"?force=true"), http.StatusOK, `"deleted":true`)
			j.step("download again", j.follow(link), http.StatusNotFound, "")
		},
	}
}

// mediaWikiApplication is an install of its own too, because other tests count what the shared one purges.
func mediaWikiApplication(t *testing.T) application {
	wiki, root := setUpMediaWiki(t), ServerDir(t)
	Must(t, os.Symlink(mediaWikiHome, filepath.Join(root, "w")))
	wiki.maintain(t, "", "createAndPromote.php", "--sysop", appUser, appPassword)
	var index strings.Builder
	for _, page := range mediaWikiPages {
		index.WriteString("[[" + page.title + "]] ")
	}
	wiki.edit(t, "50% off", index.String()+"[[File:"+mediaWikiUpload+"]] [[Media:"+mediaWikiUpload+"]]")
	wiki.maintain(t, "", "runJobs.php")
	return application{
		version: debianVersion(t, "mediawiki"),
		routes: FilledIn(t, "mediawiki/routes.Caddyfile",
			"@ROOT@", root, "@DIR@", wiki.dir, "@FASTCGI@", wiki.fastCGI),
		logIn: func(c *Crawler) Visit {
			form := c.Open("/w/index.php?title=Special:UserLogin&returnto=AT%26T")
			return c.Submit(form, "wpName", appUser, "wpPassword", appPassword)
		},
		loggedIn: "Log out",
		links:    append([]string{"/wiki/50%25_off"}, linksFor("/w/index.php?search=", url.QueryEscape, "")...),
		skip:     `UserLogout|Special:(Random|RecentChanges|Preferences|Watchlist|MyTalk)|action=(watch|edit|protect)`,
		varies:   `","[0-9a-z]{5}"`, // the version of a module, which changes when it is first used
		act: func(j *journey, name string) {
			const api = "/w/api.php?format=json&action="
			token := jsonField(j.Open(api+"query&meta=tokens&type=csrf|watch"), "query", "tokens", "csrftoken")
			fields := url.Values{"token": {token}, "filename": {name + ".txt"}, "ignorewarnings": {"1"}}
			file := j.step("upload", j.Send(uploadRequest(api+"upload", fields, "file", "a.txt")),
				http.StatusOK, "Success")
			link, title := jsonField(file, "upload", "imageinfo", "url"), "File:"+jsonField(file, "upload", "filename")
			page := j.step("search", j.Open("/w/index.php?search="+url.QueryEscape(title)),
				http.StatusOK, "File history")
			j.step("download", j.follow(link), http.StatusOK, uploadedText)
			form := j.follow(page.Link("action=delete"))
			j.step("delete", j.Submit(form, "wpReason", name), http.StatusOK, "has been deleted")
			j.step("download again", j.follow(link), http.StatusNotFound, "")
		},
	}
}

func dokuWikiApplication(t *testing.T) application {
	site := setUpDokuWiki(t, "/wiki")
	return application{
		version:  debianVersion(t, "dokuwiki"),
		routes:   "handle_path /wiki/* {\n" + site.routes(t) + "}",
		logIn:    site.logIn,
		loggedIn: "Log Out",
		links: slices.Concat([]string{"/wiki/start", "/wiki/feed.php?purge=true"},
			linksFor("/wiki/", EscapePath, ""), linksFor("/wiki/start?do=search&q=", url.QueryEscape, "")),
		// A request can read a file of its cache while another is writing it.
		isSerial: true,
		skip:     `do=(logout|edit|profile|admin)|taskrunner`,
		act: func(j *journey, name string) {
			editor := j.Open("/wiki/" + EscapePath(name) + "?do=edit")
			page := j.step("write", j.Submit(editor, "wikitext", name+" {{"+name+".pdf}}", "do[save]", "1"),
				http.StatusOK, "Edit this page")
			j.step("search", j.Open("/wiki/start?do=search&q="+url.QueryEscape(`"in привет"`)),
				http.StatusOK, "1 Hits")
			_, fields, _ := editor.Form("wikitext")
			token := fields.Get("sectok")
			upload := "/wiki/lib/exe/ajax.php?call=mediaupload&sectok=" + token + "&qqfile=" +
				url.QueryEscape(name+".pdf")
			file := j.step("upload", j.Send(Request{Method: http.MethodPost, Target: upload, Body: uploadedText}),
				http.StatusOK, `"success":true`)
			link := page.Link("/_media/")
			j.step("download", j.follow(link), http.StatusOK, uploadedText)
			removal := "/wiki/start?do=media&sectok=" + token + "&delete=" + url.QueryEscape(jsonField(file, "id"))
			j.step("delete", j.Open(removal), http.StatusOK, "has been deleted")
			j.step("download again", j.follow(link), http.StatusNotFound, "")
		},
	}
}
