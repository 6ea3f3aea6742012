package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
)

// childFlag makes the program run one function, in a process that is measured or
// whose memory must not count.
const childFlag = "-child"

func childCommand(ctx context.Context, function string, args ...string) (*exec.Cmd, error) {
	program, err := os.Executable()
	return exec.CommandContext(ctx, program, append([]string{childFlag, function}, args...)...), err
}

// inChild runs a function of child and waits for it.
func inChild(ctx context.Context, function string, args ...string) error {
	cmd, err := childCommand(ctx, function, args...)
	if err != nil {
		return err
	}
	if text, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", function, err, text)
	}
	return nil
}

func child(ctx context.Context, function string, args []string) error {
	switch function {
	case "list":
		return listFiles(args[1])
	case "library":
		return runLibrary(ctx, args[0], args[1], args[2] == "structs")
	case "copy":
		return bareCopy(ctx, args[1])
	case "produce":
		return produce(ctx, args[0], args[1], args[2], args[3])
	case "count":
		return countMessages(ctx, args[1], args[2], args[3])
	}
	return fmt.Errorf("there is no function %q", function)
}
