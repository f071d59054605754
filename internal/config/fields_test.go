package config_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A value for each type of setting that differs from its default. A field of a
// new type fails the test until it has one.
var sampleValues = []any{
	policy.Strict, policy.Cache, []policy.Preset{policy.Guard, policy.Cache}, policy.Lower, 2, true, "api",
	map[policy.Finding]policy.Treatment{policy.Control: policy.Reject}, new(":"), policy.Names{"gclid*"},
	&policy.Policy{Mode: policy.Lossy}, policy.ActionReject, config.LogAll, config.KeepRedirects, []string{"Referer"},
	policy.Paths{"/admin/*"}, []policy.ParamPolicy{{Names: policy.Names{"a", "b*"}, Lower: true, List: new("")}},
}

// eachField sets one field of s at a time, at any depth.
func eachField(t *testing.T, value reflect.Value, path string, check func(t *testing.T, path string)) {
	for field, fieldValue := range value.Fields() {
		name := path + "." + field.Name
		if field.Type.Kind() == reflect.Struct {
			eachField(t, fieldValue, name, check)
			continue
		}
		t.Run(name, func(t *testing.T) {
			for _, sample := range sampleValues {
				if reflect.TypeOf(sample) == field.Type {
					fieldValue.Set(reflect.ValueOf(sample))
				}
			}
			if fieldValue.IsZero() {
				t.Fatalf("no sample value of type %s", field.Type)
			}
			defer fieldValue.SetZero()
			check(t, name)
		})
	}
}

func TestEveryFieldChangesTheIDAndIsWritten(t *testing.T) {
	var s config.Settings
	eachField(t, reflect.ValueOf(&s).Elem(), "", func(t *testing.T, path string) {
		want := s
		if want.RedirectStatus != 0 {
			want.Action, want.RedirectStatus = policy.ActionRedirect, 301
		}
		if got, err := parse(want.Directive()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s came back as %s, %v", toJSON(want), toJSON(got), err)
		}
		changesID := idOf(want) != idOf(config.Settings{})
		if changesID != strings.HasPrefix(path, ".Policy.") {
			t.Errorf("%s has the id %s", toJSON(want), idOf(want))
		}
	})
}
