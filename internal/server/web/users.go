package web

import (
	"loam/internal/server/access"
	"loam/internal/server/gate"
)

const usersPath = "/app/settings/users"

func (s accountPages) userRoutes() []gate.Route {
	return []gate.Route{
		{Pattern: "GET " + usersPath, Role: access.Admin, Find: gate.GlobalAdmin, Handle: s.users},
		{Pattern: "GET " + usersPath + "/block", Role: access.Admin, Find: gate.GlobalAdmin, Handle: s.blockPage},
		{Pattern: "POST " + usersPath + "/block", Role: access.Admin, Find: gate.GlobalAdmin, Handle: blockUser},
		{Pattern: "POST " + usersPath + "/unblock", Role: access.Admin, Find: gate.GlobalAdmin, Handle: unblockUser},
	}
}

func (s accountPages) users(c *gate.Call) error {
	users, err := c.Tables().Users().List()
	if err != nil {
		return err
	}
	return render(s.site, c, "users", "Users", paginate(c, "page", users))
}

func (s accountPages) blockPage(c *gate.Call) error {
	user, err := c.Tables().Users().Get(query(c, "user"))
	if err != nil {
		return err
	}
	return render(s.site, c, "block", "Block "+user.Name, user)
}

func blockUser(c *gate.Call) error {
	if err := c.Accounts.Block(c.Context(), c.Actor(), c.R.PostFormValue("user")); err != nil {
		return err
	}
	return redirect(c, usersPath)
}

func unblockUser(c *gate.Call) error {
	if err := c.Accounts.Unblock(c.Context(), c.Actor(), c.R.PostFormValue("user")); err != nil {
		return err
	}
	return redirect(c, usersPath)
}
