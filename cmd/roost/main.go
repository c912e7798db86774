// Roost is a SQL cluster for data lakes, served over Arrow Flight SQL.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/clients/shell/format"
	"github.com/roost-sql/roost/internal/release"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal then ends the process at once
	// A write past the limit on file sizes is then an error on the kernel's threads too, and not the process's end.
	signal.Ignore(syscall.SIGXFSZ)

	root := &cobra.Command{
		Use:           "roost",
		Short:         "A SQL cluster for data lakes, served over Arrow Flight SQL",
		Version:       release.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(demoCommand(), serveCommand(), coordinatorCommand(), workerCommand(), sqlCommand())
	if err := root.ExecuteContext(ctx); err != nil {
		if ctx.Err() != nil && !errors.Is(err, clients.ErrTooLate) {
			err = errors.New("interrupted")
		}
		fmt.Fprintln(os.Stderr, "roost:", format.PrintableLines(err.Error())) // it may quote data
		os.Exit(1)
	}
}
