package integration

import (
	"context"
	"maps"
	"os"
	"slices"
	"testing"

	"google.golang.org/grpc/metadata"
)

func TestFourthWorkerMovesOnlyItsShare(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 40, 200)
	c := startCluster(t, l, 3)
	coordinator := dial(t, c.coordinator.Location)
	before := placement(t, coordinator)
	if again := placement(t, coordinator); len(before) != 40 || !maps.Equal(before, again) {
		t.Fatalf("the placement is not stable: %v, then %v", before, again)
	}
	c.addWorker()
	moved := 0
	for file, location := range placement(t, coordinator) {
		if location != before[file] {
			moved++
		}
	}
	t.Logf("%d of 40 splits moved", moved)
	if moved == 0 || moved > 40*35/100 {
		t.Errorf("%d of 40 splits moved", moved)
	}
}

func TestRestartsKeepIDsAndCaches(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 6, 1000)
	c := startCluster(t, l, 3)
	client := c.client().withoutReuse()
	client.want("CALL system.warm('t')", "roost.main.t,6,6000")
	ids := client.workerIDs()

	check(t, c.workers[0].Stop())
	if left := client.workerIDs(); len(left) != 2 {
		t.Errorf("after a farewell the workers are %v", left)
	}
	c.workers[1].Kill()
	l.agree(client, "FROM t", "SELECT sum(id) FROM t") // before the coordinator has missed a heartbeat
	c.addWorker()
	c.addWorker()
	if after := client.workerIDs(); !slices.Equal(ids, after) {
		t.Errorf("the ids were %v, and are %v", ids, after)
	}
	client.wantReads("FROM t", 6, 0)

	// A coordinator that comes back with one more source gets its workers back.
	other := newLake(t)
	other.numbered("u", 1, 10)
	c.coordinator.Kill()
	c.coordinator = start(t, c.env, "coordinator", l.dir, "extra="+other.dir, "--listen", c.coordinator.Address())
	client = c.client().withoutReuse()
	eventually(t, "the workers rejoin", func() bool { return slices.Equal(ids, client.workerIDs()) })
	client.wantReads("FROM t", 6, 0)
	client.want("SELECT count(*) FROM extra.u", "10")
}

func TestBusyWorkerIsPassedOver(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 12, 100)
	c := startCluster(t, l, 3, "ROOST_THREADS=1")
	coordinator := dial(t, c.coordinator.Location)
	atRest := placement(t, coordinator)

	// Queries that run whole go to their table's home, until it is busy.
	ctx, abandon := context.WithCancel(metadata.AppendToOutgoingContext(t.Context(), "cache-control", "no-cache")) // or they would share one run
	var busy string
	for range 3 {
		endpoint := must(coordinator.Execute(ctx, endless+" OR range < (SELECT min(id) FROM t)")).Endpoint[0]
		busy = endpoint.Location[0].Uri
		defer must(dial(t, busy).DoGet(ctx, endpoint.Ticket)).Release()
	}
	eventually(t, "the busy worker gets no splits", func() bool {
		return !slices.Contains(slices.Collect(maps.Values(placement(t, coordinator))), busy)
	})
	l.agree(c.client(), "FROM t")
	abandon()
	eventually(t, "the splits go back", func() bool { return maps.Equal(atRest, placement(t, coordinator)) })
}

func TestWorkerIsToldWhyItCannotJoin(t *testing.T) {
	l := newLake(t)
	c := startCluster(t, l, 0)
	join := func(env string, flags ...string) error {
		_, err := roost(t, []string{env}, append([]string{"worker", "--join", c.coordinator.Address()}, flags...)...)
		return err
	}
	wantError(t, join("ROOST_CLUSTER_SECRET=another"), "same ROOST_CLUSTER_SECRET")
	wantError(t, join("ROOST_CLUSTER_SECRET="), "set ROOST_CLUSTER_SECRET")
	wantError(t, join(secret, "--advertise", c.coordinator.Address()), "cannot reach this worker", "--advertise")
	check(t, os.Remove(l.dir))
	wantError(t, join(secret), "cannot see the coordinator's source", l.dir)
	c.client().refuses("SELECT 1", "no workers")
}
