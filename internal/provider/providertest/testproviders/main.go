// Command testproviders is two provider plugins for tests; the name of its file says which one serves.
//
// Both keep their objects in the directory that the provider's "dir" names, "objects" by default. An object is the file
// ID.json, which a test may edit or remove to make drift. Its ID is NAME-N for the Nth object of that name.
// An object that is made by hand with its name for an ID keeps a second one of that name from being created.
// Each change adds a line such as "create a-1", "update a-1" or "delete a-1" to the file "log" there.
//
// modern_thing and legacy_thing have name (required; a change replaces), value, and the computed id. Their arguments
// fail_on, panic_on and wait_on name a step: plan, read, create, created (the object exists by then), update or delete.
// A waiting step writes NAME.waiting, and goes on once NAME.go exists. While the file "calm" exists, no step does any
// of that.
// Only a wait on created heeds the stop call, and then fails.
//
// modern, on terraform-plugin-framework and protocol 6, has:
//
//	resource modern_thing    secret (sensitive), password (write-only; its length is logged),
//	                         settings = {size, token (sensitive)},
//	                         rules = [{port, protocol (default "tcp")}], disk {size} blocks; the identity {id}; import by either;
//	                         schema version 1 (version 0 called value "text"); a move from legacy_thing
//	data modern_thing        id; gives name and value
//	ephemeral modern_token   name, renew_ms; gives token; logs "open NAME", "renew NAME" and "close NAME"
//	action modern_notify     message, fail; reports progress and logs "notify MESSAGE"
//	list modern_thing        prefix
//	function repeat          (text, times)
//	provider_meta            label, which a create logs as "meta LABEL"
//
// With MODERN_NEXT set, modern speaks protocol 6.11: a modern_thing with no disk block gets one of size 8, each plan has
// private data, and a plan that is handed that data back logs "replanned with DATA".
//
// With MODERN_ODD set, modern uses no SDK. Its modern_thing has name, password, the computed ratio and disk blocks, and
// its answers have the quirk that the variable names: none, leak, missing-path, unknown-upgrade, unknown-read or unknown-apply.
//
// legacy, on SDKv2 and protocol 5, has:
//
//	provider                 region: required unless LEGACY_REGION is set
//	resource legacy_thing    password (write-only), tags, rule {port, note} blocks as a set,
//	                         route {to, via} as blocks or an attribute, text (deprecated), the computed region;
//	                         import by ID; it prints the value when it creates
//	resource legacy_network  conflicting, defaulted and unreadable arguments; only imported,
//	                         from the attributes in the file ID.network
//	data legacy_thing        id; gives name and value
//
// Under a name with "provisioner" in it, the program is a provisioner. It prints its argument message and the
// connection's host and port, refuses an empty message, fails after the message "fail", and after "wait" waits to be stopped.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-sdk/v2/plugin"
)

func main() {
	if strings.Contains(filepath.Base(os.Args[0]), "legacy") {
		plugin.Serve(&plugin.ServeOpts{ProviderFunc: newLegacy, ProviderAddr: "example.com/test/legacy"})
		return
	}
	if strings.Contains(filepath.Base(os.Args[0]), "provisioner") {
		serveProvisioner()
		return
	}
	cloud := &cloud{}
	newModern := func() provider.Provider { return modern{cloud} }
	if os.Getenv("MODERN_ODD") != "" {
		serveOdd(cloud)
		return
	}
	if speaksNextProtocol() {
		serveNextProtocol(cloud)
		return
	}
	options := providerserver.ServeOpts{Address: "example.com/test/modern"}
	if err := providerserver.Serve(context.Background(), newModern, options); err != nil {
		log.Fatal(err)
	}
}
