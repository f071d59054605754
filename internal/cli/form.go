package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

const longestFormPair = 8 << 20

// filterForm takes every byte as data, as the handler does in a body.
func filterForm(cmd *cobra.Command, h *handlers, args []string) error {
	if len(args) > 0 {
		return errors.New("--form reads standard input, and takes no argument")
	}
	if h.haveSeveralPolicies() {
		return h.askForHandler("the URL")
	}
	d := h.directives[0].Decider
	var stray strayText
	in, out := io.TeeReader(cmd.InOrStdin(), &stray), cmd.OutOrStdout()
	if d.Action == policy.ActionPass {
		in, out = io.TeeReader(in, out), io.Discard
	}
	_, err := io.Copy(out, d.Engine.Form(in, longestFormPair))
	if rejection, ok := errors.AsType[*normalize.Error](err); ok {
		if rejection.Finding == policy.TooLong {
			return fmt.Errorf("%w: a parameter may have %d MiB", err, longestFormPair>>20)
		}
		return errors.New(refusalText(decide.Reject(*rejection)))
	}
	if stray.isSeen {
		cmd.PrintErrln("warning: a byte-order mark, a line break or a raw space is taken as part of the body")
	}
	return err
}

// strayText notices what an editor or echo adds to a body, and no form encoder does.
type strayText struct{ isSeen bool }

func (s *strayText) Write(p []byte) (int, error) {
	s.isSeen = s.isSeen || bytes.ContainsAny(p, " \r\n\uFEFF")
	return len(p), nil
}
