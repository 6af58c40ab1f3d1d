package cloud

import (
	"context"
	"fmt"
	"io"

	"github.com/hashicorp/go-tfe"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"loam/internal/backend"
)

// TestRequest asks for a directory's tests to be run as those of a module in a server's private registry.
type TestRequest struct {
	Module      tfaddr.ModulePackage
	Dir         string
	TestDir     string
	Filters     []string
	Verbose     bool
	Parallelism int               // 0 is the server's default
	Variables   map[string]string // as expressions
}

// TestRun is a run of a module's tests on a server. Only Stop may be called while another method runs.
type TestRun struct {
	ID     string
	module tfe.RegistryModuleID
	server *connection
}

// StartTests uploads the directory, except for what .terraformignore names, and starts its tests.
func StartTests(ctx context.Context, host backend.Host, request TestRequest) (*TestRun, error) {
	server, err := (&Backend{hostname: request.Module.Host, host: host}).connect(ctx)
	if err != nil {
		return nil, err
	}
	if server.own != nil {
		return nil, fmt.Errorf("%s is a loam server, which has no module registry; run the tests without -cloud-run",
			server.hostname)
	}
	id := tfe.NewPrivateRegistryModuleID(request.Module.Namespace, request.Module.Name, request.Module.TargetSystem)
	module, err := server.api.RegistryModules.Read(ctx, id)
	if err != nil {
		return nil, server.explain("find the module "+request.Module.String(), err)
	}
	configuration, err := server.uploadDirectory(ctx, request.Dir, func() (*tfe.ConfigurationVersion, error) {
		return server.api.ConfigurationVersions.CreateForRegistryModule(ctx, id)
	})
	if err != nil {
		return nil, server.explain("upload "+request.Dir, err)
	}
	options := tfe.TestRunCreateOptions{
		Filters: request.Filters, TestDirectory: &request.TestDir, Verbose: &request.Verbose,
		ConfigurationVersion: &tfe.ConfigurationVersion{ID: configuration}, RegistryModule: module,
	}
	if request.Parallelism > 0 {
		options.Parallelism = &request.Parallelism
	}
	for key, value := range request.Variables {
		options.Variables = append(options.Variables, &tfe.RunVariable{Key: key, Value: value})
	}
	// A request that is cut off could start the run without our knowing.
	run, err := server.api.TestRuns.Create(context.WithoutCancel(ctx), options)
	if err != nil {
		return nil, server.explain("start the tests", err)
	}
	return &TestRun{ID: run.ID, module: id, server: server}, nil
}

// Stop asks the server to end the tests, and to destroy what they have made.
func (r *TestRun) Stop(ctx context.Context) error {
	return r.server.explain("stop "+r.ID, r.server.api.TestRuns.Cancel(ctx, r.module, r.ID))
}

// Follow passes on each line of the log, and reports whether the tests have passed. A run that breaks off is an error.
func (r *TestRun) Follow(ctx context.Context, show func(LogLine)) (passed bool, err error) {
	run, err := r.await(ctx, func(run *tfe.TestRun) bool { return run.Status == tfe.TestRunRunning })
	if err != nil {
		return false, err
	}
	if run.LogReadURL != "" {
		err := followLog(ctx, func() (io.Reader, error) { return r.server.api.TestRuns.Logs(ctx, r.module, r.ID) }, 0, show)
		if err != nil {
			return false, r.server.explain("read the log of "+r.ID, err)
		}
	}
	run, err = r.await(ctx, func(*tfe.TestRun) bool { return false })
	if err != nil {
		return false, err
	}
	if run.Status != tfe.TestRunFinished {
		return false, fmt.Errorf("%s has ended as %s", r.ID, run.Status)
	}
	return run.TestStatus == tfe.TestPass, nil
}

// await waits until the run is as wanted, or has ended.
func (r *TestRun) await(ctx context.Context, wanted func(*tfe.TestRun) bool) (*tfe.TestRun, error) {
	for {
		run, err := r.server.api.TestRuns.Read(ctx, r.module, r.ID)
		if err != nil {
			return nil, r.server.explain("read "+r.ID, err)
		}
		goesOn := run.Status == tfe.TestRunPending || run.Status == tfe.TestRunQueued || run.Status == tfe.TestRunRunning
		if !goesOn || wanted(run) {
			return run, nil
		}
		if err := pause(ctx, 4*runPause); err != nil {
			return nil, err
		}
	}
}
