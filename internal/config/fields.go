package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A field moves one setting between a line's arguments and a Settings.
//
// read rejects only what the Settings cannot hold, such as a zero that would
// mean "not set". Whether a value is a valid choice is for Validate to say.
type field struct {
	read   func(args []string) error
	write  func() (lines [][]string) // the arguments of each line; none if it is not set
	addsUp bool                      // the line may be repeated

	// writeText stands in for write where a line can have a block.
	writeText func() []string
}

func lineIf(isSet bool, args ...string) [][]string {
	if !isSet {
		return nil
	}
	return [][]string{args}
}

func wantArgs(n int, args []string) error {
	if len(args) != n {
		return fmt.Errorf("takes %d argument(s), not %d", n, len(args))
	}
	return nil
}

func word[T ~string](setting *T, choices []T) field {
	read := func(args []string) error {
		switch {
		case len(args) == 1 && args[0] != "":
			*setting = T(args[0])
			return nil
		case choices == nil:
			return errors.New("takes one word")
		}
		return fmt.Errorf("takes one word; valid choices: %s", List(choices))
	}
	return field{read: read, write: func() [][]string { return lineIf(*setting != "", string(*setting)) }}
}

func number(setting *int, choices []int) field {
	read := func(args []string) error {
		text := strings.Join(args, " ")
		n, err := strconv.Atoi(text)
		if err != nil || n == 0 {
			return fmt.Errorf("%q is not a usable number; valid choices: %s", text, List(choices))
		}
		*setting = n
		return nil
	}
	return field{read: read, write: func() [][]string { return lineIf(*setting != 0, strconv.Itoa(*setting)) }}
}

func size(setting *int) field {
	read := func(args []string) error {
		if err := wantArgs(1, args); err != nil {
			return err
		}
		n, err := humanize.ParseBytes(args[0])
		if err != nil || n == 0 || n > math.MaxInt32 {
			return fmt.Errorf("%q is not a usable size; write one such as 8192, 64KiB or 1MB", args[0])
		}
		*setting = int(n)
		return nil
	}
	return field{read: read, write: number(setting, nil).write}
}

func flag(setting *bool) field {
	read := func(args []string) error {
		*setting = true
		return wantArgs(0, args)
	}
	return field{read: read, write: func() [][]string { return lineIf(*setting) }}
}

func text(setting **string) field {
	read := func(args []string) error {
		if err := wantArgs(1, args); err != nil {
			return err
		}
		*setting = &args[0]
		return nil
	}
	write := func() [][]string {
		if *setting == nil {
			return nil
		}
		return [][]string{{**setting}}
	}
	return field{read: read, write: write}
}

func chars(list **string) field {
	given := text(list)
	read := func(args []string) error {
		if err := given.read(args); err != nil {
			return fmt.Errorf("%w; write the characters as one token", err)
		}
		return nil
	}
	return field{read: read, write: given.write}
}

func names[T ~[]string](entries *T) field { return list(entries, "name") }

func list[T ~[]string](entries *T, noun string) field {
	read := func(args []string) error {
		if len(args) == 0 {
			return errors.New("needs at least one " + noun)
		}
		*entries = append(*entries, args...)
		return nil
	}
	return field{read: read, write: func() [][]string { return lineIf(len(*entries) > 0, *entries...) }, addsUp: true}
}

func tracking(t *policy.TrackingPolicy) field {
	lists := map[string]*policy.Names{"add": &t.Add, "remove": &t.Remove}
	read := func(args []string) error {
		if len(args) == 0 || lists[args[0]] == nil {
			return errors.New("takes a verb and then names; valid choices: add, remove")
		}
		return names(lists[args[0]]).read(args[1:])
	}
	write := func() (lines [][]string) {
		for _, verb := range slices.Sorted(maps.Keys(lists)) {
			lines = append(lines, lineIf(len(*lists[verb]) > 0, append([]string{verb}, *lists[verb]...)...)...)
		}
		return lines
	}
	return field{read: read, write: write, addsUp: true}
}

func treatment(given *map[policy.Finding]policy.Treatment, t policy.Treatment) field {
	read := func(args []string) error {
		if len(args) == 0 {
			return errors.New("needs at least one finding")
		}
		changed := map[policy.Finding]policy.Treatment{} // a copy, because other Settings may share the map
		maps.Copy(changed, *given)
		for _, name := range args {
			var f policy.Finding
			if err := f.UnmarshalText([]byte(name)); err != nil {
				return err
			}
			changed[f] = t
		}
		*given = changed
		return nil
	}
	write := func() [][]string {
		findings := slices.Sorted(maps.Keys(*given))
		findings = slices.DeleteFunc(findings, func(f policy.Finding) bool { return (*given)[f] != t })
		return lineIf(len(findings) > 0, words(findings...)...)
	}
	return field{read: read, write: write, addsUp: true}
}

// presets keeps a single preset in Preset, where the JSON of saved configs has it.
func presets(p *policy.Policy) field {
	read := func(args []string) error {
		if len(args) == 0 || slices.Contains(args, "") {
			return fmt.Errorf("takes one or more words; valid choices: %s", List(policy.Choices[policy.Preset]()))
		}
		p.Preset, p.Presets = "", nil
		for _, arg := range args {
			p.Presets = append(p.Presets, policy.Preset(arg))
		}
		if len(args) == 1 {
			p.Preset, p.Presets = p.Presets[0], nil
		}
		return nil
	}
	write := func() [][]string {
		return append(lineIf(p.Preset != "", string(p.Preset)), lineIf(len(p.Presets) > 0, words(p.Presets...)...)...)
	}
	return field{read: read, write: write}
}

func action(s *Settings) field {
	name := word(&s.Action, policy.Choices[policy.Action]())
	read := func(args []string) error {
		s.RedirectStatus = 0
		if len(args) != 2 {
			return name.read(args)
		}
		if err := name.read(args[:1]); err != nil {
			return err
		}
		return number(&s.RedirectStatus, redirectStatuses).read(args[1:])
	}
	write := func() [][]string {
		if s.RedirectStatus != 0 {
			return [][]string{{string(s.Action), strconv.Itoa(s.RedirectStatus)}}
		}
		return name.write()
	}
	return field{read: read, write: write}
}
