package auth

import (
	"crypto/rand"
	"errors"
	"net/netip"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/roost-sql/roost/internal/fault"
)

const (
	// After freeFailures, each failure makes the next attempt wait twice as long, from a second up to maxPause.
	freeFailures = 5
	maxPause     = time.Minute
	// forgiveAfter is the time without a failure after which the count starts again.
	forgiveAfter = 15 * time.Minute
)

// A Throttle slows down the guessing of passwords. It counts for each user and address
// together, so that a stranger elsewhere cannot lock a user out. It is safe for concurrent use.
type Throttle struct {
	records *lru.Cache[guesser, *record]
	key     string
}

type guesser struct {
	// user is a digest, since a name may be of any length.
	user    string
	network netip.Prefix
}

type record struct {
	// The lock is held through an attempt, so that sending many at once gains nothing.
	sync.Mutex
	failures int
	last     time.Time
	// guess is a digest of the last wrong password. A driver that repeats an old one is not guessing.
	guess string
}

// NewThrottle has seen no failure yet.
func NewThrottle() *Throttle {
	records, _ := lru.New[guesser, *record](100_000) // the size is above zero
	return &Throttle{records, rand.Text()}
}

// Attempt calls check unless there have been too many failures of late. address is HOST:PORT.
func (t *Throttle) Attempt(user, password, address string, check func() error) error {
	from, _ := netip.ParseAddrPort(address) // all that are not IP addresses count as one
	host := from.Addr().Unmap()
	network, _ := host.Prefix(min(host.BitLen(), 64)) // one IPv6 machine has a whole /64
	key, r := guesser{string(derive("", user)), network}, &record{}
	if known, ok, _ := t.records.PeekOrAdd(key, r); ok {
		r = known
	}
	r.Lock()
	defer r.Unlock()
	if time.Since(r.last) > forgiveAfter {
		r.failures = 0
	}
	if r.failures >= freeFailures {
		pause := min(time.Second<<min(r.failures-freeFailures, 10), maxPause)
		if left := pause - time.Since(r.last); left > 0 {
			return fault.Unauthenticated.Errorf("too many failed logins; try again in %v", (left + time.Second - 1).Truncate(time.Second))
		}
	}
	err := check()
	if guess := string(derive(t.key, password)); errors.Is(err, ErrWrongPassword) && guess != r.guess {
		r.failures, r.last, r.guess = r.failures+1, time.Now(), guess
		t.records.Add(key, r)
	}
	return err
}
