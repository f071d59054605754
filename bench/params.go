package main

import (
	"fmt"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// paramLines returns ten lines for names that real queries have, and the rest for others.
func paramLines(count int) (params []policy.ParamPolicy) {
	names := strings.Fields("id v page q lang width callback ref t url")
	for i := range count {
		p := policy.ParamPolicy{Names: policy.Names{names[i%10]}}
		if i >= 10 {
			p.Names[0] += fmt.Sprint("_", i, []string{"", "*"}[i/10%2])
		}
		switch (i + i/10) % 5 {
		case 0:
			p.AnyCase = true
		case 1:
			p.Repeats = policy.RepeatsLast
		case 2:
			p.Default = new("1")
		case 3:
			p.Lower = true
		case 4:
			p.List = new(",")
		}
		params = append(params, p)
	}
	return params
}

func withParams(params ...policy.ParamPolicy) policy.Policy {
	return policy.Policy{Query: policy.QueryPolicy{Params: params}}
}

// shuffledList returns a query with so many different items.
func shuffledList(start, between string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf("%05d", i*7919%count)
	}
	return "/?" + start + strings.Join(items, between)
}

func measureParams(t table) error {
	targets, err := loadTargets(*corpus)
	if err != nil {
		return err
	}
	ten, thousand := compile(withParams(paramLines(10)...)), compile(withParams(paramLines(1000)...))
	compareEngines(t, "the engine with 1,000 param lines, beside 10", ten, thousand, targets, 1.2)
	for _, c := range []struct {
		name, between string
		param         policy.ParamPolicy
	}{
		{"items in a value", ",", policy.ParamPolicy{List: new(",")}},
		{"pairs in a list", "&c=", policy.ParamPolicy{List: new("")}},
		{"repeats", "&c=", policy.ParamPolicy{Repeats: policy.RepeatsLast}},
	} {
		c.param.Names = policy.Names{"c"}
		short, long := shuffledList("c=", c.between, 200), shuffledList("c=", c.between, 2000)
		ratio, _, longTime := raceOn(compile(withParams(c.param)), short, long)
		t.atMost("time from 200 to 2,000 "+c.name, ratio, 20, fmt.Sprintf("%.0f µs", longTime/1e3))
	}
	return nil
}
