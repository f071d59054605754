package canonicalize

import (
	"sync/atomic"

	"golang.org/x/time/rate"
)

// The default log is limited, because a 13-byte HTTP/2 request can repeat a long URL, and so fill the disk.
const (
	logBurst         = 100
	entriesPerSecond = 20
)

// A logLimit is the allowance for one kind of log entry. A nil one allows all.
type logLimit struct {
	limiter *rate.Limiter
	skipped atomic.Int64
}

func newLogLimit() *logLimit { return &logLimit{limiter: rate.NewLimiter(entriesPerSecond, logBurst)} }

// allow reports whether an entry may be written, and then how many were left out before it.
func (l *logLimit) allow() (skipped int64, ok bool) {
	switch {
	case l == nil:
		return 0, true
	case l.limiter.Allow():
		return l.skipped.Swap(0), true
	}
	l.skipped.Add(1)
	return 0, false
}
