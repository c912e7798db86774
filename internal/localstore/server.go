// Package localstore runs SeaweedFS on loopback, behind a proxy that counts, delays
// and fails requests, for the tests and the benchmark.
package localstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/roost-sql/roost/internal/process"
)

const (
	accessKey, secretKey = "local", "only-for-tests"
	region               = "us-east-1"
	// A new server fails some writes while it makes its first volumes.
	writeAttempts = 10
	startTimeout  = time.Minute
)

// Env is what a client's process needs.
var Env = []string{
	"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_REGION=" + region, "AWS_EC2_METADATA_DISABLED=true",
}

// Bucket is the one that a Server has.
const Bucket = "lake"

// A Server is a running SeaweedFS.
type Server struct {
	// Endpoint reaches it with no proxy.
	Endpoint string
	// Client does too.
	Client  *s3.Client
	command *exec.Cmd
}

// Start runs program, which is weed, with its data in dir.
func Start(ctx context.Context, program, dir string) (*Server, error) {
	args := []string{
		"server", "-s3", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0",
		"-master.volumeSizeLimitMB=4096", "-volume.max=64", "-volume.minFreeSpace=100MiB", "-s3.localSocket=" + filepath.Join(dir, "s3.sock"),
		"-filer.localSocket=" + filepath.Join(dir, "filer.sock"), "-master.raftHashicorp", "-master.electionTimeout=500ms",
	}
	s := &Server{}
	ports, err := process.FreePorts(8)
	if err != nil {
		return nil, err
	}
	for i, service := range []string{"master", "volume", "filer", "s3"} {
		args = append(args, "-"+service+".port="+ports[2*i], "-"+service+".port.grpc="+ports[2*i+1])
		s.Endpoint = "http://127.0.0.1:" + ports[2*i]
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s.command = exec.Command(program, append([]string{"-logtostderr"}, args...)...)
	s.command.Dir, s.command.Env, s.command.Stderr = dir, append(os.Environ(), Env...), log
	if err := s.command.Start(); err != nil {
		return nil, fmt.Errorf("%w; make check installs SeaweedFS", err)
	}
	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, Region: region, UsePathStyle: true, Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.MaxBackoff, o.RateLimiter = writeAttempts, 200*time.Millisecond, ratelimit.None
		}),
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, secretKey, ""),
	})
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		_, _ = s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(Bucket)}) // the write shows whether it is there
		if err = s.Put(ctx, "_ready", strings.NewReader(strings.Repeat("x", 4096))); err == nil {
			return s, nil
		}
	}
	s.Stop()
	return nil, fmt.Errorf("SeaweedFS did not start; see %s: %w", log.Name(), err)
}

// Stop ends the server at once.
func (s *Server) Stop() {
	_ = s.command.Process.Kill() // it may have ended already
	_ = s.command.Wait()
}

// Put writes an object.
func (s *Server) Put(ctx context.Context, key string, content io.ReadSeeker) error {
	_, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: new(Bucket), Key: &key, Body: content})
	return err
}

// Get answers a request for a range of an object as a store does that ignores conditions.
func (s *Server) Get(w http.ResponseWriter, r *http.Request) {
	key := strings.TrimPrefix(r.URL.Path, "/"+Bucket+"/")
	object, err := s.Client.GetObject(r.Context(), &s3.GetObjectInput{Bucket: new(Bucket), Key: &key, Range: new(r.Header.Get("Range"))})
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer object.Body.Close()
	w.Header().Set("ETag", *object.ETag)
	w.Header().Set("Content-Range", *object.ContentRange)
	w.WriteHeader(http.StatusPartialContent)
	_, _ = io.Copy(w, object.Body) // the client notices a short body
}

// Delete removes an object.
func (s *Server) Delete(ctx context.Context, key string) error {
	_, err := s.Client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: new(Bucket), Key: &key})
	return err
}

// Upload copies a local file to key, or all that is in a folder to below it.
func (s *Server) Upload(ctx context.Context, local, key string) error {
	return filepath.WalkDir(local, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(s.Put(ctx, key+path[len(local):], struct{ io.ReadSeeker }{file}), file.Close())
	})
}
