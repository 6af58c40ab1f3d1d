package crypt

import (
	"context"
	"encoding/json"
	"fmt"

	"loam/internal/arguments"
)

// externalKeys is the key provider external: a program that prints a header line, reads what it said of a key
// before, and prints keys.
type externalKeys struct {
	Command []string `arg:"command,required"`

	env arguments.Environment // in which it runs
}

const externalKeysMagic = "OpenTofu-External-Key-Provider"

type externalMeta struct {
	Data json.RawMessage `json:"external_data"`
}

type externalAnswer struct {
	Keys struct {
		Encryption []byte `json:"encryption_key"`
		Decryption []byte `json:"decryption_key"`
	} `json:"keys"`
	Meta externalMeta `json:"meta"`
}

func (e externalKeys) check() error { return checkCommand("command", e.Command) }

func (e externalKeys) fresh(ctx context.Context, _ []byte) (key, description []byte, err error) {
	answer, err := e.run(ctx, []byte(`{"external_data":null}`))
	if err != nil { // a program for OpenTofu 1.12 may take anything but a bare null for the description of a key
		if second, failed := e.run(ctx, []byte("null")); failed == nil {
			answer, err = second, nil
		}
	}
	if err != nil {
		return nil, nil, err
	}
	if len(answer.Keys.Encryption) == 0 {
		return nil, nil, fmt.Errorf("%s gave no keys.encryption_key", e.Command[0])
	}
	description, err = json.Marshal(answer.Meta)
	return answer.Keys.Encryption, description, err
}

func (e externalKeys) recall(ctx context.Context, _, description []byte) ([]byte, error) {
	answer, err := e.run(ctx, description)
	if err == nil && len(answer.Keys.Decryption) == 0 {
		err = fmt.Errorf("%s gave no keys.decryption_key", e.Command[0])
	}
	return answer.Keys.Decryption, err
}

func (e externalKeys) run(ctx context.Context, input []byte) (answer externalAnswer, err error) {
	decoder, err := runProgram(ctx, e.env, e.Command, externalKeysMagic, input)
	if err != nil {
		return answer, err
	}
	if err := decoder.Decode(&answer); err != nil {
		return answer, fmt.Errorf(`after its header, %s must print a JSON object with "keys", in base64, and "meta"`,
			e.Command[0])
	}
	return answer, nil
}
