// Package localpg runs PostgreSQL on loopback, for the tests and the benchmark.
package localpg

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roost-sql/roost/internal/process"
)

// Password is that of the user roost.
const Password = "only-for-tests"

// A Server is a running one with an empty database, whose strings sort as in English.
type Server struct {
	URL string
	// Conn is connected to URL.
	*pgx.Conn
	dir     string
	command *exec.Cmd
}

// Start runs the programs in a folder.
func Start(ctx context.Context, programs string) (s *Server, err error) {
	s = &Server{}
	if s.dir, err = os.MkdirTemp("", "roost-postgres-"); err != nil {
		return nil, err
	}
	if err = s.start(ctx, programs); err != nil {
		s.Close()
		return nil, fmt.Errorf("starting PostgreSQL, which make check installs: %w", err)
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, programs string) (err error) {
	if programs, err = filepath.Abs(programs); err != nil {
		return err
	}
	attributes := &syscall.SysProcAttr{}
	if os.Geteuid() == 0 { // which PostgreSQL refuses to be
		const nobody = 65534
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		// It may not be able to reach a folder below root's home, so it gets a copy.
		if out, err := exec.Command("cp", "-r", filepath.Dir(programs)+"/.", s.dir).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		if programs, err = filepath.Join(s.dir, filepath.Base(programs)), os.Chown(s.dir, nobody, nobody); err != nil {
			return err
		}
	}
	command := func(program string, args ...string) *exec.Cmd {
		c := exec.Command(filepath.Join(programs, program), append(args, "-D", filepath.Join(s.dir, "data"))...)
		c.Dir, c.SysProcAttr = s.dir, attributes
		return c
	}
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644); err != nil {
		return err
	}
	setUp := command("initdb", "--no-sync", "--username=roost", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en")
	if out, err := setUp.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	ports, err := process.FreePorts(1)
	if err != nil {
		return err
	}
	s.URL = "postgres://roost:" + Password + "@127.0.0.1:" + ports[0] + "/postgres?sslmode=disable"
	s.command = command("postgres", "-h", "127.0.0.1", "-p", ports[0], "-k", "", "-c", "fsync=off", "-c", "shared_buffers=512MB")
	if err := s.command.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if s.Conn, err = pgx.Connect(ctx, s.URL); err == nil {
			break
		}
	}
	return err
}

// Close stops it at once, and removes its data.
func (s *Server) Close() {
	if s.Conn != nil {
		_ = s.Conn.Close(context.Background())
	}
	if s.command != nil && s.command.Process != nil {
		_ = s.command.Process.Signal(syscall.SIGQUIT)
		_ = s.command.Wait()
	}
	_ = os.RemoveAll(s.dir)
}
