package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"loam/internal/backend"
	"loam/internal/backend/cloud"
	"loam/internal/diag"
	"loam/internal/engine/test"
	"loam/internal/fsutil"
	"loam/internal/project/tests"
	"loam/internal/view"
)

func testCommand() command {
	return command{
		name: "test", narrates: true,
		summary: "Run the tests in .tftest.hcl files",
		about: "Each run block plans or applies the configuration, on a state of the test's own, and judges its assertions. " +
			"Unless its providers are mocked, it makes real objects. " +
			"They are destroyed at the end of the file, even after one interrupt; any that cannot be are named, " +
			"and their state is kept.",
		example: "loam test\nloam test -filter=tests/network.tftest.hcl -verbose\nloam test -junit-xml=report.xml",
		setup: func(f *flags) action {
			f.variables()
			f.parallelism()
			f.events()
			f.testDirectory()
			filters := f.list("filter", "Run only this test `FILE`, named from the working directory. May be repeated.")
			verbose := f.Bool("verbose", false, "Show each run's plan or state.")
			junit := f.String("junit-xml", "", "Also write the results to a `FILE`, as JUnit XML.")
			module := f.String("cloud-run", "",
				"Run the tests on HCP Terraform, as those of the private module at this `SOURCE`.")
			return func(ctx context.Context, c *invocation, _ []string) hcl.Diagnostics {
				if *module != "" && *junit != "" {
					return c.usageError("The flag -junit-xml needs tests that run here, so it cannot be used with -cloud-run.")
				}
				if *module != "" {
					return runTestsRemotely(ctx, c, *module, *filters, *verbose)
				}
				return runTests(ctx, c, *filters, view.NewTests(c.view, *verbose, c.aim), *junit)
			}
		},
	}
}

// testDirectory declares -test-directory, and makes the test files part of the configuration.
func (f *flags) testDirectory() {
	f.c.options.TestDir = tests.DefaultDir
	const help = "Look for test files in this `DIRECTORY`, besides the working one (default tests)."
	f.Func("test-directory", help, func(dir string) error {
		if !filepath.IsLocal(dir) {
			return errors.New("it must be a relative path inside the working directory")
		}
		f.c.options.TestDir = filepath.Clean(dir)
		return nil
	})
}

func runTestsRemotely(ctx context.Context, c *invocation, source string, filters []string, verbose bool) hcl.Diagnostics {
	c.input = false
	module, err := tfaddr.ParseModuleSource(source)
	if err != nil || module.Subdir != "" || module.Package.Host == tfaddr.DefaultModuleRegistryHost {
		return c.usageError("The flag -cloud-run needs a module of a private registry, as in " +
			"app.terraform.io/ORGANIZATION/NAME/PROVIDER.")
	}
	if _, events := view.Parts(c.view); verbose && events == nil {
		return c.usageError("With -cloud-run, the plans and states of -verbose come only as events. Add -json or -json-into.")
	}
	dir, err := c.project.Dir().Abs()
	variables, diags := c.project.Variables.ExpressionsForTests(ctx)
	diags = diags.Extend(diag.FromErr("Cannot find the working directory", err))
	if diags.HasErrors() {
		return diags
	}
	request := cloud.TestRequest{
		Module: module.Package, Dir: dir, TestDir: filepath.ToSlash(c.options.TestDir),
		Verbose: verbose, Parallelism: c.options.Parallelism, Variables: variables,
	}
	for _, filter := range filters {
		request.Filters = append(request.Filters, filepath.ToSlash(filter))
	}
	passed, more := remoteClient(c).RunTests(ctx, backend.Host{Settings: c.project.Settings}, request)
	if !passed {
		c.exit = exitFailed
	}
	return diags.Extend(more)
}

func runTests(ctx context.Context, c *invocation, filters []string, reporter view.Tests, junit string) hcl.Diagnostics {
	c.input = false
	files, diags := tests.Files(ctx, c.project, filters)
	if diags.HasErrors() {
		return diags
	}
	c.report(diags)
	c.whenAborted(func() {
		fmt.Fprintf(c.stderr, "\nWhatever the test has made is still there. "+
			"Its state is in %s, and the next \"loam test\" names the objects.\n", tests.StatesDir(c.project))
	})
	reporter.Found(files)
	results, diags := tests.Run(ctx, c.project, files, reporter)
	if diags.HasErrors() {
		return diags
	}
	summary := test.Summarize(results...)
	if ctx.Err() != nil {
		summary.Status = max(summary.Status, test.Fail)
	}
	reporter.Concluded(summary)
	if summary.Status != test.Pass {
		c.exit = exitFailed
	}
	if junit == "" {
		return nil
	}
	report, err := view.JUnit(results, c.project.Config.Sources, c.view.Secrets())
	if err == nil {
		err = fsutil.WriteAtomic(junit, report, 0o644)
	}
	return diag.FromErr("Cannot write the file of -junit-xml", err)
}
