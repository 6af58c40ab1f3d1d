package faults

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	bt "loam/internal/backend/backendtest"
	"loam/internal/store"
)

// crash is the runner's apply, killed at one step. Its disk is away until it comes back as it was then.
type crash struct {
	team
	process *process
	dir     string // of its journals
	disk    *node  // what that directory held; nil if there was none
}

// crashOf runs the runner's apply as a process that is to die, and frees its lock as a colleague would.
func (t team) crashOf(doomed *process) *crash {
	c := &crash{team: t, process: doomed, dir: t.path(t.user.home())}
	_ = t.runAs(c.process, "main", apply) // it is killed
	if t.at.kind == "" {
		c.dir = t.path("main", ".terraform.tfstate.loam", "journal")
	}
	if _, err := os.Stat(c.dir); err == nil {
		c.disk = scan(c.dir)
	}
	bt.Must(0, t.onSlot(forceUnlock))
	return c
}

// comeBack starts the runner from its old disk, and has it apply the team's revision. If loam asks, a person answers.
// With store.Ask for an answer, it must not ask.
func (c *crash) comeBack(r revision, answer store.Preference) error {
	bt.Must(0, os.RemoveAll(c.dir))
	if c.disk != nil {
		c.disk.restore(c.dir, nil)
	}
	c.configure("main", c.at, r.text())
	return c.noWorseThanTerraform(r, func() error {
		err := c.run("main", apply)
		if !asked(err) || answer == store.Ask {
			return err
		}
		if err := c.run("main", openState(answer)); err != nil {
			return err
		}
		return c.run("main", apply)
	})
}

// sharesJournal reports whether a colleague's loam can see the runner's journal.
func (t team) sharesJournal() bool { return t.at.kind != "http" }

// answer is what a person tells the runner after a colleague's loam has applied. Only work that the colleague
// could not see may need an answer. It fails if the state lacks work that the colleague could see.
func (c *crash) answer() (store.Preference, error) {
	missed, err := c.cloud.compare(c.stored())
	if len(missed) > 0 || !c.sharesJournal() {
		return store.PreferState, err
	}
	return store.Ask, err
}

// interlude is what a colleague does after the crash, and then the runner's return.
type interlude struct {
	name string
	play func(*crash) error
}

// loamFinishes has a colleague's loam finish the branch. Then either engine hands over an object that the runner made.
func loamFinishes(byOtherEngine bool) func(*crash) error {
	return func(c *crash) error {
		var answer store.Preference
		after := branch().without("made").without("slow").without("late")
		handOver := c.handOver("made", "slow", "late")
		return inOrder(
			func() error { return c.colleagueApplies(branch()) },
			func() (err error) { answer, err = c.answer(); return err },
			func() error {
				if byOtherEngine {
					return c.otherEngine(after, handOver)
				}
				return c.colleague(nil, after, handOver)
			},
			func() error { return c.comeBack(after, answer) },
			func() error { return c.comeBack(after, answer) },
		)
	}
}

// colleagueApplies waits for a minute if loam takes the runner for alive, as it may where there is no lock.
func (c *crash) colleagueApplies(r revision) error {
	return c.noWorseThanTerraform(r, func() error {
		err := c.colleague(nil, r, apply)
		if err == nil || !strings.Contains(err.Error(), "may still be running") {
			return err
		}
		time.Sleep(time.Minute)
		return c.colleague(nil, r, apply)
	})
}

// otherEngineApplies has another engine apply a revision, which the runner then applies too.
func otherEngineApplies(r revision, answer store.Preference) func(*crash) error {
	return func(c *crash) error {
		return inOrder(
			func() error { return c.otherEngine(r, apply) },
			func() error { return c.comeBack(r, answer) },
		)
	}
}

var interludes = []interlude{
	{"loam finishes and hands over", loamFinishes(false)},
	{"loam finishes and another engine hands over", loamFinishes(true)},
	{"another engine goes back to the trunk", otherEngineApplies(trunk().with("extra"), store.PreferState)},
	{"another engine finishes", otherEngineApplies(branch(), store.PreferState)},
}

// doomedRuns chooses where the runner dies: always as the slow call begins, and at some other steps.
// That call is found by its name, because steps that run side by side come in another order each time.
func doomedRuns(random *rand.Rand, steps []step, others int) (runs []*process) {
	chosen := random.Perm(len(steps))
	if !*every || others == 0 {
		chosen = chosen[:others/stride]
	}
	for _, at := range chosen {
		runs = append(runs, &process{blow: blow{at, vanished}})
	}
	return append(runs, &process{blow: blow{math.MaxInt, vanished}, aim: step{onProvider, "call for slow"}})
}

// tryInterludes returns the trials that fail.
func tryInterludes(t *testing.T, in *simulation, at place, deployed revision, otherSteps int, interludes ...interlude) error {
	var failures []error
	in.play(t, prepareTeam(at, deployed), func(t *testing.T, fresh func(int) *world) {
		sound := &process{}
		bt.Must(0, fresh(0).runAs(sound, "main", apply))
		random, trials := rand.New(rand.NewPCG(*seed, 0)), 0
		for _, interlude := range interludes {
			for _, doomed := range doomedRuns(random, sound.steps, otherSteps) {
				trials++
				c := team{fresh(doomed.blow.at), at}.crashOf(doomed)
				err := inOrder(func() error { return interlude.play(c) }, c.checkUnlocked)
				if err != nil {
					failures = append(failures, fmt.Errorf("with -seed=%d, %s.\nThen %s, and %w\n\nIt said:\n%s",
						*seed, c.process, interlude.name, err, c.told))
					break
				}
			}
		}
		t.Logf("%d trials", trials)
	})
	return errors.Join(failures...)
}

func testSecondMachine(t *testing.T, in *simulation, at place) {
	otherSteps := 4
	if at.kind == "remote" || at.kind == "pg" { // whose trials cost several times as much
		otherSteps = 2
	}
	if err := tryInterludes(t, in, at, trunk(), otherSteps, interludes...); err != nil {
		t.Error(err)
	}
}

func TestSecondMachine(t *testing.T) {
	for name, at := range map[string]place{
		"local": implied(), "s3": inS3(), "s3 with no lock": inS3WithNoLock(), "gcs": inGCS(), "azurerm": inAzure(),
		"http": inHTTP(), "server": onServer(),
	} {
		t.Run(name, func(t *testing.T) { testSecondMachine(t, &simulation{}, at) })
	}
}

// A recovery of a local state is itself cut short, and another engine then hands over what it had stored.
func TestRecoveryIsCutShort(t *testing.T) {
	var cuts []interlude
	for step := range 40 {
		cuts = append(cuts, interlude{fmt.Sprintf("the recovery is killed at step %d", step), func(c *crash) error {
			_ = c.runAs(&process{blow: blow{step, killed}}, "main", openState(store.Ask)) // it may be killed
			after := branch().without("made").without("slow").without("late")
			return inOrder(
				func() error { return c.otherEngine(after, c.handOver("made", "slow")) },
				func() error { return c.comeBack(after, store.PreferState) },
			)
		}})
	}
	if err := tryInterludes(t, &simulation{}, implied(), trunk(), 0, cuts...); err != nil {
		t.Error(err)
	}
}

// A first apply's journal fits any place with no state, so these two are where it could be taken for the wrong one.
func TestFirstApplyElsewhere(t *testing.T) {
	copied := interlude{"the directory is copied without its state", func(c *crash) error {
		scan(c.path("main")).restore(c.path("copy"), nil)
		bt.Must(0, os.RemoveAll(c.path("copy", "terraform.tfstate")))
		c.configure("copy", c.at, "")
		calls := len(c.cloud.calls)
		err := c.run("copy", apply)
		if len(c.cloud.calls) > calls {
			return fmt.Errorf("the original's %s is destroyed", c.cloud.calls[calls].name)
		}
		if asked(err) {
			return nil
		}
		return err
	}}
	deleteWorkspace := withState(store.Access{}, func(ctx context.Context, session *store.Session) error {
		return session.Delete(ctx, true)
	})
	deleted := interlude{"a colleague hands over everything and deletes the workspace", func(c *crash) error {
		return inOrder(
			func() error { return c.colleague(nil, nil, c.handOver("renamed", "updated", "made", "slow", "late")) },
			func() error { return c.colleague(nil, nil, deleteWorkspace) },
			func() error { return c.comeBack(revision{}.with("extra"), store.PreferState) },
		)
	}}
	t.Run("copied", func(t *testing.T) {
		if err := tryInterludes(t, &simulation{}, implied(), nil, 5, copied); err != nil {
			t.Error(err)
		}
	})
	t.Run("deleted", func(t *testing.T) {
		if err := tryInterludes(t, &simulation{}, inGCS(), nil, 5, deleted); err != nil {
			t.Error(err)
		}
	})
}

// The checks can fail: each harm is noticed when a person tells loam to do it.
func TestHarmIsCaught(t *testing.T) {
	// On http the colleague sees no journal, so it is all new to the runner's return.
	forced := interlude{"the journal is forced on the state", otherEngineApplies(branch(), store.PreferJournal)}
	revived := interlude{"handed-over objects are forced back", func(c *crash) error {
		return inOrder(
			func() error { return c.otherEngine(trunk().with("extra"), apply) },
			func() error { return c.otherEngine(trunk(), c.handOver("extra")) },
			func() error {
				made := slices.IndexFunc(c.cloud.calls, func(call call) bool { return call.name == "made" })
				c.handedOver = append(c.handedOver, c.cloud.calls[made].id)
				return c.comeBack(trunk(), store.PreferJournal)
			},
		)
	}}
	forgotten := interlude{"a kept object is forgotten", func(c *crash) error {
		bt.Must(0, c.run("main", apply))
		return c.noWorseThanTerraform(branch(), func() error {
			bt.Must(0, c.run("main", c.handOver("made")))
			return c.run("main", apply)
		})
	}}
	for want, harm := range map[string]interlude{" is dropped": forced, "made is destroyed": revived, "made is made twice": forgotten} {
		err := tryInterludes(t, &simulation{}, inHTTP(), trunk(), 0, harm)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("when %s, got %v, want %q", harm.name, err, want)
		}
	}
}
