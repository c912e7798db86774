// Package process runs servers as child processes, for the tests and the benchmark.
package process

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 15 * time.Second
)

// A Server is a child that has printed its ready line.
type Server struct {
	// Location is what the ready line said.
	Location string
	command  *exec.Cmd
	log      lockedBuffer
	exited   chan struct{}
	exit     error
}

// Command returns a command whose only ROOST_ variables are those in env.
func Command(ctx context.Context, env []string, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ROOST_") })
	command.Env = slices.Concat(inherited, env)
	return command
}

// Start runs a program and waits for "ready LOCATION" on its standard output.
func Start(env []string, program string, args ...string) (*Server, error) {
	s := &Server{command: Command(context.Background(), env, program, args...), exited: make(chan struct{})}
	s.command.Stderr = &s.log
	out, err := s.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.command.Start(); err != nil {
		return nil, err
	}
	ready := make(chan string, 1)
	go func() {
		defer close(s.exited)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if location, ok := strings.CutPrefix(lines.Text(), "ready "); ok {
				ready <- location
			}
		}
		s.exit = s.command.Wait()
	}()
	select {
	case s.Location = <-ready:
		return s, nil
	case <-s.exited:
	case <-time.After(startTimeout):
		s.Kill()
	}
	return nil, fmt.Errorf("%s %v did not become ready (%w): %s", program, args, s.exit, s.Log())
}

// Address is the HOST:PORT of Location.
func (s *Server) Address() string {
	_, address, _ := strings.Cut(s.Location, "://")
	return address
}

// PID is the child's process id.
func (s *Server) PID() int { return s.command.Process.Pid }

// Log is what the child has written to standard error.
func (s *Server) Log() string { return s.log.String() }

// Stop asks the child to end, and reports whether it did so cleanly.
func (s *Server) Stop() error {
	_ = s.command.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-s.exited:
		return s.exit
	case <-time.After(stopTimeout):
		s.Kill()
		return fmt.Errorf("the server ignored SIGTERM for %v", stopTimeout)
	}
}

// Signal sends the child a signal, such as SIGSTOP.
func (s *Server) Signal(signal os.Signal) error {
	err := s.command.Process.Signal(signal)
	if err == nil && signal == syscall.SIGSTOP { // its threads run on for a moment
		_, err = syscall.Wait4(s.PID(), nil, syscall.WUNTRACED, nil)
	}
	return err
}

// Kill ends the child at once.
func (s *Server) Kill() {
	_ = s.command.Process.Kill() // it may have ended already
	<-s.exited
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// FreePorts returns some of loopback, for a server that cannot pick its own.
func FreePorts(n int) (ports []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
