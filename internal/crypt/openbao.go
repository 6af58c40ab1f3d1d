package crypt

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"loam/internal/arguments"
	"loam/internal/fsutil"
	"loam/internal/rest"
)

// baoKeys is the key provider openbao: a data key for each run, stored as the transit engine has encrypted it.
type baoKeys struct {
	KeyName string `arg:"key_name,required"`
	Address string `arg:"address" env:"BAO_ADDR,VAULT_ADDR" default:"https://127.0.0.1:8200"`
	Token   string `arg:"token" env:"BAO_TOKEN,VAULT_TOKEN"`
	Engine  string `arg:"transit_engine_path" default:"/transit"`
	Length  int    `arg:"key_length" default:"32"`
	AAD     string `arg:"associated_data"`

	env arguments.Environment // for the variables of OpenBao's own tools that no argument stands for
}

// baoMessage is a request to the transit engine, or the data of its answer.
type baoMessage struct {
	Bits       int    `json:"bits,omitempty"`
	Plaintext  []byte `json:"plaintext,omitempty"`
	Ciphertext string `json:"ciphertext,omitempty"`
	AAD        string `json:"associated_data,omitempty"`
}

// keyServiceRetries is for the services that have no SDK to choose for them.
var keyServiceRetries = rest.Retries{Max: 3, Shortest: 500 * time.Millisecond, Longest: 4 * time.Second}

func (b baoKeys) check() error {
	address, err := url.Parse(b.Address)
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return arguments.Invalid("address", "(or BAO_ADDR) must be a URL, such as https://bao.example.com:8200")
	}
	if !slices.Contains([]int{16, 32, 64}, b.Length) {
		return arguments.Invalid("key_length", "must be 16, 32 or 64")
	}
	return checkBase64("associated_data", b.AAD)
}

func (b baoKeys) fresh(ctx context.Context, _ []byte) (key, description []byte, err error) {
	made, err := b.call(ctx, "datakey/plaintext", baoMessage{Bits: 8 * b.Length})
	if err != nil {
		return nil, nil, err
	}
	if made.Ciphertext == "" {
		return nil, nil, errNoCiphertext
	}
	if b.AAD != "" {
		// A server may ignore the associated data when it makes a key and demand them when it decrypts one.
		opened, err := b.call(ctx, "decrypt", baoMessage{Ciphertext: made.Ciphertext})
		if err != nil || !bytes.Equal(opened.Plaintext, made.Plaintext) {
			return nil, nil,
				errors.Join(errors.New("the server cannot decrypt the key that it has just made with associated_data; "+
					"upgrade it, or remove that argument"), err)
		}
	}
	description, err = json.Marshal(ciphertext{[]byte(made.Ciphertext)})
	return made.Plaintext, description, err
}

func (b baoKeys) recall(ctx context.Context, _, description []byte) ([]byte, error) {
	var stored ciphertext
	err := json.Unmarshal(description, &stored)
	if err != nil || len(stored.Ciphertext) == 0 {
		return nil, errors.New("what is stored about the key is not what openbao writes")
	}
	opened, err := b.call(ctx, "decrypt", baoMessage{Ciphertext: string(stored.Ciphertext)})
	return opened.Plaintext, err
}

func (b baoKeys) getenv(name string) string {
	return cmp.Or(b.env.System.Getenv("BAO_"+name), b.env.System.Getenv("VAULT_"+name))
}

func (b baoKeys) call(ctx context.Context, verb string, request baoMessage) (baoMessage, error) {
	address, err := url.Parse(b.Address)
	if err != nil {
		return baoMessage{}, err
	}
	transport := rest.Transport()
	transport.TLSClientConfig, err = b.tls()
	if err != nil {
		return baoMessage{}, err
	}
	client := rest.New(transport, keyServiceRetries)
	defer client.Close()

	header := http.Header{"X-Vault-Request": {"true"}}
	if token := strings.TrimSpace(b.Token); token != "" { // an agent may add one
		header.Set("X-Vault-Token", token)
	}
	if namespace := b.getenv("NAMESPACE"); namespace != "" {
		header.Set("X-Vault-Namespace", namespace)
	}
	request.AAD = b.AAD
	var answer struct{ Data baoMessage }
	err = rest.Post(ctx, client, address.JoinPath("v1", b.Engine, verb, url.PathEscape(b.KeyName)), header, request, &answer)
	return answer.Data, err
}

func (b baoKeys) tls() (*tls.Config, error) {
	config := &tls.Config{ServerName: b.getenv("TLS_SERVER_NAME")}
	if path := b.getenv("CACERT"); path != "" {
		text, err := fsutil.ReadText(b.env.Path(path))
		if err != nil {
			return nil, fmt.Errorf("read BAO_CACERT: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("BAO_CACERT names %s, which holds no certificate in PEM", path)
		}
	}
	if path := b.getenv("CLIENT_CERT"); path != "" {
		pair, err := tls.LoadX509KeyPair(b.env.Path(path), b.env.Path(b.getenv("CLIENT_KEY")))
		if err != nil {
			return nil, fmt.Errorf("read BAO_CLIENT_CERT and BAO_CLIENT_KEY: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
