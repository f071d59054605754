package cachecontrol

import (
	"net/http"
	"testing"
	"time"
)

func TestStorageOf(t *testing.T) {
	const minute = Storage(time.Minute)
	for _, c := range []struct {
		status int
		header http.Header
		want   Storage
	}{
		{200, nil, Unstated},
		{302, nil, NotStorable},
		{302, http.Header{"Cache-Control": {"max-age=60"}}, minute},
		{200, http.Header{"Cache-Control": {"max-age=60", "max-age=600"}}, minute},
		{200, http.Header{"Cache-Control": {"max-age=0"}}, NotStorable},
		{200, http.Header{"Cache-Control": {"no-cache, s-maxage=60"}}, NotStorable},
		{200, http.Header{"Cache-Control": {"max-age=60"}, "Vary": {"Accept, *"}}, NotStorable},
		{200, http.Header{"Cache-Control": {"max-age=60"}, "Set-Cookie": {"a=b"}}, NotStorable},
		{200, http.Header{"Expires": {"0"}}, NotStorable},
	} {
		if got := StorageOf(c.status, c.header); got != c.want {
			t.Errorf("%d %v: got %s, want %s", c.status, c.header, got, c.want)
		}
	}
}
