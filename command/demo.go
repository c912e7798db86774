package command

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/roost-sql/roost/internal/demo"
	"github.com/roost-sql/roost/internal/node"
)

func demoCommand(s *settings) *cobra.Command {
	var scale float64
	var exit bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Make TPC-H data, start two workers, and show cold and warm timings",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := s.load(command, nil); err != nil {
				return err
			}
			ctx := command.Context()
			lake, err := demo.MakeData(ctx, os.Stdout, s.State, scale)
			if err != nil {
				return err
			}
			s.Sources, s.Workers = []string{lake}, 2
			n, err := node.StartCoordinator(ctx, s.Config)
			if err != nil {
				return err
			}
			defer n.Close()
			client, err := s.connect(ctx, n.Location)
			if err != nil {
				return err
			}
			defer client.Close()
			if err := demo.Run(ctx, os.Stdout, client); err != nil || exit {
				return err
			}
			s.printConnections(n.Location)
			fmt.Fprintln(os.Stderr, "The cluster runs until you press Ctrl-C.")
			return awaitSignal(command, n)
		},
	}
	s.serverFlags(command.Flags(), node.DefaultListen, "warn")
	s.coordinatorFlags(command.Flags())
	s.workerFlags(command.Flags())
	command.Flags().Float64Var(&scale, "scale", 0.5, "TPC-H scale factor; 1 is about 330 MB of Parquet")
	command.Flags().BoolVar(&exit, "exit", false, "stop after the timings")
	return command
}
