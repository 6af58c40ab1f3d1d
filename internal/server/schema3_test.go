package server_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	. "loam/internal/backend/backendtest"
	"loam/internal/server"
	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/identity"
	"loam/internal/server/runs"
	. "loam/internal/server/servertest"
	"loam/internal/server/vcs"
	"loam/internal/worker/job"
)

// The sample was made by the release that had schema 3, with the key of 32 bytes 0x03. It is never made again:
// each later release must open it as it is, which runs every migration on real rows. It holds:
//
//   - "network", whose outputs "app" may read, and "held", which shares its own with all and is locked.
//   - "app", with two versions of its state, a secret that was replaced, a variable set, a mandatory policy and
//     separate approval. Two of its runs were applied. The third failed the policy, was overridden, and waits.
//   - "shop", which follows a repository on a Gitea that is gone. A push waits, and a pull request has its comment.
//   - The token of ann, a user who came by single sign-on, a blocked user, a host name and a signing key.
//
// A test spoke as the worker, so the runs have no plan files.
func TestTheSampleOfSchema3Opens(t *testing.T) {
	token := access.Secret(strings.TrimSpace(string(Must(os.ReadFile("testdata/schema-3.token")))))
	OnBoth(t, func(t *testing.T, place db.Location) {
		Must(0, db.Restore(t.Context(), "testdata/schema-3.backup", place))
		s := Start(t, server.Options{
			Location:     place,
			Key:          (*db.Key)(bytes.Repeat([]byte{3}, 32)),
			Identity:     identity.Config{URL: "https://loam.example.invalid"},
			BehindProxy:  true,                              // the sample's certificate authority will expire
			Repositories: vcs.Options{Tick: 24 * time.Hour}, // the server never looks at the repository
		})
		m := team{s, t, s.Workspace("app"), s.With(token), s.User("new-worker", access.Worker, "*")}
		checkSchema3Identities(t, m) // first, since reading a state adds a host name
		checkSchema3States(t, m)
		checkSchema3Settings(t, m)
		checkSchema3Repository(t, m)
		checkSchema3Runs(t, m)
	})
}

func checkSchema3States(t *testing.T, m team) {
	holds(t, m.ann.Want(200, "GET", app, "").Body, `"second"`, `!"first"`)
	holds(t, m.ann.Want(200, "GET", ownPath(m.app)+"/history/1", "").Body, `"first"`, `!"second"`)
	equal(t, "the state of network", m.ann.Want(200, "GET", network, "").Body, State(1, "shared"))
	equal(t, "links", fmt.Sprint(Must(m.DB.Read(t.Context()).Links().List("*"))), "[{default/app default/network}]")
	m.ann.Want(423, "LOCK", "/state/default/held", `{"ID": "other"}`)
	m.ann.Want(200, "POST", "/state/default/held?ID=mine", State(2, "by the lock's holder"))
}

func checkSchema3Identities(t *testing.T, m team) {
	tables := m.DB.Read(t.Context())
	cy := Must(tables.Users().WithSubject("https://sso.example.invalid id-cy"))
	equal(t, "who signed in", cy.Name, "cy@example.invalid")
	equal(t, "when", cy.SignedIn.UnixMilli(), 1798697492426)
	session := Must(tables.Tokens().Unrevoked(cy.Name))[0] // it lists the expired ones too
	equal(t, "the token's source", session.Source, db.FromSignIn)
	equal(t, "its grants", session.Grants(), access.Grants{{Role: access.Write, Scope: "app"}, {Role: access.Read, Scope: "*"}})
	equal(t, "when a user was blocked", Must(tables.Users().Get("gone")).Blocked.UnixMilli(), 1798697492426)
	equal(t, "hosts", Must(tables.Hosts().List()), []string{"loam.example.invalid"})

	// However old the key is, it stays published for a day after its successor is made.
	holds(t, m.With("").Want(200, "GET", identity.KeysPath, "").Body, "key-qxmqtksicjcbsnulddqn")
}

func checkSchema3Settings(t *testing.T, m team) {
	tables := m.DB.Read(t.Context())
	equal(t, "the settings of app", m.app.RunSettings, db.RunSettings{SeparateApproval: true})
	equal(t, "those of network", m.Workspace("network").RunSettings, db.RunSettings{Consumers: "default/app"})
	equal(t, "those of held", m.Workspace("held").RunSettings, db.RunSettings{SharedWithAll: true})
	const rego = "package main\n\ndeny contains \"no\" if input.errored\n"
	guard := db.Policy{Name: "guard", Scope: "ap*", Enforcement: db.Mandatory, Rego: rego}
	equal(t, "policies", Must(tables.Policies().List()), []db.Policy{guard})

	secret := Must(tables.Variables().WithSecrets(m.app.ID))[0]
	equal(t, "the secret", secret.Variable, job.Variable{Key: "KEY", Value: "hush-new", Category: job.Environment, Sensitive: true})
	equal(t, "when it changed", secret.Changed.UnixMilli(), 1798697492350)
	equal(t, "former secrets", values(Must(tables.Variables().Former(m.app.ID))), "KEY=hush-old")

	set := Must(m.Variables.Sets(t.Context()))[0]
	described := []string{set.Name, set.Description, set.Organization, string(set.Scope)}
	equal(t, "the variable set", described, []string{"cloud", "for the app", "default", "default/app"})
	holds(t, m.ann.Want(200, "GET", "/api/v2/workspaces/"+string(m.app.ID)+"/all-vars", "").Body, "north", "SHARED", "!hush-")
}

func checkSchema3Repository(t *testing.T, m team) {
	tables, shop := m.DB.Read(t.Context()), m.Workspace("shop")
	repository := Must(tables.Repositories().At("http://127.0.0.1:36595/ann/infra"))
	equal(t, "the repository's host", repository.Host, db.Gitea)
	equal(t, "the last look at it", repository.Looked.UnixMilli(), 1798697495585)
	equal(t, "its secrets", Must(tables.Repositories().Secrets(repository.ID)), db.RepositorySecrets{
		Credential: db.Credential{Token: "762a125f23a08ccf9863f4e70e56da43ea72f5e9"},
		Webhook:    "7ICITNIINB2W5IT3TSEIKVPZCC",
	})
	equal(t, "the connection", Must(tables.Connections().Get(shop.ID)), db.Connection{
		Workspace: shop.ID, Repository: repository.ID, Branch: "main", AutoApply: true, Server: "127.0.0.1:39397",
	})

	branch, pull := Must(tables.Checks().Get(shop.ID, 0)), Must(tables.Checks().Get(shop.ID, 1))
	equal(t, "current checks", Must(tables.Checks().Current(shop.ID)), []db.Check{branch, pull})
	m.stand("planned planned_and_finished", branch.Run, pull.Run)
	holds(t, branch.Posted, "Waiting for approval: 1 to add")
	equal(t, "the pull request", pull.Title+" by "+pull.Author, "Grow by ann")
	equal(t, "its comment", Must(tables.Repositories().Comment(repository.ID, 1)).ID, 2)
}

// checkSchema3Runs reads the runs of app, takes the one that waits to its end, and plans its upload again.
func checkSchema3Runs(t *testing.T, m team) {
	stored, _, err := m.DB.Read(t.Context()).Runs().Page(m.app.ID, 0, 10)
	slices.Reverse(Must(stored, err))
	first, second, waiting := stored[0].ID, stored[1].ID, stored[2].ID
	m.stand("applied applied policy_checked", first, second, waiting)
	equal(t, "the baseline", m.app.Baseline, second)
	holds(t, m.log(first, job.Apply), "Applied the first.")
	holds(t, m.ann.Want(200, "GET", checkPath(waiting)+"/output", "").Body, "guard", "too large")

	m.decide(403, waiting, runs.Approve) // ann started it
	m.User("bob", access.Write, "*").Want(202, "POST", "/api/v2/runs/"+string(waiting)+"/actions/apply", "")
	apply := m.worker.Claim()
	holds(t, values(apply.Variables), "region=north", "SHARED=hush-set", "KEY=hush-new", "size=3")
	equal(t, "the identity's audience", apply.Identities[0].Audience, "cloud")
	apply.Inside.Want(200, "GET", network, "")
	apply.Succeed()
	m.stand("applied", waiting)

	Must(m.ann.TFE().Runs.Create(t.Context(), tfe.RunCreateOptions{
		Workspace:            &tfe.Workspace{ID: string(m.app.ID)},
		ConfigurationVersion: &tfe.ConfigurationVersion{ID: string(stored[2].Configuration)},
	}))
	upload := m.worker.Want(200, "GET", m.worker.Claim().Path+"/source", "").Body
	holds(t, string(Must(io.ReadAll(Must(gzip.NewReader(strings.NewReader(upload)))))), "main.tf", "# main")
}
