package command

import (
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/node"
)

const aboutSources = `
A SOURCE is a folder, a file or a bucket URL (s3://, gs://, azblob://). Each sub-folder
and each loose Parquet, CSV, JSON or Arrow file is a table. SCHEMA=SOURCE puts them in
a schema other than main.

ROOST_PASSWORD turns authentication on, for ROOST_USER (default: admin).
Each flag can be set by a variable, such as ROOST_CACHE_SIZE for --cache-size.`

func serveCommand(s *settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "serve [SOURCE...]",
		Short: "Run a coordinator and workers in one process",
		Long:  "Run a coordinator and workers in one process.\n" + aboutSources,
		RunE: func(command *cobra.Command, sources []string) error {
			if err := s.load(command, sources); err != nil {
				return err
			}
			if s.Workers < 1 {
				return errors.New("--workers must be at least 1; for none, run: roost coordinator")
			}
			return s.runCoordinator(command)
		},
	}
	s.serverFlags(command.Flags(), node.DefaultListen, "info")
	s.coordinatorFlags(command.Flags())
	s.workerFlags(command.Flags())
	command.Flags().IntVar(&s.Workers, "workers", 1, "workers in this process, which share its threads, memory and cache size")
	return command
}

func coordinatorCommand(s *settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "coordinator [SOURCE...]",
		Short: "Run a coordinator, for workers to join",
		Long:  "Run a coordinator, for workers with the same ROOST_CLUSTER_SECRET to join.\n" + aboutSources,
		RunE: func(command *cobra.Command, sources []string) error {
			if err := s.load(command, sources); err != nil {
				return err
			}
			return s.runCoordinator(command)
		},
	}
	s.serverFlags(command.Flags(), node.DefaultListen, "info")
	s.coordinatorFlags(command.Flags())
	// Accepted so that one script can start either kind of node.
	s.workerFlags(command.Flags())
	for _, name := range []string{"threads", "memory", "cache-size", "byte-cache-size", "spool-size", "max-running", "max-queued"} {
		command.Flags().Lookup(name).Hidden = true
	}
	return command
}

func (s *settings) runCoordinator(command *cobra.Command) error {
	n, err := node.StartCoordinator(command.Context(), s.Config)
	if err != nil {
		return err
	}
	defer n.Close()
	s.printConnections(n.Location)
	return awaitSignal(command, n)
}

func workerCommand(s *settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "worker --join HOST:PORT",
		Short: "Run a worker",
		Long: "Run a worker. It needs the coordinator's ROOST_CLUSTER_SECRET, and must see\n" +
			"the coordinator's sources at the same paths and have credentials for its buckets.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := s.load(command, nil); err != nil {
				return err
			}
			if s.Join == "" {
				return errors.New("name the coordinator with --join HOST:PORT")
			}
			n, err := node.StartWorker(command.Context(), s.Config)
			if err != nil {
				return err
			}
			defer n.Close()
			return awaitSignal(command, n)
		},
	}
	s.serverFlags(command.Flags(), "127.0.0.1:0", "info")
	s.workerFlags(command.Flags())
	command.Flags().StringVar(&s.Join, "join", "", "the coordinator's `HOST:PORT`")
	command.Flags().BoolVar(&s.CacheOnly, "cache-only", false, "run no queries, and keep the bytes of objects in buckets for the workers that do")
	command.Flags().DurationVar(&s.DrainTime, "drain-time", node.DefaultDrainTime, "how long to go on with running queries after SIGTERM")
	return command
}

func awaitSignal(command *cobra.Command, n *node.Node) error {
	if _, err := fmt.Println("ready", n.Location); err != nil {
		return err
	}
	<-command.Context().Done()
	return nil
}

func (s *settings) printConnections(location string) {
	address, _ := url.Parse(location)
	jdbc, python := url.Values{}, ""
	if address.Scheme == cluster.PlainScheme {
		jdbc.Set("useEncryption", "false")
	}
	if s.Administrator.Password != "" {
		jdbc.Set("user", s.Administrator.User)
		jdbc.Set("password", "PASSWORD")
		python = fmt.Sprintf(`, db_kwargs={"username": %q, "password": "PASSWORD"}`, s.Administrator.User)
	}
	jdbcURL := url.URL{Scheme: "arrow-flight-sql", Host: address.Host, RawQuery: jdbc.Encode()}
	fmt.Fprintf(os.Stderr, `Connect with
  shell   roost sql --server %s
  Python  adbc_driver_flightsql.dbapi.connect(%[1]q%s, autocommit=True)
  JDBC    jdbc:%s
`, location, python, &jdbcURL)
}
