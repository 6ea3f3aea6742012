package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

const referenceHead = "# Keys\n\n" +
	"Every key that a [job file](job-files.md) can have. `weir keys WORD` looks one up.\n\n" +
	"<!-- Generated from the config structs: go run ./cmd/weir keys > docs/keys.md -->\n"

func (a *app) keysCommand() *cobra.Command {
	return &cobra.Command{
		Use: "keys [WORD]", Short: "Print the reference of keys, or look up those that a word is in", Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				_, err := fmt.Fprint(a.stdout, referenceHead, a.registry.Reference())
				return err
			}
			found := false
			for _, key := range a.registry.Keys() {
				if strings.Contains(strings.ToLower(key.Name+" "+key.Of+" "+key.Doc), strings.ToLower(args[0])) {
					fmt.Fprintf(a.stdout, "%s (%s; %s)\n  %s\n", key.Name, key.Of, key.Form, key.Doc)
					found = true
				}
			}
			if !found {
				return fmt.Errorf("no key has %q in its name or meaning", args[0])
			}
			return nil
		},
	}
}

func (a *app) completeKey(_ *cobra.Command, _ []string, typed string) (keys []string, _ cobra.ShellCompDirective) {
	for _, key := range a.registry.Keys() {
		if name := key.Name; strings.HasPrefix(name, typed) {
			if !strings.HasSuffix(name, ".") {
				name += "="
			}
			keys = append(keys, name)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}
