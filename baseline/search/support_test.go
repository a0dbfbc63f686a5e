package search

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/unwaive/unwaive/configs"
)

const (
	user     = "reader"
	password = "s3cret/p@ss word"
)

// settings are the defaults, with variables that the developer's shell does
// not set, and time enough for a loaded machine.
func settings() configs.Connection {
	connection := configs.Default().Baseline.Connection
	connection.UserVariable, connection.PasswordVariable = "SEARCH_TEST_USER", "SEARCH_TEST_PASSWORD"
	connection.Timeout = configs.Duration(2 * time.Minute)
	return connection
}

func setLogin(t *testing.T, user, password string) {
	t.Setenv(settings().UserVariable, user)
	t.Setenv(settings().PasswordVariable, password)
}

func open(t *testing.T, address string, connection configs.Connection) *Client {
	t.Helper()
	client, err := Open(address, connection)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func proxyTo(t *testing.T, address string) http.Handler {
	target, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	// Streaming the body would race with the server, which closes it once the answer starts.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r = r.Clone(r.Context())
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		proxy.ServeHTTP(w, r)
	})
}

func writeFile(t *testing.T, text string) configs.Path {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return configs.Path(path)
}

func numbered(count int) []string {
	documents := make([]string, count)
	for n := range documents {
		documents[n] = fmt.Sprintf(`{"n":%d}`, n)
	}
	return documents
}

func scanAll(t *testing.T, client *Client, query Query) ([]Hit, error) {
	var hits []Hit
	err := client.Scan(t.Context(), query, func(hit Hit) error {
		hits = append(hits, hit)
		return nil
	})
	return hits, err
}

// wantError also holds every error to the rule that it shows no password.
func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("error = %v, want one with %q and no password", err, words)
	}
}
