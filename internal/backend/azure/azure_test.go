package azure

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"software.sslmate.com/src/go-pkcs12"

	"loam/internal/backend"
	bt "loam/internal/backend/backendtest"
)

const accountKey = "b25seS1mb3ItdGhlLWVtdWxhdG9y"

// transport stands in for the network, whatever host a request names.
type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func configure(t *testing.T, name, more string) Config {
	return bt.Config[Config](t, "storage_account_name = \"team\"\ncontainer_name = %q\nkey = \"app/s.tfstate\"\n%s", name, more)
}

func TestAzurite(t *testing.T) {
	program, port := bt.Program(t, "azurite-blob, on PATH or in AZURITE", os.Getenv("AZURITE"), "azurite-blob"), bt.FreePort()
	bt.Isolate(t)
	cmd := exec.Command(program, "--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	cmd.Env, cmd.Dir = append(os.Environ(), "AZURITE_ACCOUNTS=team:"+accountKey), t.TempDir()
	bt.Serve(t, cmd, port)
	toAzurite := transport(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.URL.Scheme, r.URL.Host = "http", "127.0.0.1:"+port
		return http.DefaultTransport.RoundTrip(r)
	})
	t.Setenv("ARM_ACCESS_KEY", accountKey)
	containers := 0
	place := func(t *testing.T) func() backend.Backend {
		containers++
		config := configure(t, fmt.Sprint("states", containers), "snapshot = true")
		client := func() backend.Backend { return bt.Must(open(t.Context(), config, toAzurite)) }
		_, err := bt.Must(client().Slot(t.Context(), "default")).Get(t.Context())
		bt.Fails(t, err, "container does not exist")
		if err := client().(*Backend).MakeBucket(t.Context()); !errors.Is(err, backend.ErrNotVersioned) { // Azurite keeps no versions
			t.Fatal(err)
		}
		return client
	}
	bt.Run(t, place)
	t.Run("a new container in an account that keeps versions", func(t *testing.T) {
		versioning := transport(func(r *http.Request) (*http.Response, error) {
			response, err := toAzurite(r)
			if err == nil && r.Header["x-ms-blob-type"] != nil { //nolint:staticcheck // the SDK writes its headers in lower case
				response.Header.Set("X-Ms-Version-Id", "2026-01-02T03:04:05.0000000Z")
			}
			return response, err
		})
		made := bt.Must(open(t.Context(), configure(t, "versioned", ""), versioning)).(*Backend)
		bt.Must(0, made.MakeBucket(t.Context()))
		if left := bt.Must(made.blobs.List(t.Context(), "")); len(left) > 0 {
			t.Errorf("the container holds %q", left)
		}
	})
	t.Run("snapshots, and a lease with no record", func(t *testing.T) {
		s := bt.Must(place(t)().Slot(t.Context(), "default")).(*slot)
		first := bt.Must(s.Put(t.Context(), backend.Write{Data: []byte("one")}))
		bt.Must(s.Put(t.Context(), backend.Write{Data: []byte("two"), Replaces: first}))
		page := bt.Must(s.blobs.client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Include: container.ListBlobsInclude{Snapshots: true}}).NextPage(t.Context()))
		if count := len(page.Segment.BlobItems); count != 2 {
			t.Errorf("there are %d versions", count)
		}
		bt.Must(bt.Must(lease.NewBlobClient(s.blob, nil)).AcquireLease(t.Context(), -1, nil))
		_, err := s.Lock(t.Context(), backend.NewLockInfo("plan"))
		bt.Fails(t, err, "force-unlock "+backend.Unrecorded)
		if err := s.Unlock(t.Context(), backend.Unrecorded); err != nil {
			t.Fatal(err)
		}
		bt.Must(s.Lock(t.Context(), backend.NewLockInfo("plan")))
	})
	// Azurite refuses these headers, so the test looks at them and takes them out, which a SAS token allows.
	t.Run("keys go with every request on content", func(t *testing.T) {
		const writes = "PUT , PUT metadata, PUT snapshot"
		for argument, want := range map[string]string{"customer_provided_key": "GET , HEAD , " + writes, "encryption_scope": writes} {
			name := place(t)().(*Backend).config.Container
			keyed := map[string]bool{}
			watching := transport(func(r *http.Request) (*http.Response, error) {
				kind := r.Method + " " + r.URL.Query().Get("comp")
				has := r.Header.Get("X-Ms-Encryption-Key-Sha256")+r.Header.Get("X-Ms-Encryption-Scope") != ""
				if before, seen := keyed[kind]; seen && before != has {
					t.Errorf("only some requests %s have the %s", kind, argument)
				}
				keyed[kind] = has
				r = r.Clone(r.Context())
				maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Ms-Encryption-") })
				return toAzurite(r)
			})
			config := configure(t, name, fmt.Sprintf("snapshot = true\n%s = %q", argument, base64.StdEncoding.EncodeToString(make([]byte, 32))))
			grant := sas.BlobSignatureValues{ContainerName: name, Permissions: "racwdl", ExpiryTime: time.Now().Add(time.Hour)}
			token := bt.Must(grant.SignWithSharedKey(bt.Must(container.NewSharedKeyCredential("team", accountKey))))
			config.AccessKey, config.SAS = "", token.Encode()
			s := bt.Must(bt.Must(open(t.Context(), config, watching)).Slot(t.Context(), "default")).(*slot)
			id := bt.Must(s.Lock(t.Context(), backend.NewLockInfo("apply")))
			first := bt.Must(s.Put(t.Context(), backend.Write{Data: []byte("one")}))
			bt.Must(s.Put(t.Context(), backend.Write{Data: []byte("two"), Replaces: first}))
			bt.Must(0, s.SideFiles().Put(t.Context(), "a", []byte("a")))
			bt.Must(s.SideFiles().Get(t.Context(), "a"))
			bt.Must(0, s.Unlock(t.Context(), id))
			bt.Must(0, s.Delete(t.Context()))
			maps.DeleteFunc(keyed, func(_ string, has bool) bool { return !has })
			if got := strings.Join(slices.Sorted(maps.Keys(keyed)), ", "); got != want {
				t.Errorf("the %s goes with %s", argument, got)
			}
		}
	})
	t.Run("a release whose answer is lost", func(t *testing.T) {
		repeating := transport(func(r *http.Request) (*http.Response, error) {
			if slices.Contains(r.Header["x-ms-lease-action"], "release") { //nolint:staticcheck // the SDK writes its headers in lower case
				bt.Must(toAzurite(r)).Body.Close()
			}
			return toAzurite(r)
		})
		config := configure(t, place(t)().(*Backend).config.Container, "")
		s := bt.Must(bt.Must(open(t.Context(), config, repeating)).Slot(t.Context(), "default"))
		bt.Must(0, s.Unlock(t.Context(), bt.Must(s.Lock(t.Context(), backend.NewLockInfo("apply")))))
		bt.Must(s.Lock(t.Context(), backend.NewLockInfo("plan")))
	})
	t.Run("a lease whose taker died before describing it", func(t *testing.T) {
		s, id := bt.Must(place(t)().Slot(t.Context(), "default")).(*slot), backend.NewLockInfo("plan").ID
		bt.Must(s.Put(t.Context(), backend.Write{Data: []byte("one")}))
		bt.Must(bt.Must(lease.NewBlobClient(s.blob, &lease.BlobClientOptions{LeaseID: &id})).AcquireLease(t.Context(), -1, nil))
		bt.Fails(t, s.Unlock(t.Context(), backend.NewLockInfo("plan").ID), "force-unlock "+backend.Unrecorded)
		bt.Must(0, s.Unlock(t.Context(), id))
		bt.Must(s.Lock(t.Context(), backend.NewLockInfo("plan")))
	})
}

// azureCloud answers for Entra ID, the resource manager, the token services and the storage account, and logs the requests.
func azureCloud(log *strings.Builder) transport {
	return func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		_ = r.ParseForm()
		fmt.Fprintln(log, r.Method, r.URL.Host+r.URL.Path, r.Form.Encode(), r.Header.Get("Authorization"))
		w.Header().Set("Content-Type", "application/json")
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "openid-configuration"):
			fmt.Fprintf(w, `{"token_endpoint": "%[1]s/oauth2/v2.0/token", "authorization_endpoint": "%[1]s/authorize", "issuer": "%[1]s/v2.0"}`, "https://"+r.URL.Host+"/tenant")
		case strings.HasSuffix(path, "/token"):
			fmt.Fprint(w, `{"access_token": "entra", "expires_in": 3600, "expires_on": "4102444800"}`)
		case r.URL.Host+path == "stack.test/metadata/endpoints":
			fmt.Fprint(w, `{"resourceManager": "https://arm.stack.test/", "suffixes": {"storage": "east.stack.test"},
				"authentication": {"loginEndpoint": "https://login.stack.test", "audiences": ["https://audience.stack.test"]}}`)
		case path == "/oidc":
			fmt.Fprint(w, map[string]string{"GET": `{"value": "github"}`, "POST": `{"oidcToken": "pipelines"}`}[r.Method])
		case strings.HasPrefix(path, "/subscriptions/"):
			fmt.Fprintf(w, `{"keys": [{"value": %q, "permissions": "FULL"}], "properties": {"primaryEndpoints": {"blob": "https://team.z1.blob.storage.azure.net/"}}}`, accountKey)
		default:
			w.Header().Set("Content-Type", "application/xml")
			fmt.Fprint(w, "<EnumerationResults><Blobs/></EnumerationResults>")
		}
		response := w.Result()
		response.Request = r
		return response, nil
	}
}

func TestSignIn(t *testing.T) {
	bt.Isolate(t)
	for name, value := range map[string]string{"TENANT_ID": "tenant", "CLIENT_ID": "client", "SUBSCRIPTION_ID": "sub", "USE_CLI": "false"} {
		t.Setenv("ARM_"+name, value)
	}
	key, template := bt.Must(rsa.GenerateKey(rand.Reader, 2048)), &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate := bt.Must(x509.ParseCertificate(bt.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
	bundle := base64.StdEncoding.EncodeToString(bt.Must(pkcs12.Modern.Encode(key, certificate, nil, "open")))
	const entra, request = "use_azuread_auth = true\n", "use_oidc = true\noidc_request_url = \"https://ci.test/oidc?job=1\"\noidc_request_token = \"job\"\n"
	federated := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(federated, []byte("federated\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AZURE_FEDERATED_TOKEN_FILE", federated)
	for _, test := range [][]string{
		{`sas_token = "?sv=1&sig=signed"`, "GET team.blob.core.windows.net/states", "sig=signed"},
		{entra + `client_secret = "hush"`, "client_secret=hush", "storage.azure.com", "restype=container Bearer entra"},
		{entra + "client_secret = \"hush\"\nenvironment = \"china\"", "login.chinacloudapi.cn", "team.blob.core.chinacloudapi.cn"},
		{entra + fmt.Sprintf("client_certificate = %q\nclient_certificate_password = \"open\"", bundle), "client_assertion=ey", "Bearer entra"},
		{"client_secret = \"hush\"\nresource_group_name = \"rg\"\nmetadata_host = \"stack.test\"\nenvironment = \"stack\"",
			"POST login.stack.test/tenant/", "scope=https%3A%2F%2Faudience.stack.test%2F.default", "POST arm.stack.test/subscriptions/", "team.blob.east.stack.test"},
		{entra + "use_oidc = true\noidc_token = \"given\"", "client_assertion=given", "Bearer entra"},
		{entra + request, "audience=api%3A%2F%2FAzureADTokenExchange&job=1 Bearer job", "client_assertion=github"},
		{entra + request + `ado_pipeline_service_connection_id = "c"`, "serviceConnectionId=c", "client_assertion=pipelines"},
		{entra + request + `ado_service_connection_id = "d"`, "serviceConnectionId=d", "client_assertion=pipelines"},
		{entra + strings.Replace(request, "job=1", "audience=own", 1), "oidc audience=own Bearer job", "client_assertion=github"},
		{entra + "use_oidc = true", "client_assertion=federated"},
		{entra + "use_msi = true\nmsi_endpoint = \"http://identity.test/token\"", "client_id=client&resource=https%3A%2F%2Fstorage.azure.com", "Bearer entra"},
		{"client_secret = \"hush\"\nresource_group_name = \"rg\"\nlookup_blob_endpoint = true",
			"POST management.azure.com/subscriptions/sub/resourceGroups/rg/providers/Microsoft.Storage/storageAccounts/team/listKeys", "team.z1.blob.storage.azure.net/states", "SharedKey team:"},
	} {
		var log strings.Builder
		bt.Must(bt.Must(open(t.Context(), configure(t, "states", test[0]), azureCloud(&log))).Workspaces(t.Context()))
		for _, want := range test[1:] {
			if !strings.Contains(log.String(), want) {
				t.Errorf("%.200s\nsent no %s in:\n%s", test[0], want, &log)
			}
		}
	}
	t.Setenv("AZURE_FEDERATED_TOKEN_FILE", "")
	for more, want := range map[string]string{
		"": "no way to sign in", `client_secret = "hush"`: "resource_group_name", `metadata_host = "other.test"`: "metadata_host", `environment = "moon"`: "environment",
		"use_oidc = true": "use_oidc needs", "sas_token = \"s\"\ncustomer_provided_key = \"short\"": "32 bytes",
		"sas_token = \"s\"\ncustomer_provided_key = \"k\"\nencryption_scope = \"s\"": "as well as",
	} {
		_, err := open(t.Context(), configure(t, "states", more), azureCloud(&strings.Builder{}))
		bt.Fails(t, err, want)
	}
}

// Terraform 1.15.5 goes on to the Azure CLI in each of these cases.
func TestAnIncompleteSignInGoesOnToTheCLI(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for az is a shell script")
	}
	bt.Isolate(t)
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	const client = "client_id = \"client\"\ntenant_id = \"tenant\"\n"
	list := func(more string) (string, error) {
		var log strings.Builder
		opened := bt.Must(open(t.Context(), configure(t, "states", "use_azuread_auth = true\n"+more), azureCloud(&log)))
		_, err := opened.Workspaces(t.Context())
		return log.String(), err
	}
	_, err := list("use_oidc = true")
	bt.Fails(t, err, "because use_oidc needs")

	const az = `#!/bin/sh
echo '{"accessToken": "from-az", "expires_on": 4102444800}'`
	bt.Must(0, os.WriteFile(filepath.Join(bin, "az"), []byte(az), 0o755))
	for _, more := range []string{
		"use_oidc = true", client + "use_oidc = true", "use_oidc = true\noidc_token = \"given\"", `client_secret = "hush"`,
		client + "use_oidc = true\noidc_request_url = \"https://ci.test/oidc\"", client + "use_aks_workload_identity = true",
	} {
		if log, err := list(more); err != nil || !strings.Contains(log, "Bearer from-az") {
			t.Errorf("%s\ngives %v, and sent:\n%s", more, err, log)
		}
	}
}

func TestEveryRefusalOfASideFileIsADenial(t *testing.T) {
	bt.Isolate(t)
	for code, status := range map[string]int{
		"AuthorizationPermissionMismatch": 403, "AuthenticationFailed": 403,
		"BlobImmutableDueToPolicy": 409, "BlobImmutableDueToLegalHold": 409,
	} {
		stateDeleted := false
		refusing := transport(func(r *http.Request) (*http.Response, error) {
			w := httptest.NewRecorder()
			switch {
			case strings.HasSuffix(r.URL.Path, "s.tfstate"):
				stateDeleted = r.Method == http.MethodDelete
				w.WriteHeader(http.StatusAccepted)
			case r.URL.Query().Get("comp") == "list":
				fmt.Fprint(w, "<EnumerationResults><Blobs><Blob><Name>a</Name></Blob></Blobs></EnumerationResults>")
			default:
				w.Header().Set("X-Ms-Error-Code", code)
				w.WriteHeader(status)
			}
			response := w.Result()
			response.Request = r
			return response, nil
		})
		ctx := t.Context()
		s := bt.Must(bt.Must(open(ctx, configure(t, "states", `sas_token = "sig=a"`), refusing)).Slot(ctx, "default")).(*slot)
		_, getErr := s.SideFiles().Get(ctx, "a")
		for _, err := range []error{getErr, s.SideFiles().Put(ctx, "a", nil), s.SideFiles().Delete(ctx, "a")} {
			if !errors.Is(err, backend.ErrDenied) {
				t.Errorf("%s gives %v", code, err)
			}
		}
		if err := s.Delete(ctx); err != nil || !stateDeleted {
			t.Errorf("with %s, deleting the workspace gives %v", code, err)
		}
	}
}
