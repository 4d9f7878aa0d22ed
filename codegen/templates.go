// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package codegen

// declaredNames are the identifiers in the templates that an import could clash with.
var declaredNames = []string{"c", "cfg", "clientset", "ctx", "f", "gvr", "informer", "key", "namespace", "obj", "ok", "resync", "selector", "shards", "stock"}

const (
	wrapperDoc = "wraps the stock informer factory so that it makes sharded informers."
	factoryDoc = "shards the informers of the standard injected factory.\n" +
		"// Import it for its side effect. Without a sharding decorator it changes nothing."
	filteredDoc = "shards the informers of the label-filtered injected factories.\n" +
		"// Import it for its side effect. Without a sharding decorator it changes nothing."
	fakeDoc = "shards the informers of the fake injected factory, for unit tests.\n" +
		"// Import it for its side effect, and set a selector in SetupFakeContext."
)

// injectorTemplate is for all four public packages. Only the filtered ones may
// import the stock filtered factory, whose injector panics without selectors.
const injectorTemplate = `
// Get extracts the factory from the context. Importing the stock package also
// makes its injector run before the one here, which replaces its result.
var Get = $.stockGet|raw$

func init() {
	$.registry|raw$.RegisterInformerFactory(withInformerFactory)
	$- if not .fake$
	// This stage follows every factory's injector, so it sees a factory that the program has registered later.
	$.registry|raw$.RegisterDuck(withInformerFactory)
	$- end$
}

func withInformerFactory(ctx $.Context|raw$) $.Context|raw$ {
	$- if .fake$
	ctx = $.WithFakeClients|raw$(ctx)
	$- end$
	if !$.Enabled|raw$(ctx) {
		return ctx
	}
	$- if .filtered$
	for _, selector := range ctx.Value($.LabelKey|raw${}).([]string) {
		ctx = $.WithFactory|raw$(ctx, $.Key|raw${Selector: selector}, $.clientGet|raw$(ctx), &selector)
	}
	return ctx
	$- else$
	return $.WithFactory|raw$(ctx, $.Key|raw${}, $.clientGet|raw$(ctx), nil)
	$- end$
}
`

const wrapperTemplate = `
type shardedFactory struct {
	$.SharedInformerFactory|raw$
	shards *$.Factory|raw$
}

// WithFactory shards the factory under key, which has the given label selector, or is the standard one for nil.
func WithFactory[K comparable](ctx $.Context|raw$, key K, c $.Interface|raw$, selector *string) $.Context|raw$ {
	clientset := $.Clientset|raw$[$.Interface|raw$]{
		InjectionPackage: "$.injection$",
		NewForConfigOrDie: func(cfg *$.Config|raw$) $.Interface|raw$ { return $.NewForConfigOrDie|raw$(cfg) },
		Resources: listResources,
	}
	return $.Replace|raw$(ctx, key, clientset, c, selector, func(shards *$.Factory|raw$, stock $.SharedInformerFactory|raw$) $.SharedInformerFactory|raw$ {
		if stock == nil {
			stock = $.NewSharedInformerFactoryWithOptions|raw$(c, shards.Resync,
				$.WithNamespace|raw$(shards.Namespace), $.WithTweakListOptions|raw$(shards.TweakListOptions))
		}
		return &shardedFactory{stock, shards}
	})
}

func (f *shardedFactory) InformerFor(obj $.Object|raw$, newStock $.NewInformerFunc|raw$) $.SharedIndexInformer|raw$ {
	return f.SharedInformerFactory.InformerFor(obj, func(c $.Interface|raw$, resync $.Duration|raw$) $.SharedIndexInformer|raw$ {
		if $.IsGenerated|raw$(f.shards, obj, newStock) {
			if informer, ok := f.shards.NewInformer(obj, resync); ok {
				return informer
			}
		}
		return f.shards.Whole(newStock(c, resync))
	})
}

func (f *shardedFactory) ForResource(gvr $.GroupVersionResource|raw$) ($.GenericInformer|raw$, error) {
	if obj, ok := f.shards.Object(gvr); ok {
		f.InformerFor(obj, nil)
	}
	return f.SharedInformerFactory.ForResource(gvr)
}
`

const groupTemplate = `
func (f *shardedFactory) $.method$() $.Interface|raw$ {
	return $.New|raw$(f, f.shards.Namespace, f.shards.TweakListOptions)
}
`

const resourcesTemplate = `
func listResources(c $.Interface|raw$, namespace string) []$.Resource|raw$ {
	return []$.Resource|raw${
`

const resourceTemplate = `$.scope|raw$(&$.object|raw${}, $.version|raw$.WithResource("$.plural$"), c.$.client$().$.getter$($.namespace$)),
`
