package project_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/engine/plan"
	"loam/internal/project"
	"loam/internal/provider"
	"loam/internal/provider/plugin"
	"loam/internal/provider/providertest"
)

// tally counts what has happened, by name.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *tally) add(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[name]++
}

func (c *tally) is(want map[string]int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Equal(c.counts, want)
}

func (c *tally) await(t *testing.T, before string, want map[string]int) {
	for start := time.Now(); !c.is(want); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Errorf("before %s, %v did not come about", before, want)
			return
		}
	}
}

type countedFactory struct {
	provider.Factory
	*tally
}

func (f countedFactory) Start(ctx context.Context) (provider.Provider, error) {
	process, err := f.Factory.Start(ctx)
	f.add("started")
	return countedProvider{process, f.tally}, err
}

type countedProvider struct {
	provider.Provider
	*tally
}

func (p countedProvider) Configure(ctx context.Context, config cty.Value) hcl.Diagnostics {
	defer p.add("configured")
	return p.Provider.Configure(ctx, config)
}

const distantState = `
terraform {
  backend "http" {
    address        = "SERVER/own"
    lock_address   = "SERVER/lock"
    unlock_address = "SERVER/unlock"
    retry_max      = 0
  }
}
variable "dir" { default = "objects" }
provider "modern" { dir = var.dir }
provider "modern" {
  alias = "second"
  dir   = "second"
}
provider "modern" {
  alias = "unused"
  dir   = "unused"
}
data "terraform_remote_state" "other" {
  count   = 2
  backend = "http"
  config  = { address = "SERVER/other" }
}
resource "modern_thing" "a" {
  count = 1
  name  = "a"
}
resource "modern_thing" "b" {
  provider   = modern.second
  name       = "b"
  depends_on = [data.terraform_remote_state.other]
}
resource "modern_thing" "c" {
  count    = 0
  provider = modern.unused
  name     = "c"
}
`

// Providers start while the lock is asked for. Once it is held, and no sooner, they are configured and other states
// are read, while the state is downloaded. The plan repeats none of that.
func TestNothingIndependentWaitsForTheState(t *testing.T) {
	started := map[string]int{"started": 2}
	early := map[string]int{"started": 2, "configured": 1, "read": 2}
	all := map[string]int{"started": 2, "configured": 2, "read": 2}
	for name, c := range map[string]struct {
		lockStatus int
		want       map[string]int
	}{"with the lock": {http.StatusOK, all}, "without it": {http.StatusLocked, started}} {
		t.Run(name, func(t *testing.T) {
			done, planning := &tally{counts: map[string]int{}}, make(chan struct{})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				select {
				case <-planning:
				default:
					http.NotFound(w, r)
					return
				}
				switch r.URL.Path {
				case "/lock":
					done.await(t, "the lock", started)
					w.WriteHeader(c.lockStatus)
				case "/own":
					done.await(t, "the download", early)
					time.Sleep(50 * time.Millisecond)
					if !done.is(early) {
						t.Error("a provider was configured before what its resource depends on was read")
					}
					http.NotFound(w, r)
				case "/other":
					done.add("read")
					fmt.Fprint(w, `{"version":4,"lineage":"x","outputs":{"name":{"type":"string","value":"other"}}}`)
				}
			}))
			defer server.Close()
			dir := write(t, map[string]string{"main.tf": strings.ReplaceAll(distantState, "SERVER", server.URL)})
			if err := providertest.WriteMirror(dir.Join("terraform.d/plugins")); err != nil {
				t.Fatal(err)
			}
			options := project.Options{Dir: dir, System: system(t)}
			initialise(t, options)
			close(planning)
			options.Providers.NewPlugin = func(o plugin.Options) provider.Factory { return countedFactory{plugin.New(o), done} }
			use(t, options, func(p *project.Project) hcl.Diagnostics {
				planned, diags := p.Plan(t.Context(), plan.Options{})
				if c.lockStatus != http.StatusOK && diags.HasErrors() {
					return nil
				}
				if planned == nil || planned.Tally().Add != 2 || c.lockStatus != http.StatusOK {
					t.Errorf("the plan is %+v", planned)
				}
				return diags
			})
			if !done.is(c.want) {
				t.Errorf("in all, %v; want %v", done.counts, c.want)
			}
		})
	}
}

func TestAPanicBesideTheLockDoesNotLeaveIt(t *testing.T) {
	done, panicking := &tally{counts: map[string]int{}}, make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/own" {
			http.NotFound(w, r)
			return
		}
		<-panicking
		time.Sleep(50 * time.Millisecond)
		done.add(r.URL.Path)
	}))
	defer server.Close()
	backend, _, _ := strings.Cut(strings.ReplaceAll(distantState, "SERVER", server.URL), "variable")
	options := project.Options{Dir: write(t, map[string]string{"main.tf": backend}), System: system(t)}
	initialise(t, options)
	use(t, options, func(p *project.Project) hcl.Diagnostics {
		e, diags := p.Engine(t.Context())
		e.Graph = nil // as a bug would
		defer func() {
			if recover() == nil {
				t.Error("nothing panicked")
			}
		}()
		close(panicking)
		_, _ = p.Plan(t.Context(), plan.Options{})
		return diags
	})
	if !done.is(map[string]int{"/lock": 1, "/unlock": 1}) {
		t.Error("the lock was not both taken and freed")
	}
}
