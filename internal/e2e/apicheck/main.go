// Command apicheck compares the library's exported API with its committed record,
// by apidiff. It fails on an incompatible change, and on an addition that is not
// recorded yet, so that every exported name is guarded from the commit that adds it.
//
//	go run ./apicheck          compare
//	go run ./apicheck -update  record additions; an incompatible change is still refused
package main

import (
	"archive/zip"
	"bytes"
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
	path := filepath.Join(root, "internal", "e2e", "apicheck", "exported.zip")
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

// The record is a zip file with the export data of each package, under its path.
// It stands in this module, so that users of the library do not download it.

func read(path string) ([]*types.Package, error) {
	record, err := zip.OpenReader(path)
	if err != nil {
		return nil, err
	}
	defer record.Close()
	var pkgs []*types.Package
	fset, imports := token.NewFileSet(), map[string]*types.Package{}
	for _, file := range record.File {
		r, err := file.Open()
		if err != nil {
			return nil, err
		}
		pkg, err := gcexportdata.Read(r, fset, imports, file.Name)
		if err = errors.Join(err, r.Close()); err != nil {
			return nil, err
		}
		pkgs = append(pkgs, pkg)
	}
	return pkgs, nil
}

func write(path string, pkgs []*types.Package) error {
	var data bytes.Buffer
	record := zip.NewWriter(&data)
	for _, pkg := range pkgs {
		w, err := record.Create(pkg.Path())
		if err != nil {
			return err
		}
		// An empty file set keeps source positions, and with them local paths, out of the record.
		if err := gcexportdata.Write(w, token.NewFileSet(), pkg); err != nil {
			return err
		}
	}
	if err := record.Close(); err != nil {
		return err
	}
	return os.WriteFile(path, data.Bytes(), 0o644)
}
