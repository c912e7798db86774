// Package command is the roost program: its commands, flags and config file. A program
// outside this module calls Main to be Roost with connectors of its own.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/clients/shell/format"
	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/federation/aerospike"
	"github.com/roost-sql/roost/federation/hive"
	"github.com/roost-sql/roost/federation/postgres"
	"github.com/roost-sql/roost/federation/trino"
	"github.com/roost-sql/roost/internal/node"
	"github.com/roost-sql/roost/internal/release"
)

// Main runs the command that os.Args name, with these connectors besides Roost's own. It exits if that fails.
func Main(connectors ...federation.Connector) {
	connectors = append(slices.Clip(connectors), aerospike.Connector, hive.Connector, postgres.Connector, trino.Connector)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal then ends the process at once
	// A write past the limit on file sizes is then an error on the kernel's threads too, and not the process's end.
	signal.Ignore(syscall.SIGXFSZ)
	// The kernel holds the data, so Go's heap is small, and would be collected after every few batches.
	// This is never touched, and takes no memory itself.
	ballast := make([]byte, 64<<20)

	root := &cobra.Command{
		Use:           "roost",
		Short:         "A SQL cluster for data lakes, served over Arrow Flight SQL",
		Version:       release.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	for _, command := range []func(*settings) *cobra.Command{demoCommand, serveCommand, coordinatorCommand, workerCommand, sqlCommand} {
		root.AddCommand(command(&settings{Config: node.Config{Connectors: connectors}}))
	}
	if err := root.ExecuteContext(ctx); err != nil {
		if ctx.Err() != nil && !errors.Is(err, clients.ErrTooLate) {
			err = errors.New("interrupted")
		}
		fmt.Fprintln(os.Stderr, "roost:", format.PrintableLines(err.Error())) // it may quote data
		os.Exit(1)
	}
	runtime.KeepAlive(ballast)
}
