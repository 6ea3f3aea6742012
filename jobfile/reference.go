package jobfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Key describes a key that job files can have.
type Key struct {
	Name string // ends in a dot if it is a prefix
	Of   string // what reads it, such as "source files"
	Form string // such as "integer", or the values that there are
	Doc  string

	Required, Secret bool
}

func (c *component) title() string {
	if c.kind == kindSection {
		return c.names[0]
	}
	return string(c.kind) + " " + c.names[0]
}

// Keys lists every key, once for each component that reads it.
func (r *Registry) Keys() (keys []Key) {
	for _, c := range r.withCore() {
		for _, f := range c.fields {
			keys = append(keys, Key{Name: f.key, Of: c.title(), Form: f.form, Doc: f.doc, Required: f.required, Secret: f.secret})
		}
	}
	return keys
}

// Reference returns a page in Markdown of all components, keys and aliases.
func (r *Registry) Reference() string {
	var page strings.Builder
	components := r.withCore()
	for _, chapter := range []struct {
		kind         kind
		title, where string
	}{
		{kindSection, "Keys of every job", ""},
		{kindSource, "Sources", "`source.class`"},
		{kindDecoder, "Input formats", "`source.format`"},
		{kindConverter, "Converters", "`converter.classes`"},
		{kindRowPolicy, "Row policies", "`qualitychecker.row.policies`"},
		{kindTaskPolicy, "Task and run policies", "`qualitychecker.task.policies` and `qualitychecker.run.policies`"},
		{kindFork, "Fork operators", "`fork.operator.class`"},
		{kindSink, "Sinks", "`writer.builder.class`"},
		{kindEncoder, "Output formats", "`writer.output.format`"},
		{kindCompression, "Compressions", "`writer.codec.type`, and by the extension of an input file"},
		{kindPlace, "Places", "the scheme of a URL"},
		{kindStore, "State stores", "the scheme of `state.store.dir`"},
		{kindLauncher, "Launchers", "`launcher.type`"},
	} {
		heading := "\n## " + chapter.title + "\n"
		if chapter.where != "" {
			heading += "\nChosen by " + chapter.where + ".\n"
		}
		for _, c := range components {
			if c.kind == chapter.kind {
				page.WriteString(heading)
				heading = ""
				c.describe(&page)
			}
		}
	}
	r.describeAliases(&page)
	return page.String()
}

func (c *component) describe(page *strings.Builder) {
	fmt.Fprintf(page, "\n### %s\n\n%s", strings.Join(c.names, ", "), c.doc)
	if len(c.extensions) > 0 {
		fmt.Fprintf(page, " Extensions: %s.", strings.Join(c.extensions, ", "))
	}
	page.WriteString("\n")
	var rows [][]string
	for _, f := range c.fields {
		key, form := f.key, f.form
		if f.isPrefix() {
			key += "NAME"
		}
		if f.required {
			form += "; required"
		}
		if f.secret {
			form += "; secret"
		}
		rows = append(rows, []string{code(key), form, strings.NewReplacer("*", `\*`, "<", `\<`).Replace(f.doc)})
	}
	table(page, "", []string{"Key", "Value", "Meaning"}, rows)
}

func (r *Registry) describeAliases(page *strings.Builder) {
	var values, keys, ignored [][]string
	for _, alias := range r.aliases {
		var effects []string
		if alias.Means != "" {
			effects = append(effects, code(alias.Means))
		}
		for _, key := range slices.Sorted(maps.Keys(alias.Presets)) {
			effects = append(effects, code(key+"="+alias.Presets[key]))
		}
		if alias.Refusal != "" {
			effects = []string{"An error: " + alias.Refusal}
		}
		values = append(values, []string{code(alias.Key), code(strings.Join(alias.Values, "`, `")), strings.Join(effects, ", ")})
	}
	for _, alias := range slices.Sorted(maps.Keys(r.keyAliases)) {
		keys = append(keys, []string{code(alias), code(r.keyAliases[alias])})
	}
	for _, key := range slices.Sorted(maps.Keys(r.ignored)) {
		ignored = append(ignored, []string{code(key), r.ignored[key]})
	}
	table(page, "\n## Other names for values\n", []string{"Key", "Value", "Stands for, and presets"}, values)
	table(page, "\n## Other names for keys\n", []string{"Key", "Stands for"}, keys)
	table(page, "\n## Keys that only warn\n", []string{"Key", "Why it has no effect"}, ignored)
}

func code(text string) string { return "`" + text + "`" }

// table writes nothing if there are no rows.
func table(page *strings.Builder, heading string, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(page, "%s\n| %s |\n|%s\n", heading, strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(page, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
		}
		page.WriteString("|\n")
	}
}
