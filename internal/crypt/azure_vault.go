package crypt

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"loam/internal/arguments"
	"loam/internal/azureauth"
	"loam/internal/rest"
)

// vaultKeys is the key provider azure_vault: a random key for each run, stored as Key Vault has encrypted it.
type vaultKeys struct {
	azureauth.Config
	Vault     string `arg:"vault_uri,required"`
	KeyName   string `arg:"vault_key_name,required"`
	Length    int    `arg:"key_length,required"`
	Symmetric bool   `arg:"symmetric"`
	KeySize   int    `arg:"symmetric_key_size"`
}

// vaultKey is what is stored about a key. It names the algorithm and the version of the vault's key, which may change.
type vaultKey struct {
	Ciphertext []byte `json:"ciphertext"`
	IV         []byte `json:"iv"`
	Tag        []byte `json:"authentication_tag"`
	AAD        []byte `json:"additional_authenticated_data"`
	KeyVersion string `json:"key_version"`
	Algorithm  string `json:"algo"`
}

// vaultMessage is a request to Key Vault, or its answer.
type vaultMessage struct {
	Algorithm string    `json:"alg,omitempty"`
	KeyID     string    `json:"kid,omitempty"`
	Value     base64URL `json:"value"`
	IV        base64URL `json:"iv,omitempty"`
	Tag       base64URL `json:"tag,omitempty"`
	AAD       base64URL `json:"aad,omitempty"`
}

// base64URL is bytes as Key Vault writes them.
type base64URL []byte

func (b base64URL) MarshalText() ([]byte, error) {
	return base64.RawURLEncoding.AppendEncode(nil, b), nil
}

func (b *base64URL) UnmarshalText(text []byte) (err error) {
	*b, err = base64.RawURLEncoding.DecodeString(strings.TrimRight(string(text), "="))
	return err
}

func (v vaultKeys) check() error {
	address, err := url.Parse(v.Vault)
	if err != nil || address.Scheme != "https" || !strings.Contains(address.Hostname(), ".") {
		return arguments.Invalid("vault_uri", "must be a URL such as https://NAME.vault.azure.net")
	}
	if v.Symmetric && !slices.Contains([]int{128, 192, 256}, v.KeySize) {
		return arguments.Invalid("symmetric_key_size", "must be 128, 192 or 256 for a symmetric key")
	}
	return checkKeyLength(v.Length)
}

func (v vaultKeys) fresh(ctx context.Context, _ []byte) (key, description []byte, err error) {
	algorithm := "RSA-OAEP-256"
	if v.Symmetric {
		algorithm = fmt.Sprintf("A%dGCM", v.KeySize)
	}
	key = randomKey(v.Length)
	answer, err := v.call(ctx, "", "encrypt", vaultMessage{Algorithm: algorithm, Value: key})
	if err != nil {
		return nil, nil, err
	}
	if len(answer.Value) == 0 || answer.KeyID == "" {
		return nil, nil, errNoCiphertext
	}
	description, err = json.Marshal(vaultKey{
		Ciphertext: answer.Value, IV: answer.IV, Tag: answer.Tag, AAD: answer.AAD,
		KeyVersion: path.Base(answer.KeyID), Algorithm: algorithm,
	})
	return key, description, err
}

func (v vaultKeys) recall(ctx context.Context, _, description []byte) ([]byte, error) {
	var stored vaultKey
	err := json.Unmarshal(description, &stored)
	if err != nil || len(stored.Ciphertext) == 0 || strings.Contains(stored.KeyVersion, ".") {
		return nil, errors.New("what is stored about the key is not what azure_vault writes")
	}
	answer, err := v.call(ctx, stored.KeyVersion, "decrypt", vaultMessage{
		Algorithm: stored.Algorithm, Value: stored.Ciphertext, IV: stored.IV, Tag: stored.Tag, AAD: stored.AAD,
	})
	return answer.Value, err
}

// call uses a version of the vault's key, or the newest if version is empty.
func (v vaultKeys) call(
	ctx context.Context, version, verb string, request vaultMessage,
) (answer vaultMessage, err error) {
	vault, err := url.Parse(v.Vault)
	if err != nil {
		return answer, err
	}
	transport := rest.Transport()
	client := rest.New(transport, keyServiceRetries)
	defer client.Close()
	cloud, err := v.Cloud(ctx, client)
	if err != nil {
		return answer, err
	}
	credential, err := v.Credential(cloud.Options(transport), client)
	if err != nil {
		return answer, err
	}
	// The token is for the vault's own domain, such as vault.azure.net, so it is worth nothing to any other host.
	_, domain, _ := strings.Cut(vault.Hostname(), ".")
	header, err := azureauth.Header(ctx, credential, "https://"+domain)
	if err != nil {
		return answer, err
	}
	address := vault.JoinPath("keys", url.PathEscape(v.KeyName), url.PathEscape(version), verb)
	address.RawQuery = "api-version=7.4"
	err = rest.Post(ctx, client, address, header, request, &answer)
	return answer, err
}
