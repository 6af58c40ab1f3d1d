package mark

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestTheStringsOfASecretInJSONAreSecrets(t *testing.T) {
	var secrets SecretSet
	secrets.Add(cty.StringVal(` {"user": "kim", "port": 5432, "none": null, "more": [{"password": "hush\u002d1"}]}`))
	secrets.Add(cty.StringVal(`{"broken": "plain"`))
	for text, want := range map[string]bool{"kim": true, "to hush-1": true, "user": false, "5432": false, "plain": false} {
		if secrets.InText(text) != want {
			t.Errorf("%q is a secret: %v", text, !want)
		}
	}
}
