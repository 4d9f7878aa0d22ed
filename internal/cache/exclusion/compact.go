// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package exclusion

import (
	"net/http"
	"strings"
)

// A query may have these three characters as they are. client-go escapes them, which makes a usual term a fifth longer.
var unescaped = strings.NewReplacer("%2Cmetadata.namespace%21%3D", ","+termPrefix, "metadata.namespace%21%3D", termPrefix)

// Compact is a transport.WrapperFunc that shortens the exclusions in a URL to their Selection's Size.
func Compact(next http.RoundTripper) http.RoundTripper {
	return compactTransport{next}
}

type compactTransport struct {
	next http.RoundTripper
}

func (t compactTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if query := unescaped.Replace(req.URL.RawQuery); query != req.URL.RawQuery {
		req = req.Clone(req.Context())
		req.URL.RawQuery = query
	}
	return t.next.RoundTrip(req)
}

// WrappedRoundTripper lets client-go reach the transport, to close its connections.
func (t compactTransport) WrappedRoundTripper() http.RoundTripper {
	return t.next
}
