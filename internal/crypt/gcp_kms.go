package crypt

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"

	"loam/internal/arguments"
	"loam/internal/gcpauth"
	"loam/internal/rest"
)

// gcpKeys is the key provider gcp_kms: a random key for each run, stored as Cloud KMS has encrypted it.
type gcpKeys struct {
	gcpauth.Config
	KeyName string `arg:"kms_encryption_key,required" env:"GOOGLE_KMS_ENCRYPTION_KEY"`
	Length  int    `arg:"key_length,required"`
	AAD     string `arg:"additional_authenticated_data"`
}

// ciphertext is what gcp_kms and openbao store about a key.
type ciphertext struct {
	Ciphertext []byte `json:"ciphertext"`
}

// gcpMessage is a request to Cloud KMS, or its answer.
type gcpMessage struct {
	Plaintext  []byte `json:"plaintext,omitempty"`
	Ciphertext []byte `json:"ciphertext,omitempty"`
	AAD        string `json:"additionalAuthenticatedData,omitempty"`
}

// A key's version would encrypt, and then fail to decrypt.
var gcpKeyName = regexp.MustCompile(`^projects/[^/]+/locations/[^/]+/keyRings/[^/]+/cryptoKeys/[^/]+$`)

func (g gcpKeys) check() error {
	if !gcpKeyName.MatchString(g.KeyName) {
		return arguments.Invalid("kms_encryption_key",
			"must be projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY")
	}
	return cmp.Or(checkKeyLength(g.Length), checkBase64("additional_authenticated_data", g.AAD))
}

func checkKeyLength(length int) error {
	if length < 1 || length > 1024 {
		return arguments.Invalid("key_length", "must be from 1 to 1024 bytes; aes_gcm takes 16, 24 or 32")
	}
	return nil
}

func checkBase64(name, text string) error {
	if _, err := base64.StdEncoding.DecodeString(text); err != nil {
		return arguments.Invalid(name, "must be in base64, as base64encode gives it")
	}
	return nil
}

func randomKey(length int) []byte {
	key := make([]byte, length)
	_, _ = rand.Read(key) // which never fails
	return key
}

func (g gcpKeys) fresh(ctx context.Context, _ []byte) (key, description []byte, err error) {
	key = randomKey(g.Length)
	answer, err := g.call(ctx, "encrypt", gcpMessage{Plaintext: key})
	if err != nil {
		return nil, nil, err
	}
	if len(answer.Ciphertext) == 0 {
		return nil, nil, errNoCiphertext
	}
	description, err = json.Marshal(ciphertext{answer.Ciphertext})
	return key, description, err
}

var errNoCiphertext = errors.New("the service's answer has no encrypted key")

func (g gcpKeys) recall(ctx context.Context, _, description []byte) ([]byte, error) {
	var stored ciphertext
	err := json.Unmarshal(description, &stored)
	if err != nil || len(stored.Ciphertext) == 0 {
		return nil, errors.New("what is stored about the key is not what gcp_kms writes")
	}
	answer, err := g.call(ctx, "decrypt", gcpMessage{Ciphertext: stored.Ciphertext})
	return answer.Plaintext, err
}

func (g gcpKeys) call(ctx context.Context, verb string, request gcpMessage) (answer gcpMessage, err error) {
	client, err := g.Client(ctx, gcpauth.PlatformScope, rest.Transport())
	if err != nil {
		return answer, err
	}
	defer client.Close()
	request.AAD = g.AAD
	address := &url.URL{Scheme: "https", Host: "cloudkms." + g.Universe, Path: "/v1/" + g.KeyName + ":" + verb}
	err = rest.Post(ctx, client, address, http.Header{}, request, &answer)
	return answer, err
}
