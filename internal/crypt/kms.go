package crypt

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"loam/internal/arguments"
	"loam/internal/awsauth"
)

// kmsKeys is the key provider aws_kms: a data key for each run, stored as KMS has wrapped it.
type kmsKeys struct {
	awsauth.Config
	KeyID     string            `arg:"kms_key_id,required"`
	KeySpec   string            `arg:"key_spec,required"`
	Context   map[string]string `arg:"encryption_context"`
	Endpoints struct {
		IAM string `arg:"iam"` // which loam never calls
		STS string `arg:"sts"`
	} `arg:"endpoints,block"`
}

type wrappedKey struct {
	Ciphertext []byte `json:"ciphertext_blob"`
}

func (k kmsKeys) check() error {
	if spec := types.DataKeySpec(k.KeySpec); !slices.Contains(spec.Values(), spec) {
		return arguments.Invalid("key_spec", "must be one of %q", spec.Values())
	}
	return nil
}

func (k kmsKeys) client(ctx context.Context) (*kms.Client, error) {
	loaded, err := k.Load(ctx, awsauth.Endpoints{STS: k.Endpoints.STS})
	return kms.NewFromConfig(loaded), err
}

func (k kmsKeys) fresh(ctx context.Context, _ []byte) (key, description []byte, err error) {
	client, err := k.client(ctx)
	if err != nil {
		return nil, nil, err
	}
	made, err := client.GenerateDataKey(ctx, &kms.GenerateDataKeyInput{
		KeyId: &k.KeyID, KeySpec: types.DataKeySpec(k.KeySpec), EncryptionContext: k.Context,
	})
	if err != nil {
		return nil, nil, err
	}
	description, err = json.Marshal(wrappedKey{made.CiphertextBlob})
	return made.Plaintext, description, err
}

func (k kmsKeys) recall(ctx context.Context, _, description []byte) ([]byte, error) {
	var wrapped wrappedKey
	err := json.Unmarshal(description, &wrapped)
	if err != nil || len(wrapped.Ciphertext) == 0 {
		return nil, errors.New("what is stored about the key is not what aws_kms writes")
	}
	client, err := k.client(ctx)
	if err != nil {
		return nil, err
	}
	opened, err := client.Decrypt(ctx, &kms.DecryptInput{
		KeyId: &k.KeyID, CiphertextBlob: wrapped.Ciphertext, EncryptionContext: k.Context,
	})
	if err != nil {
		return nil, err
	}
	return opened.Plaintext, nil
}
