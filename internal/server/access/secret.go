package access

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"loam/internal/server/refuse"
)

// Secret is the text of a token. The server shows it once and keeps only its hash.
type Secret string

// The prefix lets secret scanners know a token, and the server refuse other text without a look-up.
const secretPrefix = "loam_"

// NewSecret returns 260 random bits.
func NewSecret() Secret { return Secret(secretPrefix + strings.ToLower(rand.Text()+rand.Text())) }

// Plausible reports whether NewSecret could have made s.
func (s Secret) Plausible() bool { return strings.HasPrefix(string(s), secretPrefix) && len(s) < 128 }

// Hash is what is stored. A random secret cannot be guessed, so a slow hash would add nothing.
func (s Secret) Hash() []byte {
	sum := sha256.Sum256([]byte(s))
	return sum[:]
}

// Proof returns a text that only a holder of s can make, and that does not reveal s.
func (s Secret) Proof() string { return Signer(s).sum("proof", "") }

// Derive returns a secret that only a holder of s can make, and that is the same each time for the same request.
func (s Secret) Derive(request string) Secret {
	return Secret(secretPrefix + s.digest("token", request))
}

// DeriveID returns the random part of an ID that is the same each time for the same request.
func (s Secret) DeriveID(request string) string { return s.digest("id", request)[:20] }

func (s Secret) digest(purpose Purpose, request string) string {
	sum := sha256.Sum256([]byte(Signer(s).sum(purpose, request)))
	return strings.ToLower(base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(sum[:]))
}

// Signer makes tickets: texts for the path of a URL that authorise a request which carries no token.
type Signer []byte

// Purpose keeps a ticket for one kind of request from serving another.
type Purpose string

type ticket[T any] struct {
	Expires int64 `json:"e"`
	Claims  T     `json:"c"`
}

func (s Signer) sum(purpose Purpose, payload string) string {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte(string(purpose) + "\x00" + payload))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Sign returns a ticket that holds the claims, which anyone can read, until it expires.
func Sign[T any](s Signer, purpose Purpose, claims T, life time.Duration) (string, error) {
	encoded, err := json.Marshal(ticket[T]{time.Now().Add(life).Unix(), claims})
	payload := base64.RawURLEncoding.EncodeToString(encoded)
	return payload + "." + s.sum(purpose, payload), err
}

// Verify returns the claims of a ticket that Sign made for the same purpose.
func Verify[T any](s Signer, purpose Purpose, text string) (claims T, err error) {
	payload, sum, _ := strings.Cut(text, ".")
	var read ticket[T]
	encoded, err := base64.RawURLEncoding.DecodeString(payload)
	signed := err == nil && hmac.Equal([]byte(sum), []byte(s.sum(purpose, payload)))
	if signed {
		err = json.Unmarshal(encoded, &read)
	}
	if !signed || err != nil {
		return claims, refuse.Denied.Errorf("this server did not sign the URL")
	}
	if time.Now().Unix() > read.Expires {
		return claims, refuse.Denied.Errorf("the signed URL has expired; run the command again")
	}
	return read.Claims, nil
}
