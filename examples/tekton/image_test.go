// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"archive/tar"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// TestImage has "make image-tekton" push to a registry on loopback, over an empty
// base image. It then pulls the image, and runs its entry point.
func TestImage(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host := server.Listener.Addr().String()
	base := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64"}))
	if err := remote.Write(must(name.ParseReference(host+"/base")), base); err != nil {
		t.Fatal(err)
	}

	build := exec.CommandContext(t.Context(), "make", "--no-print-directory", "-C", "../..", "image-tekton", "KO_DOCKER_REPO="+host+"/tekton")
	build.Env, build.Stderr = append(os.Environ(), "KO_DEFAULTBASEIMAGE="+host+"/base", "DOCKER_CONFIG="+t.TempDir()), os.Stderr
	printed := strings.TrimSpace(string(must(build.Output())))
	if !strings.HasPrefix(printed, host+"/tekton@sha256:") {
		t.Fatalf("it printed %q, and not the image alone", printed)
	}

	image := must(remote.Image(must(name.ParseReference(printed))))
	entryPoint := strings.TrimPrefix(must(image.ConfigFile()).Config.Entrypoint[0], "/")
	layers := mutate.Extract(image)
	defer layers.Close()
	files := tar.NewReader(layers)
	for header := must(files.Next()); strings.TrimPrefix(header.Name, "/") != entryPoint; {
		header = must(files.Next())
	}
	program := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(program, must(io.ReadAll(files)), 0o700); err != nil {
		t.Fatal(err)
	}
	if help := must(exec.CommandContext(t.Context(), program, "-help").CombinedOutput()); !strings.Contains(string(help), "-shard-key") {
		t.Errorf("%s is not the sharded controller:\n%s", entryPoint, help)
	}
}
