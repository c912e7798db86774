package main

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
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
	var plan planFlags
	command := &cobra.Command{
		Use:   "sql [-c SQL | --substrait FILE] [SOURCE...]",
		Short: "Run SQL on a server, or on sources of its own",
		Long: "Run SQL on a server, or on sources of its own. Without -c or --substrait, statements are\n" +
			"read from standard input. ROOST_USER and ROOST_PASSWORD log in to a server.",
		RunE: func(command *cobra.Command, sources []string) error {
			if err := s.load(command, sources); err != nil {
				return err
			}
			if server != "" && len(sources) > 0 {
				return errors.New("give either --server or sources, not both")
			}
			encoded, err := plan.read()
			if err != nil {
				return err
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
			if plan.file != "" {
				return sh.RunPlan(ctx, encoded, plan.command())
			}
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
	s.warehouseFlag(command.Flags())
	command.Flags().StringVarP(&statement, "command", "c", "", "`SQL` to run")
	command.Flags().StringVar(&server, "server", "", "`URI` of a coordinator, such as grpc://"+node.DefaultListen)
	command.Flags().StringVar(&plan.file, "substrait", "", "`FILE` with a Substrait plan to run, binary or JSON; - is standard input")
	command.Flags().BoolVar(&plan.explain, "explain", false, "show the stages of the Substrait plan instead of its rows")
	command.Flags().BoolVar(&plan.analyze, "analyze", false, "as --explain, but run the plan and add what each stage took")
	command.MarkFlagsMutuallyExclusive("command", "substrait")
	return command
}

type planFlags struct {
	file             string
	explain, analyze bool
}

func (p planFlags) command() string {
	switch {
	case p.analyze:
		return "EXPLAIN ANALYZE"
	case p.explain:
		return "EXPLAIN"
	}
	return ""
}

func (p planFlags) read() ([]byte, error) {
	switch {
	case p.file == "-":
		return io.ReadAll(os.Stdin)
	case p.file != "":
		return os.ReadFile(p.file)
	case p.command() != "":
		return nil, errors.New("--explain and --analyze go with --substrait; put EXPLAIN before SQL")
	}
	return nil, nil
}

func (s *settings) connect(ctx context.Context, location string) (*clients.Client, error) {
	secure, err := s.ClientTLS()
	if err != nil {
		return nil, err
	}
	return clients.Connect(ctx, location, clients.Options{User: s.Administrator.User, Password: s.Administrator.Password, TLS: secure})
}
