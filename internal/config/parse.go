package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

const baseName = "base"

// Parse reads a canonicalize directive. An error has the file and the line.
func Parse(d *caddyfile.Dispenser) (Settings, error) {
	p := &parser{d: d, builder: newBuilder(), seen: map[seenKey]string{}}
	d.Next() // the directive's name
	if err := p.policyBlock(0); err != nil {
		return Settings{}, err
	}
	if err := p.settings.Check(); err != nil {
		return Settings{}, p.blame(err)
	}
	return *p.settings, nil
}

// A parsedLine is a Line, and where it stood.
type parsedLine struct {
	Line
	depth int // how many bases it is inside
	token caddyfile.Token
	param *policy.ParamPolicy // all that a param line with a block says
}

// A builder fills a Settings from lines.
type builder struct {
	settings *Settings
	rows     [][]row          // by depth
	layers   []*policy.Policy // the same
}

func newBuilder() *builder {
	s := new(Settings)
	return &builder{settings: s, rows: [][]row{allRows(s)}, layers: []*policy.Policy{&s.Policy}}
}

// rowsAt returns the rows of a base, and makes that base if it is new.
func (b *builder) rowsAt(depth int) []row {
	for len(b.rows) <= depth {
		base := new(policy.Policy)
		b.layers[len(b.layers)-1].Base = base
		b.layers, b.rows = append(b.layers, base), append(b.rows, policyRows(base))
	}
	return b.rows[depth]
}

func (b *builder) read(line parsedLine) error {
	r, _ := findRow(b.rowsAt(line.depth), line.Block, line.Name)
	if query := &b.layers[line.depth].Query; line.param != nil {
		query.Params = append(query.Params, *line.param)
		return nil
	}
	return r.field.read(line.Args)
}

type parser struct {
	*builder
	d     *caddyfile.Dispenser
	lines []parsedLine
	seen  map[seenKey]string // the name of the line that has set it
}

// A seenKey is a setting that may stand once, or a finding that has a treatment.
type seenKey struct {
	depth int
	block Block
	name  string
}

// policyBlock reads the rest of the directive's or a base's first line, and its block.
func (p *parser) policyBlock(depth int) error {
	p.rowsAt(depth)
	head := p.d.Token()
	if args := p.d.RemainingArgs(); len(args) > 0 {
		if err := p.add(parsedLine{Line: Line{Name: modeName, Args: args}, depth: depth, token: head}); err != nil {
			return p.d.Errf("%s: %v", head.Text, err)
		}
	}
	return p.block(depth, TopLevel)
}

func (p *parser) block(depth int, in Block) error {
	for nesting := p.d.Nesting(); p.d.NextBlock(nesting); {
		var err error
		switch name := p.d.Val(); {
		case in == TopLevel && name == baseName:
			err = p.base(depth)
		case in == TopLevel && (Block(name) == PathBlock || Block(name) == QueryBlock):
			err = p.componentBlock(depth, Block(name))
		default:
			err = p.line(depth, in)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) base(depth int) error {
	if len(p.rows) > depth+1 {
		return p.d.Errf("%s: may stand only once; a base may have a base of its own", baseName)
	}
	return p.policyBlock(depth + 1)
}

func (p *parser) componentBlock(depth int, block Block) error {
	if len(p.d.RemainingArgs()) > 0 {
		return p.d.Errf("%s: takes a block with one setting a line; valid choices: %s",
			block, List(Subdirectives(block)))
	}
	return p.block(depth, block)
}

func (p *parser) line(depth int, in Block) error {
	token := p.d.Token()
	line := parsedLine{Line: Line{Block: in, Name: token.Text, Args: p.d.RemainingArgs()}, depth: depth, token: token}
	r, isKnown := findRow(p.rows[depth], in, line.Name)
	if !isKnown || line.Name == modeName {
		return p.d.Errf("%s: unknown subdirective; valid choices: %s%s",
			line.Name, List(subdirectives(p.rows[depth], in)), whereItGoes(line.Name, depth))
	}
	if line.Name == paramName {
		var err error
		if line.param, err = p.paramBlock(line.Args); err != nil {
			return err
		}
	}
	if err := errors.Join(p.checkRepeat(line, r), p.add(line)); err != nil {
		return p.d.Errf("%s: %v", line.Name, err)
	}
	if p.d.NextBlock(p.d.Nesting()) {
		return p.d.Errf("%s: takes no block", line.Name)
	}
	return nil
}

func (p *parser) add(line parsedLine) error {
	p.lines = append(p.lines, line)
	return p.read(line)
}

// whereItGoes helps with a subdirective that stands in the wrong block.
func whereItGoes(name string, depth int) string {
	if _, isOutside := findRow(handlerRows(new(Settings)), TopLevel, name); isOutside && depth > 0 {
		return " (a base holds only a policy, so " + name + " goes outside it)"
	}
	if name == modeName {
		return " (the mode goes on the first line, as in: canonicalize strict)"
	}
	if isParamSetting(name) {
		return " (" + name + " goes after a param line's names, or in its block)"
	}
	var places []string
	for _, block := range []Block{TopLevel, PathBlock, QueryBlock} {
		if slices.Contains(Subdirectives(block), name) {
			places = append(places, block.place())
		}
	}
	if places == nil {
		return ""
	}
	return " (" + name + " goes " + strings.Join(places, " or ") + ")"
}

func (p *parser) checkRepeat(line parsedLine, r row) error {
	key := seenKey{line.depth, line.Block, line.Name}
	if !r.field.addsUp && p.seen[key] != "" {
		return errors.New("may stand only once")
	}
	p.seen[key] = line.Name

	var t policy.Treatment
	if isTreatment := t.UnmarshalText([]byte(line.Name)) == nil; isTreatment {
		for _, finding := range line.Args {
			key.name = "finding " + finding
			if earlier := p.seen[key]; earlier != "" && earlier != line.Name {
				return fmt.Errorf("%s has two treatments at one level, %s and %s; choose one", finding, earlier, t)
			}
			p.seen[key] = line.Name
		}
	}
	return nil
}

// blame finds the line that brings an error about, by validating the first so
// many lines. Validating after each line would take quadratic time, and would
// reject a conflict that a later line settles.
func (p *parser) blame(err error) error {
	guilty := sort.Search(len(p.lines)-1, func(last int) bool {
		b := newBuilder()
		for _, line := range p.lines[:last+1] {
			_ = b.read(line) // it has been read before
		}
		got := b.settings.Check()
		return got != nil && got.Error() == err.Error()
	})
	if len(p.lines) == 0 { // only bases, and too many
		return p.d.WrapErr(err)
	}
	token := p.lines[guilty].token
	at := caddyfile.NewDispenser([]caddyfile.Token{token})
	at.Next()
	if namesSetting(err, token.Text) {
		return at.WrapErr(err)
	}
	return at.Errf("%s: %v", token.Text, err)
}

var leadingBlocks = regexp.MustCompile(`^(base: )*(path: |query: )?`)

// namesSetting reports an error that starts with a setting's name, after those of the blocks around it.
func namesSetting(err error, name string) bool {
	blocks := leadingBlocks.FindString(err.Error())
	rest := err.Error()[len(blocks):]
	return strings.Contains(blocks, name+": ") || strings.HasPrefix(rest, name+":") || strings.HasPrefix(rest, name+" ")
}
