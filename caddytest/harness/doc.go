// Package harness runs a real Caddy, real servers and raw clients for the tests in the packages next to it.
// Caddy has one config for each process, so tests that load one cannot run in parallel within a package.
package harness
