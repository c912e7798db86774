package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/clients/shell"
	"github.com/roost-sql/roost/internal/node"
)

func sqlCommand() *cobra.Command {
	s := &settings{}
	var statement, server string
	command := &cobra.Command{
		Use:   "sql [-c SQL] [SOURCE...]",
		Short: "Run SQL on a server, or on sources of its own",
		Long: "Run SQL on a server, or on sources of its own. Without -c, statements are read\n" +
			"from standard input. ROOST_USER and ROOST_PASSWORD log in to a server.",
		RunE: func(command *cobra.Command, sources []string) error {
			if err := s.load(command, sources); err != nil {
				return err
			}
			if server != "" && len(sources) > 0 {
				return errors.New("give either --server or sources, not both")
			}
			ctx := command.Context()
			if server == "" {
				// A private server: no other user of this machine can log in.
				s.Listen, s.Workers, s.Administrator.Password = "127.0.0.1:0", 1, rand.Text()
				n, err := node.StartCoordinator(ctx, s.Config)
				if err != nil {
					return err
				}
				defer n.Close()
				server = n.Location
			}
			client, err := s.connect(ctx, server)
			if err != nil {
				return err
			}
			defer client.Close()
			sh := shell.Shell{Client: client, Out: os.Stdout}
			if command.Flags().Changed("command") {
				return sh.Run(ctx, strings.NewReader(statement))
			}
			if term.IsTerminal(int(os.Stdin.Fd())) {
				sh.Prompts = os.Stderr
			}
			// A read of standard input cannot be interrupted, so it is left behind.
			done := make(chan error, 1)
			go func() { done <- sh.Run(ctx, os.Stdin) }()
			select {
			case err := <-done:
				return err
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		},
	}
	s.commonFlags(command.Flags(), "warn")
	s.workerFlags(command.Flags())
	command.Flags().StringVarP(&statement, "command", "c", "", "`SQL` to run")
	command.Flags().StringVar(&server, "server", "", "`URI` of a coordinator, such as grpc://"+node.DefaultListen)
	return command
}

func (s *settings) connect(ctx context.Context, location string) (*clients.Client, error) {
	secure, err := s.ClientTLS()
	if err != nil {
		return nil, err
	}
	return clients.Connect(ctx, location, clients.Options{User: s.Administrator.User, Password: s.Administrator.Password, TLS: secure})
}
