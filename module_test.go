package canonicalize

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// compile returns a handler that can judge, but not log or count.
func compile(t *testing.T, directive string) *Handler {
	t.Helper()
	h := new(Handler)
	err := h.UnmarshalCaddyfile(caddyfile.NewTestDispenser(directive))
	if err == nil {
		h.decider, err = decide.New(h.settings())
	}
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func jsonFields(t reflect.Type) (fields []string) {
	for field := range t.Fields() {
		if field.IsExported() {
			fields = append(fields, field.Name+" "+field.Type.Name()+" "+string(field.Tag))
		}
	}
	return fields
}

// The command reads a handler's JSON as config.Settings.
func TestHandlerAndSettingsAgree(t *testing.T) {
	handler, settings := jsonFields(reflect.TypeFor[Handler]()), jsonFields(reflect.TypeFor[config.Settings]())
	if !reflect.DeepEqual(handler, settings) {
		t.Fatalf("Handler has %q, and Settings %q", handler, settings)
	}
	h := compile(t, `canonicalize strict {
		action redirect 301
		dry_run
		form_body 1
		log all
		redact pin
		name api
		headers Referer
		origin_redirects keep
		signed sig
	}`)
	for field, value := range reflect.ValueOf(h.settings()).Fields() {
		if value.IsZero() {
			t.Errorf("%s is lost between the parser and Provision", field.Name)
		}
	}
	got, _ := json.Marshal(h)
	if want, _ := json.Marshal(h.settings()); string(got) != string(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
