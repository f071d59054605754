package policy

import (
	"fmt"
	"strconv"
	"strings"
)

// Choices lists the valid values of a setting. A later release may add to them.
func Choices[T Mode | Preset | Hex | Action | Treatment | Repeats]() []T {
	var all []T
	switch all := any(&all).(type) {
	case *[]Mode:
		*all = []Mode{Strict, Tolerant, Lossy}
	case *[]Preset:
		for _, row := range presetTable {
			*all = append(*all, row.name)
		}
	case *[]Hex:
		*all = []Hex{Upper, Lower}
	case *[]Action:
		*all = []Action{ActionRewrite, ActionRedirect, ActionReject, ActionPass}
	case *[]Repeats:
		*all = []Repeats{RepeatsFirst, RepeatsLast, RepeatsReject}
	case *[]Treatment:
		*all = []Treatment{Keep, Fix, Replace, Reject}
	}
	return all
}

func nameOr(name string, number uint8) string {
	if name == "" {
		return strconv.Itoa(int(number))
	}
	return name
}

// choose returns the choice that prints as name.
func choose[T any](kind, name string, choices []T) (T, error) {
	for _, choice := range choices {
		if fmt.Sprint(choice) == name {
			return choice, nil
		}
	}
	var none T
	return none, fmt.Errorf("unknown %s %q; valid choices: %s", kind, name, list(choices))
}

// checkOptional accepts one of choices, or the zero value.
func checkOptional[T comparable](kind string, value T, choices []T) error {
	var unset T
	if value == unset {
		return nil
	}
	_, err := choose(kind, fmt.Sprint(value), choices)
	return err
}

func list[T any](choices []T) string {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = fmt.Sprint(choice)
	}
	return strings.Join(names, ", ")
}
