package trino

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// A transport carries the client's requests, and does three things that the client does not. It cancels a query
// that has been given up at any point, shows a result's types in full, and keeps credentials off plain HTTP.
type transport struct {
	*http.Transport
	needsTLS bool
}

// A watch follows one statement, in whose context it is.
type watch struct {
	columns func([]resultColumn)
	// last is the latest request for the result. Trino starts a query only at the first.
	last atomic.Pointer[http.Request]
}

type watchKey struct{}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.needsTLS && request.URL.Scheme != "https" {
		return nil, errors.New("it gave a link without https; behind a proxy it needs http-server.process-forwarded=true")
	}
	w, _ := request.Context().Value(watchKey{}).(*watch)
	if w == nil || request.Method != http.MethodGet || !strings.Contains(request.URL.Path, "/v1/statement/") {
		return t.Transport.RoundTrip(request)
	}
	w.last.Store(request)
	response, err := t.Transport.RoundTrip(request)
	if err != nil || w.columns == nil {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	var page struct{ Columns []resultColumn }
	if json.Unmarshal(body, &page) == nil && page.Columns != nil {
		w.columns(page.Columns)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

const cancelTimeout = 2 * time.Second

// cancel needs no right to kill queries. Should it fail, Trino ends the query after its query.client.timeout.
func (t *transport) cancel(ctx context.Context, w *watch) {
	last := w.last.Load()
	if last == nil {
		return
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer stop()
	request := last.Clone(ctx)
	request.Method = http.MethodDelete
	if response, err := t.Transport.RoundTrip(request); err == nil {
		_ = response.Body.Close()
	}
}
