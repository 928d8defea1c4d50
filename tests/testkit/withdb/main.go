// Command withdb runs a command with SEQPLUGIN_DSN set to a database
// server, stops the server if it started one, and exits as the command did.
//
//	withdb [-durable] [-installer PROGRAM] COMMAND [ARG...]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/seqplugin/seqplugin/tests/testkit/mysqld"
	"github.com/seqplugin/seqplugin/tests/testkit/provision"
)

func main() {
	durable := flag.Bool("durable", false, "flush each commit to disk, as a production server does")
	installer := flag.String("installer", "", "`program` to run if there is no server; it installs one and prints its path")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: withdb [flags] COMMAND [ARG...]")
		flag.PrintDefaults()
		os.Exit(2)
	}
	server, err := getServer(*durable, *installer)
	code := 0
	if err == nil {
		code, err = run(flag.Args(), server.DSN)
		err = errors.Join(err, server.Stop())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "withdb:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

func getServer(durable bool, installer string) (*provision.Server, error) {
	server, err := provision.Get(durable)
	if installer == "" || !errors.Is(err, provision.ErrNoServer) {
		return server, err
	}
	install := exec.Command(installer)
	install.Stderr = os.Stderr
	binary, err := install.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", installer, err)
	}
	return provision.Local(mysqld.Options{Binary: strings.TrimSpace(string(binary)), Durable: durable})
}

// run passes signals on to the command, so that the server outlasts it.
func run(args []string, dsn string) (exitCode int, err error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), provision.DSNEnv+"="+dsn)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received) // fails only if it has exited
		}
	}()
	var exit *exec.ExitError
	if err := cmd.Wait(); !errors.As(err, &exit) {
		return 0, err
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}
