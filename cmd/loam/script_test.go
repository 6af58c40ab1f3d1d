package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"loam": main})
}

// TestScript runs testdata/script/*.txtar. Besides testscript's own commands, a script has loam, and those in Cmds.
// It starts in $WORK, with a home and a CLI configuration of its own.
func TestScript(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                filepath.Join("testdata", "script"),
		RequireUniqueNames: true,
		UpdateScripts:      os.Getenv("UPDATE_SCRIPTS") != "",
		Setup:              withTest(withRegistry(withProviders(t, isolate))),
		Cmds:               scriptCommands(),
	})
}

func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		"await":    await,
		"status":   status,
		"noleak":   noleak,
		"holders":  holders,
		"registry": registry,
		"sample":   sample,
		"backend":  backendServer,
		"needs":    needs,
		"expand":   expand,
		"server":   serverCommand,
	}
}

func isolate(env *testscript.Env) error {
	home := filepath.Join(env.WorkDir, ".home")
	settings := filepath.Join(home, "test.tfrc")
	for _, name := range []string{"HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"} {
		env.Setenv(name, home)
	}
	env.Setenv("TF_CLI_CONFIG_FILE", settings)
	env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	return errors.Join(os.MkdirAll(home, 0o700), os.WriteFile(settings, nil, 0o600))
}

// await FILE [TEXT] waits until a background command has made the file, with that text in it.
func await(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: await FILE [TEXT]")
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if text, err := os.ReadFile(ts.MkAbs(args[0])); err == nil && strings.Contains(string(text), strings.Join(args[1:], " ")) {
			return
		}
	}
	ts.Fatalf("waited in vain for %q", args)
}

// status CODE PROGRAM ARG... runs a program that must exit with that code.
func status(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status CODE PROGRAM ARG...")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
