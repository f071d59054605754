// Package commands tests "caddy canonicalize" as a process of its own.
package commands

import (
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
