// Package apps tests the handler in front of real applications and servers.
package apps

import (
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
