// Package testenv finds what tests need from outside the repository. A test that
// lacks it is skipped, except under CI, where it fails.
package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(what)
	}
	t.Skip(what)
}

// Root returns the repository's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Shared returns the path of a file in the folder "shared" beside the repository,
// which holds public data sets and job files.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		missing(t, err.Error())
	}
	return path
}

// Var returns the variable WEIR_TEST_<name>, which ".ci/servers env" sets for each
// server and tool that is ready.
func Var(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv("WEIR_TEST_" + name)
	if value == "" {
		missing(t, "WEIR_TEST_"+name+" is not set; see .ci/servers")
	}
	return value
}

// Python runs a script with the independent readers (DuckDB, pyarrow, fastavro)
// at hand, and returns what it printed. The test fails if the script does.
func Python(t testing.TB, script string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Var(t, "PYTHON"), append([]string{"-c", script}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("python: %v\n%s%s", err, out, &stderr)
	}
	return string(bytes.TrimSpace(out))
}
