// Command bench measures the module next to its peers, as ratios in one run.
// It is a Go module of its own, so that users inherit none of the peers.
//
//	go run -C bench . [flags] [engine] [cost] [limits] [audit] [protect] [wildcards] [check] [params] [sites] [loading]
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

var (
	corpus   = flag.String("corpus", "", "a list of URLs or an access log, for the engine (default: generated targets)")
	rounds   = flag.Int("rounds", 600, "cost, limits, protect: how often each site takes its turn")
	previous = flag.String("previous", "", "cost, audit: a Caddy with an earlier release of the module, to compare with")
)

// All parts but engine run a Caddy of their own on loopback, and read its use of CPU and memory from Linux's /proc.
var parts = map[string]func(table) error{
	"engine": measureEngine, "cost": measureCost, "limits": measureLimits, "audit": measureAudit,
	"check":   measureCheck,
	"protect": measureProtect, "wildcards": measureWildcards,
	"sites":   measureSites,
	"loading": measureLoading,
	"params":  measureParams,
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"engine"}
	}
	if err := run(names); err != nil {
		log.Fatal(err)
	}
}

func run(names []string) error {
	fmt.Printf("%s %s/%s, %d CPUs\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	t := table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	defer t.Flush()
	fmt.Fprintln(t, "measure\tresult\ttarget\t\tdetail")
	for _, name := range names {
		if parts[name] == nil {
			valid := slices.Sorted(maps.Keys(parts))
			return fmt.Errorf("unknown part %q; valid choices: %s", name, strings.Join(valid, ", "))
		}
		if err := parts[name](t); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func measureEngine(t table) error {
	targets, err := loadTargets(*corpus)
	if err != nil {
		return err
	}
	comparePeers(t, targets)
	measureScaling(t)
	return countAllocations(t, targets)
}

type table struct{ *tabwriter.Writer }

func (t table) atLeast(measure string, result, target float64, detail string) {
	t.row(measure, result, fmt.Sprintf(">= %g", target), result >= target, detail)
}

func (t table) atMost(measure string, result, target float64, detail string) {
	t.row(measure, result, fmt.Sprintf("<= %g", target), result <= target, detail)
}

func (t table) row(measure string, result float64, target string, isMet bool, detail string) {
	mark := ""
	if !isMet {
		mark = "MISSED"
	}
	fmt.Fprintf(t, "%s\t%.3g\t%s\t%s\t%s\n", measure, result, target, mark, detail)
}

func compile(p policy.Policy) *normalize.Normalizer {
	n, err := normalize.New(p)
	if err != nil {
		panic(err) // the policies here are constants
	}
	return n
}

var (
	byDefault = compile(policy.Policy{})
	preset    = compile(policy.Policy{Preset: policy.Cache})

	allOptIns = compile(policy.Policy{Version: 2, Findings: map[policy.Finding]policy.Treatment{
		policy.PathParam: policy.Fix, policy.PathCase: policy.Fix, policy.IndexFile: policy.Fix,
		policy.TrailingSlash: policy.Fix, policy.BadSeparator: policy.Fix, policy.DuplicatePair: policy.Fix,
		policy.EmptyValue: policy.Fix,
	}})
)
