// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package codegen

import (
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"k8s.io/gengo/v2/generator"
	"k8s.io/gengo/v2/namer"
	"k8s.io/gengo/v2/types"
)

const shardfactoryPackage = "github.com/knshard/knshard/injection/shardfactory"

// targets returns the packages to write below dir.
func targets(a *Args, cs *clientset, header []byte, dir string) []generator.Target {
	out := path.Join(a.stock.OutputPackagePath, "informers")
	wrapper := path.Join(out, "internal/sharded")
	stock := path.Join(a.injection, "informers/factory")

	// symbols maps the names that templates use to the packages that declare them.
	symbols := map[string]string{
		"Context": "context", "Duration": "time",
		"Object":               "k8s.io/apimachinery/pkg/runtime",
		"GroupVersionResource": "k8s.io/apimachinery/pkg/runtime/schema",
		"SharedIndexInformer":  "k8s.io/client-go/tools/cache",
		"Config":               "k8s.io/client-go/rest",
		"Interface":            a.stock.VersionedClientSetPackage,
		"NewForConfigOrDie":    a.stock.VersionedClientSetPackage,
		"NewInformerFunc":      a.stock.ExternalVersionsInformersPackage + "/internalinterfaces",
		"WithFactory":          wrapper,
		"LabelKey":             stock + "/filtered",
	}
	for _, name := range []string{"SharedInformerFactory", "GenericInformer", "NewSharedInformerFactoryWithOptions", "WithNamespace", "WithTweakListOptions"} {
		symbols[name] = a.stock.ExternalVersionsInformersPackage
	}
	for _, name := range []string{"Clientset", "Resource", "Factory", "Replace", "IsGenerated", "Enabled", "WithFakeClients"} {
		symbols[name] = shardfactoryPackage
	}
	args := generator.Args{"injection": a.injection}
	for name, pkg := range symbols {
		args[name] = types.Ref(pkg, name)
	}

	newTarget := func(pkg, doc string, body func(*generator.SnippetWriter)) generator.Target {
		name := path.Base(pkg)
		return &generator.SimpleTarget{
			PkgName:       name,
			PkgPath:       path.Join(out, pkg),
			PkgDir:        filepath.Join(dir, "informers", filepath.FromSlash(pkg)),
			HeaderComment: header,
			PkgDocComment: []byte("// Package " + name + " " + doc + "\n"),
			GeneratorsFunc: func(*generator.Context) []generator.Generator {
				return []generator.Generator{generator.GoGenerator{OutputFilename: "doc.go"}, newFile(path.Join(out, pkg), body)}
			},
		}
	}
	all := []generator.Target{newTarget("internal/sharded", wrapperDoc, func(w *generator.SnippetWriter) { writeWrapper(w, cs, args) })}
	for _, f := range []struct {
		pkg, stock, doc string
	}{{"factory", stock, factoryDoc}, {"filtered", stock + "/filtered", filteredDoc}} {
		for _, fake := range []string{"", "fake"} {
			doc, registry := f.doc, "Default"
			if fake != "" {
				doc = fakeDoc
				registry = "Fake"
			}
			all = append(all, newTarget(path.Join(f.pkg, fake), doc, func(w *generator.SnippetWriter) {
				w.Do(injectorTemplate, args.WithArgs(generator.Args{
					"fake":      fake != "",
					"filtered":  f.stock != stock,
					"registry":  types.Ref("knative.dev/pkg/injection", registry),
					"Key":       types.Ref(f.stock, "Key"),
					"stockGet":  types.Ref(path.Join(f.stock, fake), "Get"),
					"clientGet": types.Ref(path.Join(a.injection, "client", fake), "Get"),
				}))
			}))
		}
	}
	return all
}

func writeWrapper(w *generator.SnippetWriter, cs *clientset, args generator.Args) {
	w.Do(wrapperTemplate, args)
	for _, method := range slices.Sorted(maps.Keys(cs.groups)) {
		pkg := cs.groups[method]
		w.Do(groupTemplate, generator.Args{"method": method, "Interface": types.Ref(pkg, "Interface"), "New": types.Ref(pkg, "New")})
	}
	w.Do(resourcesTemplate, args)
	for _, r := range cs.resources {
		scope, namespace := "ClusterScoped", ""
		if r.namespaced {
			scope = "Namespaced"
			namespace = "namespace"
		}
		w.Do(resourceTemplate, generator.Args{
			"scope": types.Ref(shardfactoryPackage, scope), "object": r.object, "version": types.Ref(r.object.Name.Package, "SchemeGroupVersion"),
			"plural": r.plural, "client": r.client, "getter": r.getter, "namespace": namespace,
		})
	}
	w.Do("}\n}\n", nil)
}

// file generates one Go file, and tracks its imports.
type file struct {
	generator.GoGenerator
	pkg     string
	imports namer.ImportTracker
	body    func(*generator.SnippetWriter)
}

func newFile(pkg string, body func(*generator.SnippetWriter)) *file {
	imports := generator.NewImportTrackerForPackage(pkg)
	// A package must not get the name of something that the templates declare.
	localName := imports.LocalName
	imports.LocalName = func(n types.Name) string {
		name := localName(n)
		if slices.Contains(declaredNames, name) {
			name += "pkg"
		}
		for _, taken := imports.PathOf(name); taken; _, taken = imports.PathOf(name) {
			name += "x"
		}
		return name
	}
	return &file{GoGenerator: generator.GoGenerator{OutputFilename: path.Base(pkg) + ".go"}, pkg: pkg, imports: imports, body: body}
}

func (f *file) Namers(*generator.Context) namer.NameSystems {
	return namer.NameSystems{"raw": namer.NewRawNamer(f.pkg, f.imports)}
}

func (f *file) Imports(*generator.Context) []string {
	return f.imports.ImportLines()
}

func (f *file) Init(c *generator.Context, w io.Writer) error {
	snippets := generator.NewSnippetWriter(w, c, "$", "$")
	f.body(snippets)
	return snippets.Error()
}
