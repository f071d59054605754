// Package handler tests the handler through a real Caddy.
package handler

import (
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
