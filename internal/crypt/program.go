package crypt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"loam/internal/arguments"
)

const programTimeout = time.Minute

func checkCommand(name string, command []string) error {
	if len(command) == 0 {
		return arguments.Invalid(name, "is empty; give the program and its arguments")
	}
	return nil
}

// runProgram runs an external key provider or method, checks its header line, and returns what it printed after that.
// Its output is never quoted, since it holds keys or clear text.
func runProgram(
	ctx context.Context, env arguments.Environment, command []string, magic string, input []byte,
) (*json.Decoder, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, programTimeout,
		errors.New("it gave no answer in "+programTimeout.String()))
	defer cancel()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env = string(env.Dir), env.System.EnvironIn(env.Dir)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(input), &complaints, time.Second
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("run %s: %w %s",
			command[0], cmp.Or(context.Cause(ctx), err), bytes.TrimSpace(complaints.Bytes()))
	}
	var header struct {
		Magic   string `json:"magic"`
		Version int    `json:"version"`
	}
	decoder := json.NewDecoder(bytes.NewReader(output))
	err = decoder.Decode(&header)
	if err != nil || header.Magic != magic || header.Version != 1 {
		return nil, fmt.Errorf(`%s must first print {"magic":%q,"version":1}`, command[0], magic)
	}
	return decoder, nil
}
