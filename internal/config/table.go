package config

import (
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Block is a place in the directive where a setting can stand.
type Block string

// The blocks. A base has the same three.
const (
	TopLevel   Block = ""
	PathBlock  Block = "path"
	QueryBlock Block = "query"
)

// A row is one subdirective.
type row struct {
	block Block
	name  string
	field field
}

// The mode has a row, but stands on the directive's own line.
const modeName = "mode"

// policyRows returns the subdirectives that fill p, in the order in which they are written.
func policyRows(p *policy.Policy) []row {
	return slices.Concat(
		[]row{
			{TopLevel, modeName, word(&p.Mode, policy.Choices[policy.Mode]())},
			{TopLevel, "preset", presets(p)},
			{TopLevel, "version", number(&p.Version, policy.Versions())},
			{TopLevel, "hex", word(&p.Hex, policy.Choices[policy.Hex]())},
			{TopLevel, "max_length", size(&p.MaxLength)},
			{TopLevel, "protect", list(&p.Protect, "path")},
		},
		treatmentRows(TopLevel, &p.Findings),
		treatmentRows(PathBlock, &p.Path.Findings),
		[]row{
			{PathBlock, "hex", word(&p.Path.Hex, policy.Choices[policy.Hex]())},
			{PathBlock, "decode", chars(&p.Path.Decode)},
			{PathBlock, "encode", chars(&p.Path.Encode)},
		},
		treatmentRows(QueryBlock, &p.Query.Findings),
		[]row{
			{QueryBlock, "hex", word(&p.Query.Hex, policy.Choices[policy.Hex]())},
			{QueryBlock, "decode", chars(&p.Query.Decode)},
			{QueryBlock, "encode", chars(&p.Query.Encode)},
			{QueryBlock, "drop", names(&p.Query.Drop)},
			{QueryBlock, onlyName, names(&p.Query.Only)},
			{QueryBlock, "tracking", tracking(&p.Query.Tracking)},
			{QueryBlock, paramName, params(&p.Query.Params)},
		},
	)
}

func treatmentRows(block Block, given *map[policy.Finding]policy.Treatment) (rows []row) {
	for _, t := range policy.Choices[policy.Treatment]() {
		rows = append(rows, row{block, t.String(), treatment(given, t)})
	}
	return rows
}

// handlerRows returns the subdirectives besides the policy, which a base lacks.
func handlerRows(s *Settings) []row {
	return []row{
		{TopLevel, "action", action(s)},
		{TopLevel, "dry_run", flag(&s.DryRun)},
		{TopLevel, "form_body", size(&s.FormBody)},
		{TopLevel, "log", word(&s.Log, logScopes)},
		{TopLevel, "redact", names(&s.Redact)},
		{TopLevel, "name", word(&s.Name, nil)},
		{TopLevel, "headers", names(&s.Headers)},
		{TopLevel, "signed", names(&s.Signed)},
		{TopLevel, "origin_redirects", word(&s.OriginRedirects, originRedirects)},
	}
}

func allRows(s *Settings) []row { return append(policyRows(&s.Policy), handlerRows(s)...) }

func findRow(rows []row, block Block, name string) (row, bool) {
	for _, r := range rows {
		if r.block == block && r.name == name {
			return r, true
		}
	}
	return row{}, false
}

// Subdirectives lists what may start a line in a block of the directive.
func Subdirectives(block Block) []string { return subdirectives(allRows(new(Settings)), block) }

func subdirectives(rows []row, block Block) (names []string) {
	for _, r := range rows {
		if r.block == block && r.name != modeName {
			names = append(names, r.name)
		}
	}
	if block == TopLevel {
		names = append(names, baseName, string(PathBlock), string(QueryBlock))
	}
	return names
}
