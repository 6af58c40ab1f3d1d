package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/backend"
	"loam/internal/diag"
	"loam/internal/server/access"
	"loam/internal/server/accounts"
	"loam/internal/server/db"
)

// The commands here work on the server's database itself, whether or not a server runs.

// atLocation declares the flags that find the database, and returns an action that runs there.
func atLocation(f *flags, failure string, run func(context.Context, *invocation, db.Location, []string) error) action {
	location := f.location()
	return func(ctx context.Context, c *invocation, args []string) hcl.Diagnostics {
		found, err := location()
		if err == nil {
			err = run(ctx, c, found, args)
		}
		if mistake, ok := errors.AsType[usage](err); ok {
			return c.usageError("%s", mistake)
		}
		return diag.FromErr(failure, err)
	}
}

// inDatabase is atLocation with the database open.
func inDatabase(f *flags, failure string, run func(context.Context, *invocation, *db.DB, []string) error) action {
	return atLocation(f, failure, func(ctx context.Context, c *invocation, location db.Location, args []string) error {
		opened, err := db.Open(ctx, location)
		if err != nil {
			return err
		}
		return errors.Join(run(ctx, c, opened, args), opened.Close())
	})
}

// operator is who the audit log names for these commands.
func operator() db.Actor { return db.Actor{User: "(operator)", Address: backend.Who()} }

func serveTokenCommand() command {
	return command{
		name: "token", summary: "Make, list and revoke the server's tokens",
		example: "loam serve token create -data DIR -user ann -role write -workspaces 'dev-*'",
		sub:     []command{tokenCreateCommand(), tokenListCommand(), tokenRevokeCommand()},
	}
}

func tokenCreateCommand() command {
	return command{
		name: "create", summary: "Make a token, and print it alone",
		about:   "The user is made too, if new. The server keeps only the token's hash.",
		example: "loam serve token create -data DIR -user ci -role outputs -workspaces 'network,dns-*' -expires 720h",
		setup: func(f *flags) action {
			token := db.Token{Kind: db.APIToken}
			f.StringVar(&token.User, "user", "", "The `NAME` that the history and the audit log show for it.")
			role := f.String("role", "", fmt.Sprintf("Its `ROLE`, one of %v.", access.Roles()))
			scope := f.String("workspaces", string(access.Everything),
				"The `PATTERN` of its workspaces, with * for any text and commas between (default *).")
			life := f.Duration("expires", 0, "Let it end after a `DURATION`, such as 720h.")
			f.StringVar(&token.Description, "description", "", "A `TEXT` that says what it is for.")
			return inDatabase(f, "Cannot create the token", func(ctx context.Context, c *invocation, d *db.DB, _ []string) error {
				if token.User == "" || *role == "" || *life < 0 {
					return usage("A token needs -user NAME and -role ROLE, and cannot expire in the past.")
				} else if *life > 0 {
					token.Expires.Time = time.Now().Add(*life)
				}
				var roleErr, scopeErr error
				token.Role, roleErr = access.ParseRole(*role)
				token.Scope, scopeErr = access.ParseScope(*scope)
				if err := errors.Join(roleErr, scopeErr); err != nil {
					return err
				}
				secret, err := accounts.New(d).CreateToken(ctx, operator(), token)
				if err == nil {
					c.printf("%s\n", secret)
				}
				return err
			})
		},
	}
}

func tokenListCommand() command {
	return command{
		name: "list", summary: "List the tokens, by user", example: "loam serve token list -data DIR",
		setup: func(f *flags) action {
			return inDatabase(f, "Cannot list the tokens", func(ctx context.Context, c *invocation, d *db.DB, _ []string) error {
				tokens, err := d.Read(ctx).Tokens().List()
				if err != nil {
					return err
				}
				var rows [][]string
				for _, t := range tokens {
					expires := "never"
					if !t.Expires.IsZero() {
						expires = t.Expires.Format(time.RFC3339)
					}
					rows = append(rows, []string{
						string(t.ID), t.User, string(t.Role), string(t.Scope), string(t.Status()), expires, t.Description,
					})
				}
				c.text.Table([]string{"ID", "USER", "ROLE", "WORKSPACES", "STATUS", "EXPIRES", "DESCRIPTION"}, rows)
				return nil
			})
		},
	}
}

func tokenRevokeCommand() command {
	return command{
		name: "revoke", args: "[ID...]", maxArgs: anyNumber,
		summary: "End tokens, with the sessions and tokens that were made from them",
		example: "loam serve token revoke -data DIR at-k3v7q2m5x4c6b7n2d5f3\nloam serve token revoke -data DIR -user ann",
		setup: func(f *flags) action {
			user := f.String("user", "", "Revoke every token of the user with this `NAME`.")
			return inDatabase(f, "Cannot revoke the token",
				func(ctx context.Context, c *invocation, d *db.DB, ids []string) error {
					tokens, err := d.Read(ctx).Tokens().List()
					if err != nil {
						return err
					}
					for _, t := range slices.DeleteFunc(tokens, func(t db.Token) bool { return t.User != *user }) {
						ids = append(ids, string(t.ID))
					}
					if len(ids) == 0 {
						return usage("Give a token's ID, or a -user that has tokens. `loam serve token list` shows both.")
					}
					for _, id := range ids {
						if err := accounts.New(d).RevokeToken(ctx, operator(), db.TokenID(id)); err != nil {
							return err
						}
						c.view.Say("Revoked %s.", id)
					}
					return nil
				})
		},
	}
}

func serveAuditCommand() command {
	return command{
		name: "audit", args: "[ORGANIZATION/WORKSPACE]", maxArgs: 1,
		summary: "Print the audit log, newest first, as one JSON object a line",
		example: "loam serve audit -data DIR default/network | head",
		setup:   func(f *flags) action { return inDatabase(f, "Cannot read the audit log", printAuditLog) },
	}
}

func printAuditLog(ctx context.Context, c *invocation, d *db.DB, args []string) error {
	query := db.EventQuery{Limit: 1000}
	if len(args) > 0 {
		organization, workspace, whole := strings.Cut(args[0], "/")
		if !whole {
			return usage("Name the workspace with its organization, as in default/" + args[0] + ".")
		}
		query.Workspace = access.Name{Organization: organization, Workspace: workspace}
	}
	out := json.NewEncoder(c.stdout)
	for {
		events, err := d.Read(ctx).Audit().List(query)
		if err != nil {
			return err
		}
		for _, event := range events {
			if err := out.Encode(event); err != nil {
				return err
			}
			query.Before = event.ID
		}
		if len(events) < query.Limit {
			return nil
		}
	}
}

func serveBackupCommand() command {
	return command{
		name: "backup", args: "FILE", minArgs: 1, maxArgs: 1,
		summary: "Copy the server's database into a new file, while it runs",
		about: "The file holds one moment of all states, tokens and the audit log. " +
			"It does not hold the server's key, without which no state in it can be read.",
		example: "loam serve backup -data DIR loam.backup",
		setup: func(f *flags) action {
			return atLocation(f, "Cannot back up",
				func(ctx context.Context, _ *invocation, location db.Location, args []string) error {
					return db.Backup(ctx, location, args[0])
				})
		},
	}
}

func serveRestoreCommand() command {
	return command{
		name: "restore", args: "FILE", minArgs: 1, maxArgs: 1,
		summary: "Fill a new directory or an empty PostgreSQL from a backup",
		about: "A backup of either kind of database restores into either, " +
			"so this also moves a server between SQLite and PostgreSQL.",
		example: "loam serve restore -data NEWDIR loam.backup",
		setup: func(f *flags) action {
			return atLocation(f, "Cannot restore",
				func(ctx context.Context, _ *invocation, location db.Location, args []string) error {
					return db.Restore(ctx, args[0], location)
				})
		},
	}
}
