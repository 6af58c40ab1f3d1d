package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"loam/internal/backend/backendtest"
)

// backend http|s3 starts a server, and points the environment at it: $SERVER, or the AWS variables and the bucket "states".
// While the file "refuse" exists, the server denies each request whose "METHOD PATH" matches that file's regular expression.
func backendServer(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 || args[0] != "http" && args[0] != "s3" {
		ts.Fatalf("usage: backend http|s3")
	}
	handler, variable, refusal := backendtest.StateServer(), "SERVER", ts.MkAbs("refuse")
	if args[0] == "s3" {
		handler, variable = backendtest.S3Server(), "AWS_ENDPOINT_URL"
		ts.Setenv("AWS_REGION", "us-east-1")
		ts.Setenv("AWS_ACCESS_KEY_ID", "test")
		ts.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, err := os.ReadFile(refusal); err == nil && regexp.MustCompile(strings.TrimSpace(string(text))).MatchString(r.Method+" "+r.URL.Path) {
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	ts.Defer(server.Close)
	ts.Setenv(variable, server.URL)
}
