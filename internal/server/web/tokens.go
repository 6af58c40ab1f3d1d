package web

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
	"loam/internal/server/refuse"
)

// tokensPath is where `terraform login` sends its user.
const tokensPath = "/app/settings/tokens"

func (s accountPages) tokenRoutes() []gate.Route {
	return []gate.Route{
		{Pattern: "GET " + tokensPath, Role: access.Outputs, Handle: func(c *gate.Call) error { return s.tokens(c, "") }},
		{Pattern: "POST " + tokensPath, Role: access.Outputs, Handle: s.createToken},
		{Pattern: "GET " + tokensPath + "/revoke", Role: access.Outputs, Handle: s.revokePage},
		{Pattern: "POST " + tokensPath + "/revoke", Role: access.Outputs, Handle: revokeToken},
	}
}

// manages reports whether the viewer may make, see and revoke a token.
func manages(viewer, token db.Token) bool {
	return viewer.IsGlobalAdmin() || viewer.User == token.User && viewer.Grants().Includes(token.Grants()...)
}

type tokenList struct {
	paged[db.Token]
	Roles []access.Role // that the viewer may hand out
	Made  access.Secret
}

func (s accountPages) tokens(c *gate.Call, made access.Secret) error {
	tokens, err := c.Tables().Tokens().List()
	if err != nil {
		return err
	}
	tokens = slices.DeleteFunc(tokens, func(t db.Token) bool { return !manages(c.Token, t) })
	roles := slices.DeleteFunc(access.Roles(), func(role access.Role) bool {
		return !c.Token.Includes(access.Grant{Role: role, Scope: c.Token.Scope})
	})
	return render(s.site, c, "tokens", "Tokens", tokenList{paginate(c, "page", tokens), roles, made})
}

func askedToken(c *gate.Call) (db.Token, error) {
	role, roleErr := access.ParseRole(c.R.PostFormValue("role"))
	scope, scopeErr := access.ParseScope(c.R.PostFormValue("workspaces"))
	if err := errors.Join(roleErr, scopeErr); err != nil {
		return db.Token{}, err
	}
	token := db.Token{
		Kind: db.APIToken, User: c.R.PostFormValue("user"), Grant: access.Grant{Role: role, Scope: scope},
		Description: c.R.PostFormValue("description"),
	}
	if text := c.R.PostFormValue("days"); text != "" {
		days, err := strconv.ParseUint(text, 10, 15)
		if err != nil || days == 0 {
			return token, refuse.Invalid.Errorf("%.40q is no number of days; leave it empty for a token that never "+
				"expires", text)
		}
		token.Expires.Time = time.Now().AddDate(0, 0, int(days))
	}
	return token, nil
}

// createToken derives the secret from the session and the form, which has a nonce.
// So a reload or a double click shows the same token again, and makes no second one.
func (s accountPages) createToken(c *gate.Call) error {
	token, err := askedToken(c)
	if err != nil {
		return err
	}
	if !manages(c.Token, token) {
		return refuse.Denied.Errorf("you may make tokens only for %s, with no more than the role %s, and within %q",
			c.Token.User, c.Token.Role, c.Token.Scope)
	}
	ownAndShortLived := token.User == c.Token.User && c.Token.Source != ""
	if !c.Token.IsGlobalAdmin() || ownAndShortLived { // or a user could outlast a revocation, or a place in a group
		token.Parent = c.Token.Parent
	}
	secret := access.NewSecret()
	if c.R.PostFormValue("nonce") != "" {
		secret = sessionOf(c).Derive(c.R.PostForm.Encode())
	}
	if err := c.Accounts.CreateTokenOnce(c.Context(), c.Actor(), secret, token); err != nil {
		return err
	}
	return s.tokens(c, secret)
}

// managedToken returns the token with an ID, if the viewer may revoke it.
func managedToken(c *gate.Call, id string) (db.Token, error) {
	token, err := c.Tables().Tokens().Get(db.TokenID(id))
	if err != nil {
		return token, err
	}
	if !manages(c.Token, token) {
		return token, refuse.Denied.Errorf("that token is another user's, or may do more than yours")
	}
	return token, nil
}

type revokeView struct {
	db.Token
	Descendants []db.Token // that work now, and would end with it
}

func (s accountPages) revokePage(c *gate.Call) error {
	token, err := managedToken(c, query(c, "id"))
	if err != nil {
		return err
	}
	if token.Status() != db.Active {
		return redirect(c, tokensPath)
	}
	all, err := c.Tables().Tokens().List()
	if err != nil {
		return err
	}
	return render(s.site, c, "revoke", "Revoke a token of "+token.User, revokeView{token, descendants(all, token.ID)})
}

func descendants(all []db.Token, parent db.TokenID) []db.Token {
	var found []db.Token
	for _, token := range all {
		if token.Parent == parent && token.Status() == db.Active {
			found = append(found, token)
			found = append(found, descendants(all, token.ID)...)
		}
	}
	return found
}

func revokeToken(c *gate.Call) error {
	token, err := managedToken(c, c.R.PostFormValue("id"))
	if err != nil {
		return err
	}
	if err := c.Accounts.RevokeToken(c.Context(), c.Actor(), token.ID); err != nil {
		return err
	}
	return redirect(c, tokensPath)
}
