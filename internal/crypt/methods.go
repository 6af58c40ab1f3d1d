package crypt

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"

	"loam/internal/arguments"
)

// algorithm is what a method does with a key, which is nil if the method has no key provider.
type algorithm interface {
	encrypt(ctx context.Context, key, plain []byte) ([]byte, error)
	decrypt(ctx context.Context, key, sealed []byte) ([]byte, error)
}

// aesGCM is the method aes_gcm. It puts a random nonce before each message.
type aesGCM struct {
	AAD []byte `arg:"aad"`
}

func newGCM(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("its key has %d bytes, and AES takes 16, 24 or 32", len(key))
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (a aesGCM) encrypt(_ context.Context, key, plain []byte) ([]byte, error) {
	gcm, err := newGCM(key)
	if err != nil {
		return nil, err
	}
	return gcm.Seal(nil, nil, plain, a.AAD), nil
}

func (a aesGCM) decrypt(_ context.Context, key, sealed []byte) ([]byte, error) {
	gcm, err := newGCM(key)
	if err != nil {
		return nil, err
	}
	plain, err := gcm.Open(nil, nil, sealed, a.AAD)
	if err != nil {
		return nil, errors.New("the passphrase or key is wrong, or the data was altered")
	}
	return plain, nil
}

// externalMethod is the method external: a program for each direction, which is run once for each message.
type externalMethod struct {
	Encrypt []string `arg:"encrypt_command,required"`
	Decrypt []string `arg:"decrypt_command,required"`

	env arguments.Environment // in which they run
}

const externalMethodMagic = "OpenTofu-External-Encryption-Method"

// externalMessage is what such a program reads, and what it prints.
type externalMessage struct {
	Payload []byte `json:"payload"`
	Key     []byte `json:"key,omitempty"`
}

func (e externalMethod) check() error {
	return errors.Join(checkCommand("encrypt_command", e.Encrypt), checkCommand("decrypt_command", e.Decrypt))
}

func (e externalMethod) encrypt(ctx context.Context, key, plain []byte) ([]byte, error) {
	return e.run(ctx, e.Encrypt, externalMessage{plain, key})
}

func (e externalMethod) decrypt(ctx context.Context, key, sealed []byte) ([]byte, error) {
	return e.run(ctx, e.Decrypt, externalMessage{sealed, key})
}

func (e externalMethod) run(ctx context.Context, command []string, request externalMessage) ([]byte, error) {
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	output, err := runProgram(ctx, e.env, command, externalMethodMagic, input)
	if err != nil {
		return nil, err
	}
	// Nothing must ever pass for the content, or a state would be lost or taken for empty.
	var answer externalMessage
	err = output.Decode(&answer)
	if err != nil || len(answer.Payload) == 0 && len(request.Payload) > 0 {
		return nil, fmt.Errorf(`after its header, %s must print a JSON object with a "payload" in base64`, command[0])
	}
	return answer.Payload, nil
}
