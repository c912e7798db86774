package scheduler

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/clusterpb"
)

// A listener answers as whichever process is at its location now.
type listener struct {
	cluster.Worker
	location  string
	processes map[string]string
}

func (l *listener) Status(context.Context) (*clusterpb.NodeStatus, error) {
	return &clusterpb.NodeStatus{Incarnation: l.processes[l.location]}, nil
}

func TestMembership(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		processes := map[string]string{"here": "first", "there": "second"}
		members := NewMembership(func(_, location string) (cluster.Worker, error) {
			return &listener{location: location, processes: processes}, nil
		}, cluster.HeartbeatTimeout, zap.NewNop())
		beat := func(location string) error {
			return members.Heartbeat(t.Context(), &clusterpb.HeartbeatRequest{WorkerId: "w", Location: location, Incarnation: processes[location]})
		}
		wantAt := func(want string, err error) {
			t.Helper()
			got := ""
			for _, m := range members.Live() {
				got += m.Location
			}
			if got != want || err != nil {
				t.Fatalf("the live workers are at %q, want %q; error %v", got, want, err)
			}
		}

		wantAt("here", beat("here"))
		if err := beat("there"); err == nil || !strings.Contains(err.Error(), "state folder copied") {
			t.Errorf("a second process with the same id got %v", err)
		}
		time.Sleep(cluster.HeartbeatTimeout)
		synctest.Wait()
		wantAt("", nil)
		wantAt("here", beat("here"))

		delete(processes, "here") // it restarts at another address
		wantAt("there", beat("there"))
	})
}
