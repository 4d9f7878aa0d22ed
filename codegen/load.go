// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package codegen

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	clientgenutil "k8s.io/code-generator/cmd/client-gen/generators/util"
	"k8s.io/gengo/v2"
	"k8s.io/gengo/v2/generator"
	"k8s.io/gengo/v2/parser"
	"k8s.io/gengo/v2/types"
)

// clientset is what the templates need to know. Names come from the generated
// clientset and informers, and not from rules for plurals that may differ.
type clientset struct {
	// groups maps the factory's method for each group to that group's package.
	groups    map[string]string
	resources []resource
}

type resource struct {
	object *types.Type
	plural string
	// client and getter are the clientset's two calls, as in CoreV1().Pods(namespace).
	client, getter string
	namespaced     bool
}

func load(a *Args) (*generator.Context, *clientset, error) {
	p := parser.NewWithOptions(parser.Options{BuildTags: []string{gengo.StdBuildTag}})
	inputs, err := p.FindPackages(a.stock.InputDirs...)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", inputFlag, err)
	}
	clientsetPkg, informersPkg, clientPkg := a.stock.VersionedClientSetPackage, a.stock.ExternalVersionsInformersPackage, a.injection+"/client"
	for _, arg := range [][]string{
		{clientsetFlag, clientsetPkg},
		{informersFlag, informersPkg},
		{injectionFlag, clientPkg, a.injection + "/informers/factory", a.injection + "/informers/factory/filtered"},
	} {
		if _, err := p.FindPackages(arg[1:]...); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", arg[0], err)
		}
	}
	if err := p.LoadPackages(append(slices.Clone(inputs), clientsetPkg, informersPkg, clientPkg)...); err != nil {
		return nil, nil, fmt.Errorf("the packages of %s, %s, %s and %s must compile: %w", inputFlag, clientsetFlag, informersFlag, injectionFlag, err)
	}
	c, err := generator.NewContext(p, nil, "")
	if err != nil {
		return nil, nil, err
	}

	u := c.Universe
	clients, factory := u.Package(clientsetPkg).Types["Interface"], u.Package(informersPkg).Types["SharedInformerFactory"]
	switch get := u.Package(clientPkg).Functions["Get"]; {
	case clients == nil || u.Package(clientsetPkg).Functions["NewForConfigOrDie"] == nil:
		return nil, nil, fmt.Errorf("%s: %s is not a clientset that client-gen wrote", clientsetFlag, clientsetPkg)
	case factory == nil || u.Package(informersPkg).Functions["NewSharedInformerFactoryWithOptions"] == nil:
		return nil, nil, fmt.Errorf("%s: %s is not a factory that informer-gen wrote", informersFlag, informersPkg)
	case u.Package(informersPkg).Imports[clientsetPkg] == nil:
		return nil, nil, fmt.Errorf("%s %s was not generated for %s %s", informersFlag, informersPkg, clientsetFlag, clientsetPkg)
	case get == nil || result(get.Underlying) != clients:
		return nil, nil, fmt.Errorf("%s %s was not generated for %s %s", injectionFlag, a.injection, clientsetFlag, clientsetPkg)
	}
	cs, err := describe(u, inputs, clients, factory)
	return c, cs, err
}

func describe(u types.Universe, inputs []string, clients, factory *types.Type) (*clientset, error) {
	cs := &clientset{groups: map[string]string{}}
	getters := gettersByList(clients)
	slices.Sort(inputs)
	for _, input := range slices.Compact(inputs) {
		pkg := u.Package(input)
		for _, name := range slices.Sorted(maps.Keys(pkg.Types)) {
			t := pkg.Types[name]
			comments := slices.Concat(t.SecondClosestCommentLines, t.CommentLines)
			tags, err := clientgenutil.ParseClientGenTags(comments)
			if err != nil {
				return nil, fmt.Errorf("%s: type %s: %w", inputFlag, t, err)
			}
			if !tags.GenerateClient || tags.NoVerbs || !tags.HasVerb("list") || !tags.HasVerb("watch") {
				continue
			}
			r, ok := getters[types.Name{Package: input, Name: name + "List"}]
			if !ok {
				return nil, fmt.Errorf("%s has the type %s, which %s cannot list", inputFlag, t, clientsetFlag)
			}
			method, group, ok := groupOf(factory, t)
			if !ok {
				return nil, fmt.Errorf("%s has the type %s, for which %s has no informer", inputFlag, t, informersFlag)
			}
			r.object = t
			r.plural = cmp.Or(resourceName(comments), strings.ToLower(r.getter))
			cs.groups[method] = group
			cs.resources = append(cs.resources, r)
		}
	}
	if len(cs.resources) == 0 {
		return nil, fmt.Errorf("%s: no type in %s has +genclient with the verbs list and watch", inputFlag, strings.Join(inputs, ", "))
	}
	return cs, nil
}

// gettersByList finds each typed client, by the type that its List returns.
func gettersByList(clients *types.Type) map[types.Name]resource {
	getters := map[types.Name]resource{}
	for clientName, client := range clients.Methods {
		for getterName, getter := range result(client).Methods {
			if list := result(result(getter).Methods["List"]); list.Kind == types.Pointer {
				getters[list.Elem.Name] = resource{client: clientName, getter: getterName, namespaced: len(getter.Signature.Parameters) > 0}
			}
		}
	}
	return getters
}

// groupOf finds the factory's method for t's group. informer-gen names a
// group's package after the folder above the version's.
func groupOf(factory, t *types.Type) (method, pkg string, found bool) {
	for name, m := range factory.Methods {
		if pkg := result(m).Name.Package; pkg == path.Join(factory.Name.Package, path.Base(path.Dir(t.Name.Package))) {
			return name, pkg, true
		}
	}
	return "", "", false
}

// result returns a function's first result, or an empty type if it has none.
func result(f *types.Type) *types.Type {
	if f == nil || f.Signature == nil || len(f.Signature.Results) == 0 {
		return &types.Type{}
	}
	return f.Signature.Results[0].Type
}

func resourceName(comments []string) string {
	tags, err := gengo.ExtractFunctionStyleCommentTags("+", []string{"resourceName"}, comments)
	if names := tags["resourceName"]; err == nil && len(names) > 0 {
		return names[0].Value
	}
	return ""
}
