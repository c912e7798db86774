package localstore

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"
)

// A Proxy stands between clients and a Server. It is safe for concurrent use.
type Proxy struct {
	front *httptest.Server
	back  *httputil.ReverseProxy
	delay time.Duration

	mu        sync.Mutex
	counts    Counts
	intercept Intercept
}

// An Intercept sees each request first. It may answer it, or call pass.
type Intercept func(w http.ResponseWriter, r *http.Request, pass http.Handler)

// Counts is what has passed a proxy.
type Counts struct {
	Lists, Reads int
	// Bytes is how many of objects, and ByKey how many of each.
	Bytes int64
	ByKey map[string]int64
}

// Proxy starts one that adds a delay to each request.
func (s *Server) Proxy(delay time.Duration) *Proxy {
	target, _ := url.Parse(s.Endpoint) // it is one that Start made
	p := &Proxy{back: httputil.NewSingleHostReverseProxy(target), delay: delay, counts: Counts{ByKey: map[string]int64{}}}
	p.back.Transport, p.back.ErrorLog = &http.Transport{MaxIdleConnsPerHost: 256}, log.New(io.Discard, "", 0)
	p.back.ModifyResponse = p.count
	p.front = httptest.NewServer(http.HandlerFunc(p.serve))
	return p
}

// Close stops the proxy.
func (p *Proxy) Close() {
	p.front.CloseClientConnections()
	p.front.Close()
}

// URL is the source for a place in the bucket, by way of the proxy.
func (p *Proxy) URL(key string) string {
	return "s3://" + Bucket + "/" + key + "?use_path_style=true&endpoint=" + p.front.URL
}

// Intercept sets what sees each request, or with nil takes it away.
func (p *Proxy) Intercept(intercept Intercept) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = intercept
}

// Take returns the counts since it was last called.
func (p *Proxy) Take() Counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := p.counts
	p.counts = Counts{ByKey: map[string]int64{}}
	return counts
}

// IsList tells a request for a listing from one for an object.
func IsList(r *http.Request) bool { return r.URL.Query().Has("list-type") }

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	time.Sleep(p.delay)
	p.mu.Lock()
	intercept := p.intercept
	p.mu.Unlock()
	if intercept != nil {
		intercept(w, r, p.back)
	} else {
		p.back.ServeHTTP(w, r)
	}
}

func (p *Proxy) count(response *http.Response) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := response.Request; IsList(r) {
		p.counts.Lists++
	} else if r.Method == http.MethodGet {
		p.counts.Reads++
		p.counts.Bytes += response.ContentLength
		p.counts.ByKey[strings.TrimPrefix(r.URL.Path, "/"+Bucket+"/")] += response.ContentLength
	}
	return nil
}
