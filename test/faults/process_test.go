package faults

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// fault is what goes wrong at a step.
type fault string

const (
	refused  fault = "is refused"
	unsure   fault = "takes effect, or half of it, and reports a failure"
	retried  fault = "takes effect, and its connection breaks so that the client tries again"
	outage   fault = "fails, like every later step on its medium"
	killed   fault = "is where the process is killed"
	blackout fault = "is where the power fails, and all that is not synced is lost"
	brownout fault = "is where the power fails, and some of what is not synced is lost"
	vanished fault = "is where the machine vanishes with its disk"
)

func (f fault) losesPower() bool { return f == blackout || f == brownout }
func (f fault) fatal() bool      { return f == killed || f == vanished || f.losesPower() }

// medium is what a step acts on.
type medium string

const (
	onDisk     medium = "disk"
	onNetwork  medium = "network"
	onProvider medium = "provider"
)

type step struct {
	medium medium
	what   string
}

// blow is a fault at one step, counted from 0. Past the last step, it comes just after the command has ended.
type blow struct {
	at    int
	fault fault
}

var errInjected = errors.New("injected fault")

// process is one command. Once it is dead its goroutines run on, but no step of theirs has any effect.
type process struct {
	blow    blow
	aim     step // if it is set, the blow falls on this step, whatever its number turns out to be
	denied  denials
	noLock  bool   // it is run with -lock=false
	unheard bool   // nobody reads what it says
	atDeath func() // if it is set, it ends what the process holds outside the simulation
	// duringSlowCall, if it is set, runs while the provider works on the resource "slow".
	duringSlowCall func()

	mu     sync.Mutex
	steps  []step
	struck time.Time // zero until the blow has fallen
	down   medium
}

// take counts a step, and returns the fault that it meets, if any.
func (p *process) take(m medium, format string, args ...any) fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps = append(p.steps, step{m, fmt.Sprintf(format, args...)})
	if p.steps[len(p.steps)-1] == p.aim && p.struck.IsZero() {
		p.blow.at = len(p.steps) - 1
	}
	f := p.blow.fault
	if f != "" && len(p.steps)-1 == p.blow.at {
		p.struck = time.Now()
		switch f {
		case outage:
			p.down = m
		case unsure, retried:
			return f
		}
		if f.fatal() && p.atDeath != nil {
			p.atDeath()
		}
		return refused
	}
	if m == p.down || f.fatal() && !p.struck.IsZero() {
		return refused
	}
	return ""
}

func (p *process) killAtNextStep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blow = blow{len(p.steps), killed}
}

func (p *process) dead() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.blow.fault.fatal() && !p.struck.IsZero()
}

func (p *process) String() string {
	where := "the end"
	if p.blow.at < len(p.steps) {
		where = p.steps[p.blow.at].what
	}
	return fmt.Sprintf("step %d (%s) %s", p.blow.at, where, p.blow.fault)
}
