package command

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roost-sql/roost/clients/shell"
	"github.com/roost-sql/roost/internal/node"
	"github.com/roost-sql/roost/internal/state"
)

func sqlCommand(s *settings) *cobra.Command {
	var statement, server, history string
	var plan planFlags
	var login loginFlags
	var sh shell.Shell
	command := &cobra.Command{
		Use:   "sql [-c SQL | --substrait FILE] [SOURCE...]",
		Short: "Run SQL on a server, or on sources of its own",
		Long: "Run SQL on a server, or on sources of its own. Without -c or --substrait, statements are\n" +
			"read from standard input. ROOST_PASSWORD or ROOST_TOKEN logs in to a server; at a\n" +
			"terminal, a missing password is asked for.",
		RunE: func(command *cobra.Command, sources []string) error {
			login.takeUser()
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
				s.Listen, s.Workers = "127.0.0.1:0", 1
				s.Administrator.User, s.Administrator.Password = cmp.Or(login.user, s.Administrator.User), rand.Text()
				var n *node.Node
				if n, err = node.StartCoordinator(ctx, s.Config); err != nil {
					return err
				}
				defer n.Close()
				sh.Client, err = s.connect(ctx, n.Location)
			} else {
				sh.Client, err = login.connect(ctx, server, s)
			}
			if err != nil {
				return err
			}
			defer sh.Client.Close()
			switch {
			case plan.file != "":
				return sh.RunPlan(ctx, encoded, plan.command())
			case command.Flags().Changed("command"):
				return sh.Run(ctx, strings.NewReader(statement))
			case !shell.CanInteract():
				return sh.Run(ctx, os.Stdin)
			}
			if dirs, err := state.Locate(s.State); err == nil && history == "" && !command.Flags().Changed("history") {
				history = filepath.Join(dirs.Data, "history")
			}
			return sh.Interact(ctx, history)
		},
	}
	flags := command.Flags()
	s.commonFlags(flags, "warn")
	s.workerFlags(flags)
	s.warehouseFlag(flags)
	login.register(flags)
	flags.StringVarP(&statement, "command", "c", "", "`SQL` to run")
	flags.StringVar(&server, "server", "", "`URI` of a coordinator, such as grpc://"+node.DefaultListen)
	flags.Var(&sh.Format, "format", "table, csv, json or parquet (default: by the extension of --output, or table)")
	flags.StringVarP(&sh.Output, "output", "o", "", "`FILE` for the results, which is written only if every statement succeeds")
	flags.BoolVar(&sh.Timing, "timing", false, "report each statement's time and cache status on standard error")
	flags.StringVar(&history, "history", "", "`FILE` for the history; empty keeps none (default: in the data folder)")
	flags.StringVar(&plan.file, "substrait", "", "`FILE` with a Substrait plan to run, binary or JSON; - is standard input")
	flags.BoolVar(&plan.explain, "explain", false, "show the stages of the Substrait plan instead of its rows")
	flags.BoolVar(&plan.analyze, "analyze", false, "as --explain, but run the plan and add what each stage took")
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
