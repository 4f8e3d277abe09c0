// Command apicheck compares the library's exported API with its committed record,
// by apidiff. It fails on an incompatible change, and on an addition that is not
// recorded yet, so that every exported name is guarded from the commit that adds it.
//
//	go run ./apicheck          compare
//	go run ./apicheck -update  record additions; an incompatible change is still refused
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/lbkit/lbkit"

func main() {
	root := flag.String("root", "../..", "the library's folder")
	update := flag.Bool("update", false, "record compatible changes")
	flag.Parse()
	if err := run(*root, *update); err != nil {
		fmt.Fprintln(os.Stderr, "apicheck:", err)
		os.Exit(1)
	}
}

func run(root string, update bool) error {
	path := filepath.Join(root, "api", "exported.gz")
	current, err := load(root)
	if err != nil {
		return err
	}
	recorded, err := read(path)
	if update && errors.Is(err, fs.ErrNotExist) {
		return write(path, current)
	}
	if err != nil {
		return err
	}
	report := apidiff.ModuleChanges(&apidiff.Module{Path: module, Packages: recorded}, &apidiff.Module{Path: module, Packages: current})
	fmt.Print(report)
	for _, change := range report.Changes {
		if !change.Compatible {
			return errors.New("the exported API changed incompatibly")
		}
	}
	switch {
	case len(report.Changes) == 0:
		fmt.Printf("the API of %d packages matches its record\n", len(current))
		return nil
	case update:
		return write(path, current)
	}
	return errors.New("the exported API has grown; if that is meant, run with -update and commit the record")
}

func load(root string) ([]*types.Package, error) {
	config := &packages.Config{Dir: root, Mode: packages.NeedName | packages.NeedTypes}
	loaded, err := packages.Load(config, "./lbendpoint/...", "./healthprobe/...", "./expose/...", "./providers/...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 {
		return nil, errors.New("the library does not compile")
	}
	var public []*types.Package
	for _, p := range loaded {
		if !strings.Contains(p.PkgPath+"/", "/internal/") {
			public = append(public, p.Types)
		}
	}
	return public, nil
}

func read(path string) ([]*types.Package, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return gcexportdata.ReadBundle(r, token.NewFileSet(), map[string]*types.Package{})
}

func write(path string, pkgs []*types.Package) error {
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	// An empty file set keeps source positions, and with them local paths, out of the record.
	if err := errors.Join(gcexportdata.WriteBundle(w, token.NewFileSet(), pkgs), w.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, data.Bytes(), 0o644)
}
